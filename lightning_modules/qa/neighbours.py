"""Nearest rows by cosine, a block at a time, so that no rows-by-rows matrix is ever held."""

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCK = 2**24  # similarities at once

Hits = list[tuple[int, float]]  # positions with their similarity, nearest first


def nearest(queries: Tensor, rows: Tensor, k: int, among: Tensor | None = None) -> list[Hits]:
    """For each query its `k` nearest `rows`, or as many as there are `among` those positions."""
    among = torch.arange(len(rows)) if among is None else among
    if not len(among):
        return [[] for _ in queries]
    candidates, found = F.normalize(rows[among]), []
    for block in F.normalize(queries).split(max(1, BLOCK // len(among))):
        similarity, at = (block @ candidates.T).topk(min(k, len(among)))
        found += [list(zip(*hits, strict=True)) for hits in zip(among[at].tolist(), similarity.tolist(), strict=True)]
    return found


def nearest_in_group(queries: Tensor, wanted: Tensor, rows: Tensor, groups: Tensor, k: int) -> list[Hits]:
    """For each query, the nearest rows whose group is the one `wanted` for it; of any group if that one is empty."""
    found: list[Hits] = [[] for _ in queries]
    for group in wanted.unique():
        asking, members = (wanted == group).nonzero()[:, 0], (groups == group).nonzero()[:, 0]
        hits = nearest(queries[asking], rows, k, members if len(members) else None)
        for position, near in zip(asking.tolist(), hits, strict=True):
            found[position] = near
    return found
