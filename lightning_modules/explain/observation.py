"""One photo, with the models that can be asked about it."""

from typing import NamedTuple

from lightning_modules.backends.scene import Scene
from lightning_modules.explain.decision import Decision
from lightning_modules.explain.extensions.effects import Effects
from lightning_modules.explain.extensions.verification import PhraseVerifier


class Observation(NamedTuple):
    scene: Scene
    decision: Decision
    verifier: PhraseVerifier | None = None
    effects: Effects | None = None
