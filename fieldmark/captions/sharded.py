"""Sharing a file's photos out among several devices, through the Trainer. Each worker saves its own results."""

import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lightning import LightningModule, Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from torch.multiprocessing.spawn import ProcessExitedException, ProcessRaisedException
from torch.utils.data import DataLoader

from fieldmark.io.errors import InputError, first_line
from fieldmark.io.progress import progress

PhotoCaptions = tuple[Path, list[str]]
StartWorker = Callable[[str], Callable[[Path, Sequence[str]], object]]  # takes a device's name; must be picklable


class ShardedCheck(LightningModule):
    def __init__(self, start_worker: StartWorker, photos: Sequence[PhotoCaptions]) -> None:
        super().__init__()
        self.start_worker, self.photos = start_worker, photos
        self.log_level = logging.getLogger("fieldmark").getEffectiveLevel()

    def setup(self, stage: str) -> None:
        _quieten()
        if self.trainer.is_global_zero:  # a spawned process has none of its parent's logging
            models_log = logging.getLogger("fieldmark")
            models_log.setLevel(self.log_level)
            models_log.addHandler(logging.StreamHandler())
        self.worker = self.start_worker(str(self.trainer.strategy.root_device))

    def predict_dataloader(self) -> DataLoader[Any]:
        places: Any = range(len(self.photos))  # the Trainer gives each rank its own share, with none repeated
        return DataLoader(places, batch_size=None)

    def on_predict_start(self) -> None:
        self.bar = progress("checking", len(self.photos), "photo", disable=not self.trainer.is_global_zero)

    def predict_step(self, place: int) -> None:
        self.worker(*self.photos[place])
        self.bar.update(min(self.trainer.world_size, len(self.photos) - place))  # the other ranks keep about this pace

    def on_predict_end(self) -> None:
        self.bar.close()


def run_sharded(start_worker: StartWorker, photos: Sequence[PhotoCaptions], accelerator: str, devices: int) -> None:
    """The workers are spawned, so the caller's own process goes on alone afterwards, under SLURM too."""
    _quieten()
    try:
        trainer = Trainer(
            accelerator=accelerator,
            devices=devices,
            strategy="ddp_spawn",
            plugins=[LightningEnvironment()],
            barebones=True,
        )
    except (MisconfigurationException, ValueError) as error:
        raise InputError(f"Cannot use {devices} devices: {first_line(error)}") from None
    try:
        trainer.predict(ShardedCheck(start_worker, photos), return_predictions=False)
    except (ProcessRaisedException, ProcessExitedException) as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"A device stopped: {cause}\nRepeat the command to go on from there.") from error


def _quieten() -> None:
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", r"predict returned None|.*LeafSpec.* is deprecated")
