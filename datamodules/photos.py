"""What the DataModules that work on photos share."""

import logging
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic

from lightning import LightningDataModule
from lightning.pytorch.utilities import rank_zero_only
from torch.utils.data import DataLoader

from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.photos import photo_key
from fieldmark.io.sampling import epoch_sampler
from fieldmark.photos.batches import (
    PUBLISHED_PHOTOS,
    SCORING_BATCH,
    SPLITS,
    InputLoader,
    Item,
    PhotoBatch,
    item_key,
    no_inputs,
    photos_digest,
)

log = logging.getLogger(__name__)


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
        self._predict_splits: Sequence[str] = SPLITS
        self._scores_at_once = self._checked = False

    def read(self, split: str) -> list[Item]:
        raise NotImplementedError

    def check(self) -> None:
        """Raise an `InputError` if the data cannot be trained on. Called once, before any model loads."""

    def attach(
        self, loader: InputLoader[Item, Any], predict_splits: Sequence[str] = SPLITS, *, scores_at_once: bool = False
    ) -> None:
        """From now on, `loader` makes the `inputs` of every batch, and `predict` goes through these splits.

        A module that `scores_at_once` gets one empty batch to validate and test, and reads the splits itself.
        """
        self._load_inputs, self._predict_splits, self._scores_at_once = loader, predict_splits, scores_at_once

    @cached_property
    def train(self) -> list[Item]:
        return self.read("train")

    @cached_property
    def dev(self) -> list[Item]:
        return self._unseen("dev", "train")

    @cached_property
    def test(self) -> list[Item]:
        return self._unseen("test", "train", "dev")

    @property
    def is_public(self) -> bool:
        """Whether its photos and captions may go to W&B unasked: only if they are, to the byte, a published set."""
        parts = (self.train + self.dev, self.test)
        return all(photos_digest(map(item_key, items)) in PUBLISHED_PHOTOS for items in parts)

    def provenance(self) -> dict[str, Any]:
        def summary(items: list[Item]) -> dict[str, Any]:
            return {"photos": len(items), "hash": digest([(photo_key(item.photo), item.content) for item in items])}

        self._check_once()
        return {"data": {split: summary(getattr(self, split)) for split in SPLITS}}

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self._check_once()

    def train_dataloader(self) -> DataLoader[Any]:
        rows = self._rows("train")
        sampler = epoch_sampler(rows, self.trainer, self.seed)
        collate = partial(self._collate, training=True)
        return DataLoader(rows, batch_size=self.batch_size, sampler=sampler, collate_fn=collate)

    def val_dataloader(self) -> DataLoader[Any]:
        return _one_batch() if self._scores_at_once else self._scoring_loader("dev")

    def test_dataloader(self) -> DataLoader[Any]:
        return _one_batch() if self._scores_at_once else self._scoring_loader("test")

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._scoring_loader(*self._predict_splits)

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
            self._checked = True

    def _unseen(self, split: str, *earlier: str) -> list[Item]:
        """The split without the photos of the `earlier` ones."""
        items = self.read(split)
        for name in earlier if items else ():
            try:
                seen = {_key_of(item.photo) for item in getattr(self, name)} - {None}
            except InputError:  # the training table may be gone
                continue
            unseen = [item for item in items if _key_of(item.photo) not in seen]
            if not unseen and name == "dev":  # one set was named for both, and the model was not trained on it
                continue
            if not unseen:
                raise InputError(f"The {split} photos are all in {name}, so they can measure nothing. Give others.")
            if overlap := len(items) - len(unseen):
                rank_zero_only(log.warning)(
                    f"{overlap:,} of {len(items):,} {split} photos are also in {name}, and are left out."
                )
            items = unseen
        return items


def _one_batch() -> DataLoader[Any]:
    return DataLoader([0])  # type: ignore[arg-type]


def _key_of(photo: Path) -> str | None:
    try:
        return photo_key(photo)
    except InputError:  # it has been moved since training
        return None
