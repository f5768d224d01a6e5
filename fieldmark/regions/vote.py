"""The vote of regions. It needs only NumPy.

Each region of a photo is voted on by the nearest regions of the same cell in training photos. A region's weight is
a softmax over the photo's regions. The class is the weighted sum of the regions' votes, and of nothing else.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.vote import SOFTENING, Rule, Vote
from fieldmark.regions.cells import Regions, region_sizes

MARK_WEIGHT = 0.2  # of a photo's marks together: enough to settle a tie, and too little to outvote its other parts


class Keyed(NamedTuple):
    """Photos as the vote reads them."""

    grids: np.ndarray  # (photos, patches): each patch's cell
    keys: np.ndarray  # (photos, cells, dim): zeros where a photo has no such region
    fits: np.ndarray  # (photos,), as in `Regions`

    @property
    def vectors(self) -> np.ndarray:
        """A row for each photo, as the evidence and its lessons hold them."""
        return np.hstack([self.fits[:, None], self.grids, self.keys.reshape(len(self.keys), -1)], dtype=np.float32)

    def only(self, photos: np.ndarray | slice) -> "Keyed":
        return Keyed(self.grids[photos], self.keys[photos], self.fits[photos])


class Metrics(NamedTuple):
    """Each cell's own metric, from a region's vector to its key. It whitens the spread within a class."""

    origins: np.ndarray  # (cells, width)
    matrices: np.ndarray  # (cells, width, dim)
    emphasis: np.ndarray  # (cells, dim): of each direction of a key, which is less for those that tell no classes apart

    def keyed(self, photos: list[Regions]) -> Keyed:
        cells, _, dim = self.matrices.shape
        keys = np.zeros((len(photos), cells, dim), np.float32)
        owners = np.repeat(np.arange(len(photos)), [len(photo.cells) for photo in photos])
        homes, vectors = np.concatenate([each.cells for each in photos]), np.vstack([each.vectors for each in photos])
        for cell in np.unique(homes):
            own = homes == cell
            keys[owners[own], cell] = (vectors[own] - self.origins[cell]) @ self.matrices[cell]
        return Keyed(
            np.stack([photo.grid for photo in photos]), keys, np.array([photo.fit for photo in photos], np.float32)
        )

    def from_vectors(self, vectors: np.ndarray) -> Keyed:
        """The reverse of `Keyed.vectors`."""
        cells, _, dim = self.matrices.shape
        grids, keys = vectors[:, 1 : -cells * dim], vectors[:, -cells * dim :]
        return Keyed(grids.astype(np.int16), keys.reshape(-1, cells, dim), vectors[:, 0])


class RegionBallots(NamedTuple):
    """The voters of each region of each photo, the nearest first. An empty seat has a weight of 0."""

    rows: np.ndarray  # (photos, cells, voters): positions among the training photos
    weights: np.ndarray  # (photos, cells, voters), summing to 1 in a region
    similarities: np.ndarray  # (photos, cells): the cosine with its nearest voter
    sizes: np.ndarray  # (photos, cells): its patches; 0 if there is no such region, or it has no say

    @property
    def signals(self) -> np.ndarray:
        """(photos, cells, 2): what a region's weight depends on, beside its cell."""
        return np.stack([np.log(self.sizes.clip(min=1)), self.similarities], axis=2)

    def for_own_class(self, labels: np.ndarray) -> np.ndarray:
        """(photos, cells), where the photos are the training photos: the share of each region's vote that is right."""
        return (self.weights * (labels[self.rows] == labels[:, None, None])).sum(axis=2)

    def shares(self, labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
        """(photos, classes): each class's share of the vote, where the regions have these `weights`."""
        seats = labels[self.rows] + classes * np.arange(len(self.rows))[:, None, None]
        cast = self.weights * weights[:, :, None]
        return np.bincount(seats.ravel(), cast.ravel(), len(self.rows) * classes).reshape(-1, classes)


class Weighing(NamedTuple):
    """The K + 2 learnt numbers that give a region its weight.

    A recurring mark's weight is not learnt. It tells its class perfectly in training, so it would get all of the vote.
    """

    biases: np.ndarray  # (K,), for the memory's own cells
    slopes: np.ndarray  # (2,), of `RegionBallots.signals`

    def __call__(self, ballots: RegionBallots) -> np.ndarray:
        """(photos, cells). A photo's weights sum to 1, unless none of its regions has a say."""
        has_say, is_marked = np.hsplit(ballots.sizes > 0, [len(self.biases)])
        logits = np.where(has_say, self.biases + ballots.signals[:, : len(self.biases)] @ self.slopes, -np.inf)
        weights = _summing_to_1(np.exp(logits - logits.max(axis=1, keepdims=True, initial=-1e9)))
        return _summing_to_1(np.hstack([(1 - MARK_WEIGHT) * weights, MARK_WEIGHT * _summing_to_1(is_marked)]))


class RegionVote:
    """Training photos, ready to vote. It never changes.

    Attributes:
        sizes: (photos, cells), as `region_sizes` gives them.
        members: For each cell, the training photos that have such a region.
    """

    def __init__(self, photos: Keyed, labels: np.ndarray, rule: Rule, emphasis: np.ndarray) -> None:
        self.labels, self.rule = labels, rule
        self.sizes = region_sizes(photos.grids, photos.keys.shape[1])
        self.members = [np.flatnonzero(column) for column in self.sizes.T]
        self._emphasis, self._class_sizes = emphasis, np.bincount(labels)[labels]
        self._votes = {
            cell: Vote(self._scaled(photos.keys[own, cell], cell), labels[own], None, rule)
            for cell, own in enumerate(self.members)
            if len(own)
        }

    def __call__(self, photos: Keyed, ignored: Collection[int] = (), *, leave_out: bool = False) -> RegionBallots:
        """With `leave_out`, `photos` are the training photos themselves, and none votes on its own regions."""
        sizes = region_sizes(photos.grids, len(self.members))
        rows = np.zeros((*sizes.shape, self.rule.voters), np.int32)
        squared = np.full(rows.shape, np.inf)
        for cell in np.flatnonzero(sizes.any(axis=0)).tolist():
            if cell in ignored or cell not in self._votes:
                continue
            vote, asking = self._votes[cell], np.flatnonzero(sizes[:, cell])
            vote = vote.under(replace(self.rule, voters=self.rule.voters + 1)) if leave_out else vote
            ballots = vote(self._scaled(photos.keys[asking, cell], cell))
            voters, distances = self.members[cell][ballots.rows], ballots.distances
            if leave_out:
                others = np.argsort(voters == asking[:, None], axis=1, kind="stable")[:, :-1]
                voters, distances = (np.take_along_axis(each, others, axis=1) for each in (voters, distances))
            rows[asking, cell, : voters.shape[1]], squared[asking, cell, : voters.shape[1]] = voters, distances**2
        has_say = np.isfinite(squared[:, :, 0])
        nearest = np.where(has_say, squared[:, :, 0], 2)
        weights = ((nearest[:, :, None] + SOFTENING) / (squared + SOFTENING)) ** self.rule.power
        weights = _summing_to_1(weights / self._class_sizes[rows])  # so that a small class is heard
        return RegionBallots(rows, weights, 1 - nearest / 2, sizes * has_say)

    def squared_distances(self, cell: int, key: np.ndarray) -> np.ndarray:
        """From one region to each of its cell's `members`."""
        if cell not in self._votes:
            return np.zeros(0)
        return self._votes[cell].cells[0].squared_distances(self._scaled(key[None], cell))[0].clip(min=0)

    def _scaled(self, keys: np.ndarray, cell: int) -> np.ndarray:
        return unit(keys * self._emphasis[cell])


def _summing_to_1(weights: np.ndarray) -> np.ndarray:
    """Along the last axis. Zeros stay zeros."""
    return weights / weights.sum(axis=-1, keepdims=True, dtype=float).clip(min=1e-300)
