"""The evidence of any task: rows with their vectors, which vote, and can be taught and forgotten.

It needs only NumPy. Nothing here changes in place, so threads can share it: each change gives a new object.
"""

import time
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Generic, NamedTuple, Self

import numpy as np

from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.rows import R, Record, with_taught
from fieldmark.evidence.vote import Ballots, Rule, Vote
from fieldmark.io.results import QueryCost

TIMED = 50  # queries
# The power to which a taught row's credence is raised. At 1 it reaches few rewordings, and at 0 it sways other pairs.
TAUGHT_DOUBT = 0.5
SAME_VECTOR = 0.999  # above this cosine, a cell counts as a copy of one row


@dataclass(frozen=True, eq=False)
class Rows(Generic[R]):
    """Rows with a vector for each, such as a dev split."""

    rows: Sequence[R]
    vectors: np.ndarray  # (rows, width), in float32

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([row.label for row in self.rows], object if isinstance(self.rows[0].label, str) else np.int64)

    def relabel(self, taught: Iterable[R]) -> Self:
        """Each copy of a taught row takes its label."""
        return replace(self, rows=with_taught(self.rows, taught)[0])

    def keep(self, kept: np.ndarray) -> Self:
        """Only the rows for which `kept` is true."""
        if kept.all():
            return self
        return replace(self, rows=list(compress(self.rows, kept)), vectors=self.vectors[kept])


class Leaders(NamedTuple):
    """Each query's first two labels. Every array is (queries,)."""

    label: np.ndarray
    share: np.ndarray  # of the vote
    distance: np.ndarray  # to the label's nearest voter
    runner_up: np.ndarray  # None where the vote was unanimous
    runner_up_share: np.ndarray


class Tally(NamedTuple):
    """Each query's voters, the heaviest first. `ballots.rows` are positions among the evidence's rows."""

    ballots: Ballots
    labels: np.ndarray  # (queries, voters): positions in `names`
    by_description: np.ndarray  # (queries, voters): whether a label's description voted, on behalf of that row
    names: np.ndarray

    def share_of(self, label: Any) -> np.ndarray:
        return (self.ballots.weights * (self.names[self.labels] == label)).sum(axis=1)

    def leaders(self) -> Leaders:
        labels, query = self.labels, np.arange(len(self.labels))
        # For each voter, the weight that its label got.
        shares = ((labels[:, :, None] == labels[:, None, :]) * self.ballots.weights[:, None, :]).sum(axis=2)
        first = shares.argmax(axis=1)
        rivals = np.where(labels == labels[query, first, None], -1, shares)
        second = rivals.argmax(axis=1)
        runner_up = self.names[labels[query, second]]
        runner_up[rivals[query, second] < 0] = None
        return Leaders(
            self.names[labels[query, first]],
            shares[query, first],
            self.ballots.distances[query, first],
            runner_up,
            rivals[query, second].clip(min=0),
        )


class Voters(NamedTuple):
    """The keys that vote: each voting row's own, and then those of the labels' descriptions."""

    vote: Vote
    owners: np.ndarray  # (keys,): the position of the row that each key votes for
    own_keys: int  # how many are the rows' own
    names: np.ndarray  # the labels, by their numbers in `vote`


