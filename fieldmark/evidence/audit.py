"""Finding wrong labels among many classes, from any model's vectors. It needs only NumPy.

Three judges guess each row's label without seeing it: linear discriminant analysis, a vote of the row's neighbours, and
each label's nearest row. A label can be wrong in two ways.

- It is a slip, which is as likely in a clear row as in an unclear one. The judges' weights are fitted together with the
  rates of slips, so that a label which they find absurd does not count against them. A second round does without the
  first round's suspects.
- Its row is unclear, and the labeller chose wrongly. That looks like the judges' own doubt. Nearly equal rows with
  different labels show how much of the doubt is of this kind.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fieldmark.evidence.neighbours import nearest_others, unit
from fieldmark.evidence.vote import BLOCK
from fieldmark.io.errors import InputError

FOLDS = 10
NEIGHBOURS = 24  # that vote
SEARCHED = 64  # neighbours, for each label's nearest row
BEYOND = 0.05  # a label with none among them is taken to be this much further off than the last
POWER = 3.0  # a neighbour's weight falls as its squared distance to this power
SOFTENING = 0.05  # added to that distance, so that one mislabelled duplicate cannot outweigh all the others
RIVALS = 15  # the other labels that are considered for a row
SHRINKAGE = 0.5  # of the covariance within labels, towards a sphere
NEAR_DUPLICATE = 0.95  # the cosine, about the mean of all rows
OVERLAP = 0.05  # the least share of two labels' rows that must read like the other label
START, PRIOR = np.array([1.2, 0.5, 0.5, 0.0]), 4.0  # the mean and the precision of a prior on the scores' weights
PRIOR_WRONG, PRIOR_RIGHT = 0.5, 25.0  # a prior on the noise rate: pseudo-counts of wrong labels and of right ones
PRIOR_ROWS = 20.0  # pseudo-rows of each label, which slip to every other label alike
MOST_WRONG = 0.45
WITHOUT_NEIGHBOURS = np.array([1, 0, 0, 1])  # of the scores
TWINS = 0.25  # the share of the rows, those nearest to another, whose labels show how consistent the labellers were
PRIOR_TWINS = 10.0  # pseudo-twins that the judge doubts and the labellers did not
FINE_DISTINCTIONS = 4  # so many of them may rightly have another label, as "pay" and "not pay" do
TOLD_APART = 0.15, 0.25  # two labels are told apart up to the first share of confusion, and not at all from the second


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
        """How many labels are wrong. Confusions between two labels that cannot be told apart are not counted."""
        return float(self.suspicion.sum())


def audit_vectors(vectors: ArrayLike, labels: ArrayLike) -> VectorAudit:
    """Judge `labels`, of any one type, by `vectors`: a (rows, dim) array in which like rows have a high cosine."""
    x, given = _checked(vectors, labels)
    names, y, sizes = np.unique(given, return_inverse=True, return_counts=True)
    x = unit(unit(x) - unit(x).sum(axis=0) / (len(x) + 1))
    neighbours, cosines = nearest_others(x, min(SEARCHED, len(x) - 1))
    suspicion, suggested = np.zeros(len(y)), y.copy()
    judged = np.flatnonzero(sizes[y] > 1)
    if len(judged):
        belief = np.zeros((len(y), 1 + min(RIVALS, y.max())))
        belief[:, 0] = 1  # a label's only row keeps that
        for _ in range(2):
            candidates, scores = _judge(x, y, 1 - suspicion, neighbours, cosines)
            belief[judged], suspicion[judged] = _weigh(scores[judged], candidates[judged], len(names))
        suggested = candidates[np.arange(len(y)), belief.argmax(axis=1)]
        alone, trust = belief.copy(), 1 - suspicion
        alone[judged], _ = _weigh(scores[judged] * WITHOUT_NEIGHBOURS, candidates[judged], len(names))
        shared = _inconsistency(alone, candidates, trust * (sizes[y] > 1), neighbours, cosines)
        suspicion = _raised(suspicion, shared * trust @ _doubt(belief, candidates, trust))
    neighbours, cosines = neighbours[:, :NEIGHBOURS], cosines[:, :NEIGHBOURS]
    rows, places = np.nonzero((cosines >= NEAR_DUPLICATE) & (y[neighbours] != y[:, None]))
    duplicates = {(min(pair), max(pair)) for pair in zip(rows.tolist(), neighbours[rows, places].tolist(), strict=True)}
    return VectorAudit(suspicion, names[suggested], neighbours, sorted(duplicates), _overlaps(names, y, suggested))


def _checked(vectors: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    try:
        x, given = np.asarray(vectors, np.float32), np.asarray(labels)
        distinct = np.unique(np.asarray(labels, object))  # as objects, since NumPy turns a NaN among texts into "nan"
    except (TypeError, ValueError):
        raise InputError("`vectors` is an array of numbers, and `labels` has one type, with none missing.") from None
    if x.ndim != 2 or given.shape != x.shape[:1] or not x.size:
        raise InputError(f"`vectors` is (rows, dim) and `labels` is (rows,), not {x.shape} and {given.shape}.")
    if not np.isfinite(x).all() or (distinct != distinct).any():
        raise InputError("`vectors` or `labels` holds NaN or an infinite value.")
    if len(distinct) < 2:
        raise InputError("All rows have one label, so there is nothing to audit.")
    return x, given


def _judge(
    x: np.ndarray, y: np.ndarray, trust: np.ndarray, neighbours: np.ndarray, cosines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's candidate labels, its own first; their scores by each classifier; and their sizes.

    The scores have one candidate more, which stands for all the remaining labels.
    """
    rivals = min(RIVALS, y.max())
    trust = trust.clip(min=0.01)
    candidates = np.empty((len(y), 1 + rivals), np.int64)
    nearness, size, share, nearest = np.zeros((4, len(y), 2 + rivals))
    folds = np.empty(len(y), np.int64)
    folds[np.lexsort((x[:, 0], y))] = np.arange(len(y)) % FOLDS  # the rows' order has no say
    for fold in range(folds.max() + 1):
        whiten, means, sizes = _discriminant(x[folds != fold], y[folds != fold], trust[folds != fold], y.max() + 1)
        for rows in _blocks(np.flatnonzero(folds == fold), len(means)):
            to_means = unit(x[rows] @ whiten) @ means.T  # (rows, labels)
            others = np.where(np.arange(len(means)) == y[rows, None], -np.inf, to_means)
            candidates[rows] = np.hstack([y[rows, None], np.argpartition(-others, rivals - 1, axis=1)[:, :rivals]])
            nearness[rows] = _of_candidates(to_means, candidates[rows])
            size[rows, :-1], size[rows, -1] = sizes[candidates[rows]], sizes.mean()
    weights = (trust[neighbours] * ((2 - 2 * cosines).clip(min=0) + SOFTENING) ** -POWER)[:, :NEIGHBOURS]
    weights /= weights.sum(axis=1, keepdims=True)
    nearest += cosines[:, -1:].clip(min=0) - BEYOND
    for place, labels in enumerate(candidates.T):
        has_it = y[neighbours] == labels[:, None]
        share[:, place] = (weights * has_it[:, :NEIGHBOURS]).sum(axis=1)
        nearest[:, place] = np.where(has_it & (trust[neighbours] > 0.5), cosines, nearest[:, -1:]).max(axis=1)
    return candidates, np.stack([10 * nearness, np.log(share + 0.01), 10 * nearest, np.log1p(size)], axis=2)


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
    return whiten, unit(means @ whiten), sizes


