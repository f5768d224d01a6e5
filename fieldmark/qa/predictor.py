"""A trained QA model, with the training rows that are its evidence. Everything after the encoders is NumPy."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fieldmark.encoders.pair_features import EncodePairs, PairArrays, report_cut
from fieldmark.evidence.neighbours import Index, unit
from fieldmark.evidence.vote import Ballots
from fieldmark.io.arrays import Arrays, read_arrays, under, write_arrays
from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json, write_json
from fieldmark.io.progress import progress
from fieldmark.qa.pairs import Pair, by_question
from fieldmark.qa.rows import Rows
from fieldmark.qa.scorers import Decisions, PaperScorer, Scorer, VoteScorer
from fieldmark.qa.settings import HeadName, HeadSettings, QASettings

if TYPE_CHECKING:
    import torch


CHUNK = 1024  # pairs that `rank` encodes at once; among so many, most of a batch has one length
SCORERS: dict[HeadName, type[Scorer]] = {"vote": VoteScorer, "paper": PaperScorer}

Record = dict[str, Any]


class Encoders(Protocol):
    @property
    def members(self) -> Sequence[EncodePairs]:
        """The encoder, then its partners."""

    @property
    def tuned(self) -> Arrays:
        """The weights that are saved with the model, since the encoder's own files lack them."""


def build_scorer(settings: HeadSettings, weights: Arrays) -> Scorer:
    return SCORERS[settings.get("name", "paper")](settings, weights)


class QAPredictor:
    """It never changes, so threads can share it. `splits` has train and dev and, under the vote, test."""

    def __init__(self, settings: QASettings, encoders: Encoders, scorer: Scorer, splits: Mapping[str, Rows]) -> None:
        self.settings, self.encoders, self.scorer, self.splits = settings, encoders, scorer, splits
        self.train, self.dev = splits["train"], splits["dev"]

    @classmethod
    def of(cls, settings: QASettings, weights: Arrays, splits: Mapping[str, Rows], encoders: Encoders) -> "QAPredictor":
        """From `MemoryQA`'s trained `weights`."""
        scorer = build_scorer(settings["head"], under("head.", weights))
        return cls(settings, encoders, scorer.reading(splits["train"].x, splits["train"].labels), splits)

    @property
    def weights(self) -> dict[str, np.ndarray]:
        parts = {"encoder": self.encoders.tuned, "head": self.scorer.weights}
        return {f"{part}.{name}": weight for part, weights in parts.items() for name, weight in weights.items()}

    @cached_property
    def dev_decisions(self) -> Decisions:
        return self.scorer.decide(self.dev.embedded)

    @cached_property
    def index(self) -> Index:
        """The training rows, each under its best cell (eq. 2)."""
        return Index(self.train.x, self.scorer.cell_of(self.train.x))

    def embed(self, pairs: list[Pair]) -> Rows:
        order = sorted(range(len(pairs)), key=lambda i: pairs[i].by_length)
        members, parts = self.encoders.members, []
        with progress("encoding", len(pairs), "pair") as bar:
            for start in range(0, len(pairs), CHUNK):
                chunk = [pairs[i] for i in order[start : start + CHUNK]]
                parts.append(self.scorer.embed(PairArrays.join([encode(chunk) for encode in members])))
                bar.update(len(chunk))
        embedded = PairArrays.cat(parts).take(np.argsort(order))
        report_cut(embedded.cut)
        return Rows(pairs, embedded)

    def rank(self, rows: Rows, evidence: int = 3) -> list[Record]:
        """A record for every row, in the rows' order. Equal scores are ranked by content, never by position."""
        decisions = self.scorer.decide(rows.embedded)
        logits, scores, cells = decisions.logit.tolist(), decisions.score.tolist(), decisions.cell.tolist()
        ranks = {}
        for group in by_question(rows.pairs):
            group.sort(key=lambda i: (-logits[i], rows.pairs[i].key))
            ranks.update({i: rank for rank, i in enumerate(group, 1)})
        if decisions.ballots:
            shown = self._voters(rows.x, decisions.ballots, evidence)
        else:
            shown = self._neighbours(rows.x, decisions.cell, evidence)

        records = []
        for i, pair in enumerate(rows.pairs):
            cell = cells[i] if self.scorer.has_memory else None
            record = pair.quote() | {"score": scores[i], "rank": ranks[i], "cell": cell, "evidence": shown[i]}
            others = {f"input_{name}" if name in record else name: text for name, text in pair.other.items()}
            records.append(record | others)
        return records

    def _voters(self, x: np.ndarray, ballots: Ballots, count: int) -> list[list[Record]]:
        """The heaviest of the rows that made each score."""
        voters, queries = ballots.rows[:, :count], unit(x)
        cosines: np.ndarray = np.empty(voters.shape)
        for place, rows in enumerate(voters.T):
            cosines[:, place] = np.vecdot(unit(self.train.x[rows]), queries)
        weights, distances = ballots.weights[:, :count].tolist(), ballots.distances[:, :count].tolist()
        return [
            [
                self.train.pairs[row].quote() | {"weight": weight, "distance": distance, "similarity": round(cosine, 4)}
                for row, weight, distance, cosine in zip(*own, strict=True)
            ]
            for own in zip(voters.tolist(), weights, distances, cosines.tolist(), strict=True)
        ]

    def _neighbours(self, x: np.ndarray, cells: np.ndarray, count: int) -> list[list[Record]]:
        """The nearest rows of each row's cell. They illustrate a score of the paper's head, and do not make it."""
        return [
            [self.train.pairs[row].quote() | {"similarity": round(cosine, 4)} for row, cosine in hits]
            for hits in self.index.nearest(x, cells, count)
        ]

    def save(self, folder: Path) -> None:
        texts = {}
        vectors: dict[str, np.ndarray] = {}
        for split, rows in self.splits.items():
            vectors |= {f"{split}.{name}": part for name, part in rows.embedded._asdict().items()}
            texts[split] = [pair.quote() | {"question_id": pair.question_id} for pair in rows.pairs]
        write_arrays(folder / "weights.safetensors", self.weights)
        write_arrays(folder / "features.safetensors", vectors)
        write_json(folder / "rows.json", texts)
        write_json(folder / "model.json", {"kind": "qa", **self.settings})

    @classmethod
    def read(cls, folder: Path, encoders: Encoders) -> "QAPredictor":
        """The model that `save` wrote to `folder`."""
        vectors, splits = read_arrays(folder / "features.safetensors"), {}
        for split, texts in read_json(folder / "rows.json").items():
            splits[split] = Rows([Pair(**text) for text in texts], PairArrays(**under(f"{split}.", vectors)))
        return cls.of(_read_settings(folder), read_arrays(folder / "weights.safetensors"), splits, encoders)

    @classmethod
    def load(cls, stage: Path, device: "torch.device | str" = "cpu", precision: Any = None) -> "QAPredictor":
        """A stage's model with its pretrained encoders, on `device` and by default at the run's precision."""
        from fieldmark.qa.encoders import PretrainedEncoders

        folder = stage / "export"
        settings = _read_settings(folder)["encoder"]
        settings["precision"] = precision or settings["precision"]
        tuned = under("encoder.", read_arrays(folder / "weights.safetensors"))
        return cls.read(folder, PretrainedEncoders(settings, tuned, device))


def _read_settings(folder: Path) -> QASettings:
    settings: Any = read_json(folder / "model.json") if (folder / "model.json").exists() else {}
    if settings.pop("kind", None) != "qa":
        raise InputError(f"{folder.parent} holds no QA model.")
    return settings
