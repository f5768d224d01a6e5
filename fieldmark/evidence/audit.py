"""Finding wrong labels among many classes, from any model's vectors. It needs only NumPy.

Three judges guess each row's label without seeing it: linear discriminant analysis, a vote of the row's neighbours, and
each label's nearest row. Their weights are fitted together with the rate at which labels are wrong, so that a label
which they find absurd counts as a slip and not against them. A second round does without the first round's suspects.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fieldmark.evidence.vote import BLOCK
from fieldmark.io.errors import InputError

FOLDS = 10
NEIGHBOURS = 24
POWER = 3.0  # a neighbour's weight falls as its squared distance to this power
SOFTENING = 0.05  # added to that distance, so that one mislabelled duplicate cannot outweigh all the others
RIVALS = 15  # the other labels that are considered for a row
SHRINKAGE = 0.5  # of the covariance within labels, towards a sphere
NEAR_DUPLICATE = 0.95  # the cosine, about the mean of all rows
OVERLAP = 0.05  # the least share of two labels' rows that must read like the other label
START, PRIOR = np.array([1.2, 0.5, 0.5, 0.0]), 4.0  # the mean and the precision of a prior on the scores' weights
PRIOR_WRONG, PRIOR_RIGHT = 0.5, 25.0  # a prior on the noise rate: pseudo-counts of wrong labels and of right ones


class Overlap(NamedTuple):
    labels: tuple[Any, Any]
    rows: list[int]  # those of either label that read more like the other
    share: float  # of the two labels' rows


@dataclass(frozen=True)
class VectorAudit:
    """Rows are given by their position, from 0.

    Attributes:
        suspicion: For each row, the probability that its label is wrong. It is 0 for a label's only row.
        suggested: For each row, the label that it would get if it had none.
        neighbours: For each row, the nearest others, the nearest first.
        near_duplicates: Pairs of rows that are almost the same and have different labels.
        overlaps: Pairs of labels that are hard to tell apart, the worst first.
    """

    suspicion: np.ndarray
    suggested: np.ndarray
    neighbours: np.ndarray
    near_duplicates: list[tuple[int, int]]
    overlaps: list[Overlap]

    @property
    def expected_wrong(self) -> float:
        """How many labels are wrong. Confusions between two overlapping labels are mostly not counted."""
        return float(self.suspicion.sum())


def audit_vectors(vectors: ArrayLike, labels: ArrayLike) -> VectorAudit:
    """Judge `labels`, of any one type, by `vectors`: a (rows, dim) array in which like rows have a high cosine."""
    x, given = _checked(vectors, labels)
    names, y, sizes = np.unique(given, return_inverse=True, return_counts=True)
    x = _unit(_unit(x) - _unit(x).sum(axis=0) / (len(x) + 1))
    neighbours, cosines = _nearest(x)
    suspicion, suggested = np.zeros(len(y)), y.copy()
    judged = np.flatnonzero(sizes[y] > 1)
    if len(judged):
        for _ in range(2):
            candidates, scores = _judge(x, y, 1 - suspicion, neighbours, cosines)
            belief, wrong = _weigh(scores[judged], len(names))
            suspicion[judged] = wrong
        suggested[judged] = candidates[judged, belief.argmax(axis=1)]
    rows, places = np.nonzero((cosines >= NEAR_DUPLICATE) & (y[neighbours] != y[:, None]))
    duplicates = {(min(pair), max(pair)) for pair in zip(rows.tolist(), neighbours[rows, places].tolist(), strict=True)}
    return VectorAudit(suspicion, names[suggested], neighbours, sorted(duplicates), _overlaps(names, y, suggested))


def _checked(vectors: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    try:
        x, given = np.asarray(vectors, np.float32), np.asarray(labels)
        distinct = np.unique(given)
    except (TypeError, ValueError):
        raise InputError("`vectors` is an array of numbers, and `labels` has one type, with none missing.") from None
    if x.ndim != 2 or given.shape != x.shape[:1] or not x.size:
        raise InputError(f"`vectors` is (rows, dim) and `labels` is (rows,), not {x.shape} and {given.shape}.")
    if not np.isfinite(x).all() or (distinct != distinct).any():
        raise InputError("`vectors` or `labels` holds NaN or an infinite value.")
    if len(distinct) < 2:
        raise InputError("All rows have one label, so there is nothing to audit.")
    return x, given


def _nearest(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest others and their cosines, as (rows, neighbours)."""
    count = min(NEIGHBOURS, len(x) - 1)
    found, cosines = np.empty((len(x), count), np.int64), np.empty((len(x), count), np.float32)
    for rows in _blocks(np.arange(len(x)), len(x)):
        remote = -x[rows] @ x.T
        remote[np.arange(len(rows)), rows] = np.inf
        best = np.argpartition(remote, count - 1, axis=1)[:, :count]
        found[rows] = np.take_along_axis(best, np.take_along_axis(remote, best, axis=1).argsort(axis=1), axis=1)
        cosines[rows] = -np.take_along_axis(remote, found[rows], axis=1)
    return found, cosines


