"""Learning the metric that rows vote in: principal components, and the vote in a form that has gradients.

The latter follows Goldberger, Roweis, Hinton and Salakhutdinov, "Neighbourhood Components Analysis", NeurIPS 2004.
"""

import torch
from torch import Tensor, nn

from fieldmark.evidence.vote import SOFTENING

LEFT_OUT = 1e6  # the squared distance of a row that may not vote; finite, so that no gradient becomes NaN


class Projection(nn.Module):
    """Standardised features on their principal components, whitened by half unless `whitening` is set.

    A reranker's features vary mostly along one direction. Evening that out lets rows differ in more than their
    relevance, so that they spread over the cells, and lets a head converge in a few epochs.
    """

    mean: Tensor
    matrix: Tensor
    whitening = 0.5  # `fit` divides each component by its spread to this power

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
        scale = torch.where(spread > 1e-3, spread**-self.whitening, 0)
        self.mean.copy_(sample.mean(dim=0))
        self.matrix[:, : len(spread)].copy_(axes / std[:, None] * scale)
        return self

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.matrix  # (batch, components)


def squared_distances(queries: Tensor, keys: Tensor) -> Tensor:
    """(queries, keys)"""
    squared = torch.addmm(keys.square().sum(dim=1), queries, keys.T, alpha=-2)
    return squared.add_(queries.square().sum(dim=1, keepdim=True)).relu_()


def log_weights(squared: Tensor, power: float) -> Tensor:
    """The logarithm of each voter's weight, before a query's weights are scaled to sum to 1."""
    return -power * (squared + SOFTENING).log()


def nca_loss(squared: Tensor, same_label: Tensor, power: float) -> Tensor:
    """-log of the share of the vote that goes to a query's own label. Both tensors are (queries, rows)."""
    weights = log_weights(squared, power)
    own = log_weights(squared.masked_fill(~same_label, LEFT_OUT), power)
    return (weights.logsumexp(dim=1) - own.logsumexp(dim=1)).mean()
