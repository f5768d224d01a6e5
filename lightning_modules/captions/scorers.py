"""Ways of giving a caption a logit for being true of its photo."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Protocol, TypeVar

import torch
from torch import Tensor

from datamodules.captions.chunker import Caption, judged
from lightning_modules.captions.evidence import MEASURES, Claim, Evidence, claims_of
from lightning_modules.vision.critic import CriticNetwork

Method = Literal["critic", "paper", "rivals", "grounder", "blind"]
Case = tuple[Evidence, Caption]
T = TypeVar("T")

USUAL_NOUNS = 3
NOTHING_TO_DOUBT = 20.0  # the logit of a caption with no phrase

# A claim's logit with no run. Fitted on FOIL-mini's training photos by `make bench ARGS=rivals`.
WEIGHTS = {
    **{"noun": 0.9, "unlisted": 2.45, "not_head": 0.73, "own": 1.25, "family": -0.79, "contested": 0.56},
    **{"margin": 0.74, "background": -0.11, "area": 0.22, "stand_in": -0.75},
    **{"colour": 1.65, "colour_margin": 2.53, "modifier": 4.0, "modifier_gain": 1.0},
}


class Scorer(Protocol):
    def __call__(self, cases: Sequence[Case]) -> Tensor: ...


class MeanGrounder:
    """The paper's baseline."""

    def __call__(self, cases: Sequence[Case]) -> Tensor:
        means = []
        for evidence, caption in cases:
            queries = [phrase.query for phrase in judged(caption)]
            found = evidence.scene.regions.match(evidence.vocabulary.encoder.embed(queries)) if queries else None
            means.append(1.0 if found is None else float(found.amax(dim=1).sigmoid().mean()))
        return cases[0][0].winner.new_tensor(means)


class PaperCritic:
    """An LSTM over the caption's (phrase, region, score). When `blind`, it gets the phrases alone."""

    def __init__(self, critic: CriticNetwork, blind: bool = False) -> None:
        self.critic, self.blind = critic, blind

    def __call__(self, cases: Sequence[Case]) -> Tensor:
        places: dict[tuple[Evidence, str], int] = {}
        rows = [[places.setdefault((seen, p.query), len(places)) for p in judged(caption)] for seen, caption in cases]
        inputs = []
        for evidence, queries in _by_photo(places).items():
            found = evidence.scene.ground(vectors := evidence.vocabulary.encoder.embed(queries))
            inputs.append((vectors, found.features * (not self.blind), found.scores[:, None] * (not self.blind)))
        empty = torch.tensor([not row for row in rows], device=cases[0][0].winner.device)
        if not inputs:
            return empty * NOTHING_TO_DOUBT
        encoded = self.critic.encode(*map(torch.cat, zip(*inputs, strict=True)))
        return self.critic(encoded, [row or [0] for row in rows]).masked_fill(empty, NOTHING_TO_DOUBT)


class WordByWord:
    """Each claim gets a logit from its `MEASURES`, which a trained `critic` corrects."""

    def __init__(self, critic: CriticNetwork | None = None, weights: Mapping[str, float] = WEIGHTS) -> None:
        self.critic, self.weights = critic, [weights.get(name, 0.0) for name in MEASURES]

    def support(self, asked: Sequence[tuple[Evidence, Claim]]) -> Tensor:
        """A logit for each claim. Those of one photo must stand together."""
        inputs = []
        for evidence, claims in _by_photo(asked).items():
            measures, regions = evidence.measure(claims)
            inputs.append(
                (evidence.vocabulary.embed([c.text for c in claims]), evidence.scene.describe(regions), measures)
            )
        text, region, measures = map(torch.cat, zip(*inputs, strict=True))
        logits = (measures * measures.new_tensor(self.weights)).sum(dim=1)
        if self.critic:  # FOIL swaps nouns only, so it can teach nothing of modifiers
            logits = logits + measures[:, 0] * self.critic.each(self.critic.encode(text, region, measures))
        return logits

    def __call__(self, cases: Sequence[Case]) -> Tensor:
        places: dict[tuple[Evidence, Claim], int] = {}
        claims = [list(dict.fromkeys(claims_of(caption).values())) for _, caption in cases]
        rows = [
            [places.setdefault((evidence, claim), len(places)) for claim in own]
            for (evidence, _), own in zip(cases, claims, strict=True)
        ]
        nothing = cases[0][0].winner.new_tensor(NOTHING_TO_DOUBT)
        support = self.support(list(places)) if places else nothing
        return torch.stack(
            [pooled(support[row], own) if row else nothing for row, own in zip(rows, claims, strict=True)]
        )


def pooled(support: Tensor, claims: Sequence[Claim]) -> Tensor:
    """A caption's logit: its claims' odds of being wrong add up, and its length is allowed for."""
    return -(-support).logsumexp(dim=0) + allowance(claims)


def allowance(claims: Sequence[Claim]) -> float:
    """The mean odds, not the sum; and more for a long caption, which is likelier to name something hard to see."""
    nouns = max(1, sum(not claim.modifier for claim in claims))
    return math.log(nouns) + 0.5 * math.log(max(1, nouns / USUAL_NOUNS))


def _by_photo(asked: Iterable[tuple[Evidence, T]]) -> dict[Evidence, list[T]]:
    grouped: dict[Evidence, list[T]] = {}
    for evidence, item in asked:
        grouped.setdefault(evidence, []).append(item)
    return grouped
