"""Nearest rows by cosine, a block at a time, so that no rows-by-rows matrix is ever held. It needs only NumPy."""

import numpy as np

from fieldmark.evidence.vote import Rule, Vote

BLOCK = 2**24  # similarities at once
CELL_ROWS, PROBES = 256, 20  # `nearest_others` compares a row with about their product of rows

Hits = list[tuple[int, float]]  # positions with their similarity, nearest first


class Index:
    """Rows in groups. A query reads only its own group's, which are gathered and normalised on first need."""

    def __init__(self, rows: np.ndarray, groups: np.ndarray) -> None:
        self.rows, self.groups = rows, groups
        self._members: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def nearest(self, queries: np.ndarray, wanted: np.ndarray, k: int) -> list[Hits]:
        """For each query, the `k` nearest rows of the group `wanted` for it; of any group if that one is empty."""
        found: dict[int, Hits] = {}
        for group in set(wanted.tolist()):
            asking = np.flatnonzero(wanted == group)
            found.update(zip(asking.tolist(), _search(queries[asking], *self._of(group), k), strict=True))
        return [found[position] for position in range(len(queries))]

    def _of(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        if group not in self._members:
            members = np.flatnonzero(self.groups == group)
            if not len(members):
                return np.arange(len(self.rows)), unit(self.rows)
            self._members[group] = members, unit(self.rows[members])
        return self._members[group]


def nearest(queries: np.ndarray, rows: np.ndarray, k: int) -> list[Hits]:
    """For each query, its `k` nearest `rows`."""
    return _search(queries, np.arange(len(rows)), unit(rows), k)


def nearest_others(units: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `k` nearest others and their cosines, as (rows, k), the nearest first.

    In a large file a row reads only its nearest k-means cells, so that the time follows the number of rows.
    """
    addresses = _addresses_for(units, len(units) // CELL_ROWS) if len(units) > CELL_ROWS * PROBES else None
    ballots = Vote(units, np.zeros(len(units), np.int64), addresses, Rule(k + 1, 1.0, PROBES))(units)
    others = np.argsort(ballots.rows == np.arange(len(units))[:, None], axis=1, kind="stable")[:, :k]
    rows, distances = (np.take_along_axis(values, others, axis=1) for values in (ballots.rows, ballots.distances))
    return rows, (1 - distances**2 / 2).astype(np.float32)


def _addresses_for(units: np.ndarray, cells: int) -> np.ndarray:
    sample = units[np.argsort(units[:, 0])[:: CELL_ROWS // 32]]  # the rows' order has no say
    return k_means(sample, sample[::32][:cells], rounds=5)


def k_means(units: np.ndarray, centres: np.ndarray, rounds: int) -> np.ndarray:
    """By cosine, from these first `centres`."""
    for _ in range(rounds):
        sums = centres.copy()
        np.add.at(sums, (units @ centres.T).argmax(axis=1), units)
        centres = unit(sums)
    return centres


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


def _search(queries: np.ndarray, positions: np.ndarray, units: np.ndarray, k: int) -> list[Hits]:
    found, k, size = [], min(k, len(units)), max(1, BLOCK // len(units))
    for start in range(0, len(queries), size):
        for cosines in unit(queries[start : start + size]) @ units.T:
            best = np.argpartition(-cosines, k - 1)[:k]
            best = best[np.lexsort((best, -cosines[best]))]
            found.append(list(zip(positions[best].tolist(), cosines[best].tolist(), strict=True)))
    return found
