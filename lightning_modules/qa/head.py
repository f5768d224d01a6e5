"""What the two heads share. A head takes an encoded pair to its score."""

from abc import ABC, abstractmethod
from typing import NamedTuple, TypedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_modules.backends.pair_encoder import Encoded
from lightning_modules.evidence.memory import Addressing, EvidenceMemory, Write
from lightning_modules.evidence.projection import Projection
from lightning_modules.evidence.vote import Ballots


class MemorySettings(TypedDict):
    """`dim` is the width of the encoder's features. `MemoryQA` describes the others."""

    dim: int
    components: int
    cells: int
    epsilon: float
    addressing: Addressing
    temperature: float


class Decisions(NamedTuple):
    logit: Tensor  # (rows,)
    cell: Tensor  # (rows,): 0 for all, without a memory
    ballots: Ballots | None = None  # under the vote

    @property
    def score(self) -> Tensor:
        return self.logit.double().sigmoid()


class Head(nn.Module, ABC):
    """With `components`, the paper's x is a `Projection` of the features. With `cells`, there is a memory."""

    weight: nn.Parameter  # what the L2 penalty applies to

    def __init__(
        self, dim: int, components: int, cells: int, epsilon: float, addressing: Addressing, temperature: float
    ) -> None:
        super().__init__()
        self.width = min(components, dim) or dim
        self.projection = Projection(dim, self.width) if components else None
        self.memory = EvidenceMemory(self.width, cells, epsilon, addressing, temperature) if cells else None
        self.weight = nn.Parameter(torch.zeros(self.width))

    @property
    @abstractmethod
    def needs_start(self) -> bool:
        """Whether `start` is still to be called. A resumed run's checkpoint has its result."""

    @abstractmethod
    def start(self, sample: Encoded, labels: Tensor) -> None:
        """Fit what needs no gradients to a random sample of training rows."""

    @abstractmethod
    def loss(
        self, embedded: Encoded, labels: Tensor, questions: Tensor, listwise: float
    ) -> tuple[Tensor, Write | None]:
        """A training batch's loss, and what it writes to the memory."""

    @abstractmethod
    def decide(self, embedded: Encoded) -> Decisions: ...

    @abstractmethod
    def controls(self, embedded: Encoded) -> dict[str, Tensor]:
        """The logits with one part of the head taken away, by the name of that control."""

    def cell_of(self, x: Tensor) -> Tensor:
        """Each row's best cell (eq. 2), or 0 for all without a memory."""
        return self.memory.attend(x).argmax(dim=1) if self.memory else torch.zeros_like(x[:, 0], dtype=torch.long)

    def embed(self, encoded: Encoded) -> Encoded:
        """The same rows, with the paper's x as their features."""
        if not self.projection:
            return encoded
        with self.in_float32():
            return encoded._replace(features=self.projection(encoded.features))

    def in_float32(self) -> torch.autocast:
        """In half precision, near scores would tie and small writes would round away."""
        return torch.autocast(self.weight.device.type, enabled=False)


def ranking_loss(logit: Tensor, label: Tensor, question: Tensor, listwise: float, pointwise: float = 1) -> Tensor:
    """The paper's cross-entropy, plus `listwise` times that of picking a correct answer among its question's."""
    loss = pointwise * F.binary_cross_entropy_with_logits(logit, label)
    if not listwise:
        return loss
    _, question = question.unique(return_inverse=True)
    zeros = logit.new_zeros(int(question.max()) + 1)  # (questions,)
    largest = zeros.scatter_reduce(0, question, logit.detach(), "amax", include_self=False)
    shifted = logit - largest[question]
    log_p = shifted - zeros.index_add(0, question, shifted.exp()).log()[question]
    share = label / zeros.index_add(0, question, label).clamp(min=1)[question]  # a question's positives sum to 1
    return loss - listwise * (share * log_p).sum() / len(zeros)
