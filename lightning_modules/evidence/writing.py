"""Writing the memory during training, alike on every rank."""

import torch
from torch import Tensor
from torchmetrics.utilities.distributed import gather_all_tensors

from lightning_modules.evidence.memory import EvidenceMemory, Write


def gather(tensor: Tensor) -> Tensor:
    """Every rank's rows, in the ranks' order."""
    return torch.cat(gather_all_tensors(tensor)) if torch.distributed.is_initialized() else tensor


def commit_writes(memory: EvidenceMemory, write: Write, revive_after: int) -> Tensor:
    """Apply every rank's writes, and count those of each cell. Call it after the backward pass, which reads the cells.

    A cell that none of `revive_after` * K rows has picked is moved; with 0 none is.
    """
    write = Write(*map(gather, write))
    memory.commit(write)
    if revive_after:
        memory.revive(write, revive_after * len(memory.cells))
    return write.cell.bincount(minlength=len(memory.cells)).cpu()


def index_loss(memory: EvidenceMemory, keys: Tensor) -> tuple[Tensor, Write]:
    """Where the cells only index the rows, the gate (eq. 3) learns to make a row's read (eq. 5) resemble the row."""
    support, write = memory(keys.detach())
    return (support - keys.detach()).square().sum(dim=1).mean(), write
