"""The one `Trainer` factory, and the callbacks that every stage gets."""

import logging
import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer, seed_everything
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from tqdm import tqdm

from fieldmark.io.errors import InputError, first_line, suggest
from fieldmark.io.files import seed_from, write_json
from fieldmark.io.progress import progress
from fieldmark.runs.checkpoints import SafeCheckpoints, SaveInsideEpoch
from fieldmark.runs.config.plan import Stage


def build_trainer(stage: Stage, folder: Path, seed: int, logger: Logger | None = None) -> Trainer:
    """A Trainer whose `default_root_dir` is the stage's `folder`, where its module may write."""
    _quieten()
    callbacks: list[Callback] = [SeedEachEpoch(seed, stage.name), FiniteLoss(), Curves(stage.monitor)]
    callbacks.append(SaveInsideEpoch(folder / "checkpoints/last.ckpt", seed, stage.name))
    has_own_bar = any(issubclass(kind, ProgressBar) for kind, _ in stage.callbacks)
    if stage.trainer.get("enable_progress_bar") is not False and not has_own_bar:
        callbacks.append(Progress(stage.name, stage.monitor))
    if stage.monitor and stage.patience:
        callbacks.append(StopEarly(stage.monitor, patience=stage.patience, mode=stage.mode, strict=False))
    for kind, arguments in stage.callbacks:
        try:
            callbacks.append(kind(**arguments))
        except (MisconfigurationException, TypeError, ValueError) as error:
            raise InputError(f"trainer.callbacks: {kind.__name__}: {first_line(error)}") from None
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


class SeedEachEpoch(Callback):
    """Checkpoints hold no RNG state, so an epoch's randomness must not depend on the epochs before it."""

    def __init__(self, seed: int, stage: str) -> None:
        self.seed, self.stage = seed, stage

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.first_epoch = trainer.current_epoch

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        seed_everything(seed_from(self.seed, self.stage, trainer.current_epoch, trainer.global_rank), verbose=False)
        # Starting a DataLoader draws one number. Lightning does that after this hook, except in a fit's first epoch.
        if trainer.current_epoch == self.first_epoch > 0:
            torch.empty((), dtype=torch.int64).random_()


class FiniteLoss(Callback):
    def on_before_backward(self, trainer: Trainer, pl_module: LightningModule, loss: torch.Tensor) -> None:
        # Under 16-mixed the loss arrives scaled, and an overflow is the gradient scaler's to handle.
        if loss.isnan() or (loss.isinf() and trainer.precision != "16-mixed"):
            raise InputError(
                f"The loss became {loss.item()} in epoch {trainer.current_epoch + 1}. Lower the learning rate. "
                "The cache and the last good checkpoint are kept."
            )


class Curves(Callback):
    """Each epoch's metrics, for the report's curves. Saved in checkpoints, so a resumed run's curves are whole."""

    state_key = "History"  # its name in checkpoints

    def __init__(self, monitor: str | None) -> None:
        self.monitor = monitor
        self.epochs: list[dict[str, float]] = []

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.monitor and self.monitor not in trainer.callback_metrics:
            hint = suggest(self.monitor, trainer.callback_metrics)
            raise InputError(f"The monitored metric '{self.monitor}' is not logged in validation. {hint}")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = {name: float(value) for name, value in trainer.callback_metrics.items()}
        self.epochs.append({"epoch": trainer.current_epoch + 1} | metrics)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            write_json(Path(trainer.default_root_dir) / "history.json", self.epochs)

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.epochs = state_dict["epochs"]


class StopEarly(EarlyStopping):
    """Lightning's early stopping, except that a run which had stopped does not train on when resumed."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop |= self.wait_count >= self.patience


class Progress(ProgressBar):
    """One bar for a whole action, on stderr. Lightning's own draw on stdout, which is for results."""

    def __init__(self, stage: str, monitor: str | None) -> None:
        super().__init__()
        self.stage, self.monitor, self.enabled = stage, monitor, True
        self.bar: tqdm[Any] = tqdm(disable=True)

    def enable(self) -> None:
        self.enabled = True

    def disable(self) -> None:
        self.enabled = False

    def _start(self, action: str, batches: float | list[float], done: float = 0) -> None:
        total = sum(batches) if isinstance(batches, list) else batches
        known = total if 0 < total < math.inf else None
        self.bar = progress(f"{self.stage}: {action}", known, "batch", initial=done, disable=not self.enabled)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        each = trainer.num_training_batches
        done = trainer.fit_loop.epoch_loop.batch_progress.total.completed
        self._start("fit", each * (trainer.max_epochs or 0), done)

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start("test", trainer.num_test_batches)

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start("predict", trainer.num_predict_batches)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics: Mapping[str, Any] = trainer.callback_metrics
        followed = f", {self.monitor} {metrics[self.monitor]:.3f}" if self.monitor and self.monitor in metrics else ""
        self.bar.set_postfix_str(f"epoch {trainer.current_epoch + 1}{followed}", refresh=False)

    def _advance(self, *args: Any, **kwargs: Any) -> None:
        self.bar.update()

    def _close(self, *args: Any, **kwargs: Any) -> None:
        self.bar.close()

    on_train_batch_end = on_test_batch_end = on_predict_batch_end = _advance
    on_train_end = on_test_end = on_predict_end = on_exception = _close
