"""The default head: a pair's score is the vote of its nearest correct and its nearest wrong training rows.

A row's key has two parts. One is x at unit length, which says what kind of question and answer it is. The other is a
single learnt coordinate, along which correct and wrong answers lie apart.

After fine-tuning, that coordinate is the encoder's own score. It then also says how likely each row's label is to be
right, and a row weighs that much. Without this, a few stray labels among the voters would shake the order of answers.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmark.encoders.pair_encoder import Encoded
from fieldmark.evidence.estimates import fit_logistic
from fieldmark.evidence.metric import LEFT_OUT, log_weights, squared_distances
from fieldmark.evidence.vote import Rule
from fieldmark.qa.head import Head, TrainingScores

START_SPREAD = 1.5  # of x along the direction before training: about that of a calibrated logit


class References(NamedTuple):
    """The training rows of one label that vote during training."""

    x: Tensor  # (rows, dim)
    unit: Tensor  # (rows, dim): x at unit length
    questions: Tensor  # (rows,)


class VoteHead(Head):
    """For another way of telling correct answers from wrong ones, subclass this and write `coordinate`."""

    POINTWISE = 0.25  # with more, training sharpens the scores and does not improve their order

    first_direction: Tensor
    label_odds: Tensor | None  # the slope and the shift from the coordinate to the log-odds of label 1
    references: list[References]  # the wrong rows, then the correct ones

    def __init__(
        self, voters: int, probes: int, power: float, separation: float, weighs_labels: bool = False, **settings: Any
    ) -> None:
        super().__init__(**settings)
        self.rule = Rule(voters, power, probes, balanced=True)
        self.separation = separation
        self.register_buffer("first_direction", torch.zeros(self.width))  # `weight` is what training adds to it
        self.register_buffer("label_odds", torch.zeros(2) if weighs_labels else None)

    def coordinate(self, x: Tensor) -> Tensor:
        return self.separation * (x @ (self.first_direction + self.weight))  # (rows,)

    def forward(self, x: Tensor, own_logit: Tensor) -> Tensor:
        """Each pair's key, as (pairs, width + 1). The vote then gives its score."""
        return torch.cat([F.normalize(x), self.coordinate(x)[:, None]], dim=1)

    @property
    def needs_start(self) -> bool:
        return not self.first_direction.any()

    @torch.no_grad()
    def start(self, sample: Encoded, labels: Tensor) -> None:
        """The direction starts as the one in which a reranker's own score grows, or else the labels do."""
        super().start(sample, labels)
        x = self.embed(sample).features
        target = sample.logit if sample.logit.any() else labels
        self.first_direction.copy_(_direction_of(target.cpu(), x.cpu()))
        if self.label_odds is not None:
            self.label_odds.copy_(_label_odds(self.coordinate(x).cpu().numpy(), labels.cpu().numpy()))

    def set_references(self, x: Tensor, labels: Tensor, questions: Tensor) -> None:
        by_label = (labels == 0, labels == 1)
        self.references = [References(x[rows], F.normalize(x[rows]), questions[rows]) for rows in by_label]

    def training_scores(self, embedded: Encoded, questions: Tensor) -> TrainingScores:
        """Call `set_references` first, to give it the rows that vote."""
        wrong, correct = (self._log_weight(embedded.features, questions, rows) for rows in self.references)
        return self._with_index(correct - wrong, embedded.features)

    def _log_weight(self, x: Tensor, questions: Tensor, references: References) -> Tensor:
        """The total weight of each row's nearest references. Those of its own question do not vote."""
        own, theirs = self.coordinate(x), self.coordinate(references.x)
        with torch.no_grad():
            queries, keys = torch.column_stack([F.normalize(x), own]), torch.column_stack([references.unit, theirs])
            squared = squared_distances(queries, keys)  # (batch, references)
            squared.masked_fill_(questions[:, None] == references.questions, LEFT_OUT)
            squared, nearest = squared.topk(min(self.rule.voters // 2, len(theirs)), largest=False, sorted=False)
        # Only the coordinate is learnt, so only its term needs a gradient.
        # Not theirs[nearest], whose gradient several threads would sum in no fixed order.
        gaps = (own[:, None] - F.embedding(nearest, theirs[:, None])[..., 0]).square()
        return log_weights(squared + (gaps - gaps.detach()), self.rule.power).logsumexp(dim=1)


def _direction_of(target: Tensor, x: Tensor) -> Tensor:
    """By ridge regression, scaled to `START_SPREAD`."""
    x, target = x - x.mean(dim=0), target - target.mean()
    gram = x.T @ x
    ridge = 0.1 * gram.diagonal().mean().clamp(min=1e-6) * torch.eye(len(gram))
    direction = torch.linalg.solve(gram + ridge, x.T @ target)
    return direction * START_SPREAD / (x @ direction).std().clamp(min=1e-6)


def _label_odds(coordinate: np.ndarray, labels: np.ndarray) -> Tensor:
    signals = np.column_stack([coordinate, np.ones(len(labels))])
    return torch.from_numpy(fit_logistic(signals, labels, np.ones(len(labels)), np.zeros(2)))
