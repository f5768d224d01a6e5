"""From a model's errors back to the training rows whose labels are likely to have caused them. It needs only NumPy."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fieldmark.evidence.core import Evidence, Tally
from fieldmark.evidence.neighbours import Hits
from fieldmark.evidence.rows import Record
from fieldmark.evidence.vote import Vote

STRONG, MODERATE = 0.5, 0.1  # the least strength of such a link
LINKED_ROWS = 3  # the causes that decide whether an error has a link at all
NEAR_ROWS = 4  # times the voters: the rows that a changed label could bring into a vote
SUSPICION_POWER = 8  # so that a heavy voter whose label is surely right ranks low


class Effects(ABC):
    """What changing training labels would do to each error.

    Errors are counted in the order in which they were given, and rows are positions in the evidence.
    `suspicion` has, for each row, the probability that its label is wrong.
    """

    suspicion: np.ndarray

    @abstractmethod
    def blame(self, k: int) -> list[Hits]:
        """For each error, the `k` rows whose correction is likeliest to help it, each with its score."""

    @abstractmethod
    def of(self, error: int, rows: Sequence[int]) -> tuple[np.ndarray, bool]:
        """Each row's effect, and whether correcting them all would put the error right.

        An effect is the share of the wrong label's lead that correcting that row would take away.
        """

    def chances(self, error: int, rows: Sequence[int]) -> np.ndarray:
        """The probability that each row needs the correction whose effect is given."""
        return self.suspicion[list(rows)]

    def strength(self, error: int, rows: Sequence[int], effects: np.ndarray) -> float:
        """The expected share of the lead that correcting these rows takes away. One row counts for at most 1."""
        return float((effects.clip(-1, 1) * self.chances(error, rows)).sum())


def trace(
    errors: Sequence[Record], causes: Sequence[Hits], effects: Effects, quote: Callable[[int, int], Record]
) -> list[Record]:
    """Each error's record with its causes, the strongest link first. `quote` gives the fields of (error, row)."""
    records = []
    for error, (record, hits) in enumerate(zip(errors, causes, strict=True)):
        rows = [row for row, _ in hits]
        each, would_turn = effects.of(error, rows)
        strength = effects.strength(error, rows, each)
        link = "strong" if strength >= STRONG else "moderate" if strength >= MODERATE else "weak"
        listed = [
            quote(error, row) | {"score": score, "suspicion": float(effects.suspicion[row]), "effect": effect}
            for (row, score), effect in zip(hits, each.tolist(), strict=True)
        ]
        records.append(record | {"strength": strength, "link": link, "would_turn": would_turn, "causes": listed})
    return sorted(records, key=lambda record: -record["strength"])


class VoteEffects(Effects):
    """Under a vote, effects are exact: the labels are changed, and the vote is counted again."""

    truths: Sequence[Any]  # each error's right label

    @abstractmethod
    def shares(self, error: int, corrected: Sequence[int]) -> dict[Any, float]:
        """Each label's share of the vote, with these rows corrected."""

    def of(self, error: int, rows: Sequence[int]) -> tuple[np.ndarray, bool]:
        truth, before = self.truths[error], self.shares(error, [])
        wrong = winner({label: share for label, share in before.items() if label != truth})

        def lead(shares: dict[Any, float]) -> float:
            return shares.get(wrong, 0) - shares.get(truth, 0)

        falls = np.array([lead(before) - lead(self.shares(error, [row])) for row in rows])
        return falls / max(lead(before), 1e-9), bool(winner(self.shares(error, rows)) == truth)


def winner(shares: dict[Any, float]) -> Any:
    return max(shares, key=shares.__getitem__)


