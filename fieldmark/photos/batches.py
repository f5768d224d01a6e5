"""Items that each have a photo, as batches of tensors.

The LightningModule owns the frozen encoders, and hands its DataModule an `InputLoader` that calls them.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

import torch
from lightning.pytorch.utilities import move_data_to_device

from fieldmark.encoders.vision.scene import Scene
from fieldmark.encoders.vision.scene_encoder import PHOTOS_PER_SHARD, CachedEncoder
from fieldmark.io.files import digest
from fieldmark.io.photos import photo_key

SPLITS = ("train", "dev", "test")
SCORING_BATCH = 8  # photos

# The `photos_digest` of whole sets of photos with their captions. Only these go to W&B unasked.
PUBLISHED_PHOTOS = {
    "aa1f010821f6ad37d1bc7367a3a17407",  # cub50, train
    "c989ca486f8c74008d277155ae29236c",  # cub50, test
    "079e4d0b18c3a085ffcbc4f71c461e81",  # FOIL-mini, train
    "3c8c8a59a069a8a611b5186a9516ee66",  # FOIL-mini, test
    "ed21707b5ff331f1be6d1f460dc13f44",  # FOIL-mini, test with SugarCrepe
}


class HasPhoto(Protocol):
    @property
    def photo(self) -> Path: ...

    @property
    def content(self) -> Any:
        """What it says of its photo, as JSON."""


Item = TypeVar("Item", bound=HasPhoto)
Inputs = TypeVar("Inputs")
Item_contra = TypeVar("Item_contra", bound=HasPhoto, contravariant=True)
Output_co = TypeVar("Output_co", covariant=True)


class InputLoader(Protocol[Item_contra, Output_co]):
    """Makes the tensors that one LightningModule takes, for the items of a batch."""

    def __call__(self, items: Sequence[Item_contra], *, training: bool) -> Output_co: ...


class SceneLoader:
    """The `InputLoader` that gives each item's scene, from the cache."""

    def __init__(self, encoder: CachedEncoder) -> None:
        self.encoder = encoder

    def __call__(self, items: Sequence[HasPhoto], *, training: bool = False) -> list[Scene]:
        photos = [item.photo for item in items]
        for start in range(0, len(photos), PHOTOS_PER_SHARD):  # a longer fill would show a bar for each batch
            self.encoder.fill(photos[start : start + PHOTOS_PER_SHARD])
        return [self.encoder.scene(photo) for photo in photos]


def no_inputs(items: Sequence[HasPhoto], *, training: bool) -> None:
    """The `InputLoader` of a module that needs the items alone."""


class PhotoBatch(Generic[Item, Inputs]):
    """Some items and their tensors. It is no dataclass, so that Lightning does not walk through the items.

    Attributes:
        splits: Each item's split.
        ids: Each item's place in its split. The distributed sampler may repeat one to pad a shard.
        items: The items as they were read.
        inputs: What the `InputLoader` made of them.
    """

    def __init__(self, splits: Sequence[str], ids: Sequence[int], items: Sequence[Item], inputs: Inputs) -> None:
        self.splits, self.ids, self.items, self.inputs = list(splits), list(ids), list(items), inputs

    def __len__(self) -> int:
        return len(self.items)

    def to(self, device: torch.device, **_: Any) -> Self:
        return type(self)(self.splits, self.ids, self.items, move_data_to_device(self.inputs, device))


def item_key(item: HasPhoto) -> str:
    """A hash of the photo's bytes and of what is said of it."""
    return digest(photo_key(item.photo), item.content)


def photos_digest(item_keys: Iterable[str]) -> str:
    """A hash of a set of `item_key`s, in any order."""
    return digest(sorted(item_keys))
