"""Saving inside a long epoch, and going on from the very batch."""

import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from datamodules.io.files import seed_from
from datamodules.sampling import ResumableSampler

INTERVAL = 300.0  # seconds: the most training that a crash can lose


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
        self.is_on = isinstance(getattr(loader, "sampler", None), ResumableSampler)
        if self.is_on:
            loader.sampler.skip, self.batches_done = self.batches_done * loader.batch_size, 0
        self.saved_at = time.monotonic()

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.saved_at = time.monotonic()

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        if not self.is_on:
            return
        has_stepped = batch_idx > 0 and batch_idx % trainer.accumulate_grad_batches == 0  # no gradients are saved
        if has_stepped and trainer.strategy.broadcast(time.monotonic() - self.saved_at >= INTERVAL):
            self.batches_done = batch_idx
            trainer.save_checkpoint(self.path)
            self.batches_done, self.saved_at = 0, time.monotonic()
        # Checkpoints hold no RNG state, so a batch's dropout must not depend on the batches before it.
        torch.manual_seed(seed_from(self.seed, self.stage, trainer.current_epoch, batch_idx, trainer.global_rank))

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
