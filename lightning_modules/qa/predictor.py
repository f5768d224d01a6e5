"""A trained QA model in plain torch, with the training rows that are its evidence."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from datamodules.io.errors import InputError
from datamodules.io.files import read_json, write_json
from datamodules.io.progress import progress
from datamodules.qa.pairs import Pair, by_question
from lightning_modules.backends import pretrained
from lightning_modules.backends.pair_encoder import Encoded, PairEncoder, members, pinned, report_cut
from lightning_modules.evidence.neighbours import Index
from lightning_modules.evidence.vote import Ballots
from lightning_modules.qa.extensions.vote_head import VoteHead
from lightning_modules.qa.head import Decisions, Head
from lightning_modules.qa.rows import Rows
from lightning_modules.qa.settings import QASettings, build_head
from lightning_modules.tensors import read_tensors, write_tensors

CHUNK = 1024  # pairs that `rank` encodes at once; among so many, most of a batch has one length

Record = dict[str, Any]


class Encoders:
    """The pretrained encoder and its partner, loaded on first need. `tuned` has the weights that were fine-tuned."""

    def __init__(self, settings: QASettings, tuned: Mapping[str, Tensor], device: torch.device | str = "cpu") -> None:
        self.settings, self.tuned, self.device = settings["encoder"], tuned, torch.device(device)

    @pretrained.loaded_once
    def members(self) -> list[PairEncoder]:
        return [PairEncoder.frozen(member, self.device, self.tuned) for member in members(pinned(self.settings))]

    def __call__(self, pairs: list[Pair]) -> Encoded:
        return Encoded.join([encoder(pairs) for encoder in self.members]).to("cpu")


class QAPredictor:
    """The head and the rows stay on the CPU. `splits` has train and dev and, under the vote, test."""

    def __init__(self, settings: QASettings, encoders: Encoders, head: Head, splits: Mapping[str, Rows]) -> None:
        self.settings, self.encoders, self.head, self.splits = settings, encoders, head, splits
        self.train, self.dev = splits["train"], splits["dev"]

    @classmethod
    def of(
        cls,
        settings: QASettings,
        weights: Mapping[str, Tensor],
        splits: Mapping[str, Rows],
        device: torch.device | str = "cpu",
    ) -> "QAPredictor":
        """From `MemoryQA`'s trained `weights`."""
        head = build_head(settings["head"]).requires_grad_(False)
        head.load_state_dict(_under("head.", weights))
        if isinstance(head, VoteHead):
            head.set_evidence(splits["train"].x, splits["train"].labels)
        return cls(settings, Encoders(settings, _under("encoder.", weights), device), head, splits)

    @property
    def weights(self) -> dict[str, Tensor]:
        tuned = {f"encoder.{name}": weight for name, weight in self.encoders.tuned.items()}
        return tuned | self.head.state_dict(prefix="head.")

    @cached_property
    def dev_decisions(self) -> Decisions:
        return self.head.decide(self.dev.embedded)

    @cached_property
    def index(self) -> Index:
        """The training rows, each under its best cell (eq. 2)."""
        return Index(self.train.x, self.head.cell_of(self.train.x))

    @torch.no_grad()
    def embed(self, pairs: list[Pair]) -> Rows:
        order = sorted(range(len(pairs)), key=lambda i: pairs[i].by_length)
        self.encoders.members  # noqa: B018  (loading is no part of the progress)
        parts = []
        with progress("encoding", len(pairs), "pair") as bar:
            for start in range(0, len(pairs), CHUNK):
                chunk = [pairs[i] for i in order[start : start + CHUNK]]
                parts.append(self.head.embed(self.encoders(chunk)))
                bar.update(len(chunk))
        embedded = Encoded.cat(parts).take(torch.tensor(order).argsort())
        report_cut(embedded.cut)
        return Rows(pairs, embedded)

    def rank(self, rows: Rows, evidence: int = 3) -> list[Record]:
        """A record for every row, in the rows' order. Equal scores are ranked by content, never by position."""
        decisions = self.head.decide(rows.embedded)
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
            cell = cells[i] if self.head.memory else None
            record = pair.quote() | {"score": scores[i], "rank": ranks[i], "cell": cell, "evidence": shown[i]}
            others = {f"input_{name}" if name in record else name: text for name, text in pair.other.items()}
            records.append(record | others)
        return records

    def _voters(self, x: Tensor, ballots: Ballots, count: int) -> list[list[Record]]:
        """The heaviest of the rows that made each score."""
        voters = torch.from_numpy(ballots.rows[:, :count])
        cosines = [F.cosine_similarity(self.train.x[column], x) for column in voters.T]
        similarities = torch.stack(cosines, dim=1).tolist() if cosines else [[]] * len(x)
        weights, distances = ballots.weights[:, :count].tolist(), ballots.distances[:, :count].tolist()
        return [
            [
                self.train.pairs[row].quote() | {"weight": weight, "distance": distance, "similarity": round(cosine, 4)}
                for row, weight, distance, cosine in zip(*own, strict=True)
            ]
            for own in zip(voters.tolist(), weights, distances, similarities, strict=True)
        ]

    def _neighbours(self, x: Tensor, cells: Tensor, count: int) -> list[list[Record]]:
        """The nearest rows of each row's cell. They illustrate a score of the paper's head, and do not make it."""
        return [
            [self.train.pairs[row].quote() | {"similarity": round(cosine, 4)} for row, cosine in hits]
            for hits in self.index.nearest(x, cells, count)
        ]

    def save(self, stage: Path) -> None:
        folder, texts = stage / "export", {}
        vectors: dict[str, Tensor] = {}
        for split, rows in self.splits.items():
            vectors |= {f"{split}.{name}": part for name, part in rows.embedded._asdict().items()}
            texts[split] = [pair.quote() | {"question_id": pair.question_id} for pair in rows.pairs]
        write_tensors(folder / "weights.safetensors", self.weights)
        write_tensors(folder / "features.safetensors", vectors)
        write_json(folder / "rows.json", texts)
        write_json(folder / "model.json", {"kind": "qa", **self.settings})

    @classmethod
    def load(cls, stage: Path, device: torch.device | str = "cpu", precision: str | None = None) -> "QAPredictor":
        """The model that a stage exported, by default at the precision that it was given. `device` is the encoder's."""
        folder = stage / "export"
        settings: Any = read_json(folder / "model.json") if (folder / "model.json").exists() else {}
        if settings.pop("kind", None) != "qa":
            raise InputError(f"{stage} holds no QA model.")
        if precision:
            settings["encoder"]["precision"] = precision
        vectors, splits = read_tensors(folder / "features.safetensors"), {}
        for split, texts in read_json(folder / "rows.json").items():
            splits[split] = Rows([Pair(**text) for text in texts], Encoded(**_under(f"{split}.", vectors)))
        return cls.of(settings, read_tensors(folder / "weights.safetensors"), splits, device)


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