def _weigh(scores: np.ndarray, candidates: np.ndarray, labels: int) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate label's prior probability, and the posterior probability that the row's own label is a slip.

    By expectation maximisation. Slips from each label to each other have a rate of their own, since most go to a like
    label.
    """
    stands_for = np.append(np.ones(scores.shape[1] - 1), labels - (scores.shape[1] - 1))  # labels, by candidate
    pairs = np.unique(candidates * labels + candidates[:, :1], return_inverse=True)[1].reshape(candidates.shape)
    weights, rate = START, 0.2
    given = np.full(scores.shape[:2], rate / (labels - 1))  # the chance of the row's label, if each candidate is true
    given[:, 0] = 1 - rate
    for _ in range(60):
        logits = scores @ weights
        belief = stands_for * np.exp(logits - logits.max(axis=1, keepdims=True))
        belief /= belief.sum(axis=1, keepdims=True)
        truth = belief * given
        truth /= truth.sum(axis=1, keepdims=True)
        wrong, listed = 1 - truth[:, 0], truth[:, :-1]
        rate = min((wrong.sum() + PRIOR_WRONG) / (len(wrong) + PRIOR_WRONG + PRIOR_RIGHT), MOST_WRONG)
        given[:, 0], given[:, 1:] = 1 - rate, rate / (labels - 1)
        alike = np.bincount(pairs.ravel(), listed.ravel())[pairs]
        sizes = np.bincount(candidates.ravel(), listed.ravel())[candidates]
        given[:, :-1] = (alike + PRIOR_ROWS * given[:, :-1]) / (sizes + PRIOR_ROWS)
        given[:, 0], given[:, 1:] = given[:, 0].clip(min=1 - MOST_WRONG), given[:, 1:].clip(1e-9, MOST_WRONG)
        centred = (scores - np.einsum("rc,rcs->rs", belief, scores)[:, None]).reshape(-1, len(weights))
        curvature = centred.T @ (centred * belief.reshape(-1, 1)) + PRIOR * np.eye(len(weights))
        step = np.linalg.solve(curvature, truth.ravel() @ centred - PRIOR * (weights - START))
        weights = weights + step / max(1, 2 * np.abs(step).max())
    return belief[:, :-1], wrong


def _inconsistency(
    belief: np.ndarray, candidates: np.ndarray, trust: np.ndarray, neighbours: np.ndarray, cosines: np.ndarray
) -> float:
    """How much of a judge's doubt the labellers shared, from 0 to 1. That judge must not have seen the neighbours.

    Two rows that are nearly the same should have one label. If the labellers were as unsure as the judge, the two
    labels differ as often as two draws from its belief do. If only the judge is unsure, they never differ.
    """
    rows = np.argsort(-cosines[:, 0], kind="stable")[: int(TWINS * len(trust))]
    twins = neighbours[rows, 0]
    is_same = candidates[rows, :, None] == candidates[twins, None, :]
    expected = 1 - np.einsum("ra,rab,rb->r", belief[rows], is_same, belief[twins])
    counts = trust[rows] * trust[twins]  # slips are accounted for already
    differing = max(counts @ ~is_same[:, 0, 0] - FINE_DISTINCTIONS, 0)
    return min(differing / (counts @ expected + PRIOR_TWINS), 1.0)


def _doubt(belief: np.ndarray, candidates: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """For each row, the belief in other labels, but for those that the judges cannot tell from its own."""
    own, rivals, doubts = candidates[:, :1], candidates[:, 1:], belief[:, 1:]
    keys = np.minimum(own, rivals) * (candidates.max() + 1) + np.maximum(own, rivals)
    pairs = np.unique(keys, return_inverse=True)[1].reshape(keys.shape)
    sizes = np.bincount(own[:, 0])
    confused = np.bincount(pairs.ravel(), (doubts * trust[:, None]).ravel())[pairs] / (sizes[own] + sizes[rivals])
    return (doubts * np.interp(confused, TOLD_APART, (1, 0))).sum(axis=1)


def _raised(suspicion: np.ndarray, more: float) -> np.ndarray:
    """The suspicions with `more` added to their sum, by one factor on their odds, which keeps their order."""
    raised, low, high = suspicion, 0.0, 20.0
    for _ in range(30 if more else 0):
        factor = np.exp(middle := (low + high) / 2)
        raised = factor * suspicion / (1 + (factor - 1) * suspicion)
        low, high = (middle, high) if raised.sum() < suspicion.sum() + more else (low, middle)
    return raised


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
