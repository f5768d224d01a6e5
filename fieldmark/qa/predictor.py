"""A trained QA model, with the training rows that are its evidence. Everything after the encoders is NumPy."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fieldmark.encoders.pair_features import EncodePairs, PairArrays, report_cut
from fieldmark.encoders.reading import UNREADABLE
from fieldmark.evidence.core import Rows, Tally
from fieldmark.evidence.neighbours import Index, unit
from fieldmark.evidence.predictor import Encodings, Predictor
from fieldmark.evidence.rows import Record
from fieldmark.evidence.stored import TRAIN, Stored
from fieldmark.io.arrays import Arrays, under
from fieldmark.io.errors import InputError
from fieldmark.io.progress import progress
from fieldmark.qa.audit import COMPONENTS, suspects
from fieldmark.qa.pairs import Pair, by_question
from fieldmark.qa.scorers import CELLS, Decisions, PaperScorer, Scorer, build_scorer

CHUNK = 1024  # pairs that are encoded at once; among so many, most of a batch has one length


@dataclass(frozen=True, eq=False)
class QAPredictor(Predictor[Pair]):
    """`held_out` has the dev split and, under the vote, the test split. `encoders` are the encoder and its partners."""

    ROW = Pair

    scorer: Scorer
    encoders: Sequence[EncodePairs]

    @classmethod
    def read(cls, stored: Stored, encoders: Sequence[EncodePairs]) -> Self:
        scorer = build_scorer(stored.settings["head"], under("weights.", stored.arrays))
        splits = stored.splits(Pair)
        train = splits.pop(TRAIN)
        evidence = scorer.evidence(train.rows, train.vectors, stored.arrays.get("addresses"))
        return cls(stored.settings, evidence, splits, scorer, encoders)

    @property
    def weights(self) -> Arrays:
        """Under the vote the cells belong to the evidence, where forgetting can move one."""
        return {name: own for name, own in self.scorer.weights.items() if name != CELLS or not self.votes}

    @property
    def votes(self) -> bool:
        return self.evidence.rule is not None

    @property
    def dev(self) -> Rows[Pair]:
        return self.held_out["dev"]

    @cached_property
    def dev_decisions(self) -> Decisions:
        return self.decide(self.dev.vectors)

    @cached_property
    def index(self) -> Index:
        """The training rows' x, each under its best cell (eq. 2)."""
        vectors = self.evidence.vectors
        if self.votes:
            return Index(vectors[:, :-1], self.evidence.voters.vote.best_cell(self.evidence.metric(vectors)))
        return Index(vectors[:, :-1], self.scorer.cell_of(vectors))

    @property
    def audited(self) -> tuple[np.ndarray, np.ndarray]:
        """What an audit judges the training rows by: their features, and the encoder's own logits."""
        vectors, scorer = self.evidence.vectors, self.scorer
        x = vectors[:, :-1][:, :COMPONENTS] if scorer.settings["components"] else vectors[:, :-1]
        ignores_logit = isinstance(scorer, PaperScorer) and not scorer.weights["shortcut"]
        return x, vectors[:, -1] * (not ignores_logit)

    def suspects(self) -> list[Record]:
        return suspects(self.evidence.rows, *self.audited)

    def prepare(self) -> None:
        self.decide(self.evidence.vectors[:1])

    def encodings(self, rows: Sequence[Pair]) -> Encodings:
        vectors, unreadable, cut = self.read_pairs(rows)
        report_cut(cut)
        return Encodings(vectors, unreadable)

    def log_odds(self, pair: Pair, answers: Sequence[str]) -> np.ndarray:
        """Of the pair's being correct, with each of these answers in its own's place."""
        vectors, _, _ = self.read_pairs([replace(pair, answer=answer) for answer in answers])
        return self.decide(vectors).logit

    def read_pairs(self, rows: Sequence[Pair]) -> tuple[np.ndarray, ...]:
        """Their vectors, whether each is unreadable, and whether each was cut."""
        order = sorted(range(len(rows)), key=lambda i: rows[i].by_length)
        vectors, cut, unreadable = [], [], []
        with progress("encoding", len(rows), "pair") as bar:
            for start in range(0, len(rows), CHUNK):
                chunk = [rows[i] for i in order[start : start + CHUNK]]
                encoded = PairArrays.join([encode(chunk) for encode in self.encoders])
                vectors.append(self.scorer.embed(encoded))
                cut.append(encoded.cut)
                unreadable.append(encoded.unreadable)
                bar.update(len(chunk))
        return tuple(np.concatenate(parts)[np.argsort(order)] for parts in (vectors, unreadable, cut))

    def decide(self, vectors: np.ndarray) -> Decisions:
        return self.scorer.decide(self.evidence, vectors)

    def rank(self, pairs: Sequence[Pair], vectors: np.ndarray, evidence: int = 3) -> list[Record]:
        return self.records(pairs, vectors, self.decide(vectors), evidence)

    def records(
        self,
        pairs: Sequence[Pair],
        vectors: np.ndarray,
        decisions: Decisions,
        evidence: int = 3,
        unreadable: Container[int] = (),
    ) -> list[Record]:
        """A record for every pair, in the pairs' order. Equal scores are ranked by content, never by position.

        The pairs at the `unreadable` positions come last, with an error.
        """
        logits, scores, cells = decisions.logit.tolist(), decisions.score.tolist(), decisions.cell.tolist()
        ranks = {}
        for group in by_question(pairs):
            group.sort(key=lambda i: (i in unreadable, -logits[i], pairs[i].key))
            ranks.update({i: rank for rank, i in enumerate(group, 1)})
        if decisions.tally:
            shown = self._voters(vectors[:, :-1], decisions.tally, evidence)
        else:
            shown = self._neighbours(vectors[:, :-1], decisions.cell, evidence)
        records = []
        for i, pair in enumerate(pairs):
            cell = None if self.evidence.addresses is None else cells[i]
            decided = {"score": scores[i], "rank": ranks[i], "cell": cell, "evidence": shown[i]}
            if i in unreadable:
                decided |= {"score": 0.0, "cell": None, "evidence": [], "error": UNREADABLE}
            records.append(pair.with_other_columns(pair.quote() | decided))
        return records

    def check_teachable(self) -> None:
        if not self.votes:
            raise InputError("No row decides this model's scores. Train with head=vote to teach it.")

    def _labelled(self, rows: list[Pair], source: object, *, new_labels: bool) -> list[Pair]:
        self.check_teachable()
        return rows

    def check(self, source: object) -> None:
        for name, split in self.splits.items():
            if len({pair.label for pair in split.rows}) < 2:
                raise InputError(
                    f"{source} would leave the model's {name} rows without both correct and wrong answers."
                )

    def changed_since(self, before: Self) -> list[Record]:
        """The dev rows whose score has crossed 0.5."""
        old, new = before.decide(self.dev.vectors).score.tolist(), self.dev_decisions.score.tolist()
        return [
            pair.quote() | {"score_before": was, "score": now}
            for pair, was, now in zip(self.dev.rows, old, new, strict=True)
            if (was > 0.5) != (now > 0.5)
        ]

    def _voters(self, x: np.ndarray, tally: Tally, count: int) -> list[list[Record]]:
        """The heaviest of the rows that made each score."""
        ballots, queries = tally.ballots, unit(x)
        voters = ballots.rows[:, :count]
        cosines: np.ndarray = np.empty(voters.shape)
        for place, rows in enumerate(voters.T):
            cosines[:, place] = np.vecdot(unit(self.evidence.vectors[rows, :-1]), queries)
        weights, distances = ballots.weights[:, :count].tolist(), ballots.distances[:, :count].tolist()
        return [
            [
                self.evidence.rows[row].quote()
                | {"weight": weight, "distance": distance, "similarity": round(cosine, 4)}
                for row, weight, distance, cosine in zip(*own, strict=True)
            ]
            for own in zip(voters.tolist(), weights, distances, cosines.tolist(), strict=True)
        ]

    def _neighbours(self, x: np.ndarray, cells: np.ndarray, count: int) -> list[list[Record]]:
        """The nearest rows of each pair's cell. They illustrate a score that no vote made."""
        return [
            [self.evidence.rows[row].quote() | {"similarity": round(cosine, 4)} for row, cosine in hits]
            for hits in self.index.nearest(x, cells, count)
        ]
