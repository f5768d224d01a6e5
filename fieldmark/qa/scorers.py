"""A trained head at inference. It needs no torch, so a run and its export share it.

A pair's vector is the paper's x, followed by the encoder's own logit.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fieldmark.encoders.network import open_session
from fieldmark.encoders.pair_features import PairArrays
from fieldmark.evidence.core import Evidence, Tally
from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.vote import Rule, Vote, sigmoid
from fieldmark.io.arrays import Arrays
from fieldmark.qa.pairs import Pair

GRAPH, GRAPH_INPUTS = "graph", ("x", "own_logit")  # of a user's own head, among its weights
CELLS, LABEL_ODDS = "memory.cells", "label_odds"
LEAST_CREDENCE = 0.01  # so that any row still decides its near copies
Forward = Callable[[np.ndarray, np.ndarray], np.ndarray]  # a head's, from x and the encoder's own logit


class Decisions(NamedTuple):
    logit: np.ndarray  # (rows,)
    cell: np.ndarray  # (rows,): 0 for all, without a memory
    tally: Tally | None = None  # under the vote

    @property
    def score(self) -> np.ndarray:
        return sigmoid(self.logit.astype(np.float64))


@dataclass(frozen=True, eq=False)
class Scorer:
    """The scorer of a head that gives each pair a logit. No training row has a part in that.

    Attributes:
        settings: The head's arguments, its `name`, and whether it `votes`.
        weights: Its `state_dict`, and the `GRAPH` of a user's own head.
        live: A user's own head while it is trained, in place of the graph.
    """

    settings: Mapping[str, Any]
    weights: Arrays
    live: Forward | None = None

    def embed(self, encoded: PairArrays) -> np.ndarray:
        """From the encoder's features to the pairs' vectors."""
        x = encoded.features
        if self.settings["components"]:
            x = (x - self.weights["projection.mean"]) @ self.weights["projection.matrix"]
        return np.column_stack([x, encoded.logit])

    def evidence(self, pairs: Sequence[Pair], vectors: np.ndarray, addresses: np.ndarray | None) -> Evidence[Pair]:
        return Evidence(pairs, vectors, None, addresses, lambda own: self.address(own[:, :-1]))

    def decide(self, evidence: Evidence[Pair] | None, vectors: np.ndarray) -> Decisions:
        return Decisions(self.forward(vectors).reshape(len(vectors)), self.cell_of(vectors))

    def controls(self, evidence: Evidence[Pair] | None, vectors: np.ndarray) -> dict[str, np.ndarray]:
        """The logits with one part of the head taken away, by the name of that control."""
        return {}

    def forward(self, vectors: np.ndarray) -> np.ndarray:
        """What the head's `forward` gives."""
        x, own_logit = np.ascontiguousarray(vectors[:, :-1]), np.ascontiguousarray(vectors[:, -1])
        if self.live:
            return self.live(x, own_logit)
        if GRAPH not in self.weights:
            return self._built_in(x, own_logit)
        given = dict(zip(GRAPH_INPUTS, (x, own_logit), strict=True))
        return self._graph.run(None, {used.name: given[used.name] for used in self._graph.get_inputs()})[0]

    @property
    def addresses(self) -> np.ndarray | None:
        """The cells as training left them, in the form in which eq. 1 compares them with a key."""
        return self.address(self.weights[CELLS]) if self.settings["cells"] else None

    def address(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors) if self.settings["addressing"] == "cosine" else vectors

    def cell_of(self, vectors: np.ndarray) -> np.ndarray:
        """Each pair's best cell (eq. 2), or 0 for all without a memory."""
        if (addresses := self.addresses) is None:
            return np.zeros(len(vectors), np.int64)
        return (self.address(vectors[:, :-1]) @ addresses.T).argmax(axis=1)

    def _built_in(self, x: np.ndarray, own_logit: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @cached_property
    def _graph(self) -> Any:
        return open_session(self.weights[GRAPH].tobytes())


class PaperScorer(Scorer):
    """Equations 1 to 6, with the memory as training left it."""

    def controls(self, evidence: Evidence[Pair] | None, vectors: np.ndarray) -> dict[str, np.ndarray]:
        return {"memory_off": self._logit(vectors[:, :-1], vectors[:, -1])} if self.settings["cells"] else {}

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """s + x, where s is read from the memory as it would be after that row's write alone."""
        if (addresses := self.addresses) is None:
            return x
        cells, similarities = self.weights[CELLS], self.address(x) @ addresses.T / self.settings["temperature"]
        attention = np.exp(similarities - similarities.max(axis=1, keepdims=True))
        attention /= attention.sum(axis=1, keepdims=True)  # (rows, cells)  eq. 1
        weight, cell = attention.max(axis=1, keepdims=True), cells[similarities.argmax(axis=1)]  # eq. 2
        gate = self.settings["epsilon"] * sigmoid(self._gate(cell) + self._gate(x))  # (rows, 1)  eq. 3
        written = gate * x + (1 - gate) * cell  # eq. 4
        return attention @ cells + weight * (written - cell) + x  # eq. 5

    def _built_in(self, x: np.ndarray, own_logit: np.ndarray) -> np.ndarray:
        return self._logit(self.inputs(x), own_logit)

    def _gate(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.weights["memory.gate.weight"].T + self.weights["memory.gate.bias"]

    def _logit(self, inputs: np.ndarray, own_logit: np.ndarray) -> np.ndarray:
        logit = inputs @ self.weights["weight"] + self.weights["bias"]  # eq. 6
        return logit + self.weights["shortcut"] * own_logit


class VoteScorer(Scorer):
    """The head's `forward` gives keys, and the evidence votes on them. vote_head.py says what a key is made of."""

    @property
    def addresses(self) -> np.ndarray | None:
        """The cells go by a key's first part alone, so they stay put while the coordinate is learnt."""
        cells = super().addresses
        return None if cells is None else np.pad(cells, [(0, 0), (0, 1)])

    def evidence(self, pairs: Sequence[Pair], vectors: np.ndarray, addresses: np.ndarray | None) -> Evidence[Pair]:
        rule = Rule(self.settings["voters"], self.settings["power"], self.settings["probes"], balanced=True)
        credence = self.credence if LABEL_ODDS in self.weights else None
        return Evidence(pairs, vectors, rule, addresses, self.forward, credence=credence)

    def credence(self, keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The chance of each row's label, at its place along the coordinate."""
        slope, shift = self.weights[LABEL_ODDS].tolist()
        return sigmoid((slope * keys[:, -1] + shift) * (2 * labels - 1)).clip(min=LEAST_CREDENCE)

    def decide(self, evidence: Evidence[Pair] | None, vectors: np.ndarray) -> Decisions:
        assert evidence
        tally = evidence.vote(self.forward(vectors))
        return Decisions(log_odds(tally), tally.ballots.cell, tally)

    def controls(self, evidence: Evidence[Pair] | None, vectors: np.ndarray) -> dict[str, np.ndarray]:
        assert evidence
        votes, keys = {"shuffled_labels": _shuffled(evidence.voters.vote)}, self.forward(vectors)
        if evidence.credence:
            shuffled = votes["shuffled_labels"]
            credence = evidence.credence(evidence.metric(evidence.vectors), shuffled.labels)
            votes["shuffled_rejudged"] = shuffled.with_credence(credence)
            votes["no_credence"] = evidence.voters.vote.with_credence(None)
        if self.settings["cells"]:
            votes["memory_off"] = evidence.reading_every_row()
        return {name: log_odds(evidence.vote(keys, vote)) for name, vote in votes.items()}

    def _built_in(self, x: np.ndarray, own_logit: np.ndarray) -> np.ndarray:
        direction = self.weights["first_direction"] + self.weights["weight"]
        return np.column_stack([unit(x), self.settings["separation"] * (x @ direction)])


def build_scorer(settings: Mapping[str, Any], weights: Arrays, live: Forward | None = None) -> Scorer:
    kind = VoteScorer if settings["votes"] else PaperScorer if settings["name"] == "paper" else Scorer
    return kind(settings, weights, live)


def log_odds(tally: Tally) -> np.ndarray:
    """Its sigmoid is the weight of the voters that are labelled 1."""
    wrong, correct = (np.log(tally.share_of(label).clip(min=np.finfo(float).tiny)) for label in (0, 1))
    return correct - wrong


def _shuffled(vote: Vote) -> Vote:
    """The labels are dealt out again along the learnt coordinate, so that the file's order has no say."""
    rows = np.concatenate([cell.rows for cell in vote.cells])
    in_order = rows[np.concatenate([cell.keys[:, -1] for cell in vote.cells]).argsort()]
    labels = np.empty_like(vote.labels)
    labels[in_order] = np.random.default_rng(0).permutation(vote.labels[in_order])
    return vote.relabel(labels)
