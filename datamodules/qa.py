"""The DataModules of evidence-memory QA."""

import logging
import math
import random
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import torch
from lightning import LightningDataModule
from pydantic import Field, PositiveInt
from torch.utils.data import DataLoader

from fieldmark.evidence.review import read_reviewed, with_corrections
from fieldmark.evidence.rows import join_files
from fieldmark.io.defaults import defaults
from fieldmark.io.download import present
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest, file_digest, seed_from
from fieldmark.io.sampling import epoch_sampler
from fieldmark.io.tables.read import Tables, TableSource, as_tables, name_of_table
from fieldmark.qa.batches import SCORING_BATCH, Batch, MappedPairs
from fieldmark.qa.pairs import (
    Columns,
    Format,
    Pair,
    by_question,
    check_both_labels,
    parse_correction,
    question_numbers,
    read_pairs,
)
from fieldmark.qa.splits import (
    PUBLISHED,
    Keep,
    flip_labels,
    hold_out,
    is_new_question,
    keep_questions,
    pairs_digest,
    thin_out,
)
from fieldmark.runs.model_folder import ModelFolder

log = logging.getLogger(__name__)

SPLITS = ("train", "dev", "test")
QUESTIONS_PER_BATCH = 32  # in `predict`
DEFAULTS = defaults("qa/_base", "data")


