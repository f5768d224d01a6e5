"""Finding photos that have the wrong class, and copies. It needs only NumPy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datamodules.io.errors import InputError
from lightning_modules.evidence.audit import audit_vectors
from lightning_modules.vision.duplicates import find_copies

MAX_WIDTH = 768  # of a vector, since the audit's cost is its cube


class PhotoAudit(NamedTuple):
    """Photos are given by their position, from 0."""

    suspicion: np.ndarray  # for each photo, the probability that its class is wrong
    suggested: np.ndarray  # the class that it would get if it had none
    neighbours: np.ndarray  # (photos, some): the nearest others, without its copies
    copies: list[list[int]]  # groups that show the same picture


def audit_photos(pooled: np.ndarray, miniatures: np.ndarray, labels: Sequence[str]) -> PhotoAudit:
    """One photo of each group of copies is judged for them all, so that no photo is vouched for by its own copy."""
    copies = find_copies(miniatures)
    given, original = np.array(labels), np.arange(len(labels))
    for group in copies:
        original[group] = group[0]
    judged, place = np.unique(original, return_inverse=True)
    if len(set(given[judged])) < 2:
        raise InputError("Without their copies the photos have fewer than two classes, so there is nothing to audit.")

    found = audit_vectors(photo_vectors(pooled[judged]), given[judged])
    suspicion, suggested = found.suspicion[place], found.suggested[place]
    for group in copies:
        if len(set(given[group])) > 1:  # only one of their classes can be right, and that is likeliest the suggested
            low, high = sorted([suspicion[group[0]], 1 - suspicion[group[0]]])
            suspicion[group] = np.where(given[group] == suggested[group], low, high)
    return PhotoAudit(suspicion, suggested, judged[found.neighbours[place]], copies)


def photo_vectors(pooled: np.ndarray) -> np.ndarray:
    """The backbone's features, with the photo and the crop round its subject counting alike."""
    halves = pooled.reshape(len(pooled), 2, -1)
    vectors = (halves / np.linalg.norm(halves, axis=2, keepdims=True).clip(min=1e-12)).sum(axis=1)
    if vectors.shape[1] <= MAX_WIDTH:
        return vectors
    _, axes = np.linalg.eigh(vectors.T @ vectors)
    return vectors @ axes[:, -MAX_WIDTH:]
