"""A trained QA model in plain torch, with the rows that it shows as evidence, and its export."""

from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from datamodules.io.errors import InputError
from datamodules.io.files import read_json, write_json
from datamodules.io.progress import progress
from datamodules.qa.pairs import Pair, by_question, question_numbers
from lightning_modules.backends.pair_encoder import Encoded, PairEncoder, members, pinned, report_cut
from lightning_modules.evidence.neighbours import Hits, Index
from lightning_modules.qa.head import Head
from lightning_modules.tensors import read_tensors, write_tensors

CHUNK = 1024  # pairs that `rank` encodes at once; among so many, most of a batch has one length


class Rows:
    """Pairs as a trained model sees them."""

    def __init__(self, pairs: list[Pair], embedded: Encoded, head: Head) -> None:
        self.pairs, self.embedded, self.x = pairs, embedded, embedded.features
        self.logit, self.inputs, write = head(embedded)
        self.cell = write.cell if write else torch.zeros(len(pairs), dtype=torch.long)  # no memory: one cell for all
        self.shortcut = embedded.logit * (head.shortcut != 0)  # the encoder's own logit, if the head uses it

    @cached_property
    def labels(self) -> Tensor:
        return torch.tensor([pair.label for pair in self.pairs], dtype=torch.float32)

    @cached_property
    def questions(self) -> Tensor:
        return torch.tensor(question_numbers(self.pairs))


class QAPredictor:
    """The head and the rows stay on the CPU; `device` is the encoder's."""

    def __init__(
        self,
        settings: dict[str, Any],
        weights: dict[str, Tensor],
        rows: dict[str, tuple[list[Pair], Encoded]],
        device: torch.device | str = "cpu",
    ) -> None:
        self.settings, self.weights, self.device = settings, weights, torch.device(device)
        self.head = Head(**settings["head"]).requires_grad_(False)
        self.head.load_state_dict(self._weights_of("head."))
        self.train, self.dev = (Rows(*rows[split], self.head) for split in ("train", "dev"))
        self.index = Index(self.train.x, self.train.cell)

    def _weights_of(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): value for name, value in self.weights.items() if name.startswith(prefix)}

    @cached_property
    def encoders(self) -> list[PairEncoder]:
        tuned = self._weights_of("encoder.")  # only what was fine-tuned is exported
        return [PairEncoder.frozen(member, self.device, tuned) for member in members(pinned(self.settings["encoder"]))]

    def evidence(self, rows: Rows, k: int) -> list[Hits]:
        """For each row, the nearest training rows of its cell."""
        return self.index.nearest(rows.x, rows.cell, k)

    @torch.no_grad()
    def embed(self, pairs: list[Pair]) -> Rows:
        order = sorted(range(len(pairs)), key=lambda i: pairs[i].by_length)
        encoders, parts = self.encoders, []
        with progress("encoding", len(pairs), "pair") as bar:
            for start in range(0, len(pairs), CHUNK):
                chunk = [pairs[i] for i in order[start : start + CHUNK]]
                parts.append(self.head.embed(Encoded.join([encoder(chunk) for encoder in encoders]).to("cpu")))
                bar.update(len(chunk))
        embedded = Encoded.cat(parts).take(torch.tensor(order).argsort())
        report_cut(embedded.cut)
        return Rows(pairs, embedded, self.head)

    def rank(self, rows: Rows, evidence: int = 3) -> list[dict[str, Any]]:
        """A record for every row, in the rows' order. Equal scores are ranked by content, never by position."""
        records, logits = self._describe(rows, evidence), rows.logit.tolist()
        for group in by_question(rows.pairs):
            for rank, i in enumerate(sorted(group, key=lambda i: (-logits[i], rows.pairs[i].key)), 1):
                records[i]["rank"] = rank
        return records

    def _describe(self, rows: Rows, evidence: int) -> list[dict[str, Any]]:
        scores = rows.logit.double().sigmoid().tolist()
        records = []
        for i, (pair, hits) in enumerate(zip(rows.pairs, self.evidence(rows, evidence), strict=True)):
            record = pair.quote() | {
                "score": scores[i],
                "rank": None,
                "cell": int(rows.cell[i]) if self.head.memory else None,
                "evidence": [self.train.pairs[at].quote() | {"similarity": round(cosine, 4)} for at, cosine in hits],
            }
            records.append(
                record | {f"input_{key}" if key in record else key: cell for key, cell in pair.other.items()}
            )
        return records

    def save(self, folder: Path) -> None:
        splits = {"train": self.train, "dev": self.dev}
        features = {
            f"{name}.{key}": part for name, rows in splits.items() for key, part in rows.embedded._asdict().items()
        }
        write_tensors(folder / "weights.safetensors", self.weights)
        write_tensors(folder / "features.safetensors", features)
        texts = {
            name: [pair.quote() | {"question_id": pair.question_id} for pair in rows.pairs]
            for name, rows in splits.items()
        }
        write_json(folder / "rows.json", texts)
        write_json(folder / "model.json", {"kind": "qa"} | self.settings)

    @classmethod
    def load(cls, stage: Path, device: torch.device | str = "cpu", precision: str | None = None) -> "QAPredictor":
        """The model that a ranker stage exported to its folder, by default at the precision that it was given."""
        folder = stage / "export"
        if not (folder / "model.json").exists() or (settings := read_json(folder / "model.json")).pop("kind") != "qa":
            raise InputError(f"{stage} holds no QA model.")
        settings["encoder"]["precision"] = precision or settings["encoder"]["precision"]
        weights, features = (read_tensors(folder / f"{name}.safetensors") for name in ("weights", "features"))
        rows = {
            name: ([Pair(**row) for row in texts], Encoded(*(features[f"{name}.{key}"] for key in Encoded._fields)))
            for name, texts in read_json(folder / "rows.json").items()
        }
        return cls(settings, weights, rows, device)
