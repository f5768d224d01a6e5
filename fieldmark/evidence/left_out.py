"""The label that the other rows give each row. After a lesson, only the rows that it can reach are counted again."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldmark.evidence.core import Evidence

CHUNK = 1024  # rows that are voted on at once
MOST_CHANGES = 256  # keys; beyond so many, finding the rows that they reach saves little
SLACK = 1e-4  # of a squared distance, for rounding


@dataclass(frozen=True)
class LeftOut:
    """Both mappings are by a voting row's identity. `reach` is the squared distance to its last voter."""

    evidence: Evidence[Any]
    labels: dict[str, Any]
    reach: dict[str, float]

    @classmethod
    def of(cls, evidence: Evidence[Any], earlier: "LeftOut | None" = None) -> "LeftOut":
        """`earlier` is of the same model, with other lessons."""
        vote, owners, count, _ = evidence.voters
        positions, labels, reach = owners[:count], {}, {}
        identities = [evidence.rows[i].identity for i in positions.tolist()]
        if earlier and (changed := _changed_keys(earlier.evidence, evidence)) is not None:
            labels = {name: earlier.labels.get(name) for name in identities}
            reach = {name: earlier.reach.get(name, np.inf) for name in identities}
            reaches = np.array([reach[name] for name in identities])
            squared = np.full(len(vote.labels), np.inf)
            for cell in vote.cells if len(changed) else ():
                squared[cell.rows] = cell.squared_distances(changed).min(axis=0)
            positions = positions[squared[:count] <= reaches + SLACK]
        wider = vote.under(replace(vote.rule, voters=vote.rule.voters + 1))
        for some in (positions[start : start + CHUNK] for start in range(0, len(positions), CHUNK)):
            tally = evidence.vote(evidence.metric(evidence.vectors[some]), wider)
            is_itself = (tally.ballots.rows == some[:, None]) & ~tally.by_description
            others = tally._replace(ballots=tally.ballots._replace(weights=tally.ballots.weights * ~is_itself))
            names = [evidence.rows[i].identity for i in some.tolist()]
            labels.update(zip(names, others.leaders().label, strict=True))
            reach.update(zip(names, (tally.ballots.distances[:, -1] ** 2).tolist(), strict=True))
        return cls(evidence, labels, reach)


def _changed_keys(old: Evidence[Any], new: Evidence[Any]) -> np.ndarray | None:
    """Those that came, went or have another label. None if the change may reach any row."""
    if old.addresses is not new.addresses or not (_reads_its_probes(old) and _reads_its_probes(new)):
        return None
    before, after = (Counter((row.identity, row.label) for row in each.rows) for each in (old, new))
    names = {name for (name, _), _ in before.items() ^ after.items()}
    keys = [each.metric(each.vectors[[row.identity in names for row in each.rows]]) for each in (old, new)]
    for label in old.descriptions.keys() | new.descriptions.keys():
        both = [each.description_keys(label) for each in (old, new) if label in each.descriptions]
        keys += [] if both[1:] and np.array_equal(both[0], both[1]) else both
    return np.vstack(keys) if sum(map(len, keys)) <= MOST_CHANGES else None


def _reads_its_probes(evidence: Evidence[Any]) -> bool:
    """Otherwise the number of cells that a query reads depends on how full they are."""
    vote = evidence.voters.vote
    fewest = sum(sorted(len(cell.rows) for cell in vote.cells)[: vote.rule.probes])
    return len(vote.labels) > vote.rule.read_whole and fewest > vote.rule.voters
