"""The paper's baseline, which it calls the grounding model."""

from collections.abc import Sequence

import torch
from torch import Tensor

from datamodules.captions.chunker import Caption, judged
from datamodules.captions.foil import ChunkedPair
from lightning_modules.captions.extensions.measures import GroundedPhoto
from lightning_modules.captions.paper.critic import best_scoring_target
from lightning_modules.captions.scorer import CaptionedPhoto, CaptionScorer


class MeanGrounder(CaptionScorer):
    """The mean of the grounder's scores for the caption's phrases."""

    def __call__(self, examples: Sequence[CaptionedPhoto]) -> Tensor:
        means = [_mean_score(photo, caption) for photo, caption in examples]
        return torch.tensor(means, device=examples[0][0].device)

    def correct(self, photo: GroundedPhoto, pair: ChunkedPair, targets: Sequence[str]) -> str | None:
        return best_scoring_target(self, photo, pair, targets)


def _mean_score(photo: GroundedPhoto, caption: Caption) -> float:
    queries = [phrase.query for phrase in judged(caption)]
    if not queries:
        return 1.0
    logits = photo.scene.regions.match(photo.encoder.embed(queries))  # (phrases, regions)
    return float(logits.amax(dim=1).sigmoid().mean())
