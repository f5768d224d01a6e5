"""Examples to the tensors that the classifier, the reward model and the explainer take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from datamodules.explain.examples import Example
from datamodules.explain.vocabulary import Vocabulary
from datamodules.io.errors import InputError


class PhotoFeatureSource(Protocol):
    def __call__(self, examples: Sequence[Example]) -> Tensor:
        """The frozen backbone's features, (photos, width)."""


class PhotoTensors(NamedTuple):
    features: Tensor  # (photos, width): I
    labels: Tensor  # (photos,): C


class CaptionTensors(NamedTuple):
    """Every caption of the first photo, then of the second, and so on."""

    words: Tensor  # (captions, longest + 1), as `Vocabulary.encode` gives them
    labels: Tensor  # (captions,)
    per_photo: Tensor  # (photos,): how many captions each has


class ExplainerTensors(NamedTuple):
    photos: PhotoTensors
    captions: CaptionTensors


@dataclass
class PhotoLoader:
    features: PhotoFeatureSource
    classes: Sequence[str]

    def __call__(self, items: Sequence[Example], *, training: bool = False) -> PhotoTensors:
        features = self.features(items)
        return PhotoTensors(features, class_numbers(items, self.classes).to(features.device))


@dataclass
class CaptionLoader:
    vocabulary: Vocabulary
    classes: Sequence[str]

    def __call__(self, items: Sequence[Example], *, training: bool = False) -> CaptionTensors:
        words = self.vocabulary.encode(caption for example in items for caption in example.captions)
        per_photo = torch.tensor([len(example.captions) for example in items])
        labels = class_numbers(items, self.classes).repeat_interleave(per_photo)
        return CaptionTensors(words, labels, per_photo)


@dataclass
class ExplainerLoader:
    photos: PhotoLoader
    captions: CaptionLoader

    def __call__(self, items: Sequence[Example], *, training: bool = False) -> ExplainerTensors:
        return ExplainerTensors(self.photos(items), self.captions(items))


def class_numbers(examples: Sequence[Example], classes: Sequence[str]) -> Tensor:
    numbers = {name: number for number, name in enumerate(classes)}
    for example in examples:
        if example.label not in numbers:
            raise InputError(f"{example.photo} has the class '{example.label}', which no training photo has.")
    return torch.tensor([numbers[example.label] for example in examples])
