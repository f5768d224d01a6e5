"""The vote: a decision is the weighted labels of a few training rows, and nothing else. It needs only NumPy.

Each row is a key, which is a point in a learnt metric, and a label. A query reads the rows of its best memory cells.
The nearest of those vote, each with a weight that falls with its distance, and with any doubt about its label.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

SOFTENING = 1e-3  # added to a squared distance, so that an identical row's weight is finite; keys are about 1 long
BLOCK = 2**22  # distances held at once
FEW_QUERIES = 3


@dataclass(frozen=True)
class Rule:
    """Who votes, and with what weight."""

    voters: int  # the most rows that vote
    power: float  # a weight is proportional to (distance² + SOFTENING) ** -power
    probes: int  # the cells that a query reads; more are read if these cannot supply the voters
    balanced: bool = False  # for labels 0 and 1: each supplies half of the voters, however rare it is
    read_whole: int = 0  # a query reads every cell if there are no more keys than this

    def weights(self, squared: np.ndarray) -> np.ndarray:
        """From the voters' squared distances, as (queries, voters) and the nearest first. Each query's sum to 1."""
        weights = ((squared[:, :1] + SOFTENING) / (squared + SOFTENING)) ** self.power
        return weights / weights.sum(axis=1, keepdims=True)

    def log_odds(self, squared: np.ndarray, agrees: np.ndarray) -> np.ndarray:
        """Of the weight of the keys that agree against the others'. `squared` has the distances as (queries, keys)."""
        weights = -self.power * np.log(squared.astype(np.float64).clip(min=0) + SOFTENING)
        sides = (np.logaddexp.reduce(weights[:, side], axis=1, initial=-100) for side in (agrees, ~agrees))
        return np.subtract(*sides)


class Ballots(NamedTuple):
    """Each query's voters, the heaviest first."""

    rows: np.ndarray  # (queries, voters)
    weights: np.ndarray  # (queries, voters), summing to 1
    distances: np.ndarray  # (queries, voters)
    cell: np.ndarray  # (queries,): the best cell
    rows_read: np.ndarray  # (queries,)


class Cell(NamedTuple):
    """The rows that are filed under one memory cell."""

    rows: np.ndarray  # (rows,)
    keys: np.ndarray  # (rows, dim)
    squared_norms: np.ndarray  # (rows,)

    @classmethod
    def of(cls, rows: np.ndarray, keys: np.ndarray) -> "Cell":
        return cls(rows, keys, np.einsum("ij,ij->i", keys, keys))

    def squared_distances(self, queries: np.ndarray) -> np.ndarray:
        squared = (-2 * queries) @ self.keys.T  # (queries, rows)
        squared += self.squared_norms
        squared += np.einsum("ij,ij->i", queries, queries)[:, None]
        return squared