@dataclass(frozen=True, eq=False)
class Evidence(Rows[R]):
    """Training rows that decide by their vote.

    Attributes:
        rule: Who votes. With None the rows only illustrate a decision that something else makes.
        addresses: The memory's cells, as (cells, dim). With None, a query reads every row.
        metric: From vectors to keys, the points between which distance is measured. By default vectors are keys.
        descriptions: For some labels, further keys as (keys, dim). They vote on behalf of the label's first row.
        description_weights: For some labels, how much each of those keys counts beside a row's, if less than 1.
        abstaining: The labels whose rows are kept but never vote.
        credence: For labels 0 and 1, where each row is one key: from keys and labels to the chance that each label is
            right, which scales its row's weight. By default every label is believed.
    """

    rule: Rule | None = None
    addresses: np.ndarray | None = None
    metric: Callable[[np.ndarray], np.ndarray] = np.asarray
    descriptions: Mapping[Any, np.ndarray] = field(default_factory=dict)
    abstaining: Container[Any] = ()
    description_weights: Mapping[Any, Sequence[float]] = field(default_factory=dict)
    credence: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    def vote(self, keys: np.ndarray, by: Vote | None = None) -> Tally:
        """There must be at least one key. For a control or a trial, `by` is an altered copy of `voters.vote`."""
        voters = self.voters
        vote = by or voters.vote
        ballots = vote(keys)
        by_row = ballots._replace(rows=voters.owners[ballots.rows])
        return Tally(by_row, vote.labels[ballots.rows], ballots.rows >= voters.own_keys, voters.names)

    def teach(self, taught: Iterable[R], encode: Callable[[Sequence[R]], np.ndarray]) -> Self:
        """Give each taught row's label to its copies, or else add it. Only the added rows are encoded."""
        rows, added = with_taught(self.rows, taught)
        vectors = encode(added) if added else self.vectors[:0]
        changed = replace(
            self, rows=rows + added, vectors=np.vstack([self.vectors, vectors]) if added else self.vectors
        )
        if "voters" in vars(self) and len(self.voters.owners) == self.voters.own_keys == len(self) and self.rule:
            changed._extend(self.voters.vote, vectors)
        return changed

    def keep(self, kept: np.ndarray) -> Self:
        """Forget the other rows. A cell that copies a forgotten row moves to the mean of its remaining rows."""
        left = super().keep(kept)
        if left is self or self.addresses is None:
            return left
        in_use = self.addresses.any(axis=0)  # a key may have coordinates that the cells ignore
        gone = unit(self.metric(self.vectors[~kept]) * in_use)
        copies = np.flatnonzero((unit(self.addresses) @ gone.T > SAME_VECTOR).any(axis=1))
        if not len(copies):
            return left
        keys, addresses = unit(self.metric(left.vectors) * in_use), self.addresses.copy()
        homes = (keys @ addresses.T).argmax(axis=1)
        for cell in copies:
            addresses[cell] = unit(keys[homes == cell].sum(axis=0)) * np.linalg.norm(addresses[cell])
        return replace(left, addresses=addresses)

    @cached_property
    def voters(self) -> Voters:
        assert self.rule
        voting = [position for position, row in enumerate(self.rows) if row.label not in self.abstaining]
        first: dict[Any, int] = {}
        for position in voting:
            first.setdefault(self.rows[position].label, position)
        described = [label for label in first if label in self.descriptions]
        owners = np.array(voting + [first[label] for label in described for _ in self.descriptions[label]])
        keys = self.metric(self.vectors if len(voting) == len(self) else self.vectors[voting])
        if described:
            keys = np.vstack([keys, *map(self.description_keys, described)])
        names, numbers = self._numbered(owners)
        vote = Vote(keys, numbers, self.addresses, self.rule)
        if self.credence:
            vote = self.as_taught(vote.with_credence(self.credence(keys, numbers)), self._taught)
        return Voters(vote, owners, len(voting), names)

    def as_taught(self, vote: Vote, positions: list[int]) -> Vote:
        """An altered copy of `voters.vote`, in which these rows have the credence that a lesson gives their labels."""
        if not self.credence or vote.credence is None or not positions:
            return vote
        credence, keys = vote.credence.copy(), self.metric(self.vectors[positions])
        credence[positions] = self.credence(keys, vote.labels[positions]) ** TAUGHT_DOUBT
        return vote.with_credence(credence)

    @property
    def _taught(self) -> list[int]:
        return [position for position, row in enumerate(self.rows) if row.taught]

    def description_keys(self, label: Any) -> np.ndarray:
        """A unit key that is made s times as long is at least s times as far from any other, in squared distance."""
        assert self.rule
        weights = np.array(self.description_weights.get(label, [1]), np.float32)
        return self.descriptions[label] * weights[:, None] ** np.float32(-1 / self.rule.power)

    def _numbered(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels of these rows in sorted order, and each row's label as its place among them."""
        labels = self.labels[owners].tolist()
        numbers = {label: number for number, label in enumerate(sorted(set(labels)))}
        return np.array(list(numbers), object), np.array([numbers[label] for label in labels])

    def _extend(self, earlier: Vote, added: np.ndarray) -> None:
        """Where each row is one key, reuse the earlier cells. Assigning all rows to cells is slow."""
        taught = self._taught
        if any(self.rows[position].label in self.abstaining for position in taught):
            return
        owners, old = np.arange(len(self)), len(earlier.labels)
        names, numbers = self._numbered(owners)
        vote = earlier.relabel(numbers[:old])
        vote = vote.add(self.metric(added), numbers[old:]) if len(added) else vote
        vars(self)["voters"] = Voters(self.as_taught(vote, taught), owners, len(self), names)

    def reading_every_row(self) -> Vote:
        """The control that switches the memory off."""
        vote = self.voters.vote
        return vote.under(replace(vote.rule, probes=len(vote.cells)))

    def log_odds(self, keys: np.ndarray, label: Any) -> np.ndarray:
        """Of a label's weight against the rest, if every row voted. Unlike its share, it moves in a unanimous vote."""
        vote, _, _, names = self.voters
        squared = np.hstack([cell.squared_distances(keys) for cell in vote.cells])
        return vote.rule.log_odds(squared, names[vote.labels[np.hstack([cell.rows for cell in vote.cells])]] == label)

    def quote_voters(self, tally: Tally, query: int) -> list[Record]:
        """One query's voters, the heaviest first. A row that also voted by its label's description is listed once."""
        listed: dict[int, Record] = {}
        columns = tally.ballots.rows, tally.ballots.weights, tally.by_description
        for position, weight, by_description in zip(*(column[query].tolist() for column in columns), strict=True):
            voter = listed.setdefault(position, self.rows[position].quote() | {"weight": 0.0})
            voter["weight"] += weight
            if by_description:
                voter["by_answer"] = voter.get("by_answer", 0.0) + weight
        return sorted(listed.values(), key=lambda voter: -voter["weight"])

    def cells(self) -> list[list[R]]:
        """The rows that are filed under each memory cell, the nearest to the cell first."""
        if self.addresses is None:
            return []
        positions = [i for i, row in enumerate(self.rows) if row.label not in self.abstaining]
        keys = self.metric(self.vectors[positions])
        similarities = keys @ self.addresses.T
        cells: list[list[R]] = [[] for _ in self.addresses]
        homes = similarities.argmax(axis=1)
        for place in np.argsort(-similarities.max(axis=1), kind="stable"):
            cells[homes[place]].append(self.rows[positions[place]])
        return cells


def query_cost(vote: Callable[[np.ndarray], object], keys: np.ndarray, *, reads_every_row: bool) -> QueryCost:
    """The median time of the vote on some of these keys, one at a time."""
    seconds = []
    for key in keys[:: 1 + len(keys) // TIMED]:
        start = time.perf_counter()
        vote(key[None])
        seconds.append(time.perf_counter() - start)
    return QueryCost(milliseconds=1000 * float(np.median(seconds)), reads_every_row=reads_every_row)


def cell_usage(sizes: Sequence[float]) -> dict[str, float]:
    """The metrics of how rows spread over the cells, from the number in each."""
    return {"memory/cells_used": float(np.count_nonzero(sizes)), "memory/largest_share": max(sizes) / sum(sizes)}
