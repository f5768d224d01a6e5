"""The class as a vote of training photos, by the same `Vote` as QA's rows."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import nll_loss, normalize

from lightning_modules.evidence.nca import log_weights, squared_distances
from lightning_modules.evidence.vote import Rule, Vote
from lightning_modules.explain.extensions.classifier import class_statistics
from lightning_modules.explain.features import subject_features
from lightning_modules.vision.saved import SavedNetwork

POWERS = (2.0, 3.0, 4.0, 6.0, 8.0, 11.0, 15.0)  # among which calibration chooses
LOOKS = 0.3  # the weight, in the metric, of the directions that tell no classes apart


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

        The few voters of a decision are often unanimous, and their log-odds infinite. These never are.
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
        self.metric.copy_(whiten @ (LOOKS * torch.eye(len(whiten)) + (1 - LOOKS) * between.T @ between))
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