class QADataModule(LightningDataModule):
    """Tables of question, candidate answer and label, as batches for `MemoryQA`.

    Args:
        train: The training table: a file, several files, a DataFrame, or a list of dicts or tuples. Leave it out to
            score `dev` or `test` with a fitted model; `predict` then needs no labels.
        dev: The table that picks the best epoch. Without one, its questions are cut from `train`.
        test: Likewise, for the final scores.
        columns: The files' names for `question`, `answer`, `label` and `question_id`, where they are not usual ones.
        format: `auto`, or `asnq`, where labels run from 1 to 4 and only 4 is a positive.
        keep: The questions to keep: `all`, those `answered` correctly by a candidate, or those with `mixed` labels.
        hold_out: The share of the questions in each split that is cut from `train`.
        corrections: A reviewed sheet from `fieldmark audit --out`.
        flip: The share of the training labels to turn over, as in the paper's section 3.2.
        list_size: A question's candidates are trained on in lists of at most this many; 1 shuffles rows.
        batch_size: Lists in a batch, on each device.
        seed: For the order of the batches, and the labels that are turned.
        max_candidates: Train on at most this many of each question's candidates.
        lessons: A run, an export or a saved model. What it was taught is trained on, and what it forgot is left out.
    """

    def __init__(
        self,
        train: Tables | None = None,
        dev: Tables | None = DEFAULTS["dev"],
        test: Tables | None = DEFAULTS["test"],
        columns: Columns | None = None,
        format: Format = DEFAULTS["format"],
        keep: Keep = DEFAULTS["keep"],
        hold_out: Annotated[float, Field(gt=0, lt=0.5)] = DEFAULTS["hold_out"],
        corrections: Path | str | None = DEFAULTS["corrections"],
        flip: Annotated[float, Field(ge=0, lt=0.5)] = DEFAULTS["flip"],
        list_size: PositiveInt = DEFAULTS["list_size"],
        batch_size: PositiveInt = DEFAULTS["batch_size"],
        seed: int = DEFAULTS["seed"],
        max_candidates: Annotated[int, Field(ge=2)] | None = DEFAULTS["max_candidates"],
        lessons: Path | str | None = DEFAULTS["lessons"],
    ) -> None:
        super().__init__()
        self.tables = {name: as_tables(given) for name, given in zip(SPLITS, (train, dev, test), strict=True)}
        self.columns, self.format, self.keep, self.hold_out = columns, format, keep, hold_out
        self.corrections, self.flip, self.seed, self.lessons = corrections, flip, seed, lessons
        self.list_size, self.batch_size, self.max_candidates = list_size, batch_size, max_candidates
        self.predicts_every_row = False  # or else the test split
        self.splits: dict[str, list[Pair]] = {}
        self.flipped: list[int] = []  # positions in train
        self.is_public = False  # whether its rows may go to W&B unasked

    def provenance(self) -> dict[str, Any]:
        self.setup("fit")
        return {
            "data": {
                name: {"questions": len(by_question(pairs)), "pairs": len(pairs), "hash": pairs_digest(pairs)}
                for name, pairs in self.splits.items()
            }
        }

    @property
    def training_rows(self) -> int:
        return len(self.splits["train"])

    @property
    def has_training_table(self) -> bool:
        return bool(self.tables["train"])

    def setup(self, stage: str) -> None:
        if not self.has_training_table:
            self._number(self._read_asked(stage))
        elif ("test" if stage == "test" else "train") not in self.splits:
            splits = self.read_splits(stage)
            for name, pairs in splits.items():
                _check_split(name, pairs, name_of_table((self.tables[name] or self.tables["train"])[0]))
            self._number(splits)

    def _read_asked(self, stage: str) -> dict[str, list[Pair]]:
        """The one split that an action scores, where there is no training table."""
        name = {"fit": "train", "validate": "dev"}.get(stage, "test")
        if not self.tables[name]:
            raise InputError(f"This needs a {name} table. Give the QADataModule one, or set data.{name}.")
        if stage == "predict":
            return {name: self._read(self.tables[name], labelled=False)}
        pairs = keep_questions(self._read(self.tables[name]), self.keep)
        _check_split(name, pairs, name_of_table(self.tables[name][0]))
        return {name: pairs}

    def _number(self, splits: dict[str, list[Pair]]) -> None:
        """Give each row its id, which is its position in `pairs`."""
        self.splits = splits
        self.pairs: list[Pair] = []
        self.ids: dict[str, range] = {}
        for name, pairs in self.splits.items():
            self.ids[name] = range(len(self.pairs), len(self.pairs) + len(pairs))
            self.pairs += pairs
        self.questions = torch.tensor([number for pairs in splits.values() for number in question_numbers(pairs)])
        self.labels = torch.tensor([pair.label or 0 for pair in self.pairs], dtype=torch.float32)

    def read_splits(self, stage: str) -> dict[str, list[Pair]]:
        # Testing on a file of its own needs no training file, so a run can be tested after it has been moved.
        names = ("test",) if stage == "test" and self.tables["test"] else SPLITS
        whole = {name: self._read(self.tables[name]) for name in names if self.tables[name]}
        self.is_public = not self.lessons and all(pairs_digest(pairs) in PUBLISHED for pairs in whole.values())
        splits = {name: keep_questions(pairs, self.keep) for name, pairs in whole.items()}
        for name in ("dev", "test") if "train" in splits else ():
            if splits.get(name) and not is_new_question(splits[name], splits["train"]).any():
                log.warning(f"The {name} rows are all in train, so a {name} split is cut from train in their place.")
                self.tables[name] = []
                del splits[name]
        if absent := [name for name in names if name not in splits]:
            splits |= hold_out(splits["train"], absent, self.hold_out)
        flipped: list[Pair] = []
        if "train" in splits:
            train = splits["train"]
            if self.corrections:  # only training labels change, so that runs before and after are tested alike
                reviewed = read_reviewed(self.corrections, whole["train"], Pair, parse_correction)
                train = with_corrections(train, reviewed, self.corrections)
            train = thin_out(train, self.max_candidates) if self.max_candidates else train
            splits["train"] = flip_labels(train, self.flip, self.seed)
            flipped = [new for new, old in zip(splits["train"], train, strict=True) if new.label != old.label]
        if self.lessons:
            history = ModelFolder.open(self.lessons, "qa").history_for_training()
            for name, pairs in splits.items():
                relabelled, added = history.applied_to(pairs, Pair)
                splits[name] = relabelled + added if name == "train" else relabelled
        planted = set(map(id, flipped))  # a row that a lesson has corrected is a new object
        self.flipped = [i for i, pair in enumerate(splits.get("train", [])) if id(pair) in planted]
        return {name: splits[name] for name in names}

    def _read(self, tables: Sequence[TableSource], *, labelled: bool = True) -> list[Pair]:
        read = partial(read_pairs, columns=self.columns, format=self.format, labelled=labelled)
        files = [(name_of_table(table), read(present(table))) for table in tables]
        pairs = join_files(files)
        if labelled:
            check_both_labels(pairs, files[0][0], self.format)
        return pairs

    def _lists(self) -> list[list[int]]:
        """Each training question's candidates. A long list is dealt into several, its positives shared among them."""
        train, lists = self.splits["train"], []
        for group in by_question(train):
            group.sort(key=lambda i: (train[i].label, train[i].key))
            parts = math.ceil(len(group) / self.list_size)
            lists += [group[part::parts] for part in range(parts)]
        return sorted(lists, key=lambda ids: train[ids[0]].key)  # the file's order has no say in training

    def batch_of(self, ids: Sequence[int]) -> Batch:
        """`ids` are positions in `pairs`."""
        places = torch.tensor(ids)
        return Batch([self.pairs[i] for i in ids], places, self.questions[places], self.labels[places])

    def _collate(self, lists: Sequence[list[int]]) -> Batch:
        return self.batch_of([i for members in lists for i in members])

    def _scoring(self, ids: Sequence[int]) -> DataLoader[Any]:
        rows: Any = [[i] for i in sorted(ids, key=lambda i: self.pairs[i].by_length)]
        return DataLoader(rows, batch_size=SCORING_BATCH, collate_fn=self._collate)

    def train_dataloader(self) -> DataLoader[Any]:
        lists: Any = self._lists()
        sampler = epoch_sampler(lists, self.trainer, self.seed, stride=1)
        return DataLoader(lists, batch_size=self.batch_size, sampler=sampler, collate_fn=self._collate)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._scoring(self.ids["dev"])

    def test_dataloader(self) -> DataLoader[Any]:
        return self._scoring(self.ids["test"])

    def predict_dataloader(self) -> DataLoader[Any]:
        """A question's candidates stay in one batch, so that they can be ranked."""
        if self.predicts_every_row:
            return self._scoring(range(len(self.pairs)))
        first = self.ids["test"].start
        questions: Any = [[first + i for i in group] for group in by_question(self.splits["test"])]
        return DataLoader(questions, batch_size=QUESTIONS_PER_BATCH, collate_fn=self._collate)


