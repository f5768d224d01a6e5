"""What the two heads share in training. A `Scorer` then decides with a head's weights."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fieldmark.encoders.pair_encoder import Encoded
from fieldmark.evidence.memory import Addressing, EvidenceMemory, Write
from fieldmark.evidence.projection import Projection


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
