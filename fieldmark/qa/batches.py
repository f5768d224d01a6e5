"""Pairs as the batches that a LightningModule takes, and files that are too large to hold in memory."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.tables.roles import ASNQ_LABELS, LABELS, parse_label
from fieldmark.qa.pairs import ASNQ_HINT, Format, Pair

SCORING_BATCH = 256

BLOCK = 1 << 26  # bytes searched for line ends at once


@dataclass
class Batch:
    pairs: list[Pair]  # the text, for an encoder that is fine-tuned
    ids: Tensor  # (rows,): positions in `QADataModule.pairs`; the sampler may repeat one to pad a shard
    questions: Tensor  # (rows,): each row's question, by its number in the split
    labels: Tensor  # (rows,)

    def to(self, device: torch.device, **_: Any) -> "Batch":
        return Batch(self.pairs, self.ids.to(device), self.questions.to(device), self.labels.to(device))


class MappedPairs:
    """A UTF-8 file of question, answer and label, tab-separated and without a header. It holds 8 bytes a row."""

    def __init__(self, path: Path, format: Format) -> None:
        self.path, self.labels = path, ASNQ_LABELS if format == "asnq" else LABELS
        if not existing(path).stat().st_size:
            raise InputError(f"{path} has no data rows.")
        with path.open("rb") as file:
            self.bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        view = np.frombuffer(self.bytes, np.uint8)
        ends = [
            start + np.flatnonzero(view[start : start + BLOCK] == ord("\n")) for start in range(0, len(view), BLOCK)
        ]
        edges = np.concatenate([[-1], *ends, [len(view)]])
        self.starts = edges[:-1][np.diff(edges) > 2] + 1  # a blank line is no row

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, place: int) -> Pair:
        end = self.bytes.find(b"\n", start := int(self.starts[place]))
        try:
            question, answer, text = map(
                str.strip, self.bytes[start : end if end >= 0 else None].decode("utf-8-sig").split("\t")
            )
        except ValueError:
            raise InputError(
                f"{self.path}, row {place + 1}: expected question, answer and label, in UTF-8 with tabs."
            ) from None
        if (label := parse_label(text, self.labels)) is None:
            raise InputError(
                f"{self.path}, row {place + 1}: '{text[:40]}' is not a label. {ASNQ_HINT * (text in ASNQ_LABELS)}"
            )
        return Pair(place + 1, question, answer, label)

    def __iter__(self) -> Iterator[Pair]:
        return (self[place] for place in range(len(self)))
