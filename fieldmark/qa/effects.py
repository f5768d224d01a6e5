"""What turning a training label would do to a dev error: exactly under the vote, to first order under eq. 6."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from fieldmark.evidence.neighbours import BLOCK, Hits
from fieldmark.evidence.vote import Vote
from fieldmark.qa.influence import Influence
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.scorers import VoteScorer, log_odds

NEAR_ROWS = 4  # times the voters: the rows that a turned label could bring into a vote
SUSPICION_POWER = 8  # a heavy voter whose label is surely right is no cause
STRONG, MODERATE = 0.5, 0.1  # the least strength of such a link
LINKED_ROWS = 3  # that decide whether an error has a cause


def strength(effects: np.ndarray, suspicions: np.ndarray) -> float:
    """The share of the way to the right decision that mending these rows can be expected to go."""
    return float((effects.clip(-1, 1) * suspicions).sum())  # a near miss makes no trusted label a cause


class Effects(Protocol):
    """Errors are counted in the order in which they were given. Rows are positions in the training split."""

    def blame(self, suspicion: np.ndarray, k: int) -> list[Hits]:
        """For each error, the `k` rows whose mending is likeliest to help it, each with its score."""

    def of(self, error: int, rows: Sequence[int]) -> tuple[np.ndarray, bool]:
        """The share of the way to the right decision that each turned label goes, and whether together they arrive."""

    def dev_logits(self, rows: Sequence[int]) -> np.ndarray:
        """Every dev row's logit with these labels turned."""


class VoteEffects:
    """It turns the label, and takes the vote again. The way is measured in the score."""

    def __init__(self, model: QAPredictor, errors: np.ndarray) -> None:
        assert isinstance(model.scorer, VoteScorer)
        self.vote, self.dev_keys = model.scorer.vote, model.scorer.keys(model.dev.x)
        self.keys, self.truths = self.dev_keys[errors], model.dev.labels[errors]

    def blame(self, suspicion: np.ndarray, k: int) -> list[Hits]:
        """The rows that vote against the truth, by weight and suspicion.

        Where those make only a weak link, no row is to blame, and the error gets its vote's most suspect rows.
        """
        rule = self.vote.rule
        near = self.vote.under(replace(rule, voters=max(NEAR_ROWS * rule.voters, 2 * k)))(self.keys)
        can_vote = near.distances <= self.vote(self.keys).distances[:, -1:] + 1e-6  # now, or once it is turned
        doubts = can_vote * suspicion.astype(np.float64)[near.rows]
        opposes = self.vote.labels[near.rows] != self.truths[:, None]
        gains = opposes * near.weights * doubts**SUSPICION_POWER
        found = []
        for error, rows in enumerate(near.rows):
            likeliest = [row for row, _ in _best(rows, gains[error], LINKED_ROWS)]
            is_linked = strength(self.of(error, likeliest)[0], suspicion[likeliest]) >= MODERATE
            found.append(_best(rows, gains[error] if is_linked else doubts[error], k))
        return found

    def of(self, error: int, rows: Sequence[int]) -> tuple[np.ndarray, bool]:
        def score(turned: Sequence[int]) -> float:
            vote = self._turning(turned)
            return float(vote.shares(vote(self.keys[error : error + 1]))[0, 1])

        before = score([])
        way = (2 * self.truths[error] - 1) * max(abs(0.5 - before), 1e-6)
        effects = np.array([(score([row]) - before) / way for row in rows])
        return effects, bool((score(rows) > 0.5) == self.truths[error])

    def dev_logits(self, rows: Sequence[int]) -> np.ndarray:
        vote = self._turning(rows)
        return log_odds(vote, vote(self.dev_keys))

    def _turning(self, rows: Sequence[int]) -> Vote:
        labels = self.vote.labels.copy()
        labels[list(rows)] ^= 1
        return self.vote.relabel(labels)


class PaperEffects:
    """The head is refitted, with the features and the memory held. The way is measured in the logit."""

    def __init__(self, model: QAPredictor, errors: np.ndarray) -> None:
        self.influence, self.logits = Influence(model), torch.tensor(model.dev_decisions.logit)
        self.inputs, signs = self.influence.inputs(model.dev), torch.tensor(2 * model.dev.labels - 1)
        self.margins = (self.logits * signs)[errors]  # below 0
        self.towards_truth = self.influence.sensitivity((self.inputs * signs[:, None])[errors])  # (errors, weights)

    def blame(self, suspicion: np.ndarray, k: int) -> list[Hits]:
        """What turning a row's label does for this error and for the others, times the squared doubt in that label.

        The others are weighted by how nearly right they are. Without them, mends for opposite errors cancel out.
        """
        others = (2 * self.margins).softmax(dim=0) @ self.towards_truth
        found: list[Hits] = []
        for block in (self.towards_truth + others).split(max(1, BLOCK // len(suspicion))):
            scores, rows = (block @ self.influence.gradient_changes.T).mul_(torch.tensor(suspicion**2)).topk(k)
            found += [list(zip(*hits, strict=True)) for hits in zip(rows.tolist(), scores.tolist(), strict=True)]
        return found

    def of(self, error: int, rows: Sequence[int]) -> tuple[np.ndarray, bool]:
        gains = self.influence.gradient_changes[list(rows)] @ self.towards_truth[error]
        effects = gains / (-self.margins[error]).clamp(min=1e-6)
        return effects.numpy(), bool(effects.sum() > 1)

    @cached_property
    def _unturned(self) -> Tensor:
        return self.influence.refit(self.influence.labels)

    def dev_logits(self, rows: Sequence[int]) -> np.ndarray:
        """Training stops short of the optimum, so the logits move by the difference between two refits."""
        labels = self.influence.labels.clone()
        labels[list(rows)] = 1 - labels[list(rows)]
        return (self.logits + self.inputs @ (self.influence.refit(labels) - self._unturned)).numpy()


def _best(rows: np.ndarray, scores: np.ndarray, k: int) -> Hits:
    best = np.argsort(-scores, kind="stable")[:k]
    return list(zip(rows[best].tolist(), scores[best].tolist(), strict=True))
