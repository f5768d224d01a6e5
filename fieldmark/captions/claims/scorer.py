"""From the verifiers' answers to a sentence's score, its claims' scores, and which of them to blame.

A sentence is true if all that it claims is. So each claim has a logistic model over its answers, with the weights of
its group, and a sentence's probability is the product of its claims'. Each question about the whole sentence counts as
one more claim. Only whole captions are labelled, and the weights maximise the likelihood of those labels.

Small doubts would add up to fail any long sentence, so only its most doubted claims count. And a false sentence seldom
has more than one wrong detail, so the more details it gives, the less likely each is to be the wrong one. The claims
that describe a thing have the logarithm of that number as a feature.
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
WHOLES = ("sentence", "tag", "title", "caption")  # the groups that are about no one claim
EXPLAINS = 0.05  # an object is blamed for a claim about it if its own doubt is at least this share of that claim's
COUNTED = 3  # of a sentence's claims, in a fit
MOST_COUNTED = "claims/counted"  # the weights' key for that number. Without it, all count
WHOLE_DECIDES = "sentence/decides"  # weights that have this key score a sentence by the answer about the whole of it

Features = dict[str, float]  # of one claim, as `group/probe`. Those named `bias` need no answer
Measured = list[list[Features]]  # of a caption: each sentence's claims
Weights = Mapping[str, float]
Answer = Callable[[Iterable[Probe]], Mapping[Probe, float]]


def measure(captions: Sequence[Sequence[Sentence]], answer: Answer, wanted: Callable[[str], bool]) -> list[Measured]:
    """The features of each caption's `inquiries`. Only those whose names are `wanted` are asked for."""
    asked = [
        [
            (group, {name: some for name, some in probes.items() if some and wanted(f"{group}/{name}")})
            for group, probes in sentence
        ]
        for caption in captions
        for sentence in inquiries(caption)
    ]
    odds = answer(probe for sentence in asked for _, probes in sentence for some in probes.values() for probe in some)

    def features(group: str, probes: Mapping[str, list[Probe]]) -> Features:
        least = {f"{group}/{name}": min(odds[probe] for probe in some) for name, some in probes.items()}
        return least | {f"{group}/bias": 1.0}

    measured = []
    for sentence in asked:
        details = {"details/bias": math.log(max(sum(group in DETAILS for group, _ in sentence), 1))}
        measured.append([features(group, probes) | (details if group in EASED else {}) for group, probes in sentence])
    in_order = iter(measured)
    return [[next(in_order) for _ in caption] for caption in captions]


def log_probability(features: Features, weights: Weights) -> float | None:
    """The log-probability that one claim is true. None if `weights` use no answer about it."""
    used = [name for name in features if name in weights]
    if all(name.endswith("/bias") for name in used):
        return None
    logit = sum(weights[name] * features[name] for name in used)
    return min(logit, 0) - math.log1p(math.exp(-abs(logit)))


def probability(caption: Measured, weights: Weights) -> float | None:
    """The probability that a caption is true, as `caption_score` gives it."""
    doubts = []
    for sentence in caption:
        logs = [(_is_whole(each), log) for each in sentence if (log := log_probability(each, weights)) is not None]
        own = sorted(log for is_whole, log in logs if not is_whole)[: _counted(weights)]
        doubts += [-sum(own) - sum(log for is_whole, log in logs if is_whole)] if logs else []
    return math.exp(-max(doubts)) if doubts else None


def _is_whole(features: Features) -> bool:
    return any(f"{group}/bias" in features for group in WHOLES)


def _counted(weights: Weights) -> int | None:
    return int(weights[MOST_COUNTED]) if MOST_COUNTED in weights else None


