"""Splits of items that each have a photo, as batches of tensors.

The frozen encoders live above this package, so a LightningModule hands its DataModule an `InputLoader` that holds them.
"""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

import torch
from lightning import LightningDataModule
from lightning.pytorch.utilities import move_data_to_device, rank_zero_only
from torch.utils.data import DataLoader

from datamodules.io.errors import InputError
from datamodules.io.files import digest
from datamodules.io.photos import photo_key
from datamodules.published_photos import PUBLISHED_PHOTOS, fingerprint
from datamodules.sampling import epoch_sampler

log = logging.getLogger(__name__)

SPLITS = ("train", "dev", "test")
SCORING_BATCH = 8  # also how many photos are encoded at once, and so the most that a crash can lose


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


class SceneSource(Protocol[Output_co]):
    """Frozen encoders behind a cache. A scene is all that they computed of one photo."""

    def fill(self, photos: Iterable[Path]) -> None:
        """Encode those photos that the cache lacks."""

    def scene(self, photo: Path) -> Output_co: ...


class SceneLoader(Generic[Inputs]):
    """The `InputLoader` that gives each item's scene."""

    def __init__(self, source: SceneSource[Inputs]) -> None:
        self.source = source

    def __call__(self, items: Sequence[HasPhoto], *, training: bool = False) -> list[Inputs]:
        photos = [item.photo for item in items]
        for start in range(0, len(photos), SCORING_BATCH):
            self.source.fill(photos[start : start + SCORING_BATCH])
        return [self.source.scene(photo) for photo in photos]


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


class PhotoDataModule(LightningDataModule, Generic[Item]):
    """A split is read when it is first needed, so a run can be tested without its training files.

    Args:
        batch_size: Photos in a training batch, on each device.
        seed: Of the order of the training batches.
    """

    def __init__(self, batch_size: int, seed: int) -> None:
        super().__init__()
        self.batch_size, self.seed = batch_size, seed
        self._load_inputs: InputLoader[Item, Any] = no_inputs
        self._checked = False

    def read(self, split: str) -> list[Item]:
        raise NotImplementedError

    def check(self) -> None:
        """Raise an `InputError` if the data cannot be trained on. Called once, before any model loads."""

    def attach(self, loader: InputLoader[Item, Any]) -> None:
        """From now on, `loader` makes the `inputs` of every batch."""
        self._load_inputs = loader

    @cached_property
    def train(self) -> list[Item]:
        return self.read("train")

    @cached_property
    def dev(self) -> list[Item]:
        return self.read("dev")

    @cached_property
    def test(self) -> list[Item]:
        return self.read("test")

    @property
    def is_public(self) -> bool:
        """Whether its photos and captions may go to W&B unasked: only if they are, to the byte, a published set."""
        parts = (self.train + self.dev, self.test)
        return all(fingerprint(map(item_key, items)) in PUBLISHED_PHOTOS for items in parts)

    def provenance(self) -> dict[str, Any]:
        def summary(items: list[Item]) -> dict[str, Any]:
            return {"photos": len(items), "hash": digest([(photo_key(item.photo), item.content) for item in items])}

        self._check_once()
        return {"data": {split: summary(getattr(self, split)) for split in SPLITS}}

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self._check_once()
        elif stage == "test" and not self._checked:
            with suppress(InputError):  # the training files may be gone
                self._warn_of_overlap("test")

    def train_dataloader(self) -> DataLoader[Any]:
        rows = self._rows("train")
        sampler = epoch_sampler(rows, self.trainer, self.seed)
        collate = partial(self._collate, training=True)
        return DataLoader(rows, batch_size=self.batch_size, sampler=sampler, collate_fn=collate)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._scoring_loader("dev")

    def test_dataloader(self) -> DataLoader[Any]:
        return self._scoring_loader("test")

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._scoring_loader(*SPLITS)

    def _scoring_loader(self, *splits: str) -> DataLoader[Any]:
        collate = partial(self._collate, training=False)
        return DataLoader(self._rows(*splits), batch_size=SCORING_BATCH, collate_fn=collate)

    def _rows(self, *splits: str) -> Any:
        return [(split, place, item) for split in splits for place, item in enumerate(getattr(self, split))]

    def _collate(self, rows: Sequence[tuple[str, int, Item]], *, training: bool) -> PhotoBatch[Item, Any]:
        splits, ids, items = zip(*rows, strict=True)
        return PhotoBatch(splits, ids, items, self._load_inputs(items, training=training))

    def _check_once(self) -> None:
        if not self._checked:
            self.check()
            self._warn_of_overlap("dev")
            self._warn_of_overlap("test")
            self._checked = True

    @rank_zero_only
    def _warn_of_overlap(self, split: str) -> None:
        in_train = {photo_key(item.photo) for item in self.train}
        items = getattr(self, split)
        if overlap := sum(photo_key(item.photo) in in_train for item in items):
            log.warning(
                f"{overlap:,} of {len(items):,} {split} photos are also in train, so the {split} scores are too high."
            )


def item_key(item: HasPhoto) -> str:
    """Stands for the photo's bytes and for what is said of it."""
    return digest(photo_key(item.photo), item.content)
