"""A vote for each label, where messages often have several. Rows that lack a label vote against it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fieldmark.evidence.core import Evidence, Tally
from fieldmark.evidence.vote import SOFTENING, Ballots
from fieldmark.faq.calibration import SIGNALS
from fieldmark.faq.coordinates import Coordinates
from fieldmark.faq.entries import Entry
from fieldmark.faq.labels import members

CANDIDATES = 8  # the labels with the highest coordinates are voted on, and those of as many nearest rows


class LabelVotes(NamedTuple):
    """On one text. Each field has an item for each label that got any of its vote."""

    labels: list[str]
    shares: np.ndarray
    distances: np.ndarray  # to the nearest voter that has the label
    tally: Tally

    @property
    def signals(self) -> np.ndarray:
        """As `calibration.signals`. Labels are no rivals here, so there is no tie."""
        shares, found = self.shares.clip(1e-3, 1 - 1e-3), np.full((len(self.labels), SIGNALS), np.inf)
        found[:, 0], found[:, 1] = np.log(shares / (1 - shares)), np.log(self.distances**2 + SOFTENING)
        found[:, 2] = 1
        return found


class LabelVote:
    """A label's distance is that of the keys' shared part, with that label's coordinate and no other."""

    def __init__(self, evidence: Evidence[Entry], coordinates: Coordinates) -> None:
        assert evidence.rule
        self.rule, self.width = evidence.rule, evidence.vectors.shape[1] - len(coordinates.labels)
        self.shared = np.ascontiguousarray(evidence.vectors[:, : self.width])
        self.coordinates = np.ascontiguousarray(evidence.vectors[:, self.width :].T)
        own = [() if row.label in evidence.abstaining else members(row.label) for row in evidence.rows]
        self.names = sorted({name for labels in own for name in labels})
        numbers = {name: number for number, name in enumerate(self.names)}
        self.has = np.zeros((len(numbers), len(own)), bool)  # (labels, rows)
        for position, labels in enumerate(own):
            self.has[[numbers[name] for name in labels], position] = True
        self.places = np.array([-1 if (at := coordinates.place_of(name)) is None else at for name in self.names])

    def __call__(self, key: np.ndarray) -> LabelVotes:
        shared = (2 - 2 * self.shared @ key[: self.width]).clip(min=0)
        highest = np.argsort(np.where(self.places < 0, np.inf, -key[self.width + self.places]))[:CANDIDATES]
        labels = np.union1d(highest, np.flatnonzero(self.has[:, _nearest(shared, CANDIDATES)].any(axis=1)))
        squared = self._squared(key, shared, labels)
        rows = _nearest(squared, self.rule.voters)
        squared, agrees = np.take_along_axis(squared, rows, axis=1), self.has[labels[:, None], rows]
        weights = self.rule.weights(squared)
        kept = agrees.any(axis=1) if agrees.any() else labels == highest[0]
        rows, weights, agrees, distances = rows[kept], weights[kept], agrees[kept], np.sqrt(squared[kept])
        ballots = Ballots(rows, weights, distances, np.zeros(len(rows), int), np.full(len(rows), len(shared)))
        return LabelVotes(
            [self.names[label] for label in labels[kept]],
            (weights * agrees).sum(axis=1),
            np.where(agrees, distances, 2).min(axis=1),
            Tally(ballots, agrees.astype(int), np.zeros_like(agrees), np.array([False, True])),
        )

    def log_odds(self, keys: np.ndarray, label: str) -> np.ndarray:
        """Of the label's weight against the rest, if every row voted."""
        labels = np.array([self.names.index(label)])
        shared = (2 - 2 * keys[:, : self.width] @ self.shared.T).clip(min=0)
        squared = np.vstack([self._squared(key, own, labels) for key, own in zip(keys, shared, strict=True)])
        return self.rule.log_odds(squared, self.has[labels[0]])

    def _squared(self, key: np.ndarray, shared: np.ndarray, labels: Sequence[int] | np.ndarray) -> np.ndarray:
        """(labels, rows)"""
        places = self.places[labels]
        gaps = (self.coordinates[places] - key[self.width + places, None]) * (places >= 0)[:, None]
        return (shared + gaps**2).astype(np.float64)


def _nearest(squared: np.ndarray, count: int) -> np.ndarray:
    """Along the last axis, the nearest first."""
    count = min(count, squared.shape[-1])
    best = np.sort(np.argpartition(squared, count - 1)[..., :count])
    return np.take_along_axis(best, np.take_along_axis(squared, best, -1).argsort(kind="stable"), -1)
