"""A sentence's score, its claims' scores, and which of them to blame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from datamodules.claims.claim import Claim, Sentence
from lightning_modules.claims.scorer import Answer, Features, Weights, log_probability, measure

EXPLAINS = 0.05  # a thing with this share of the doubt about a claim on it is the cause of that doubt


@dataclass(frozen=True)
class Judgement:
    """`doubts` has minus the log-probability of each judged claim. They add up to the sentence's."""

    sentence: Sentence
    doubts: dict[Claim, float]

    @classmethod
    def of(cls, sentence: Sentence, features: Sequence[Features], weights: Weights) -> "Judgement":
        """The doubt about the sentence as a whole goes to its claims, in proportion to their own."""
        logs = [log_probability(each, weights) for each in features]
        own = {claim: 1e-12 - log for claim, log in zip(sentence.judged, logs, strict=False) if log is not None}
        whole = -(logs[-1] or 0.0) if sentence.gist else 0.0
        return cls(sentence, {claim: doubt * (1 + whole / sum(own.values())) for claim, doubt in own.items()})

    @property
    def score(self) -> float | None:
        return math.exp(-sum(self.doubts.values())) if self.doubts else None

    def claim_score(self, claim: Claim) -> float | None:
        return math.exp(-self.doubts[claim]) if claim in self.doubts else None

    def doubted(self, threshold: float) -> list[Claim]:
        """The likeliest cause first. A sentence can fail on several small doubts, and then that cause is doubted."""
        if self.score is None or self.score >= threshold:
            return []
        cause, *others = self.suspects()
        return [cause, *(claim for claim in others if math.exp(-self.doubts[claim]) < threshold)]

    def suspects(self) -> list[Claim]:
        """All claims, the most doubted first. If there is no dog, that is what is wrong with "a dog eating"."""
        blame = dict(self.doubts)
        for claim, doubt in self.doubts.items():
            cause = max(self._presupposed(claim), key=self.doubts.__getitem__, default=None)
            if cause and self.doubts[cause] > EXPLAINS * doubt:
                blame[cause] += doubt
        return sorted(blame, key=lambda claim: -blame[claim])

    def _presupposed(self, claim: Claim) -> list[Claim]:
        """That the things which it speaks of are there."""
        things = (claim.thing, *claim.others) if claim.kind not in ("object", "negation") else ()
        return [other for other in self.doubts if other.kind == "object" and other.thing in things]


def judge(sentences: Sequence[Sentence], answer: Answer, weights: Weights) -> list[Judgement]:
    measured = measure(sentences, answer, lambda name: name in weights)
    return [Judgement.of(sentence, features, weights) for sentence, features in zip(sentences, measured, strict=True)]


def caption_score(judgements: Sequence[Judgement]) -> float | None:
    """Its weakest sentence's, so that length neither hides a false sentence nor counts against true ones."""
    return min((each.score for each in judgements if each.score is not None), default=None)
