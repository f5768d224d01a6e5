"""Nearest rows by cosine, a block at a time, so that no rows-by-rows matrix is ever held."""

from collections import defaultdict

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCK = 2**24  # similarities at once

Hits = list[tuple[int, float]]  # positions with their similarity, nearest first


class Index:
    """Rows in groups. A query reads only its own group's, which are gathered and normalised on first need."""

    def __init__(self, rows: Tensor, groups: Tensor) -> None:
        self.rows, self.groups = rows, groups
        self._members: dict[int, tuple[Tensor, Tensor]] = {}

    def nearest(self, queries: Tensor, wanted: Tensor, k: int) -> list[Hits]:
        """For each query, the `k` nearest rows of the group `wanted` for it; of any group if that one is empty."""
        asking = defaultdict(list)
        for position, group in enumerate(wanted.tolist()):
            asking[group].append(position)
        found: dict[int, Hits] = {}
        for group, positions in asking.items():
            found.update(zip(positions, _search(queries[positions], *self._of(group), k), strict=True))
        return [found[position] for position in range(len(queries))]

    def _of(self, group: int) -> tuple[Tensor, Tensor]:
        if group not in self._members:
            members = (self.groups == group).nonzero()[:, 0]
            if not len(members):
                return torch.arange(len(self.rows)), F.normalize(self.rows)
            self._members[group] = members, F.normalize(self.rows[members])
        return self._members[group]


def nearest(queries: Tensor, rows: Tensor, k: int) -> list[Hits]:
    """For each query, its `k` nearest `rows`."""
    return _search(queries, torch.arange(len(rows)), F.normalize(rows), k)


def _search(queries: Tensor, positions: Tensor, units: Tensor, k: int) -> list[Hits]:
    found = []
    for block in F.normalize(queries).split(max(1, BLOCK // len(units))):
        similarity, at = (block @ units.T).topk(min(k, len(units)))
        hits = zip(positions[at].tolist(), similarity.tolist(), strict=True)
        found += [list(zip(*own, strict=True)) for own in hits]
    return found
