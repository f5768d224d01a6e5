"""Checkpoints that survive a crash and a move, and can run no code."""

import logging
import pickle
import shutil
from pathlib import Path, PureWindowsPath
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.plugins import TorchCheckpointIO

from datamodules.io.errors import InputError
from datamodules.io.files import atomic

log = logging.getLogger(__name__)

UNREADABLE = (RuntimeError, EOFError, OSError, pickle.UnpicklingError)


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
    """The last checkpoint. If a checkpoint is damaged or missing there is none, and the stage trains again."""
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
        shutil.rmtree(folder)
        return None
    return last


def _read(path: Path) -> dict[str, Any]:
    return dict(torch.load(path, map_location="cpu", weights_only=True))


def _bookkeeping(checkpoint: dict[str, Any]) -> list[dict[str, Any]]:
    """The states of the `ModelCheckpoint` callbacks."""
    return [state for key, state in checkpoint.get("callbacks", {}).items() if key.startswith("ModelCheckpoint")]


def _relocate(state: dict[str, Any], folder: Path) -> None:
    """Lightning forgets the best score unless the paths in its state are those of today's folder."""

    def moved(path: str) -> str:
        return path and str(folder / PureWindowsPath(path).name)  # which splits at either kind of slash

    state["dirpath"] = str(folder)
    state["best_k_models"] = {moved(path): score for path, score in state["best_k_models"].items()}
    for key in ("best_model_path", "kth_best_model_path", "last_model_path"):
        state[key] = moved(state[key])
