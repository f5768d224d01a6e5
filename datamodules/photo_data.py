"""Splits of things that each have a photo, as batches."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from lightning import LightningDataModule
from torch.utils.data import DataLoader

from datamodules.io.files import digest
from datamodules.io.photos import photo_key
from datamodules.sampling import epoch_sampler

SPLITS = ("train", "dev", "test")
SCORING_BATCH = 8  # also the most encoded photos that a crash can lose


class HasPhoto(Protocol):
    @property
    def photo(self) -> Path: ...

    @property
    def content(self) -> Any:
        """What it says of its photo, as JSON."""


Item = TypeVar("Item", bound=HasPhoto)


class Batch(Generic[Item]):
    def __init__(self, members: Sequence[tuple[str, int, Item]]) -> None:
        self.splits = [split for split, _, _ in members]
        self.ids = [place for _, place, _ in members]  # within the split; the sampler may repeat one to pad a shard
        self.items = [item for _, _, item in members]


class PhotoDataModule(LightningDataModule, Generic[Item]):
    """A split is read when it is first needed, so a run can be tested without its training files."""

    is_public = False  # whether its photos may go to W&B unasked

    def __init__(self, batch_size: int, seed: int) -> None:
        super().__init__()
        self.batch_size, self.seed = batch_size, seed

    def read(self, split: str) -> list[Item]:
        raise NotImplementedError

    @cached_property
    def train(self) -> list[Item]:
        return self.read("train")

    @cached_property
    def dev(self) -> list[Item]:
        return self.read("dev")

    @cached_property
    def test(self) -> list[Item]:
        return self.read("test")

    def provenance(self) -> dict[str, Any]:
        def summary(items: list[Item]) -> dict[str, Any]:
            return {"photos": len(items), "hash": digest([(photo_key(item.photo), item.content) for item in items])}

        return {"data": {split: summary(getattr(self, split)) for split in SPLITS}}

    def _members(self, *splits: str) -> Any:
        return [(split, place, item) for split in splits for place, item in enumerate(getattr(self, split))]

    def _scoring(self, *splits: str) -> DataLoader[Any]:
        return DataLoader(self._members(*splits), batch_size=SCORING_BATCH, collate_fn=Batch)

    def train_dataloader(self) -> DataLoader[Any]:
        members = self._members("train")
        sampler = epoch_sampler(members, self.trainer, self.seed)
        return DataLoader(members, batch_size=self.batch_size, sampler=sampler, collate_fn=Batch)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._scoring("dev")

    def test_dataloader(self) -> DataLoader[Any]:
        return self._scoring("test")

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._scoring(*SPLITS)
