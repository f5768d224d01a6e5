"""An FAQ's rows as voters, and what their vote decides."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fieldmark.evidence.vote import Rule, Vote
from fieldmark.faq.entries import Entry, passages

KeysOf = Callable[[Sequence[str]], np.ndarray]

READ_WHOLE = 1000  # passages; among so few, an index saves no time and could only lose a voter


class Tallies(NamedTuple):
    """Each query's winner and voters. Rows are given by their position among the entries."""

    label: np.ndarray  # (queries,): the winner, as a string
    share: np.ndarray  # (queries,): its weight
    distance: np.ndarray  # (queries,): to its nearest voter
    runner_up: np.ndarray  # (queries,): a string, which is empty where the vote was unanimous
    runner_up_share: np.ndarray
    rows: np.ndarray  # (queries, voters), the heaviest first
    weights: np.ndarray  # (queries, voters)
    by_answer: np.ndarray  # (queries, voters): whether the row's answer or label was matched, and not its question
    cell: np.ndarray
    rows_read: np.ndarray


class Voters:
    """Each row votes by its question, and each label's first row also by the label's name and its answer.

    Args:
        entries: The rows.
        keys_of: Gives texts their keys.
        addresses: The memory's cells, as (cells, dim). With None, a query reads every row.
        rule: Who votes.
    """

    def __init__(self, entries: Sequence[Entry], keys_of: KeysOf, addresses: np.ndarray | None, rule: Rule) -> None:
        self.entries, self.addresses, self.rule = list(entries), addresses, rule
        self.texts, owners = zip(*passages(entries), strict=True)
        self.owners = np.array(owners)
        self.keys = keys_of(self.texts)
        self.answers = {entry.label: entry.answer for entry in entries}
        names = sorted(self.answers)
        numbers = {name: number for number, name in enumerate(names)}
        self.names = np.array(names, object)
        labels = np.array([numbers[entry.label] for entry in entries])[self.owners]
        if addresses is not None and len(owners) <= READ_WHOLE:
            rule = replace(rule, probes=len(addresses))
        self.vote = Vote(self.keys, labels, addresses, rule)

    def decide(self, queries: np.ndarray) -> Tallies:
        ballots = self.vote(queries)
        labels = self.vote.labels[ballots.rows]  # (queries, voters)
        shares = label_shares(labels, ballots.weights)
        query = np.arange(len(queries))
        first = shares.argmax(axis=1)  # the winner's nearest voter
        rivals = np.where(labels == labels[query, first, None], -1, shares)
        second = rivals.argmax(axis=1)
        return Tallies(
            label=self.names[labels[query, first]],
            share=shares[query, first],
            distance=ballots.distances[query, first],
            runner_up=np.where(rivals[query, second] < 0, "", self.names[labels[query, second]]),
            runner_up_share=rivals[query, second].clip(min=0),
            rows=self.owners[ballots.rows],
            weights=ballots.weights,
            by_answer=ballots.rows >= len(self.entries),
            cell=ballots.cell,
            rows_read=ballots.rows_read,
        )

    def leave_one_out(self) -> np.ndarray:
        """The label that the other rows give each entry."""
        count = len(self.entries)
        ballots = self.vote.under(replace(self.vote.rule, voters=self.rule.voters + 1))(self.keys[:count])
        labels = self.vote.labels[ballots.rows]
        shares = label_shares(labels, ballots.weights * (ballots.rows != np.arange(count)[:, None]))
        return self.names[labels[np.arange(count), shares.argmax(axis=1)]]

    def relabelled(self, labels: np.ndarray) -> "Voters":
        """For a control: the same keys, which vote for other `names`."""
        changed = copy(self)
        changed.vote = self.vote.relabel(labels)
        return changed

    def evidence(self, decisions: Tallies, query: int) -> list[dict[str, Any]]:
        """One query's voters, the heaviest first. A row that voted by its question and its answer is listed once."""
        listed: dict[int, dict[str, Any]] = {}
        ballots = (column[query].tolist() for column in (decisions.rows, decisions.weights, decisions.by_answer))
        for position, weight, by_answer in zip(*ballots, strict=True):
            voter = listed.setdefault(position, self.entries[position].quote() | {"weight": 0.0})
            voter["weight"] += weight
            if by_answer:
                voter["by_answer"] = voter.get("by_answer", 0.0) + weight
        return sorted(listed.values(), key=lambda voter: -voter["weight"])


def label_shares(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each voter, the weight that its label got. All are (queries, voters)."""
    return ((labels[:, :, None] == labels[:, None, :]) * weights[:, None, :]).sum(axis=2)
