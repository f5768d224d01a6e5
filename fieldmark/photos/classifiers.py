"""A photo's class: by a vote of training photos, or by the linear head that is the vote's baseline."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, nll_loss, normalize

from fieldmark.encoders.vision.scene import Scene
from fieldmark.evidence.metric import log_weights, squared_distances
from fieldmark.evidence.vote import Rule, Vote
from fieldmark.io.tensors import SavedNetwork

SCALES = [0.8**step for step in range(60)]  # of the logits, among which calibration chooses
POWERS = (2.0, 3.0, 4.0, 6.0, 8.0, 11.0, 15.0)  # of the vote, likewise
OTHER_DIRECTIONS = 0.3  # the weight, in the metric, of the directions that tell no classes apart


def photo_features(scene: Scene) -> Tensor:
    """The backbone's features of the photo and then of the crop round its subject, layer-normalised."""
    assert scene.backbone, "explaining needs a backbone"
    features = scene.backbone.pooled
    return layer_norm(features, features.shape)


def subject_features(photos: Tensor) -> Tensor:
    """From rows of `photo_features`, the crop's half, at unit length."""
    _, crop = photos.chunk(2, dim=1)
    return normalize(crop, dim=1)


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


class PhotoVote(SavedNetwork):
    """A photo's key is its subject's features, stretched along the directions that tell the classes apart."""

    centre: Tensor
    metric: Tensor
    keys: Tensor  # of the training photos, in their order
    labels: Tensor
    power: Tensor  # a voter's weight falls as its squared distance to this power

    def __init__(self, classes: list[str], width: int, photos: int, voters: int) -> None:
        super().__init__(classes=classes, width=width, photos=photos, voters=voters)
        self.classes, self.voters = classes, voters
        self.register_buffer("centre", torch.zeros(width // 2))
        self.register_buffer("metric", torch.zeros(width // 2, width // 2))
        self.register_buffer("keys", torch.zeros(photos, width // 2))
        self.register_buffer("labels", torch.zeros(photos, dtype=torch.long))
        self.register_buffer("power", torch.tensor(POWERS[0]))

    def key(self, photos: Tensor) -> Tensor:
        with torch.autocast(photos.device.type, enabled=False):
            return normalize((subject_features(photos) - self.centre) @ self.metric)

    def forward(self, photos: Tensor) -> Tensor:
        """The smoothed vote, in which every training photo takes part: the log of each class's share.

        Its log-odds are always finite. Those of a decision's few voters are infinite whenever they are unanimous.
        """
        with torch.autocast(photos.device.type, enabled=False):
            weights = log_weights(squared_distances(self.key(photos), self.keys), float(self.power))
            by_class = [weights[:, self.labels == label].logsumexp(dim=1) for label in range(len(self.classes))]
            return torch.stack(by_class, dim=1).log_softmax(dim=1)  # (photos, classes)

    def decide(self, photos: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each photo's class, its voters and their weights. The class is the one with the most weight."""
        ballots = self._vote(self.key(photos).cpu().numpy())
        return self._vote.shares(ballots).argmax(axis=1), ballots.rows, ballots.weights

    def fit(self, photos: Tensor, labels: Tensor, shrinkage: float) -> None:
        """Whiten the spread within a class, and then play down all but the span of the class means."""
        x = subject_features(photos).cpu().double()
        means, within = class_statistics(x, labels.cpu(), len(self.classes), shrinkage)
        variances, axes = torch.linalg.eigh(within)
        whiten = axes / variances.sqrt()
        centre = means.mean(dim=0)
        between = torch.linalg.svd((means - centre) @ whiten, full_matrices=False).Vh[: len(means) - 1]
        self.centre.copy_(centre)
        self.metric.copy_(
            whiten @ (OTHER_DIRECTIONS * torch.eye(len(whiten)) + (1 - OTHER_DIRECTIONS) * between.T @ between)
        )
        self.keys.copy_(self.key(photos))
        self.labels.copy_(labels)

    def calibrate(self, photos: Tensor, labels: Tensor) -> None:
        """Choose the power at which the smoothed vote's shares hold on photos that `fit` did not see."""
        smoothing = 1 / (len(labels) + 2)

        def loss(power: float) -> float:
            self.power.fill_(power)
            log_shares = self(photos)
            return float((1 - smoothing) * nll_loss(log_shares, labels) - smoothing * log_shares.mean())

        self.power.fill_(min(POWERS, key=loss))

    @cached_property
    def _vote(self) -> Vote:
        rule = Rule(self.voters, float(self.power), probes=1)
        return Vote(self.keys.cpu().numpy(), self.labels.cpu().numpy(), None, rule)
