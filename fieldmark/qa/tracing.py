"""From a QA model's dev errors back to training rows. The tracer never sees which labels were flipped."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fieldmark.evidence.neighbours import Hits, nearest
from fieldmark.evidence.rows import Record
from fieldmark.evidence.tracing import BalancedEffects, trace
from fieldmark.io.errors import InputError, suggest
from fieldmark.qa.audit import suspicions
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.scorers import PaperScorer

if TYPE_CHECKING:
    from fieldmark.qa.influence import PaperEffects

METHODS = ("influence", "cell", "neighbours")


def can_trace(model: QAPredictor) -> bool:
    """Nothing is known of what a label does to the logit of a user's own head."""
    return model.votes or isinstance(model.scorer, PaperScorer)


class Tracer:
    def __init__(self, model: QAPredictor) -> None:
        self.model = model
        logit = model.dev_decisions.logit
        wrong = np.flatnonzero((logit > 0) != model.dev.labels)
        self.errors = wrong[np.argsort(-abs(logit[wrong]), stable=True)]  # positions in dev, the surest mistake first

    @cached_property
    def suspicion(self) -> np.ndarray:
        """For each training row, the probability that its label is wrong."""
        return suspicions(self.model.evidence.rows, *self.model.audited).astype(np.float32)

    @cached_property
    def effects(self) -> "BalancedEffects | PaperEffects":
        model = self.model
        if not can_trace(model):
            raise InputError("Errors are traced under the vote and under the paper's head. This model has your own.")
        if not model.votes:
            from fieldmark.qa.influence import PaperEffects  # which needs torch

            return PaperEffects(model, self.errors, self.suspicion)
        keys, truths = model.evidence.metric(model.dev.vectors)[self.errors], model.dev.labels[self.errors].tolist()
        return BalancedEffects(model.evidence, keys, truths, self.suspicion)

    def causes(self, method: str, k: int) -> list[Hits]:
        """For each error, the `k` training positions that `method` blames most, each with its score."""
        if method not in METHODS:
            raise InputError(f"Unknown tracer '{method}'. {suggest(method, METHODS)}")
        if not len(self.errors):
            return []
        x, k = self.model.dev.vectors[self.errors, :-1], min(k, len(self.model.evidence))
        if method == "cell":  # the paper's section 3.2
            return self.model.index.nearest(x, self.model.dev_decisions.cell[self.errors], k)
        return self.effects.blame(k) if method == "influence" else nearest(x, self.model.index.rows, k)

    def trace(self, method: str = "influence", k: int = 3) -> list[Record]:
        """A record for each dev error, the strongest link first."""
        model, causes = self.model, self.causes(method, k)
        scores = model.dev_decisions.score
        errors = [model.dev.rows[i].quote() | {"score": float(scores[i])} for i in self.errors]
        return trace(errors, causes, self.effects, lambda _, row: model.evidence.rows[row].quote())