_say_once = cache(partial(log.info, "%s"))  # every stage has a DataModule of its own


def _check_split(name: str, pairs: Sequence[Pair], path: object) -> None:
    answered = len(by_question(keep_questions(pairs, "answered")))
    if not answered or all(pair.label for pair in pairs):
        raise InputError(f"{path}: the {name} split needs both correct and wrong answers. Add labelled questions.")
    if name != "train" and (unanswered := len(by_question(pairs)) - answered):
        _say_once(f"{unanswered} {name} questions have no correct answer, so MAP and MRR leave them out.")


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
        self.mapped, dev = (
            MappedPairs(Path(str(present(path))), self.format) for path in (self.train_file, self.dev_file)
        )
        kept = random.Random(0).sample(range(len(self.mapped)), min(self.evidence, len(self.mapped)))
        answered = sorted({pair.question for pair in dev if pair.label}, key=digest)[: 2 * self.held_questions]
        split_of = {question: ("dev", "test")[place % 2] for place, question in enumerate(answered)}
        held = keep_questions([pair for pair in dev if pair.question in split_of], "answered")
        splits = {name: [pair for pair in held if split_of[pair.question] == name] for name in ("dev", "test")}
        return {"train": [self.mapped[place] for place in sorted(kept)]} | splits

    def train_dataloader(self) -> DataLoader[Any]:
        """The sampler shuffles batches, not rows, so it needs no list of every row."""
        batches: Any = range(math.ceil(len(self.mapped) / self.batch_size))
        sampler = epoch_sampler(batches, self.trainer, self.seed, stride=1)
        return DataLoader(batches, batch_size=1, sampler=sampler, collate_fn=self._read_batch)

    def _read_batch(self, numbers: Sequence[int]) -> Batch:
        """Rows from all over the file: multiplying by a number that shares no factor with its length permutes them."""
        rows, start = len(self.mapped), numbers[0] * self.batch_size
        stride = next(n for n in range(int(0.618 * rows) + 1, 2 * rows + 1) if math.gcd(n, rows) == 1)
        places = [(i * stride + seed_from(self.seed)) % rows for i in range(start, min(start + self.batch_size, rows))]
        pairs = [self.mapped[place] for place in places]
        labels = torch.tensor([pair.label for pair in pairs], dtype=torch.float32)
        return Batch(pairs, torch.tensor(places), torch.arange(len(pairs)), labels)
