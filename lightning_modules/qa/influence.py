"""What other training labels would have made of the head, with the features and the memory held as they are.

The head's loss is then convex, so Newton's method refits it exactly, and its Hessian gives the effect of any one label.
"""

from functools import cached_property

import torch
from torch import Tensor

from lightning_modules.qa.head import ranking_loss
from lightning_modules.qa.predictor import Predictor, Rows

NEWTON_STEPS = 60
STEPS_PER_HESSIAN = 15  # a Hessian costs as much as a hundred steps, and a few labels hardly change it


class Influence:
    def __init__(self, model: Predictor) -> None:
        head, self.questions, self.labels = model.head, model.train.questions, model.train.labels
        self.design = self.inputs(model.train)  # (rows, weights)
        self.weights = torch.cat([head.weight, head.shortcut[None], head.bias[None]])
        self.listwise, rows = model.settings["loss"]["listwise"], len(self.labels)
        self.list_weight = self.listwise * rows / len(self.questions.unique())  # with the loss summed over rows
        self.ridge = torch.tensor([2 * rows * model.settings["loss"]["penalty"]] * len(head.weight) + [0, 0]) + 1e-2

    @staticmethod
    def inputs(rows: Rows) -> Tensor:
        """What the head's weights multiply: s + x, the encoder's own logit, and 1."""
        return torch.cat([rows.inputs, rows.shortcut[:, None], torch.ones(len(rows.pairs), 1)], dim=1)

    @cached_property
    def _inverse_hessian(self) -> Tensor:
        return torch.linalg.inv(self._hessian(self.weights, self.labels))

    def flip_effects(self) -> Tensor:
        """To first order, how the weights would move if each label alone were turned over."""
        labels, positives = self.labels[:, None], self._total(self.labels)[:, None]
        positive_sum = self._total(self.design * labels)
        expected = self._total(self.design * self._softmax(self.design @ self.weights)[:, None])

        def list_gradient(total: Tensor, count: Tensor) -> Tensor:
            return (expected - total / count.clamp(min=1)) * (count > 0)

        turn = 1 - 2 * labels
        listwise = list_gradient(positive_sum + turn * self.design, positives + turn) - list_gradient(
            positive_sum, positives
        )
        gradient_change = self.list_weight * listwise - turn * self.design  # (rows, weights)
        return -gradient_change @ self._inverse_hessian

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
            weights = next((weights - step / 2**i for i in range(8) if loss(weights - step / 2**i) <= before), weights)
        return weights

    def _total(self, values: Tensor) -> Tensor:
        """For each row, the sum over its question."""
        sums = values.new_zeros(int(self.questions.max()) + 1, *values.shape[1:])
        return sums.index_add(0, self.questions, values)[self.questions]

    def _softmax(self, logit: Tensor) -> Tensor:
        odds = logit.clamp(-30, 30).exp()
        return odds / self._total(odds)

    def _hessian(self, weights: Tensor, labels: Tensor) -> Tensor:
        logit = self.design @ weights
        p, softmax = logit.sigmoid(), self._softmax(logit) * (self._total(labels) > 0)
        centred = self.design - self._total(self.design * softmax[:, None])
        pointwise, listwise = (self.design.T * (p * (1 - p))) @ self.design, (centred.T * softmax) @ centred
        return pointwise + self.list_weight * listwise + self.ridge.diag()
