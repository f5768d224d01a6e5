"""The classifier whose decisions are explained."""

import torch
from torch import Tensor, nn

from lightning_modules.backends.scene import Scene
from lightning_modules.vision.saved import SavedNetwork


def whole(scene: Scene) -> Tensor:
    """The backbone's feature of the photo, scaled so that its entries are of size 1."""
    assert scene.look, "explaining needs a backbone"
    return nn.functional.layer_norm(scene.look.whole, scene.look.whole.shape)


class Classifier(SavedNetwork):
    """Linear, on the backbone's close look at the subject: the second half of `whole`."""

    def __init__(self, classes: list[str], width: int) -> None:
        super().__init__(classes=classes, width=width)
        self.classes, self.linear = classes, nn.Linear(width // 2, len(classes)).requires_grad_(False)

    def forward(self, photos: Tensor) -> Tensor:
        with torch.autocast(photos.device.type, enabled=False):
            return self.linear(close(photos))  # (photos, classes)

    def fit(self, photos: Tensor, labels: Tensor, shrinkage: float) -> None:
        """Linear discriminant analysis. With 30 photos a class it beats logistic regression, and needs no epochs."""
        x, members = close(photos).cpu().double(), nn.functional.one_hot(labels.cpu(), len(self.classes)).double()
        means = members.T @ x / members.sum(dim=0)[:, None]  # (classes, width)
        within = (x - members @ means).T.cov(correction=0)
        within = (1 - shrinkage) * within + (shrinkage * within.diag().mean() + 1e-8) * torch.eye(len(within))
        weight = torch.linalg.solve(within, means.T).T
        self.linear.weight.copy_(weight)
        self.linear.bias.copy_(-(weight * means).sum(dim=1) / 2)

    def calibrate(self, photos: Tensor, labels: Tensor) -> None:
        """Soften the logits until they are honest about photos that `fit` did not see."""
        logits, smoothing = self(photos), 1 / (len(labels) + 2)
        scales = [0.8**step for step in range(60)]
        best = min(
            scales, key=lambda s: nn.functional.cross_entropy(s * logits, labels, label_smoothing=smoothing).item()
        )
        self.linear.weight.mul_(best)
        self.linear.bias.mul_(best)


def close(photos: Tensor) -> Tensor:
    return nn.functional.normalize(photos.chunk(2, dim=1)[1], dim=1)
