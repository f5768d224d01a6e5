"""From an encoder's features to the vectors that the memory and the vote work on."""

import torch
from torch import Tensor, nn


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
        half_whitening = torch.where(spread > 1e-3, spread.rsqrt(), 0)
        self.mean.copy_(sample.mean(dim=0))
        self.matrix[:, : len(spread)].copy_(axes / std[:, None] * half_whitening)
        return self

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.matrix  # (batch, components)
