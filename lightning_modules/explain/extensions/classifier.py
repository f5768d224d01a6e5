"""The linear classifier: the vote's baseline, and what decides in a run with no voters."""

import torch
from torch import Tensor, nn

from lightning_modules.explain.features import subject_features
from lightning_modules.vision.saved import SavedNetwork

SCALES = [0.8**step for step in range(60)]  # of the logits, among which calibration chooses


class PhotoClassifier(SavedNetwork):
    """Linear, on the backbone's features of the subject."""

    def __init__(self, classes: list[str], width: int) -> None:
        super().__init__(classes=classes, width=width)
        self.classes = classes
        self.linear = nn.Linear(width // 2, len(classes)).requires_grad_(False)

    def forward(self, photos: Tensor) -> Tensor:
        with torch.autocast(photos.device.type, enabled=False):
            return self.linear(subject_features(photos))  # (photos, classes)

    def fit(self, photos: Tensor, labels: Tensor, shrinkage: float) -> None:
        """Linear discriminant analysis. With 30 photos a class it beats logistic regression, and needs no epochs."""
        x = subject_features(photos).cpu().double()
        means, within = class_statistics(x, labels.cpu(), len(self.classes), shrinkage)
        weight = torch.linalg.solve(within, means.T).T
        self.linear.weight.copy_(weight)
        self.linear.bias.copy_(-(weight * means).sum(dim=1) / 2)

    def calibrate(self, photos: Tensor, labels: Tensor) -> None:
        """Scale the logits so that their probabilities hold on photos that `fit` did not see."""
        logits = self(photos)
        smoothing = 1 / (len(labels) + 2)

        def loss(scale: float) -> float:
            return nn.functional.cross_entropy(scale * logits, labels, label_smoothing=smoothing).item()

        best = min(SCALES, key=loss)
        self.linear.weight.mul_(best)
        self.linear.bias.mul_(best)


def class_statistics(x: Tensor, labels: Tensor, classes: int, shrinkage: float) -> tuple[Tensor, Tensor]:
    """The class means, and the covariance within a class, shrunk towards a sphere."""
    members = nn.functional.one_hot(labels, classes).double()
    means = members.T @ x / members.sum(dim=0)[:, None]  # (classes, width)
    within = (x - members @ means).T.cov(correction=0)
    sphere = (shrinkage * within.diag().mean() + 1e-8) * torch.eye(len(within))
    return means, (1 - shrinkage) * within + sphere
