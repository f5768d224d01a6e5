"""The order of training batches."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from lightning import Trainer
from torch.utils.data import DistributedSampler

from fieldmark.io.files import seed_from


class ResumableSampler(DistributedSampler[int]):
    """With this sampler the runner also saves checkpoints inside an epoch, and sets `skip` on resuming from one.

    The module's checkpoint must then hold whatever the module sets up at an epoch's start.
    """

    stride = 50  # the random generators are seeded anew after every so many batches, and it can be saved only there
    skip = 0  # this rank's items, in the next epoch alone

    def __iter__(self) -> Iterator[int]:
        skipped, self.skip = self.skip, 0
        yield from islice(super().__iter__(), skipped, None)


def epoch_sampler(items: Any, trainer: Trainer | None, seed: int, stride: int | None = None) -> ResumableSampler:
    """A sampler for any number of devices. It shuffles by (seed, epoch), so a resumed run sees the same batches."""
    size, rank = (trainer.world_size, trainer.global_rank) if trainer else (1, 0)
    sampler = ResumableSampler(items, size, rank, seed=seed_from(seed, "batches"))
    sampler.stride = stride or sampler.stride
    return sampler
