"""Checkpoints that survive a crash and a move, can run no code, and can be saved inside a long epoch."""

import logging
import pickle
import random
import time
from pathlib import Path, PureWindowsPath
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic, seed_from
from fieldmark.io.sampling import ResumableSampler
from fieldmark.runs.folder import RunFolder
from fieldmark.runs.migration import upgrade_checkpoint

log = logging.getLogger(__name__)

UNREADABLE = (RuntimeError, EOFError, OSError, pickle.UnpicklingError)

INTERVAL = 300.0  # seconds: the most training that a crash can lose


class SafeCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        with atomic(Path(path)) as scratch, scratch.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch hides a full disk behind its zip writer's own complaint
                raise (error.__context__ if isinstance(error.__context__, OSError) else error) from None

    def load_checkpoint(self, path: str | Path, *args: Any, **kwargs: Any) -> dict[str, Any]:
        checkpoint = _read(Path(path))
        for state in _bookkeeping(checkpoint):
            _relocate(state, Path(path).parent.resolve())
        return checkpoint


def load_weights(module: LightningModule, path: Path) -> None:
    try:
        checkpoint = _read(path)
    except UNREADABLE:
        raise InputError(f"{path} is damaged. Restore it, or train again.") from None
    module.load_state_dict(checkpoint["state_dict"])


def best_checkpoint(stage: Path) -> Path | None:
    best = stage / "checkpoints" / "best.ckpt"
    return best if best.exists() else None


def resume_point(stage: Path) -> Path | None:
    """The last checkpoint. None if a checkpoint is damaged or missing, and the stage then trains again."""
    for path in stage.glob("hpc_ckpt_*.ckpt"):  # under SLURM, Lightning would load it in every action
        path.unlink()
    folder = stage / "checkpoints"
    last, best = folder / "last.ckpt", folder / "best.ckpt"
    if not last.exists():
        return None
    reading = last
    try:
        if any(state["best_k_models"] for state in _bookkeeping(_read(last))):
            reading = best
            _read(best)
    except UNREADABLE:
        log.warning(f"{reading} is damaged or missing, so this stage trains again from its start.")
        for path in (last, best):
            path.unlink(missing_ok=True)
        return None
    return last


def _read(path: Path) -> dict[str, Any]:
    checkpoint = dict(torch.load(path, map_location="cpu", weights_only=True))
    stage = path.parent.parent
    if (run := RunFolder(stage.parent)).exists and stage.name in run.config["stages"]:
        upgrade_checkpoint(checkpoint, run.config["stages"][stage.name]["module"], run.trained_format)
    return checkpoint


def _bookkeeping(checkpoint: dict[str, Any]) -> list[dict[str, Any]]:
    """The states of the `ModelCheckpoint` callbacks."""
    return [state for key, state in checkpoint.get("callbacks", {}).items() if _is_the_runners(key, state)]


def _is_the_runners(key: str, state: dict[str, Any]) -> bool:
    """A user's own `ModelCheckpoint` has files of other names."""
    names = {PureWindowsPath(path).name for path in (state.get("best_model_path", ""), *state.get("best_k_models", ()))}
    return key.startswith("ModelCheckpoint") and names <= {"", "best.ckpt", "last.ckpt"}


def _relocate(state: dict[str, Any], folder: Path) -> None:
    """Lightning forgets the best score unless the paths in its state are those of today's folder."""

    def moved(path: str) -> str:
        return path and str(folder / PureWindowsPath(path).name)  # which splits at either kind of slash

    state["dirpath"] = str(folder)
    state["best_k_models"] = {moved(path): score for path, score in state["best_k_models"].items()}
    for key in ("best_model_path", "kth_best_model_path", "last_model_path"):
        state[key] = moved(state[key])


class SaveInsideEpoch(Callback):
    """For a DataLoader with a `ResumableSampler`.

    It saves as a batch begins. Lightning's own callback saves as one ends, which is before the module's hook has
    written that batch to the memory.
    """

    def __init__(self, path: Path, seed: int, stage: str) -> None:
        self.path, self.seed, self.stage = path, seed, stage
        self.batches_done = 0  # in this epoch; 0 except in a checkpoint from inside one

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        loader: Any = trainer.train_dataloader
        # A module with no optimiser gathers its whole epoch before it fits anything.
        is_on = isinstance(getattr(loader, "sampler", None), ResumableSampler) and trainer.optimizers
        self.stride = loader.sampler.stride if is_on else 0
        if is_on:
            self._seed_collating(trainer, self.batches_done)
            loader.sampler.skip, self.batches_done = self.batches_done * loader.batch_size, 0
        self.saved_at = time.monotonic()

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.saved_at = time.monotonic()

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        if (seed := self._seed_at(trainer, batch_idx)) is None:
            return
        has_stepped = batch_idx > 0 and batch_idx % trainer.accumulate_grad_batches == 0  # no gradients are saved
        if has_stepped and trainer.strategy.broadcast(time.monotonic() - self.saved_at >= INTERVAL):
            self.batches_done = batch_idx
            trainer.save_checkpoint(self.path)
            self.batches_done, self.saved_at = 0, time.monotonic()
        torch.manual_seed(seed)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self._seed_collating(trainer, batch_idx + 1)

    def _seed_collating(self, trainer: Trainer, batch_idx: int) -> None:
        """A batch is collated before it begins, and may draw from Python's generator then."""
        if (seed := self._seed_at(trainer, batch_idx)) is not None:
            random.seed(seed)

    def _seed_at(self, trainer: Trainer, batch_idx: int) -> int | None:
        """Checkpoints hold no RNG state, so where one may be saved, randomness must not depend on earlier batches."""
        if not self.stride or batch_idx % self.stride or (batch_idx == 0 and self.stride > 1):
            return None
        return seed_from(self.seed, self.stage, trainer.current_epoch, batch_idx, trainer.global_rank)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        """Lightning has counted the batch that is about to begin."""
        if self.batches_done:
            progress = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
            progress["total"]["ready"] -= 1
            progress["current"]["ready"] -= 1
            progress["is_last_batch"] = False

    def state_dict(self) -> dict[str, Any]:
        return {"batches_done": self.batches_done}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.batches_done = state_dict["batches_done"]
