"""The measures of an FAQ's scores and labels."""

from collections.abc import Iterable

import numpy as np

CALIBRATION_BINS = 15


def micro_f1(found: Iterable[Iterable[str]], truth: Iterable[Iterable[str]]) -> float:
    """The harmonic mean of precision and recall, over all the messages' labels together."""
    pairs = [(set(own), set(true)) for own, true in zip(found, truth, strict=True)]
    return 2 * sum(len(own & true) for own, true in pairs) / max(1, sum(len(own) + len(true) for own, true in pairs))


def auroc(positives: np.ndarray, negatives: np.ndarray) -> float:
    negatives = np.sort(negatives)
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def calibration_error(scores: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over bins of equal width."""
    bins = (scores * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, scores - right)).sum() / len(scores))
