"""What the paper's methods and ours have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar, get_args

from torch import Tensor

from datamodules.captions.chunker import Caption
from datamodules.captions.foil import ChunkedPair
from lightning_modules.captions.extensions.measures import GroundedPhoto

Method = Literal["critic", "paper", "rivals", "grounder", "blind"]
METHODS: tuple[Method, ...] = get_args(Method)
NO_PHRASE_LOGIT = 20.0  # a caption with nothing to judge is not doubted

CaptionedPhoto = tuple[GroundedPhoto, Caption]
T = TypeVar("T")


class CaptionScorer(ABC):
    @abstractmethod
    def __call__(self, examples: Sequence[CaptionedPhoto]) -> Tensor:
        """A score for each caption, higher if it is true of its photo. A photo's captions stand together."""

    @abstractmethod
    def correct(self, photo: GroundedPhoto, pair: ChunkedPair, targets: Sequence[str]) -> str | None:
        """The one of `targets` that should stand in the place of the foil's wrong word."""


def by_photo(pairs: Iterable[tuple[GroundedPhoto, T]]) -> dict[GroundedPhoto, list[T]]:
    grouped: dict[GroundedPhoto, list[T]] = {}
    for photo, item in pairs:
        grouped.setdefault(photo, []).append(item)
    return grouped
