"""Turning a scorer's scores into logits, so that the threshold is 0."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import torch

from lightning_modules.captions.scorer import METHODS, CaptionedPhoto, CaptionScorer, Method
from lightning_modules.logistic import fit_logistic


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
    """Each photo's captions are true and false in turn. `rivals` stays as it is with no run."""
    scores: dict[Method, list[list[float]]] = {method: [] for method in scorers if method != "rivals"}
    for examples in photos:
        for method, pairs in scores.items():
            pairs += scorers[method](examples).view(-1, 2).tolist()
    return {method: PlattScaling.fit(scores[method]) if method in scores else PlattScaling() for method in METHODS}
