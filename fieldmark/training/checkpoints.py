"""Checkpoints that survive a crash and can run no code."""

import logging
import pickle
import shutil
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from datamodules.io.files import atomic

log = logging.getLogger(__name__)


class SafeCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        with atomic(Path(path)) as scratch, scratch.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch hides a full disk behind its zip writer's own complaint
                raise (error.__context__ if isinstance(error.__context__, OSError) else error) from None

    def load_checkpoint(self, path: str | Path, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


def read_checkpoint(path: Path) -> dict[str, Any]:
    return dict(torch.load(path, map_location="cpu", weights_only=True))


def resume_point(folder: Path) -> Path | None:
    """The last finished epoch. If a checkpoint is damaged there is none, and the stage trains again."""
    for path in folder.glob("*.ckpt"):
        try:
            read_checkpoint(path)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            log.warning(f"{path} is damaged, so this stage trains again from its start.")
            shutil.rmtree(folder)
            break
    return last if (last := folder / "last.ckpt").exists() else None
