"""What the LightningModules that work on photos share, and the stage that fills their cache."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from lightning import LightningModule
from torch import Tensor

from fieldmark.datamodules import PhotoDataModule
from fieldmark.encoders.vision.scene_encoder import CachedEncoder, VisionSettings, pin_vision
from fieldmark.io.errors import InputError
from fieldmark.io.files import write_json
from fieldmark.io.saved import SavedModel
from fieldmark.photos.batches import SPLITS, InputLoader, PhotoBatch, SceneLoader, no_inputs
from fieldmark.runs.model_folder import read_model

from .stage import StageModule, warm_up_then_fall

T = TypeVar("T")


def in_float32(step: Callable[[Any, Any], T]) -> Callable[[Any, Any], T]:
    """Turn off the Trainer's autocast in a step, so that it scores as the saved model will."""

    @wraps(step)
    def wrapped(module: LightningModule, batch: Any) -> T:
        with torch.autocast(module.device.type, enabled=False):
            return step(module, batch)

    return wrapped


def gathered(module: LightningModule, found: dict[Any, T]) -> list[T]:
    """Every rank's values in the order of their keys. A key that a sampler repeated on two ranks counts once."""
    shards: list[Any] = [found] * module.trainer.world_size
    if len(shards) > 1:
        torch.distributed.all_gather_object(shards, found)
    merged = {key: value for shard in shards for key, value in shard.items()}
    return [merged[key] for key in sorted(merged)]


class PhotoStage(StageModule):
    """Owns the frozen encoders, and lends them to its DataModule, which loads each batch's photos from their cache.

    Attributes:
        vision: The encoders' settings, with their revisions pinned.
        data: The Trainer's DataModule, a `PhotoDataModule`. From `setup` on.
        encoder: The encoders behind their cache. From `setup` on.
        predict_splits: Those that `predict` goes through.
    """

    predict_splits: tuple[str, ...] = SPLITS

    def __init__(self, vision: VisionSettings) -> None:
        super().__init__()
        self.vision = pin_vision(vision)

    def provenance(self) -> dict[str, Any]:
        return {"vision": dict(self.vision)}

    def setup(self, stage: str) -> None:
        self.data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(self.data, PhotoDataModule):
            raise InputError(f"{type(self).__name__} needs its DataModule, as in trainer.fit(model, datamodule).")
        if not hasattr(self, "encoder"):
            self.encoder = CachedEncoder(self.vision, self.trainer.strategy.root_device)
            self.build()
        self.data.attach(self.input_loader(), self.predict_splits)

    def build(self) -> None:
        """Make the networks, whose sizes follow the data and the encoders. Called once."""

    def input_loader(self) -> InputLoader[Any, Any]:
        """What makes each batch's `inputs`. By default they are a list of scenes."""
        return SceneLoader(self.encoder)

    def log_losses(self, batch: PhotoBatch[Any, Any], **losses: Tensor) -> None:
        named = {f"train/{name}": loss for name, loss in losses.items()}
        self.log_dict(named, on_step=False, on_epoch=True, batch_size=len(batch), sync_dist=True)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [weight for weight in self.parameters() if weight.requires_grad], "lr": self.hparams["lr"]}]

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(self.parameter_groups(), weight_decay=self.hparams["decay"])
        return warm_up_then_fall(optimizer, self.trainer)


class RestorableStage(PhotoStage):
    """A stage whose export is a whole model, which `fieldmark test` can score again.

    Attributes:
        restored: The saved model that it stands for, if it came from `from_export`.
    """

    restored: SavedModel | None = None

    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> Self:
        saved = read_model(folder / "export")
        stage = cls(**arguments | {"vision": saved.settings["vision"]})
        stage.restored = saved
        return stage


class FillScenes(PhotoStage):
    """Each rank encodes its share of the photos that the cache lacks."""

    def input_loader(self) -> InputLoader[Any, None]:
        return no_inputs

    def on_predict_start(self) -> None:
        if self.trainer.is_global_zero:
            self.encoder.check_space(item.photo for split in SPLITS for item in getattr(self.data, split))

    def predict_step(self, batch: PhotoBatch[Any, None]) -> None:
        self.encoder.fill(item.photo for item in batch.items)

    def write_results(self, folder: Path) -> None:
        write_json(folder / "precision.json", {self.vision["grounder"]: self.encoder.number_format})
