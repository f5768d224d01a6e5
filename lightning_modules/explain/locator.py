"""Grounding attribute phrases."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from datamodules.explain.chunker import Phrase
from datamodules.text.lexicon import Lexicon
from lightning_modules.backends.scene import Grounding, Scene
from lightning_modules.backends.scene_encoder import SceneEncoder

# Asked for a `black beak`, a detector often boxes the whole black bird. So by default it is asked for the beak.
Locate = Literal["part", "phrase"]


class Locator:
    def __init__(self, encoder: SceneEncoder, lexicon: Lexicon, locate: Locate) -> None:
        self.encoder, self.lexicon, self.locate = encoder, lexicon, locate

    def queries(self, phrases: Sequence[Phrase]) -> list[str]:
        """Each phrase's text, and then what to look for to find each."""
        texts = [phrase.text for phrase in phrases]
        return texts + (
            texts if self.locate == "phrase" else [self.lexicon.found_at.get(p.part, p.part) for p in phrases]
        )

    def __call__(self, scene: Scene, phrases: Sequence[Phrase]) -> tuple[Tensor, Grounding]:
        """The paper's A, and its R and s."""
        vectors, places = self.encoder.embed(self.queries(phrases)).chunk(2)
        return vectors, scene.ground(vectors, places)

    def boxes(self, scene: Scene, phrases: Sequence[Phrase], ties: float, margin: float) -> list[list[float]]:
        """The boxes to show. The best region is often half of a part, such as one mandible of an open beak.

        So it is joined with the regions beside it that score within `ties` of it, and gets a `margin`.
        """
        if not phrases:
            return []
        logits = scene.regions.match(self.encoder.embed(self.queries(phrases)[len(phrases) :]))  # (phrases, regions)
        boxes = scene.regions.boxes + logits.new_tensor([-margin, -margin, margin, margin])
        top, best = logits.max(dim=1, keepdim=True)
        touching = ((boxes[:, :2] <= boxes[best, 2:]) & (boxes[:, 2:] >= boxes[best, :2])).all(dim=2)
        tied = touching & (logits >= top - ties)
        joined = torch.where(tied[..., None], boxes, boxes[best])  # (phrases, regions, 4)
        return torch.cat([joined[..., :2].amin(dim=1), joined[..., 2:].amax(dim=1)], dim=1).clamp(0, 1).tolist()
