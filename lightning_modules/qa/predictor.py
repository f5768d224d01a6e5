"""A trained QA model in plain torch, with the rows that it shows as evidence, and its export."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from datamodules.errors import InputError, first_line
from datamodules.files import atomic, existing, read_json, write_json
from datamodules.progress import progress
from datamodules.qa.pairs import Pair, by_question, question_numbers
from lightning_modules.qa.encoder import Encoded, PairEncoder, pinned, report_cut
from lightning_modules.qa.head import Head
from lightning_modules.qa.neighbours import Hits, nearest_in_group

CHUNK = 1024  # pairs whose features `rank` holds at once


@dataclass
class Rows:
    """Pairs as a trained model sees them."""

    pairs: list[Pair]
    encoded: Encoded
    head: Head

    @cached_property
    def x(self) -> Tensor:
        return self.head.embed(self.encoded.features)

    @cached_property
    def _scored(self) -> tuple[Tensor, Tensor]:
        blocks = (self.head(self.encoded.take(rows)) for rows in torch.arange(len(self.pairs)).split(CHUNK))
        parts = [(logit, write.cell if write else logit.long() * 0) for logit, _, write in blocks]
        return torch.cat([logit for logit, _ in parts]), torch.cat([cell for _, cell in parts])

    @property
    def logit(self) -> Tensor:
        return self._scored[0]

    @property
    def cell(self) -> Tensor:
        """Each row's cell. Without a memory, all are in cell 0."""
        return self._scored[1]

    @cached_property
    def labels(self) -> Tensor:
        return torch.tensor([pair.label for pair in self.pairs], dtype=torch.float32)

    @cached_property
    def questions(self) -> Tensor:
        return torch.tensor(question_numbers(self.pairs))


class Predictor:
    """The head and the rows stay on the CPU; `device` is the encoder's."""

    def __init__(
        self,
        settings: dict[str, Any],
        weights: dict[str, Tensor],
        rows: dict[str, tuple[list[Pair], Encoded]],
        device: torch.device | str = "cpu",
    ) -> None:
        self.settings, self.weights, self.device = settings, weights, device
        self.head = Head(**settings["head"]).requires_grad_(False)
        self.head.load_state_dict(self._weights_of("head."))
        self.train, self.dev = (Rows(*rows[split], self.head) for split in ("train", "dev"))

    def _weights_of(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): value for name, value in self.weights.items() if name.startswith(prefix)}

    @cached_property
    def encoder(self) -> PairEncoder:
        encoder = PairEncoder(pinned(self.settings["encoder"]))
        encoder.load_state_dict(self._weights_of("encoder."), strict=False)  # only what was fine-tuned is exported
        return encoder.eval().to(self.device)

    def evidence(self, rows: Rows, k: int) -> list[Hits]:
        """For each row, the nearest training rows of its cell."""
        return nearest_in_group(rows.x, rows.cell, self.train.x, self.train.cell, k)

    @torch.no_grad()
    def rank(self, pairs: Sequence[Pair], evidence: int = 3, encoded: Encoded | None = None) -> list[dict[str, Any]]:
        """A record for every pair, in the pairs' order. `encoded` saves encoding them."""
        records: list[dict[str, Any]] = [{} for _ in pairs]
        logits, cut = [0.0] * len(pairs), 0
        order = sorted(range(len(pairs)), key=lambda i: (len(pairs[i].question + pairs[i].answer), pairs[i].key))
        with progress("ranking", len(pairs), "pair") as bar:
            for start in range(0, len(pairs), CHUNK):
                at = order[start : start + CHUNK]
                chunk = [pairs[i] for i in at]
                rows = Rows(
                    chunk, encoded.take(torch.tensor(at)) if encoded else self.encoder(chunk).to("cpu"), self.head
                )
                for i, logit, record in zip(at, rows.logit.tolist(), self._describe(rows, evidence), strict=True):
                    logits[i], records[i] = logit, record
                cut += int(rows.encoded.cut.sum())
                bar.update(len(at))
        if encoded is None:
            report_cut(cut, len(pairs))
        for group in by_question(pairs):
            for rank, i in enumerate(sorted(group, key=lambda i: (-logits[i], pairs[i].key)), 1):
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
            f"{name}.{key}": part for name, rows in splits.items() for key, part in rows.encoded._asdict().items()
        }
        for name, tensors in {"weights": self.weights, "features": features}.items():
            with atomic(folder / f"{name}.safetensors") as scratch:
                scratch.write_bytes(save({key: value.clone() for key, value in tensors.items()}))
        texts = {
            name: [pair.quote() | {"question_id": pair.question_id} for pair in rows.pairs]
            for name, rows in splits.items()
        }
        write_json(folder / "rows.json", texts)
        write_json(folder / "model.json", {"kind": "qa"} | self.settings)

    @classmethod
    def load(cls, stage: Path, device: torch.device | str = "cpu") -> "Predictor":
        """The model that a ranker stage exported to its folder."""
        folder = stage / "export"
        if not (folder / "model.json").exists() or (settings := read_json(folder / "model.json")).pop("kind") != "qa":
            raise InputError(f"{stage} holds no QA model.")
        try:
            weights, features = (
                load_file(existing(folder / f"{name}.safetensors")) for name in ("weights", "features")
            )
        except SafetensorError as error:
            raise InputError(f"{folder} is damaged: {first_line(error)}") from None
        rows = {
            name: ([Pair(**row) for row in texts], Encoded(*(features[f"{name}.{key}"] for key in Encoded._fields)))
            for name, texts in read_json(folder / "rows.json").items()
        }
        return cls(settings, weights, rows, device)
