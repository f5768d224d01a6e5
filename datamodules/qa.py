"""The DataModules of evidence-memory QA."""

import logging
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import torch
from lightning import LightningDataModule
from pydantic import Field, PositiveInt
from torch.utils.data import DataLoader

from fieldmark.io.defaults import defaults
from fieldmark.io.download import how_to_get
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest, file_digest, seed_from
from fieldmark.io.sampling import epoch_sampler
from fieldmark.qa.batches import SCORING_BATCH, Batch, MappedPairs
from fieldmark.qa.mining import Bank, with_negatives
from fieldmark.qa.pairs import Columns, Format, Pair, by_question, plain_text, question_numbers, read_pairs
from fieldmark.qa.review import read_reviewed
from fieldmark.qa.splits import PUBLISHED, Keep, flip_labels, hold_out, keep_questions, pairs_digest, thin_out

log = logging.getLogger(__name__)

SPLITS = ("train", "dev", "test")
DEFAULTS = defaults("qa/_base", "data")


class QADataModule(LightningDataModule):
    """Tables of question, candidate answer and label, as batches for `MemoryQA`.

    Args:
        train: The training file. One that gives each question its right answer, and no label, is read as an FAQ.
        dev: The file that picks the best epoch. Without one, its questions are cut from `train`.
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
        negatives: Wrong answers mined for each question of an FAQ.
        max_candidates: Train on at most this many of each question's candidates.
    """

    def __init__(
        self,
        train: Path | str,
        dev: Path | str | None = DEFAULTS["dev"],
        test: Path | str | None = DEFAULTS["test"],
        columns: Columns | None = None,
        format: Format = DEFAULTS["format"],
        keep: Keep = DEFAULTS["keep"],
        hold_out: Annotated[float, Field(gt=0, lt=0.5)] = DEFAULTS["hold_out"],
        corrections: Path | str | None = DEFAULTS["corrections"],
        flip: Annotated[float, Field(ge=0, lt=0.5)] = DEFAULTS["flip"],
        list_size: PositiveInt = DEFAULTS["list_size"],
        batch_size: PositiveInt = DEFAULTS["batch_size"],
        seed: int = DEFAULTS["seed"],
        negatives: PositiveInt = DEFAULTS["negatives"],
        max_candidates: Annotated[int, Field(ge=2)] | None = DEFAULTS["max_candidates"],
    ) -> None:
        super().__init__()
        self.files = {name: _as_path(file) for name, file in zip(SPLITS, (train, dev, test), strict=True)}
        self.columns, self.format, self.keep, self.hold_out = columns, format, keep, hold_out
        self.corrections, self.flip, self.seed = _as_path(corrections), flip, seed
        self.list_size, self.batch_size, self.negatives = list_size, batch_size, negatives
        self.max_candidates = max_candidates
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

    def setup(self, stage: str) -> None:
        if ("test" if stage == "test" else "train") in self.splits:
            return
        splits = self.read_splits(stage)
        for name, pairs in splits.items():
            _check_split(name, pairs, self.files[name] or self.files["train"])
        _warn_of_overlap(splits)
        self.splits = splits
        self.pairs: list[Pair] = []
        self.ids: dict[str, range] = {}
        for name, pairs in self.splits.items():
            self.ids[name] = range(len(self.pairs), len(self.pairs) + len(pairs))
            self.pairs += pairs
        self.questions = torch.tensor([number for pairs in splits.values() for number in question_numbers(pairs)])
        self.labels = torch.tensor([pair.label for pair in self.pairs], dtype=torch.float32)

    def read_splits(self, stage: str) -> dict[str, list[Pair]]:
        # Testing on a file of its own needs no training file, so a run can be tested after it has been moved.
        names = ("test",) if stage == "test" and self.files["test"] else SPLITS
        whole = {
            name: read_pairs(self.present(path), self.columns, self.format, faq=True)
            for name in names
            if (path := self.files[name])
        }
        self.is_public = all(pairs_digest(pairs) in PUBLISHED for pairs in whole.values())
        faqs = {name for name, pairs in whole.items() if all(pair.label for pair in pairs)}
        splits = {name: pairs if name in faqs else keep_questions(pairs, self.keep) for name, pairs in whole.items()}
        if absent := [name for name in names if name not in splits]:
            faqs |= set(absent) if "train" in faqs else set()
            splits |= hold_out(splits["train"], absent, self.hold_out)
        splits |= self._mined({name: splits[name] for name in names if name in faqs})
        if "train" in splits:
            train = self._corrected(splits["train"], whole["train"] + [pair for pair in splits["train"] if pair.mined])
            train = thin_out(train, self.max_candidates) if self.max_candidates else train
            splits["train"] = flip_labels(train, self.flip, self.seed)
            self.flipped = [i for i, pair in enumerate(splits["train"]) if pair.label != train[i].label]
        return {name: splits[name] for name in names}

    @staticmethod
    def present(path: Path) -> Path:
        if not path.exists() and (advice := how_to_get(path)):
            raise InputError(advice)
        return path

    def _mined(self, faqs: dict[str, list[Pair]]) -> dict[str, list[Pair]]:
        """Training never sees a held-out answer, or it would learn that those are always wrong."""
        if not faqs:
            return {}
        _say_once(
            f"No wrong answers are given, so up to {self.negatives} for each question are mined from the others. "
            "For an FAQ, qa/faq is quicker and more accurate."
        )
        everything = Bank([pair for pairs in faqs.values() for pair in pairs])
        return {
            name: with_negatives(pairs, Bank(pairs) if name == "train" else everything, self.negatives)
            for name, pairs in faqs.items()
        }

    def _corrected(self, given: list[Pair], whole_file: list[Pair]) -> list[Pair]:
        """Only training labels change, so that runs before and after cleaning are tested alike."""
        if not self.corrections:
            return given
        labels = {pair.key: pair.label for pair in read_reviewed(self.corrections, whole_file, strict=True)}
        train = [replace(pair, label=labels.get(pair.key, pair.label)) for pair in given]
        changed = sum(new.label != old.label for new, old in zip(train, given, strict=True))
        outside = len(labels.keys() - {pair.key for pair in train})
        _say_once(
            f"{self.corrections.name}: {changed} training labels changed."
            + (f" {outside} reviewed rows are not in the training split and keep their labels." if outside else "")
        )
        return train

    def _lists(self) -> list[list[int]]:
        """Each training question's candidates. A long list is dealt into several, its positives shared among them."""
        train, lists = self.splits["train"], []
        for group in by_question(train):
            group.sort(key=lambda i: (train[i].label, train[i].key))
            parts = math.ceil(len(group) / self.list_size)
            lists += [group[part::parts] for part in range(parts)]
        return sorted(lists, key=lambda ids: train[ids[0]].key)  # the file's order has no say in training

    def _collate(self, lists: Sequence[list[int]]) -> Batch:
        ids = [i for members in lists for i in members]
        return Batch([self.pairs[i] for i in ids], torch.tensor(ids), self.questions[ids], self.labels[ids])

    def _scoring(self, ids: Sequence[int]) -> DataLoader[Any]:
        rows: Any = [[i] for i in sorted(ids, key=lambda i: self.pairs[i].by_length)]
        return DataLoader(rows, batch_size=SCORING_BATCH, collate_fn=self._collate)

    def train_dataloader(self) -> DataLoader[Any]:
        lists: Any = self._lists()
        sampler = epoch_sampler(lists, self.trainer, self.seed, resumable=True)
        return DataLoader(lists, batch_size=self.batch_size, sampler=sampler, collate_fn=self._collate)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._scoring(self.ids["dev"])

    def test_dataloader(self) -> DataLoader[Any]:
        return self._scoring(self.ids["test"])

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._scoring(range(len(self.pairs)))


_say_once = cache(partial(log.info, "%s"))  # every stage has a DataModule of its own


def _as_path(file: Path | str | None) -> Path | None:
    return Path(file).expanduser() if file else None


def _warn_of_overlap(splits: Mapping[str, Sequence[Pair]]) -> None:
    questions = {name: set(map(plain_text, {pair.question for pair in pairs})) for name, pairs in splits.items()}
    for name in ("dev", "test"):
        if shared := questions.get("train", set()) & questions.get(name, set()):
            log.warning(
                f"{len(shared):,} of {len(questions[name]):,} {name} questions are also in train, "
                f"so the {name} scores may be too high."
            )


def _check_split(name: str, pairs: Sequence[Pair], path: Path | None) -> None:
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
