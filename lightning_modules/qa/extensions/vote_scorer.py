"""The vote at inference. vote_head.py learns its metric, and says what a key is made of."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from lightning_modules.backends.pair_arrays import PairArrays
from lightning_modules.evidence.neighbours import unit
from lightning_modules.evidence.vote import Ballots, Rule, Vote
from lightning_modules.qa.scorer import Decisions, Scorer


class VoteScorer(Scorer):
    """It decides once it is `reading` training rows."""

    vote: Vote

    def keys(self, x: np.ndarray) -> np.ndarray:
        direction = self.weights["first_direction"] + self.weights["weight"]
        return np.column_stack([unit(x), self.settings["separation"] * (x @ direction)])

    def reading(self, x: np.ndarray, labels: np.ndarray) -> Self:
        """The cells go by a key's first part alone, so they stay put while the coordinate is learnt."""
        addresses = np.pad(self.address(self.cells), [(0, 0), (0, 1)]) if self.has_memory else None
        rule = Rule(self.settings["voters"], self.settings["power"], self.settings["probes"], balanced=True)
        return self.by(Vote(self.keys(x), labels, addresses, rule))

    def by(self, vote: Vote) -> Self:
        """The same metric, with other voters."""
        changed = copy(self)
        changed.vote = vote
        return changed

    def decide(self, embedded: PairArrays) -> Decisions:
        ballots = self.vote(self.keys(embedded.features))
        return Decisions(log_odds(self.vote, ballots), ballots.cell, ballots)

    def controls(self, embedded: PairArrays) -> dict[str, np.ndarray]:
        votes = {"shuffled_labels": _shuffled(self.vote)}
        if self.has_memory:
            votes["memory_off"] = self.vote.under(replace(self.vote.rule, probes=len(self.cells)))
        return {name: self.by(vote).decide(embedded).logit for name, vote in votes.items()}


def log_odds(vote: Vote, ballots: Ballots) -> np.ndarray:
    """Its sigmoid is the weight of the voters that are labelled 1."""
    wrong, correct = np.log(vote.shares(ballots).clip(min=np.finfo(float).tiny)).T
    return correct - wrong


def _shuffled(vote: Vote) -> Vote:
    """The labels are dealt out again along the learnt coordinate, so that the file's order has no say."""
    rows = np.concatenate([cell.rows for cell in vote.cells])
    in_order = rows[np.concatenate([cell.keys[:, -1] for cell in vote.cells]).argsort()]
    labels = np.empty_like(vote.labels)
    labels[in_order] = np.random.default_rng(0).permutation(vote.labels[in_order])
    return vote.relabel(labels)
