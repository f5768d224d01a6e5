"""Estimating probabilities: from a vote's signals, and from a count of right answers. It needs only NumPy."""

import math

import numpy as np


def fit_logistic(
    x: np.ndarray, y: np.ndarray, counts: np.ndarray, prior_mean: np.ndarray, prior: float = 1.0
) -> np.ndarray:
    """Each row counts so many times. `prior` is the precision of a Gaussian prior on each weight.

    Each step minimises a bound, so none overshoots.
    """
    weights = prior_mean
    for _ in range(200):
        logits = np.abs(x @ weights).clip(min=1e-6)
        bound = counts * np.tanh(logits / 2) / (2 * logits)  # Jaakkola and Jordan's
        curvature = x.T @ (x * bound[:, None]) + prior * np.eye(len(weights))
        weights = np.linalg.solve(curvature, x.T @ (counts * (y - 0.5)) + prior * prior_mean)
    return weights


def wilson_interval(right: np.ndarray) -> tuple[float, float]:
    """Around an accuracy, at 95%."""
    count, accuracy, z = len(right), float(right.mean()), 1.96
    centre = accuracy + z**2 / (2 * count)
    reach = z * math.sqrt(accuracy * (1 - accuracy) / count + z**2 / (4 * count**2))
    return (centre - reach) / (1 + z**2 / count), (centre + reach) / (1 + z**2 / count)
