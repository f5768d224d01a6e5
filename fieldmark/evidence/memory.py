"""The evidence memory: equations 1 to 5 of "Explain by Evidence", and writing it alike on every rank."""

from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Addressing = Literal["dot", "cosine"]


class Write(NamedTuple):
    """What each row of a batch would write."""

    x: Tensor  # (batch, dim)
    cell: Tensor  # (batch,)
    gate: Tensor  # (batch,)


class EvidenceMemory(nn.Module):
    """A few cells that summarise the training rows. They are a buffer: the gate writes them, no optimiser does.

    Under the paper's `dot` addressing the longest cell wins every row. `cosine` gives each cell a direction of its own.
    """

    cells: Tensor
    idle: Tensor

    def __init__(
        self, dim: int, cells: int, epsilon: float, addressing: Addressing = "dot", temperature: float = 1.0
    ) -> None:
        super().__init__()
        self.epsilon, self.addressing, self.temperature = epsilon, addressing, temperature
        self.gate = nn.Linear(dim, 1)
        self.register_buffer("cells", torch.randn(cells, dim) / dim**0.5)
        self.register_buffer("idle", torch.zeros(cells, dtype=torch.long))  # rows since each cell was last written

    @property
    def addresses(self) -> Tensor:
        """What eq. 1 compares an input with."""
        return F.normalize(self.cells) if self.addressing == "cosine" else self.cells

    def attend(self, x: Tensor) -> Tensor:
        """How strongly each cell supports each input (eq. 1)."""
        if self.addressing == "cosine":
            x = F.normalize(x)
        return (x @ self.addresses.T / self.temperature).softmax(dim=-1)  # (batch, cells)

    def forward(self, x: Tensor) -> tuple[Tensor, Write]:
        """Each row's support, read from the memory as it would be after that row's write alone."""
        weights = self.attend(x)
        weight, best = weights.max(dim=-1)  # (batch,)  eq. 2
        cell = self.cells[best]  # (batch, dim)
        gate = self.epsilon * torch.sigmoid(self.gate(cell) + self.gate(x))  # (batch, 1)  eq. 3
        written = gate * x + (1 - gate) * cell  # (batch, dim)  eq. 4
        support = weights @ self.cells + weight[:, None] * (written - cell)  # (batch, dim)  eq. 5
        return support, Write(x.detach(), best, gate.detach()[:, 0])

    @torch.no_grad()
    def commit(self, write: Write) -> None:
        """Apply eq. 4 for every row, in order. Each write fades by the gates of the later writes to its cell."""
        gates = F.one_hot(write.cell, len(self.cells)).T * write.gate  # (cells, batch)
        kept = F.pad(1 - gates, (0, 1), value=1).flip(1).cumprod(1).flip(1)  # (cells, batch + 1): from each row on
        self.cells.copy_(kept[:, :1] * self.cells + (gates * kept[:, 1:]) @ write.x)
        self.idle.add_(len(write.x)).index_fill_(0, write.cell, 0)

    @torch.no_grad()
    def revive(self, write: Write, after: int) -> None:
        """Move the cells that no row has picked for `after` rows onto rows of the busiest cell, to share its load."""
        crowd = write.x[write.cell == write.cell.bincount().argmax()]
        dead = (self.idle > after).nonzero()[: len(crowd), 0]
        self.cells[dead], self.idle[dead] = crowd[: len(dead)], 0


def gather(tensor: Tensor) -> Tensor:
    """Every rank's rows, in the ranks' order."""
    if not torch.distributed.is_initialized():
        return tensor
    from torchmetrics.utilities.distributed import gather_all_tensors  # slow to import

    return torch.cat(gather_all_tensors(tensor))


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