@torch.enable_grad()
def fit_weights(
    captions: Sequence[Measured], labels: Sequence[bool], shares: Sequence[float], names: Sequence[str], l2: float
) -> dict[str, float]:
    """The weights of the features `names`, each caption counting by its share of the loss."""
    answers = {name for name in names if not name.endswith("/bias")}
    sentences = [(owner, claims) for owner, caption in enumerate(captions) for claims in caption]
    rows = [
        (sentence, place, claim)
        for sentence, (_, claims) in enumerate(sentences)
        for place, claim in enumerate(claims)
        if answers & claim.keys()
    ]
    names = [name for name in names if any(name in claim for *_, claim in rows)]
    if not rows:
        return {}
    x = torch.tensor([[claim.get(name, 0.0) for name in names] for *_, claim in rows], dtype=torch.float64)
    cells, is_whole = torch.tensor([row[:2] for row in rows]).T, torch.tensor([_is_whole(row[2]) for row in rows])
    owners = torch.tensor([owner for owner, _ in sentences])
    empty = x.new_zeros(len(sentences), int(cells[1].max()) + COUNTED)
    is_true, share = torch.tensor(labels), torch.tensor(shares, dtype=torch.float64) / sum(shares)
    weights = torch.tensor([2.0 if name.endswith("/bias") else 0.0 for name in names], dtype=torch.float64)
    optimizer = torch.optim.LBFGS([weights.requires_grad_()], max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        logs = functional.logsigmoid(x @ weights)
        own, whole = (empty.index_put(tuple(cells), logs * chosen) for chosen in (~is_whole, is_whole))
        by_sentence = own.topk(COUNTED, largest=False).values.sum(dim=1) + whole.sum(dim=1)
        log_true = torch.zeros_like(share).scatter_reduce(0, owners, by_sentence, "amin")
        log_false = (-log_true.clamp(max=-1e-9).expm1()).log()
        total = -(share * log_true.where(is_true, log_false)).sum() + l2 * weights.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    fitted = {name: round(weight, 3) for name, weight in zip(names, weights.tolist(), strict=True)}
    return fitted | {MOST_COUNTED: COUNTED}


@dataclass(frozen=True)
class Judgement:
    """`doubts` has minus the log-probability of each judged claim. The `counted` largest add up to the sentence's."""

    sentence: Sentence
    doubts: dict[Claim, float]
    counted: int | None = None

    @classmethod
    def of(cls, sentence: Sentence, features: Sequence[Features], weights: Weights) -> "Judgement":
        """The doubt about the whole sentence is shared among the claims that count, in proportion to their own."""
        logs, counted = [log_probability(each, weights) for each in features], _counted(weights)
        own = {claim: 1e-12 - log for claim, log in zip(sentence.judged, logs, strict=False) if log is not None}
        whole = -sum(log or 0.0 for log in logs[len(sentence.judged) :])
        if WHOLE_DECIDES in weights and sentence.gist:  # the gist has no negations, so they keep their own doubts
            affirmed = {claim: doubt for claim, doubt in own.items() if claim.kind != "negation"}
            return cls(
                sentence, own | {claim: whole * doubt / sum(affirmed.values()) for claim, doubt in affirmed.items()}
            )
        largest = sorted(own, key=own.__getitem__, reverse=True)[:counted]
        total = sum(own[claim] for claim in largest)
        return cls(sentence, own | {claim: own[claim] * (1 + whole / total) for claim in largest}, counted)

    @property
    def score(self) -> float | None:
        return math.exp(-sum(sorted(self.doubts.values(), reverse=True)[: self.counted])) if self.doubts else None

    def doubted(self, threshold: float) -> list[Claim]:
        """If the sentence fails: its most suspect claim, and then every other that scores below the threshold."""
        if self.score is None or self.score >= threshold:
            return []
        cause, *others = self.suspects()
        return [cause, *(claim for claim in others if math.exp(-self.doubts[claim]) < threshold)]

    def suspects(self) -> list[Claim]:
        """All claims, the most doubted first."""
        blame = self._blame()
        return sorted(blame, key=lambda claim: -blame[claim])

    def scores(self, threshold: float) -> dict[Claim, float]:
        """Each claim's. The one that is blamed for a failed sentence bears the doubts that it explains."""
        doubts = self.doubts | {cause: self._blame()[cause] for cause in self.doubted(threshold)[:1]}
        return {claim: math.exp(-doubt) for claim, doubt in doubts.items()}

    def _blame(self) -> dict[Claim, float]:
        """If there is no dog, that is what is wrong with "a dog eating"."""
        blame = dict(self.doubts)
        for claim, doubt in self.doubts.items():
            cause = max(self._presupposed(claim), key=self.doubts.__getitem__, default=None)
            if cause and self.doubts[cause] > EXPLAINS * doubt:
                blame[cause] += doubt
        return blame

    def _presupposed(self, claim: Claim) -> list[Claim]:
        """The object claims of the things that this claim names."""
        things = (claim.thing, *claim.others) if claim.kind not in ("object", "negation") else ()
        return [other for other in self.doubts if other.kind == "object" and other.thing in things]


def judge(captions: Sequence[Sequence[Sentence]], answer: Answer, weights: Weights) -> list[list[Judgement]]:
    """Each caption's sentences. All their questions go to the verifiers together."""
    return [
        [Judgement.of(sentence, features, weights) for sentence, features in zip(caption, measured, strict=True)]
        for caption, measured in zip(captions, measure(captions, answer, lambda name: name in weights), strict=True)
    ]


def caption_score(judgements: Sequence[Judgement]) -> float | None:
    """The lowest of its sentences' scores, so that a caption's length does not change it."""
    return min((each.score for each in judgements if each.score is not None), default=None)
