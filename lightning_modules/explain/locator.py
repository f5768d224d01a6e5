"""Grounding attribute phrases."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from datamodules.explain.chunker import Phrase
from datamodules.explain.lexicon import Lexicon
from lightning_modules.vision.encoder import SceneEncoder
from lightning_modules.vision.scene import Grounding, Scene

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
