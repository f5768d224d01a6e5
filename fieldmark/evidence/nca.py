"""The vote in a form that has gradients, for learning its metric: neighbourhood components analysis.

Goldberger, Roweis, Hinton and Salakhutdinov, "Neighbourhood Components Analysis", NeurIPS 2004.
"""

import torch
from torch import Tensor

from fieldmark.evidence.vote import SOFTENING

LEFT_OUT = 1e6  # the squared distance of a row that may not vote; finite, so that no gradient becomes NaN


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
