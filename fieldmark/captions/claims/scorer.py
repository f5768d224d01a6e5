"""From the verifiers' answers to a sentence's score, its claims' scores, and which of them to blame.

A sentence is true if all that it claims is. So each claim has a logistic model over its answers, with the weights of
its group, and a sentence's probability is the product of its claims'. The question about the whole sentence counts as
one more claim. Only whole captions are labelled, and the weights maximise the likelihood of those labels.

A false sentence seldom has more than one wrong detail, so the more details it gives, the less likely each is to be the
wrong one. The claims that describe a thing therefore have the logarithm of that number as a feature, or small doubts
would add up to fail any true description that goes part by part.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch.nn import functional

from fieldmark.captions.claims.questions import Probe, inquiries
from fieldmark.text.claims.claim import Claim, Sentence

DETAILS = ("part", "colour", "marking")  # the groups of claims that count as details
EASED = (*DETAILS, "attribute", "having", "sentence")  # a missing horse is no less wrong among many details
EXPLAINS = 0.05  # an object is blamed for a claim about it if its own doubt is at least this share of that claim's
WHOLE_DECIDES = "sentence/decides"  # weights that have this key score a sentence by the answer about the whole of it

Features = dict[str, float]  # of one claim, as `group/probe`. Those named `bias` need no answer
Weights = Mapping[str, float]
Answer = Callable[[Iterable[Probe]], Mapping[Probe, float]]


def measure(sentences: Sequence[Sentence], answer: Answer, wanted: Callable[[str], bool]) -> list[list[Features]]:
    """The features of each sentence's `inquiries`. Only those whose names are `wanted` are asked for."""
    asked = [
        [
            (group, {name: some for name, some in probes.items() if some and wanted(f"{group}/{name}")})
            for group, probes in inquiries(sentence)
        ]
        for sentence in sentences
    ]
    odds = answer(probe for sentence in asked for _, probes in sentence for some in probes.values() for probe in some)

    def features(group: str, probes: Mapping[str, list[Probe]]) -> Features:
        least = {f"{group}/{name}": min(odds[probe] for probe in some) for name, some in probes.items()}
        return least | {f"{group}/bias": 1.0}

    measured = []
    for sentence in asked:
        details = {"details/bias": math.log(max(sum(group in DETAILS for group, _ in sentence), 1))}
        measured.append([features(group, probes) | (details if group in EASED else {}) for group, probes in sentence])
    return measured


def log_probability(features: Features, weights: Weights) -> float | None:
    """The log-probability that one claim is true. None if `weights` use no answer about it."""
    used = [name for name in features if name in weights]
    if all(name.endswith("/bias") for name in used):
        return None
    logit = sum(weights[name] * features[name] for name in used)
    return min(logit, 0) - math.log1p(math.exp(-abs(logit)))


def probability(claims: Iterable[Features], weights: Weights) -> float | None:
    """The probability that all the claims are true."""
    judged = [log for features in claims if (log := log_probability(features, weights)) is not None]
    return math.exp(sum(judged)) if judged else None


@torch.enable_grad()
def fit_weights(
    captions: Sequence[Sequence[Features]],
    labels: Sequence[bool],
    shares: Sequence[float],
    names: Sequence[str],
    l2: float,
) -> dict[str, float]:
    """The weights of the features `names`, each caption counting by its share of the loss."""
    answers = {name for name in names if not name.endswith("/bias")}
    rows = [(owner, claim) for owner, claims in enumerate(captions) for claim in claims if answers & claim.keys()]
    names = [name for name in names if any(name in claim for _, claim in rows)]
    if not rows:
        return {}
    x = torch.tensor([[claim.get(name, 0.0) for name in names] for _, claim in rows], dtype=torch.float64)
    owners = torch.tensor([owner for owner, _ in rows])
    is_true, share = torch.tensor(labels), torch.tensor(shares, dtype=torch.float64) / sum(shares)
    weights = torch.tensor([2.0 if name.endswith("/bias") else 0.0 for name in names], dtype=torch.float64)
    optimizer = torch.optim.LBFGS([weights.requires_grad_()], max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        log_true = torch.zeros_like(share).index_add(0, owners, functional.logsigmoid(x @ weights))
        log_false = (-log_true.clamp(max=-1e-9).expm1()).log()
        total = -(share * log_true.where(is_true, log_false)).sum() + l2 * weights.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return {name: round(weight, 3) for name, weight in zip(names, weights.tolist(), strict=True)}


@dataclass(frozen=True)
class Judgement:
    """`doubts` has minus the log-probability of each judged claim. They add up to the sentence's."""

    sentence: Sentence
    doubts: dict[Claim, float]

    @classmethod
    def of(cls, sentence: Sentence, features: Sequence[Features], weights: Weights) -> "Judgement":
        """The doubt about the whole sentence is shared among its claims, in proportion to their own doubts."""
        logs = [log_probability(each, weights) for each in features]
        own = {claim: 1e-12 - log for claim, log in zip(sentence.judged, logs, strict=False) if log is not None}
        whole = -(logs[-1] or 0.0) if sentence.gist else 0.0
        if WHOLE_DECIDES in weights and sentence.gist:  # the gist has no negations, so they keep their own doubts
            affirmed = {claim: doubt for claim, doubt in own.items() if claim.kind != "negation"}
            return cls(
                sentence, own | {claim: whole * doubt / sum(affirmed.values()) for claim, doubt in affirmed.items()}
            )
        return cls(sentence, {claim: doubt * (1 + whole / sum(own.values())) for claim, doubt in own.items()})

    @property
    def score(self) -> float | None:
        return math.exp(-sum(self.doubts.values())) if self.doubts else None

    def claim_score(self, claim: Claim) -> float | None:
        return math.exp(-self.doubts[claim]) if claim in self.doubts else None

    def doubted(self, threshold: float) -> list[Claim]:
        """If the sentence fails: its most suspect claim, and then every other that scores below the threshold."""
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
        """The object claims of the things that this claim names."""
        things = (claim.thing, *claim.others) if claim.kind not in ("object", "negation") else ()
        return [other for other in self.doubts if other.kind == "object" and other.thing in things]


def judge(sentences: Sequence[Sentence], answer: Answer, weights: Weights) -> list[Judgement]:
    measured = measure(sentences, answer, lambda name: name in weights)
    return [Judgement.of(sentence, features, weights) for sentence, features in zip(sentences, measured, strict=True)]


def caption_score(judgements: Sequence[Judgement]) -> float | None:
    """The lowest of its sentences' scores, so that a caption's length does not change it."""
    return min((each.score for each in judgements if each.score is not None), default=None)
