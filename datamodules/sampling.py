"""The order of training batches."""

from typing import Any

from lightning import Trainer
from torch.utils.data import DistributedSampler

from datamodules.io.files import seed_from


def epoch_sampler(items: Any, trainer: Trainer | None, seed: int) -> DistributedSampler[int]:
    """On one device too: it shuffles by (seed, epoch), so a resumed run sees the same batches."""
    size, rank = (trainer.world_size, trainer.global_rank) if trainer else (1, 0)
    return DistributedSampler(items, size, rank, seed=seed_from(seed, "batches"))
