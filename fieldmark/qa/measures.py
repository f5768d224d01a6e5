"""MAP, MRR and P@1.

Without ties they equal trec_eval's. A tie counts as the mean over its possible orders, so neither the rows' order nor
their labels can break it; constant scores give exactly the figure of a random order. Questions without a correct
answer are left out.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fieldmark.io.errors import InputError

Measure = Callable[[np.ndarray, np.ndarray], float]  # of the size and the positives of each tie, best score first


def average_precision(size: np.ndarray, hits: np.ndarray) -> float:
    tie = np.repeat(np.arange(len(size)), size)  # for each rank
    rank = np.arange(len(tie)) + 1
    place = rank - 1 - (size.cumsum() - size)[tie]  # within the tie
    hits_so_far = (hits.cumsum() - hits)[tie] + 1 + place * ((hits - 1) / np.maximum(size - 1, 1))[tie]
    return float(((hits / size)[tie] * hits_so_far / rank).sum() / hits.sum())


def reciprocal_rank(size: np.ndarray, hits: np.ndarray) -> float:
    first = np.flatnonzero(hits)[0]
    place = np.arange(size[first] - hits[first] + 1)
    hit_here = hits[first] / (size[first] - place)  # given no hit before
    none_before = np.cumprod(np.r_[1, 1 - hit_here[:-1]])
    return float((none_before * hit_here / (size[:first].sum() + place + 1)).sum())


def precision_at_1(size: np.ndarray, hits: np.ndarray) -> float:
    return float(hits[0] / size[0])


MEASURES: dict[str, Measure] = {"map": average_precision, "mrr": reciprocal_rank, "p_at_1": precision_at_1}


def per_question(measure: Measure, scores: ArrayLike, labels: ArrayLike, questions: ArrayLike) -> dict[int, float]:
    score, label, question = np.asarray(scores, np.float32), np.asarray(labels, np.int64), np.asarray(questions)
    if np.isnan(score).any():
        raise InputError("Some scores are NaN, so they cannot be ranked. Lower the learning rate.")
    order = np.argsort(question, kind="stable")
    found = {}
    for rows in np.split(order, np.flatnonzero(np.diff(question[order])) + 1):
        if label[rows].any():
            _, tie, size = np.unique(-score[rows], return_inverse=True, return_counts=True)
            found[int(question[rows[0]])] = measure(size, np.bincount(tie, label[rows]).astype(int))
    return found


def mean_over_questions(measure: Measure, scores: ArrayLike, labels: ArrayLike, questions: ArrayLike) -> float:
    return float(np.mean(list(per_question(measure, scores, labels, questions).values())))
