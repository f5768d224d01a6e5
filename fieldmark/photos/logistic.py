"""Logistic regression on a few features, for calibrating."""

import torch
from torch import Tensor


def fit_logistic(features: Tensor, labels: Tensor) -> Tensor:
    """Weights by Newton's method, with a slight pull to 0 for labels that separate perfectly."""
    x, weight = features.double(), torch.zeros(features.shape[1], dtype=torch.float64)
    for _ in range(15):
        p = (x @ weight).sigmoid()
        curvature = x.T @ (x * (p * (1 - p))[:, None]) + 0.1 * torch.eye(len(weight))
        weight -= torch.linalg.solve(curvature, x.T @ (p - labels) + 0.1 * weight)
    return weight.float()