class BalancedEffects(VoteEffects):
    """For labels 0 and 1 that each supply half of the voters. A flip changes who votes, so the vote is redone."""

    def __init__(self, evidence: Evidence[Any], keys: np.ndarray, truths: Sequence[int], suspicion: np.ndarray) -> None:
        self.evidence, self.keys, self.truths, self.suspicion = evidence, keys, truths, suspicion

    def shares(self, error: int, corrected: Sequence[int]) -> dict[Any, float]:
        tally = self.turning(corrected, self.keys[error : error + 1])
        return {label: float(tally.share_of(label)[0]) for label in (0, 1)}

    def turning(self, rows: Sequence[int], keys: np.ndarray) -> Tally:
        """The vote on `keys`, with the labels of these rows turned, as a lesson would turn them."""
        vote = self.evidence.voters.vote
        labels = vote.labels.copy()
        labels[list(rows)] ^= 1
        return self.evidence.vote(keys, self.evidence.as_taught(vote.relabel(labels), list(rows)))

    def blame(self, k: int) -> list[Hits]:
        """The rows that vote against the truth, by weight and suspicion.

        If their link to the error is weak, the error's most suspect voters are listed instead.
        """
        vote: Vote = self.evidence.voters.vote
        near = vote.under(replace(vote.rule, voters=max(NEAR_ROWS * vote.rule.voters, 2 * k)))(self.keys)
        can_vote = near.distances <= vote(self.keys).distances[:, -1:] + 1e-6  # now, or once its label is turned
        doubts = can_vote * self.suspicion.astype(np.float64)[near.rows]
        opposes = vote.labels[near.rows] != np.array(self.truths)[:, None]
        gains = opposes * near.weights * doubts**SUSPICION_POWER
        found = []
        for error, rows in enumerate(near.rows):
            likeliest = [row for row, _ in _best(rows, gains[error], LINKED_ROWS)]
            is_linked = self.strength(error, likeliest, self.of(error, likeliest)[0]) >= MODERATE
            found.append(_best(rows, gains[error] if is_linked else doubts[error], k))
        return found


class Ballot(NamedTuple):
    """A vote that was taken before, such as in cross-validation."""

    truth: Any
    weights: dict[int, float]  # by row


class RecountEffects(VoteEffects):
    """For any labels, where no weight depends on a label. A row is corrected by giving it the error's right label.

    `suggested` has the label that the audit would give each row.
    """

    def __init__(
        self, labels: np.ndarray, ballots: Sequence[Ballot], suspicion: np.ndarray, suggested: np.ndarray
    ) -> None:
        self.labels, self.ballots, self.suspicion, self.suggested = labels, ballots, suspicion, suggested
        self.truths = [ballot.truth for ballot in ballots]

    def shares(self, error: int, corrected: Sequence[int]) -> dict[Any, float]:
        return count(self.ballots[error], self.labels, corrected)

    def chances(self, error: int, rows: Sequence[int]) -> np.ndarray:
        return super().chances(error, rows) * (self.suggested[list(rows)] == self.truths[error])

    def blame(self, k: int) -> list[Hits]:
        found = []
        for error, (truth, weights) in enumerate(self.ballots):
            rows = np.array([row for row in weights if self.labels[row] != truth])
            effects = self.of(error, rows.tolist())[0]
            order = np.argsort(-effects, kind="stable")  # among rows that are not suspected, the largest effect first
            found.append(_best(rows[order], (effects.clip(max=1) * self.chances(error, rows.tolist()))[order], k))
        return found


def count(ballot: Ballot, labels: np.ndarray, corrected: Sequence[int] = ()) -> dict[Any, float]:
    """Each label's share. The `corrected` rows vote for the truth."""
    shares: dict[Any, float] = defaultdict(float)
    for row, weight in ballot.weights.items():
        shares[ballot.truth if row in corrected else labels[row]] += weight
    return dict(shares)


def _best(rows: np.ndarray, scores: np.ndarray, k: int) -> Hits:
    best = np.argsort(-scores, kind="stable")[:k]
    return list(zip(rows[best].tolist(), scores[best].tolist(), strict=True))
