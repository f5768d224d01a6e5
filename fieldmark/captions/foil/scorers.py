"""Scoring a caption word by word, and turning any scorer's scores into logits."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar, get_args

import torch
from torch import Tensor

from fieldmark.captions.foil.measures import MEASURES, GroundedPhoto, WordClaim, best_replacement, word_claims
from fieldmark.captions.foil.pairs import ChunkedPair
from fieldmark.photos.critic import CriticNetwork, fit_logistic
from fieldmark.text.noun_phrases import Caption

Method = Literal["critic", "paper", "rivals", "grounder", "blind"]
CaptionedPhoto = tuple[GroundedPhoto, Caption]
T = TypeVar("T")

METHODS: tuple[Method, ...] = get_args(Method)
NO_PHRASE_LOGIT = 20.0  # a caption with nothing to judge is not doubted
USUAL_NOUNS = 3  # in a caption

# A claim's logit in `check --quick`. Fitted on FOIL-mini's training photos by `make bench ARGS=rivals`.
WEIGHTS = {
    **{"noun": 0.9, "unlisted": 2.45, "not_head": 0.73, "own": 1.25, "family": -0.79, "contested": 0.56},
    **{"margin": 0.74, "background": -0.11, "area": 0.22, "stand_in": -0.75},
    **{"colour": 1.65, "colour_margin": 2.53, "modifier": 4.0, "modifier_gain": 1.0},
}


class CaptionScorer(ABC):
    @abstractmethod
    def __call__(self, examples: Sequence[CaptionedPhoto]) -> Tensor:
        """A score for each caption, higher if it is true of its photo. A photo's captions stand together."""

    @abstractmethod
    def correct(self, photo: GroundedPhoto, pair: ChunkedPair, targets: Sequence[str]) -> str | None:
        """The one of `targets` that should stand in the place of the foil's wrong word."""


def by_photo(pairs: Iterable[tuple[GroundedPhoto, T]]) -> dict[GroundedPhoto, list[T]]:
    grouped: dict[GroundedPhoto, list[T]] = {}
    for photo, item in pairs:
        grouped.setdefault(photo, []).append(item)
    return grouped


class MeasuredClaims(NamedTuple):
    """The claims of some captions. One that captions of one photo share is here once."""

    phrases: Tensor  # (claims, dim)
    regions: Tensor  # (claims, width)
    measures: Tensor  # (claims, MEASURES)
    captions: list[list[int]]  # each one's rows of the above
    allowances: list[float]  # each caption's `length_allowance`


def measure_claims(examples: Sequence[CaptionedPhoto]) -> MeasuredClaims:
    rows: dict[tuple[GroundedPhoto, WordClaim], int] = {}
    captions, allowances = [], []
    for photo, caption in examples:
        claims = distinct_claims(caption)
        captions.append([rows.setdefault((photo, claim), len(rows)) for claim in claims])
        allowances.append(length_allowance(claims))
    if not rows:
        nothing = torch.empty(0, device=examples[0][0].device)
        return MeasuredClaims(nothing, nothing, nothing, captions, allowances)
    phrases, regions, measures = [], [], []
    for photo, claims in by_photo(rows).items():
        measures.append(photo.measure(claims))
        phrases.append(photo.objects.embed([claim.text for claim in claims]))
        places = torch.tensor([photo.region(claim) for claim in claims], device=photo.device)
        regions.append(photo.scene.region_features(places))
    return MeasuredClaims(torch.cat(phrases), torch.cat(regions), torch.cat(measures), captions, allowances)


class WordScorer(CaptionScorer):
    """Each claim's logit is a weighted sum of its `MEASURES`. A trained `critic` adds its own to that of a noun."""

    def __init__(self, critic: CriticNetwork | None = None, weights: Mapping[str, float] = WEIGHTS) -> None:
        self.critic = critic
        self.weights = [weights.get(name, 0.0) for name in MEASURES]

    def __call__(self, examples: Sequence[CaptionedPhoto]) -> Tensor:
        return self.logits(measure_claims(examples))

    def logits(self, claims: MeasuredClaims) -> Tensor:
        """One for each caption."""
        each = self.claim_logits(claims)
        undoubted = each.new_tensor(NO_PHRASE_LOGIT)
        captions = zip(claims.captions, claims.allowances, strict=True)
        return torch.stack([pooled(each[rows]) + allowance if rows else undoubted for rows, allowance in captions])

    def claim_logits(self, claims: MeasuredClaims) -> Tensor:
        measures = claims.measures
        if not len(measures):
            return measures
        logits = (measures * measures.new_tensor(self.weights)).sum(dim=1)
        if self.critic is None:
            return logits
        is_noun = measures[:, MEASURES.index("noun")]  # FOIL swaps nouns only, so it can teach nothing of modifiers
        return logits + is_noun * self.critic.each(self.critic.encode(claims.phrases, claims.regions, measures))

    def correct(self, photo: GroundedPhoto, pair: ChunkedPair, targets: Sequence[str]) -> str | None:
        wrong = pair.wrong
        return best_replacement(photo, word_claims(pair.foil)[wrong], targets) if wrong else None


def distinct_claims(caption: Caption) -> list[WordClaim]:
    return list(dict.fromkeys(word_claims(caption).values()))


def pooled(logits: Tensor) -> Tensor:
    """The logit that all these claims are true: their odds of being wrong add up."""
    return -(-logits).logsumexp(dim=0)


def length_allowance(claims: Sequence[WordClaim]) -> float:
    """Added to `pooled`, it turns the sum of odds into a mean over the nouns.

    A long caption gets a little more, since it is likelier to name something that is hard to see.
    """
    nouns = max(1, sum(not claim.modifier for claim in claims))
    return math.log(nouns) + 0.5 * math.log(max(1, nouns / USUAL_NOUNS))


class PlattScaling(NamedTuple):
    scale: float = 1.0
    shift: float = 0.0

    def __call__(self, score: float) -> float:
        return self.scale * score + self.shift

    @classmethod
    def fit(cls, pairs: Sequence[Sequence[float]]) -> "PlattScaling":
        """From the scores of (true, foil) pairs. It is steadier than the threshold that classifies them best."""
        scores = torch.tensor(pairs).clamp(-10, 10).flatten()
        labels = torch.tensor([1.0, 0.0]).repeat(len(pairs))
        spread = scores.std().clamp(min=1e-6)
        slope, shift = fit_logistic(torch.stack([scores / spread, torch.ones_like(scores)], dim=1), labels)
        return cls(max(float(slope / spread), 1e-3), float(shift))


@torch.no_grad()
def calibrate(
    scorers: Mapping[Method, CaptionScorer], photos: Iterable[Sequence[CaptionedPhoto]]
) -> dict[Method, Sequence[float]]:
    """Each photo's captions are true and false in turn. `rivals` is not scaled, as in `check --quick`."""
    scores: dict[Method, list[list[float]]] = {method: [] for method in scorers if method != "rivals"}
    for examples in photos:
        for method, pairs in scores.items():
            pairs += scorers[method](examples).view(-1, 2).tolist()
    return {method: PlattScaling.fit(scores[method]) if method in scores else PlattScaling() for method in METHODS}
