"""The one `Trainer` factory."""

import logging
import warnings
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import Logger

from datamodules.io.errors import InputError, first_line
from fieldmark.config.plan import Stage
from fieldmark.training.callbacks import FiniteLoss, History, Progress, SeedEachEpoch, StopEarly
from fieldmark.training.checkpoints import SafeCheckpoints
from fieldmark.training.inside_epoch import SaveInsideEpoch


def build_trainer(stage: Stage, folder: Path, seed: int, logger: Logger | None = None) -> Trainer:
    """A Trainer whose `default_root_dir` is the stage's `folder`, where its module may write."""
    _quieten()
    callbacks: list[Callback] = [SeedEachEpoch(seed, stage.name), FiniteLoss(), History(stage.monitor)]
    callbacks.append(SaveInsideEpoch(folder / "checkpoints/last.ckpt", seed, stage.name))
    if stage.trainer.get("enable_progress_bar") is not False:
        callbacks.append(Progress(stage.name, stage.monitor))
    if stage.monitor and stage.patience:
        callbacks.append(StopEarly(stage.monitor, patience=stage.patience, mode=stage.mode, strict=False))
    # `best` is written before `last`, so that `last` never refers to a best epoch that a crash kept off the disk.
    if stage.monitor:
        callbacks.append(_checkpoint(folder, "best", stage.monitor, stage.mode))
    callbacks.append(_checkpoint(folder, "last", None, stage.mode))
    options: dict[str, Any] = {"enable_model_summary": False, "num_sanity_val_steps": 0} | stage.trainer
    try:
        trainer = Trainer(
            **options,
            default_root_dir=folder,
            logger=logger or False,
            callbacks=callbacks,
            plugins=[SafeCheckpoints()],
        )
    except (MisconfigurationException, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"trainer: {first_line(error)}") from None
    # Lightning's handlers start a collective on one rank alone (SIGTERM), and save a checkpoint in mid-epoch that then
    # replaces the weights in every action (SLURM's SIGUSR1). It has no public switch for the first.
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
    return trainer


def _checkpoint(folder: Path, name: str, monitor: str | None, mode: str) -> ModelCheckpoint:
    return ModelCheckpoint(folder / "checkpoints", name, monitor, mode=mode, enable_version_counter=False)


def _quieten() -> None:
    """Drop Lightning's banners, and its advice on choices that are deliberate here."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", r"Checkpoint directory .* exists and is not empty")
    warnings.filterwarnings("ignore", r"predict returned None")
    warnings.filterwarnings("ignore", r".*LeafSpec.* is deprecated")
