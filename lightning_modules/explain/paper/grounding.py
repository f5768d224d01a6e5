"""Grounding attribute phrases: from A to (A, R, s)."""

from collections.abc import Sequence
from typing import Literal

from datamodules.explain.chunker import Phrase
from datamodules.explain.critic_batches import GroundedPhrases
from datamodules.text.lexicon import Lexicon
from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_encoder import SceneEncoder

# `phrase` is the paper's. Asked for a `black beak`, a detector often boxes the whole black bird, so `part` asks it for
# the beak, and scores the phrase there.
Locate = Literal["part", "phrase"]


class Locator:
    def __init__(self, encoder: SceneEncoder, lexicon: Lexicon, locate: Locate) -> None:
        self.encoder, self.lexicon, self.locate = encoder, lexicon, locate

    def __call__(self, scene: Scene, phrases: Sequence[Phrase]) -> GroundedPhrases:
        vectors, targets = self.encoder.embed(self.queries(phrases)).chunk(2)
        grounding = scene.ground(vectors, targets)
        return GroundedPhrases(vectors, grounding.features, grounding.scores)

    def targets(self, phrases: Sequence[Phrase]) -> list[str]:
        """What to look for, to find each phrase's region."""
        if self.locate == "phrase":
            return [phrase.text for phrase in phrases]
        return [self.lexicon.found_at.get(phrase.part, phrase.part) for phrase in phrases]

    def queries(self, phrases: Sequence[Phrase]) -> list[str]:
        """All that the grounder must embed: each phrase's text, and then its target."""
        return [phrase.text for phrase in phrases] + self.targets(phrases)
