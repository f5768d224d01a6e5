"""A trained head at inference, from its weights alone. It needs only NumPy, so a run and its export share it."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from fieldmark.encoders.pair_features import PairArrays
from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.vote import Ballots, Rule, Vote
from fieldmark.faq.calibration import sigmoid
from fieldmark.io.arrays import Arrays
from fieldmark.qa.settings import HeadSettings


class Decisions(NamedTuple):
    logit: np.ndarray  # (rows,)
    cell: np.ndarray  # (rows,): 0 for all, without a memory
    ballots: Ballots | None = None  # under the vote

    @property
    def score(self) -> np.ndarray:
        return sigmoid(self.logit.astype(np.float64))


class Scorer(ABC):
    """`weights` are the `state_dict` of the `Head` that `settings` describe. It never changes."""

    def __init__(self, settings: HeadSettings, weights: Arrays) -> None:
        self.settings, self.weights = settings, weights
        self.has_memory = bool(settings["cells"])

    def reading(self, x: np.ndarray, labels: np.ndarray) -> Self:
        """The scorer with these training rows as its evidence, if it decides by any."""
        return self

    @abstractmethod
    def decide(self, embedded: PairArrays) -> Decisions: ...

    @abstractmethod
    def controls(self, embedded: PairArrays) -> dict[str, np.ndarray]:
        """The logits with one part of the head taken away, by the name of that control."""

    def embed(self, encoded: PairArrays) -> PairArrays:
        """The same rows, with the paper's x as their features."""
        if not self.settings["components"]:
            return encoded
        centred = encoded.features - self.weights["projection.mean"]
        return encoded._replace(features=centred @ self.weights["projection.matrix"])

    @property
    def cells(self) -> np.ndarray:
        return self.weights["memory.cells"]

    def address(self, vectors: np.ndarray) -> np.ndarray:
        """A cell or an x, as eq. 1 compares it."""
        return unit(vectors) if self.settings["addressing"] == "cosine" else vectors

    def similarities(self, x: np.ndarray) -> np.ndarray:
        """Their softmax is eq. 1."""
        return self.address(x) @ self.address(self.cells).T / self.settings["temperature"]  # (rows, cells)

    def cell_of(self, x: np.ndarray) -> np.ndarray:
        """Each row's best cell (eq. 2), or 0 for all without a memory."""
        return self.similarities(x).argmax(axis=1) if self.has_memory else np.zeros(len(x), np.int64)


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


class PaperScorer(Scorer):
    def decide(self, embedded: PairArrays) -> Decisions:
        x = embedded.features
        return Decisions(self._logit(self.inputs(x), embedded.logit), self.cell_of(x))

    def controls(self, embedded: PairArrays) -> dict[str, np.ndarray]:
        return {"memory_off": self._logit(embedded.features, embedded.logit)} if self.has_memory else {}

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """s + x, where s is read from the memory as it would be after that row's write alone."""
        if not self.has_memory:
            return x
        similarities = self.similarities(x)
        attention = np.exp(similarities - similarities.max(axis=1, keepdims=True))
        attention /= attention.sum(axis=1, keepdims=True)  # (rows, cells)  eq. 1
        weight, cell = attention.max(axis=1, keepdims=True), self.cells[similarities.argmax(axis=1)]  # eq. 2
        gate = self.settings["epsilon"] * sigmoid(self._gate(cell) + self._gate(x))  # (rows, 1)  eq. 3
        written = gate * x + (1 - gate) * cell  # eq. 4
        return attention @ self.cells + weight * (written - cell) + x  # eq. 5

    def _gate(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.weights["memory.gate.weight"].T + self.weights["memory.gate.bias"]

    def _logit(self, inputs: np.ndarray, own_logit: np.ndarray) -> np.ndarray:
        logit = inputs @ self.weights["weight"] + self.weights["bias"]  # eq. 6
        return logit + self.weights["shortcut"] * own_logit
