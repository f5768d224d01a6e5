"""A counterfactual starts from the other class's most similar training photo, and that photo's own explanation."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from datamodules.explain.chunker import Phrase, Phrases


class ExplainedPhoto(NamedTuple):
    """A training photo, with its own explanation."""

    name: str
    label: int
    reason: str
    phrases: Phrases
    boxes: list[list[float]]

    @classmethod
    def from_json(cls, name: str, label: int, reason: str, phrases: list[Any], boxes: list[list[float]]) -> Self:
        parsed = tuple(Phrase(text, part, tuple(attributes)) for text, part, attributes in phrases)
        return cls(name, label, reason, parsed, boxes)


class PhotoIndex:
    """The training photos. `features` has a unit vector for each."""

    def __init__(self, photos: list[ExplainedPhoto], features: Tensor) -> None:
        self.photos, self.features = photos, features
        self.labels = torch.tensor([photo.label for photo in photos], device=features.device)

    def similarities(self, features: Tensor) -> Tensor:
        """The cosine of one photo's features with each training photo's."""
        return self.features @ normalize(features, dim=0)

    def nearest(self, features: Tensor, label: int) -> int:
        """The number of the most similar training photo of that class."""
        return int(self.similarities(features).masked_fill(self.labels != label, -torch.inf).argmax())
