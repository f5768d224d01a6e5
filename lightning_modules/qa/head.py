"""From an encoded pair to its score: equation 6, and the loss that trains it."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_modules.backends.pair_encoder import Encoded
from lightning_modules.evidence.memory import Addressing, EvidenceMemory, Write


class Projection(nn.Module):
    """Standardised features on their principal components, half whitened.

    A reranker's features vary mostly along one direction. Evening that out lets rows differ in more than their
    relevance, so that they spread over the cells, and lets a head converge in a few epochs.
    """

    mean: Tensor
    matrix: Tensor

    def __init__(self, dim: int, components: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("matrix", torch.zeros(dim, components))

    @torch.no_grad()
    def fit(self, sample: Tensor) -> "Projection":
        sample = sample.cpu()  # not every accelerator has the decomposition
        std = sample.std(dim=0, correction=0).clamp(min=1e-3)
        standard = (sample - sample.mean(dim=0)) / std  # (rows, dim)
        _, singular, axes = torch.svd_lowrank(standard, min(self.matrix.shape[1], *sample.shape), niter=3)
        spread = singular / len(sample) ** 0.5  # (components,)
        self.mean.copy_(sample.mean(dim=0))
        self.matrix[:, : len(spread)] = axes / std[:, None] * torch.where(spread > 1e-3, spread.rsqrt(), 0)
        return self

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.matrix  # (batch, components)


class Scored(NamedTuple):
    logit: Tensor  # (batch,)
    inputs: Tensor  # (batch, dim): s + x
    write: Write | None


class Head(nn.Module):
    """Eq. 6. A softmax over two classes is the sigmoid of one logit, so the head gives that logit.

    Two options go beyond the paper. With `components`, x is a `Projection` of the features and the cells start at
    training rows. `shortcut` adds a reranker's own score, so that the head learns only a correction to it.
    """

    def __init__(
        self,
        dim: int,
        components: int,
        cells: int,
        epsilon: float,
        addressing: Addressing,
        temperature: float,
        shortcut: bool,
    ) -> None:
        super().__init__()
        width = min(components, dim) or dim
        self.projection = Projection(dim, width) if components else None
        self.memory = EvidenceMemory(width, cells, epsilon, addressing, temperature) if cells else None
        self.weight = nn.Parameter(torch.zeros(width))
        self.bias = nn.Parameter(torch.zeros(()))
        self.shortcut = nn.Parameter(torch.tensor(0.3 * shortcut), requires_grad=shortcut)

    @torch.no_grad()
    def start(self, sample: Tensor) -> None:
        """Fit the projection to a random sample of training features, and place the cells."""
        if self.projection:
            self.projection.fit(sample)
            if self.memory:
                self.memory.cells[: len(sample)] = self.projection(sample[: len(self.memory.cells)])

    def embed(self, encoded: Encoded) -> Encoded:
        """The same rows, with the paper's x as their features."""
        with self._in_fp32():
            return encoded._replace(features=self.projection(encoded.features)) if self.projection else encoded

    def forward(self, embedded: Encoded, *, with_memory: bool = True) -> Scored:
        with self._in_fp32():
            x = embedded.features
            support, write = self.memory(x) if self.memory and with_memory else (0, None)
            inputs = support + x  # (batch, dim)
            return Scored(inputs @ self.weight + self.bias + self.shortcut * embedded.logit, inputs, write)

    def _in_fp32(self) -> torch.autocast:
        """In half precision, near scores would tie and small writes would round away."""
        return torch.autocast(self.weight.device.type, enabled=False)


def ranking_loss(logit: Tensor, label: Tensor, question: Tensor, listwise: float) -> Tensor:
    """The paper's cross-entropy, plus `listwise` times that of picking a correct answer among its rivals."""
    loss = F.binary_cross_entropy_with_logits(logit, label)
    if not listwise:
        return loss
    _, question = question.unique(return_inverse=True)
    zeros = logit.new_zeros(int(question.max()) + 1)  # (questions,)
    shifted = logit - zeros.scatter_reduce(0, question, logit.detach(), "amax", include_self=False)[question]
    log_p = shifted - zeros.index_add(0, question, shifted.exp()).log()[question]
    share = label / zeros.index_add(0, question, label).clamp(min=1)[question]  # a question's positives sum to 1
    return loss - listwise * (share * log_p).sum() / len(zeros)
