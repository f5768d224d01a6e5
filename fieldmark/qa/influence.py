"""What other training labels would have made of the paper's head, with the features and the memory held as they are.

The head's loss is then convex, so Newton's method refits it exactly, and its Hessian gives the effect of any one label.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fieldmark.evidence.neighbours import BLOCK, Hits
from fieldmark.evidence.tracing import Effects
from fieldmark.qa.head import ranking_loss
from fieldmark.qa.pairs import question_numbers
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.scorers import PaperScorer

NEWTON_STEPS = 60
STEPS_PER_HESSIAN = 15  # a Hessian costs as much as a hundred steps, and a few labels hardly change it


class Influence:
    def __init__(self, model: QAPredictor) -> None:
        assert isinstance(model.scorer, PaperScorer)
        self.scorer, head = model.scorer, model.scorer.weights
        self.questions, self.labels = (
            torch.tensor(question_numbers(model.evidence.rows)),
            torch.tensor(model.evidence.labels).float(),
        )
        self.design = self.inputs(model.evidence.vectors)  # (rows, weights)
        self.weights = torch.tensor(np.hstack([head["weight"], head["shortcut"], head["bias"]]))
        self.listwise, rows = model.settings["loss"]["listwise"], len(self.labels)
        self.question_count = int(self.questions.max()) + 1
        self.list_weight = self.listwise * rows / self.question_count  # with the loss summed over rows
        penalty = 2 * rows * model.settings["loss"]["penalty"]
        self.ridge = torch.tensor([penalty] * len(head["weight"]) + [0, 0]) + 1e-2

    def inputs(self, vectors: np.ndarray) -> Tensor:
        """What the head's weights multiply: s + x, the encoder's own logit, and 1."""
        shortcut = vectors[:, -1] * (self.scorer.weights["shortcut"] != 0)
        return torch.from_numpy(
            np.column_stack([self.scorer.inputs(vectors[:, :-1]), shortcut, np.ones_like(shortcut)])
        )

    @cached_property
    def _inverse_hessian(self) -> Tensor:
        return torch.linalg.inv(self._hessian(self.weights, self.labels))

    def sensitivity(self, directions: Tensor) -> Tensor:
        """Multiplied by a row of `gradient_changes`, this gives the weights' first-order move along each direction."""
        return directions @ self._inverse_hessian

    @cached_property
    def gradient_changes(self) -> Tensor:
        """(rows, weights): how much the loss's gradient would fall if each label alone were turned over.

        A question's listwise gradient is its expected row less its mean positive row, or 0 if it has no positive.
        """
        turn, before = 1 - 2 * self.labels, self._sums(self.labels)[self.questions]
        after = before + turn
        old, new = (self.list_weight * (count > 0) / count.clamp(min=1) for count in (before, after))
        changes = self._weighted_sums(self.labels)[self.questions].mul_((new - old)[:, None])
        changes.addcmul_(self.design, (turn * (1 + new))[:, None])
        decisive = (before * after == 0).nonzero()[:, 0]  # gives its question a first positive, or takes its last
        expected = self._weighted_sums(self._softmax(self.design @ self.weights))[self.questions[decisive]]
        changes[decisive] -= self.list_weight * turn[decisive, None] * expected
        return changes

    def refit(self, labels: Tensor) -> Tensor:
        """The weights that are best for `labels`."""

        def loss(weights: Tensor) -> Tensor:
            fit = ranking_loss(self.design @ weights, labels, self.questions, self.listwise)
            return fit * len(labels) + (self.ridge * weights.square()).sum() / 2

        weights, inverse = self.weights, self._inverse_hessian
        for done in range(NEWTON_STEPS):
            if done and not done % STEPS_PER_HESSIAN:
                inverse = torch.linalg.inv(self._hessian(weights, labels))
            gradient, before = torch.func.grad_and_value(loss)(weights)
            step = inverse @ gradient
            if gradient @ step < 1e-6 * before:
                break
            shorter_steps = (weights - step / 2**halvings for halvings in range(8))
            weights = next((tried for tried in shorter_steps if loss(tried) <= before), weights)
        return weights

    def _sums(self, values: Tensor) -> Tensor:
        """(questions, ...)"""
        return values.new_zeros(self.question_count, *values.shape[1:]).index_add_(0, self.questions, values)

    def _weighted_sums(self, shares: Tensor) -> Tensor:
        return self._sums(self.design * shares[:, None])

    def _softmax(self, logit: Tensor) -> Tensor:
        odds = logit.clamp(-30, 30).exp()
        return odds / self._sums(odds)[self.questions]

    def _hessian(self, weights: Tensor, labels: Tensor) -> Tensor:
        logit = self.design @ weights
        p, softmax = logit.sigmoid(), self._softmax(logit) * (self._sums(labels) > 0)[self.questions]
        curvature, expected = p * (1 - p) + self.list_weight * softmax, self._weighted_sums(softmax)
        of_rows = self.design.T @ (self.design * curvature[:, None])
        return of_rows - self.list_weight * expected.T @ expected + self.ridge.diag()


class PaperEffects(Effects):
    """First-order estimates, with the features and the memory held fixed. The lead is measured in the logit."""

    def __init__(self, model: QAPredictor, errors: np.ndarray, suspicion: np.ndarray) -> None:
        self.suspicion = suspicion
        self.influence, self.logits = Influence(model), torch.tensor(model.dev_decisions.logit)
        self.inputs, signs = self.influence.inputs(model.dev.vectors), torch.tensor(2 * model.dev.labels - 1)
        self.margins = (self.logits * signs)[errors]  # below 0
        self.towards_truth = self.influence.sensitivity((self.inputs * signs[:, None])[errors])  # (errors, weights)

    def blame(self, k: int) -> list[Hits]:
        """How much flipping a row's label helps this error and the other errors, times the squared suspicion.

        Another error counts more the nearer it is to right. Ignoring the others would name flips that cancel out.
        """
        others = (2 * self.margins).softmax(dim=0) @ self.towards_truth
        found: list[Hits] = []
        for block in (self.towards_truth + others).split(max(1, BLOCK // len(self.suspicion))):
            scores, rows = (block @ self.influence.gradient_changes.T).mul_(torch.tensor(self.suspicion**2)).topk(k)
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
