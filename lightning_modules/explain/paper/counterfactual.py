"""A counterfactual starts from the other class's most similar training photo, and that photo's own explanation."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from datamodules.explain.chunker import Phrase, Phrases
from lightning_modules.backends.scene import Scene
from lightning_modules.explain.paper.candidates import Candidate, score_candidates
from lightning_modules.explain.paper.grounding import Locator
from lightning_modules.vision.critic import CriticNetwork


class ExplainedPhoto(NamedTuple):
    """A training photo, with its own explanation."""

    name: str
    label: int
    reason: str
    phrases: Phrases
    boxes: list[list[float]]
    path: str | None = None  # where it was when the run was made

    @classmethod
    def from_json(
        cls, name: str, label: int, reason: str, phrases: list[Any], boxes: list[list[float]], path: str | None = None
    ) -> Self:
        parsed = tuple(Phrase(text, part, tuple(attributes)) for text, part, attributes in phrases)
        return cls(name, label, reason, parsed, boxes, path)


class PhotoIndex:
    """The training photos. `features` has a unit vector for each."""

    def __init__(self, photos: list[ExplainedPhoto], features: Tensor) -> None:
        self.photos, self.features = photos, features
        self.labels = torch.tensor([photo.label for photo in photos], device=features.device)

    def similarities(self, features: Tensor) -> Tensor:
        """The cosine of one photo's features with each training photo's."""
        return self.features @ normalize(features, dim=0)

    def by_similarity(self, features: Tensor, label: int) -> list[int]:
        """The numbers of that class's training photos, the most similar first."""
        order = self.similarities(features).argsort(descending=True, stable=True)
        return order[self.labels[order] == label].tolist()


def least_relevant(critic: CriticNetwork, locator: Locator, scene: Scene, phrases: Phrases) -> Phrase | None:
    """Of the other photo's phrases, the one that the critic scores lowest in this photo. The paper denies that one."""
    scored = score_candidates(critic, locator, scene, [Candidate(phrase.text, (phrase,), 0.0) for phrase in phrases])
    return min(scored, key=lambda candidate: candidate.critic).phrases[0] if phrases else None
