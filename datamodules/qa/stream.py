"""Training on a file that is too large for memory, such as ASNQ's 20 million rows."""

import math
import mmap
import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch.utils.data import DataLoader

from datamodules.io.errors import InputError
from datamodules.io.files import digest, existing, file_digest, seed_from
from datamodules.qa.datamodule import Batch, QADataModule
from datamodules.qa.labels import ASNQ_LABELS, LABELS, parse_label
from datamodules.qa.pairs import ASNQ_HINT, Format, Pair, question_numbers
from datamodules.qa.splits import keep_questions
from datamodules.sampling import epoch_sampler

BLOCK = 1 << 26  # bytes searched for line ends at once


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


class StreamedQADataModule(QADataModule):
    """Every row of `train` is trained on, and `evidence` of them are kept to be shown.

    Dev and test are `questions` each from the `dev` file. The encoder must be fine-tuned, since nothing is cached.
    """

    def __init__(
        self,
        train: Path,
        dev: Path,
        format: Format = "auto",
        evidence: PositiveInt = 20_000,
        questions: PositiveInt = 200,
        batch_size: PositiveInt = 32,
        seed: int = 0,
    ) -> None:
        super().__init__(train, dev, format=format, batch_size=batch_size, seed=seed)
        self.train_file, self.dev_file, self.evidence, self.held_questions = train, dev, evidence, questions

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | {"stream": {"pairs": self.training_rows, "hash": file_digest(self.train_file)}}

    @property
    def training_rows(self) -> int:
        return len(self.mapped)

    def read_splits(self, stage: str) -> dict[str, list[Pair]]:
        self.mapped, dev = (MappedPairs(self.present(path), self.format) for path in (self.train_file, self.dev_file))
        kept = random.Random(0).sample(range(len(self.mapped)), min(self.evidence, len(self.mapped)))
        answered = sorted({pair.question for pair in dev if pair.label}, key=digest)[: 2 * self.held_questions]
        split_of = {question: ("dev", "test")[place % 2] for place, question in enumerate(answered)}
        held = keep_questions([pair for pair in dev if pair.question in split_of], "answered")
        splits = {name: [pair for pair in held if split_of[pair.question] == name] for name in ("dev", "test")}
        return {"train": [self.mapped[place] for place in sorted(kept)]} | splits

    def train_dataloader(self) -> DataLoader[Any]:
        """The sampler shuffles batches, not rows, so it needs no list of every row."""
        batches: Any = range(math.ceil(len(self.mapped) / self.batch_size))
        sampler = epoch_sampler(batches, self.trainer, self.seed, resumable=True)
        return DataLoader(batches, batch_size=1, sampler=sampler, collate_fn=self._read_batch)

    def _read_batch(self, numbers: Sequence[int]) -> Batch:
        """Rows from all over the file: multiplying by a number that shares no factor with its length permutes them."""
        rows, start = len(self.mapped), numbers[0] * self.batch_size
        stride = next(n for n in range(int(0.618 * rows) + 1, 2 * rows + 1) if math.gcd(n, rows) == 1)
        places = [(i * stride + seed_from(self.seed)) % rows for i in range(start, min(start + self.batch_size, rows))]
        pairs = [self.mapped[place] for place in places]
        questions = [self._kept_questions.get(pair.question, -1 - i) for i, pair in enumerate(pairs)]
        labels = torch.tensor([pair.label for pair in pairs], dtype=torch.float32)
        return Batch(pairs, torch.tensor(places), torch.tensor(questions), labels)

    @cached_property
    def _kept_questions(self) -> dict[str, int]:
        """The numbers of the evidence's questions, so that a row's own question can be left out of its vote."""
        kept = self.splits["train"]
        return {pair.question: number for pair, number in zip(kept, question_numbers(kept), strict=True)}