def _judge(
    x: np.ndarray, y: np.ndarray, trust: np.ndarray, neighbours: np.ndarray, cosines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's candidate labels, its own first; their scores by each classifier; and their sizes.

    The scores have one candidate more, which stands for all the remaining labels.
    """
    rivals = min(RIVALS, y.max())
    trust = trust.clip(min=0.01)
    candidates = np.empty((len(y), 1 + rivals), np.int64)
    nearness, size, share = np.zeros((3, len(y), 2 + rivals))
    folds = np.empty(len(y), np.int64)
    folds[np.lexsort((x[:, 0], y))] = np.arange(len(y)) % FOLDS  # the rows' order has no say
    for fold in range(folds.max() + 1):
        whiten, means, sizes = _discriminant(x[folds != fold], y[folds != fold], trust[folds != fold], y.max() + 1)
        for rows in _blocks(np.flatnonzero(folds == fold), len(means)):
            to_means = _unit(x[rows] @ whiten) @ means.T  # (rows, labels)
            others = np.where(np.arange(len(means)) == y[rows, None], -np.inf, to_means)
            candidates[rows] = np.hstack([y[rows, None], np.argpartition(-others, rivals - 1, axis=1)[:, :rivals]])
            nearness[rows] = _of_candidates(to_means, candidates[rows])
            size[rows, :-1], size[rows, -1] = sizes[candidates[rows]], sizes.mean()
    weights = trust[neighbours] * ((2 - 2 * cosines).clip(min=0) + SOFTENING) ** -POWER
    weights /= weights.sum(axis=1, keepdims=True)
    share[:, :-1] = np.einsum("rcn,rn->rc", candidates[:, :, None] == y[neighbours][:, None], weights)
    nearest = _nearest_by_label(x, y, trust > 0.5, candidates)
    return candidates, np.stack([10 * nearness, np.log(share + 0.01), 10 * nearest, np.log1p(size)], axis=2)


def _nearest_by_label(x: np.ndarray, y: np.ndarray, trusted: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The cosine to each candidate's nearest trusted row, or 0 if that is higher."""
    order = np.argsort(y, kind="stable")
    keys, places = x[order] * trusted[order, None], order.argsort()
    starts = np.searchsorted(y[order], np.arange(y.max() + 1))
    found = []
    for rows in _blocks(np.arange(len(x)), len(x)):
        cosines = x[rows] @ keys.T
        cosines[np.arange(len(rows)), places[rows]] = 0
        found.append(_of_candidates(np.maximum.reduceat(cosines, starts, axis=1).clip(min=0), candidates[rows]))
    return np.concatenate(found)


def _of_candidates(scores: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """From each label's score to each candidate's, and last the mean of the remaining labels'."""
    own = np.take_along_axis(scores, candidates, axis=1)
    remaining = max(scores.shape[1] - candidates.shape[1], 1)
    return np.column_stack([own, (scores.sum(axis=1) - own.sum(axis=1)) / remaining])


def _discriminant(x: np.ndarray, y: np.ndarray, trust: np.ndarray, labels: int) -> tuple[np.ndarray, ...]:
    """The map that whitens the spread within labels, each label's direction under it, and each label's size."""
    sizes = np.bincount(y, trust, labels)
    means = np.zeros((labels, x.shape[1]), np.float32)
    trust = trust.astype(np.float32)[:, None]
    np.add.at(means, y, x * trust)
    means /= sizes.clip(min=1e-9)[:, None]
    residuals = (x - means[y]) * np.sqrt(trust)
    spread = residuals.T @ residuals
    sphere = np.eye(len(spread)) * (np.trace(spread) / len(spread) * SHRINKAGE + 1)
    whiten = np.linalg.inv(np.linalg.cholesky(spread + sphere)).T.astype(np.float32)
    return whiten, _unit(means @ whiten), sizes


def _weigh(scores: np.ndarray, labels: int) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate label's prior probability, and the posterior probability that the row's own label is wrong.

    By expectation maximisation, where a wrong label is any of the others with equal chance.
    """
    stands_for = np.append(np.ones(scores.shape[1] - 1), labels - (scores.shape[1] - 1))  # labels, by candidate
    weights, rate = START, 0.2
    for _ in range(60):
        logits = scores @ weights
        belief = stands_for * np.exp(logits - logits.max(axis=1, keepdims=True))
        belief /= belief.sum(axis=1, keepdims=True)
        truth = belief * rate / (labels - 1)
        truth[:, 0] = belief[:, 0] * (1 - rate)
        truth /= truth.sum(axis=1, keepdims=True)
        wrong = 1 - truth[:, 0]
        rate = min((wrong.sum() + PRIOR_WRONG) / (len(wrong) + PRIOR_WRONG + PRIOR_RIGHT), 0.45)
        centred = (scores - np.einsum("rc,rcs->rs", belief, scores)[:, None]).reshape(-1, len(weights))
        curvature = centred.T @ (centred * belief.reshape(-1, 1)) + PRIOR * np.eye(len(weights))
        step = np.linalg.solve(curvature, truth.ravel() @ centred - PRIOR * (weights - START))
        weights = weights + step / max(1, 2 * np.abs(step).max())
    return belief[:, :-1], wrong


def _overlaps(names: np.ndarray, y: np.ndarray, suggested: np.ndarray) -> list[Overlap]:
    confused: dict[tuple[int, int], list[int]] = {}
    for row in np.flatnonzero(y != suggested).tolist():
        confused.setdefault((min(y[row], suggested[row]), max(y[row], suggested[row])), []).append(row)
    sizes, labels = Counter(y.tolist()), names.tolist()
    found = [
        Overlap((labels[a], labels[b]), rows, len(rows) / (sizes[a] + sizes[b]))
        for (a, b), rows in confused.items()
        if len(rows) > 1
    ]
    return sorted((pair for pair in found if pair.share >= OVERLAP), key=lambda pair: (-pair.share, pair.labels))


def _blocks(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    size = max(1, BLOCK // width)
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