class Vote:
    """Training rows, ready to vote. It never changes: `add` and `relabel` give a new one.

    Args:
        keys: (rows, dim), in float32.
        labels: (rows,), whole numbers from 0.
        addresses: (cells, dim). A key belongs to the cell with the largest dot product (eq. 1 and 2). With None,
            every query reads every row.
        rule: Who votes.

    Attributes:
        credence: (rows,), the chance that each label is right, if that is not 1 for all. A row's squared distances
            are stretched so that its weight falls in proportion. An identical query is still at distance 0.
    """

    credence: np.ndarray | None = None

    def __init__(self, keys: np.ndarray, labels: np.ndarray, addresses: np.ndarray | None, rule: Rule) -> None:
        self.labels, self.rule = labels, rule
        self.addresses = np.zeros((1, keys.shape[1]), keys.dtype) if addresses is None else addresses
        homes = self.best_cell(keys)
        members = (np.flatnonzero(homes == number) for number in range(len(self.addresses)))
        self.cells = [Cell.of(rows, keys[rows]) for rows in members]
        self._count()

    def __call__(self, queries: np.ndarray) -> Ballots:
        """There must be at least one query."""
        size = max(1, BLOCK // max(len(self.cells), *(len(cell.rows) for cell in self.cells)))
        parts = [self._ballots(queries[start : start + size]) for start in range(0, len(queries), size)]
        return Ballots(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def shares(self, ballots: Ballots) -> np.ndarray:
        """The weight that each label got, as (queries, labels)."""
        shares = np.zeros((len(ballots.rows), max(2, self.labels.max() + 1)))
        queries = np.arange(len(shares))[:, None]
        np.add.at(shares, (queries, self.labels[ballots.rows]), ballots.weights)
        return shares

    def best_cell(self, keys: np.ndarray) -> np.ndarray:
        blocks = np.array_split(keys, 1 + len(keys) * len(self.addresses) // BLOCK)
        return np.concatenate([(block @ self.addresses.T).argmax(axis=1) for block in blocks])

    def add(self, keys: np.ndarray, labels: np.ndarray) -> Self:
        """The new rows come after the others, with a credence of 1. Only the cells that get one are copied."""
        homes, cells = self.best_cell(keys), list(self.cells)
        for number in np.unique(homes):
            new = np.flatnonzero(homes == number)
            added = Cell.of(len(self.labels) + new, keys[new])
            cells[number] = Cell(*map(np.concatenate, zip(cells[number], added, strict=True)))
        credence = None if self.credence is None else np.concatenate([self.credence, np.ones(len(keys))])
        return self._with(cells, np.concatenate([self.labels, labels]), credence)

    def relabel(self, labels: np.ndarray) -> Self:
        """The same rows with other labels, one for each."""
        return self._with(self.cells, labels, self.credence)

    def with_credence(self, credence: np.ndarray | None) -> Self:
        return self._with(self.cells, self.labels, credence)

    def under(self, rule: Rule) -> Self:
        """The same rows, voting by another rule."""
        changed = copy(self)
        changed.rule = rule
        changed._count()
        return changed

    def _with(self, cells: list[Cell], labels: np.ndarray, credence: np.ndarray | None) -> Self:
        changed = copy(self)
        changed.cells, changed.labels, changed.credence = cells, labels, credence
        changed._count()
        return changed

    def _count(self) -> None:
        """Voters are drawn from pools: one for each label if the vote is balanced, and else one of all rows."""
        pools = 2 if self.rule.balanced else 1
        self._pool_of = self.labels if self.rule.balanced else np.zeros_like(self.labels)
        self._supply = np.array([np.bincount(self._pool_of[cell.rows], minlength=pools) for cell in self.cells])
        self._seats = self._supply.sum(axis=0).clip(max=self.rule.voters // pools)  # (pools,)

    def _cells_to_read(self, order: np.ndarray) -> np.ndarray:
        """From each query's cells, the best first, to whether it reads each cell."""
        enough = (self._supply[order].cumsum(axis=1) >= self._seats).all(axis=2)  # (queries, cells)
        probes = len(self.cells) if len(self.labels) <= self.rule.read_whole else self.rule.probes
        count = np.maximum(enough.argmax(axis=1) + 1, probes)
        reads = np.empty(order.shape, bool)
        np.put_along_axis(reads, order, np.arange(order.shape[1]) < count[:, None], axis=1)
        return reads

    def _read(self, queries: np.ndarray, reads: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Some queries, some rows and their squared distances: a cell at a time or, among few queries, a query."""
        if len(queries) <= FEW_QUERIES:
            for place, own in enumerate(reads):
                cells = list(compress(self.cells, own))
                squared = [cell.squared_distances(queries[place, None]) for cell in cells]
                yield np.array([place]), np.concatenate([cell.rows for cell in cells]), np.hstack(squared)
            return
        for number in np.flatnonzero(reads.any(axis=0)):
            cell, readers = self.cells[number], np.flatnonzero(reads[:, number])
            yield readers, cell.rows, cell.squared_distances(queries[readers])

    def _ballots(self, queries: np.ndarray) -> Ballots:
        order = np.argsort(-(queries @ self.addresses.T), axis=1, kind="stable")
        reads = self._cells_to_read(order)
        pools = [_Nearest(len(queries), seats) for seats in self._seats]
        for readers, rows, squared in self._read(queries, reads):
            if self.credence is not None:
                squared *= (self.credence[rows] ** (-1 / self.rule.power)).astype(np.float32)
            for pool, nearest in enumerate(pools):
                members = np.flatnonzero(self._pool_of[rows] == pool)
                nearest.offer(readers, rows[members], squared.take(members, axis=1))

        rows = np.hstack([nearest.rows for nearest in pools])
        squared = np.hstack([nearest.squared for nearest in pools]).astype(np.float64).clip(min=0)
        by_distance = np.lexsort((rows, squared))
        rows, squared = (np.take_along_axis(values, by_distance, axis=1) for values in (rows, squared))
        weights = self.rule.weights(squared)
        return Ballots(rows, weights, np.sqrt(squared), order[:, 0], reads @ self._supply.sum(axis=1))


class _Nearest:
    """For each query, the nearest rows among those offered so far."""

    def __init__(self, queries: int, count: int) -> None:
        self.count = count
        self.rows = np.zeros((queries, count), np.int64)
        self.squared = np.full((queries, count), np.inf, np.float32)

    def offer(self, queries: np.ndarray, rows: np.ndarray, squared: np.ndarray) -> None:
        if not len(rows):
            return
        squared = np.hstack([self.squared[queries], squared])
        best = np.argpartition(squared, self.count - 1, axis=1)[:, : self.count]
        earlier = np.take_along_axis(self.rows[queries], best.clip(max=self.count - 1), axis=1)
        self.rows[queries] = np.where(best < self.count, earlier, rows[(best - self.count).clip(min=0)])
        self.squared[queries] = np.take_along_axis(squared, best, axis=1)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))
