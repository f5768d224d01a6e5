"""The DataModule of an FAQ or a list of intents."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import torch
from lightning import LightningDataModule
from pydantic import Field
from torch.utils.data import DataLoader

from fieldmark.evidence.lessons import History
from fieldmark.evidence.rows import join_files, seen_in
from fieldmark.faq.audit import corrected_entries
from fieldmark.faq.bot_files import is_bot
from fieldmark.faq.calibration import MIN_QUESTIONS
from fieldmark.faq.columns import EntryColumns
from fieldmark.faq.entries import Entry, passages, split_by_scope
from fieldmark.faq.evaluation import entries_digest
from fieldmark.faq.labels import NoAnswerLabels, members
from fieldmark.faq.later_rows import fitted_to, with_known_answers, with_known_labels, with_latest_answers
from fieldmark.faq.tables import Earlier, Layout, read_asked, read_given
from fieldmark.faq.training import PassageBatch, Questions
from fieldmark.faq.trials import plan_trials
from fieldmark.io.defaults import defaults
from fieldmark.io.download import present
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.sampling import epoch_sampler
from fieldmark.io.tables.read import Tables, TableSource, as_tables, name_of_table
from fieldmark.runs.model_folder import ModelFolder

log = logging.getLogger(__name__)

DEFAULTS = defaults("qa/faq", "data")
OFTEN = 0.1  # if this share of the rows have several labels, each label gets a vote of its own
MIN_ANSWERABLE = 10  # of the dev messages
MIN_BATCHES = 3  # in an epoch; a smaller file is gone through several times
# `entries_digest`s of whole files. Only rows from these go to W&B unasked.
PUBLISHED = {
    "1ef91538c8d2d1d910e0b76a4e38d5dc",  # banking77_train.csv
    "21c80bfc1a431e7c5c7aa5fb0d654022",  # banking77_test.csv
    "1b3a0ca1865b4079a9fb4bffcc6db0f8",  # samples/faq.csv
    "73590efa92177a322a7bf719a75bcafe",  # samples/faq_test.csv
}


class FAQDataModule(LightningDataModule):
    """An FAQ or a list of intents. All of it becomes evidence, so it is evaluated by cross-validation.

    Args:
        train: A table with a question column, and an answer, a label or both. It is a file, several files, a DataFrame,
            or a list of dicts or tuples. Leave it out to score `test` with a fitted model; `predict` then needs no
            labels.
        test: A table laid out alike. A row whose label is not in `train` should get no answer.
        columns: The columns' names, where they are not usual ones.
        no_answer_labels: Training rows with one of these labels are out of scope. They help to set the threshold, and
            lower the score of questions like them. Case and punctuation make no difference.
        corrections: A reviewed sheet from `fieldmark audit --out`.
        folds: The k of k-fold cross-validation.
        batch_size: Rows in a batch, on each device. In training they vote on each other.
        seed: For the folds and the batches.
        lessons: A run, an export or a saved model. What it was taught is trained on, and what it forgot is left out.
        dev: Real messages, laid out as `test` is. They set the scores and the threshold, and do not vote.
    """

    def __init__(
        self,
        train: Tables | None = None,
        test: Tables | None = DEFAULTS["test"],
        columns: EntryColumns | None = None,
        no_answer_labels: list[str] = DEFAULTS["no_answer_labels"],
        corrections: Path | str | None = DEFAULTS["corrections"],
        folds: Annotated[int, Field(ge=2, le=20)] = DEFAULTS["folds"],
        batch_size: Annotated[int, Field(ge=8)] = DEFAULTS["batch_size"],
        seed: int = DEFAULTS["seed"],
        lessons: Path | str | None = DEFAULTS["lessons"],
        dev: Tables | None = DEFAULTS["dev"],
    ) -> None:
        super().__init__()
        self.train_tables, self.test_tables, self.lessons = as_tables(train), as_tables(test), lessons
        self.columns, self.no_answer_labels, self.corrections = columns, no_answer_labels, corrections
        self.fold_count, self.batch_size, self.seed = folds, batch_size, seed
        self.entries: list[Entry] = []
        self.test: list[Entry] = []
        self.dev_tables, self.dev = as_tables(dev), list[Entry]()
        self.layout: Layout | None = None
        self.is_public = not lessons
        self._refused = NoAnswerLabels(tuple(no_answer_labels))

    def provenance(self) -> dict[str, Any]:
        self.setup("fit")
        files = {"train": self.entries + self.out_of_scope, "dev": self.dev, "test": self.test}
        return {
            "data": {name: {"rows": len(rows), "hash": entries_digest(rows)} for name, rows in files.items() if rows}
        }

    @property
    def has_training_table(self) -> bool:
        return bool(self.train_tables)

    def setup(self, stage: str) -> None:
        if not self.has_training_table:
            return self._read_asked(stage)
        if self.test_tables and not self.test:
            self.test = [entry for entry in self._read(self.test_tables)[0] if not self._history.has_forgotten(entry)]
        # Testing needs no training file, so a run can be tested after it has been moved.
        if stage != "test" and not self.entries:
            rows, self.layout = self._read(self.train_tables)
            self._set_up_training(rows)
            if self.dev_tables:
                self._set_up_dev()

    def _set_up_dev(self) -> None:
        """A message that is in train would be answered too surely, and one that is in test would flatter its score."""
        given = [entry for entry in self._read(self.dev_tables)[0] if not self._history.has_forgotten(entry)]
        is_seen = seen_in(self.entries + self.out_of_scope + self.test, given)
        self.dev = [entry for entry, seen in zip(given, is_seen, strict=True) if not seen]
        if len(self.dev) < MIN_QUESTIONS:
            raise InputError(
                f"data.dev has {len(self.dev)} messages that are in neither train nor test. It needs {MIN_QUESTIONS}."
            )
        known = with_known_labels(self.dev, {entry.label: entry.answer for entry in self.entries})
        names = {name for entry in self.entries for name in members(entry.label)}
        if (count := sum(not names.isdisjoint(members(entry.label)) for entry in known)) < MIN_ANSWERABLE:
            unknown = sorted({entry.label[:30] for entry in known if entry.label not in names})[:3]
            raise InputError(
                f"Only {count} of data.dev's messages have a label of the training file, and it needs {MIN_ANSWERABLE}."
                f"\nIts other labels, such as {', '.join(unknown)}, are taken to mean no answer."
            )
        if any(is_seen):
            log.warning(f"{sum(is_seen):,} of {len(given):,} dev messages are also in train or test, and are left out.")

    def _read_asked(self, stage: str) -> None:
        if stage in ("fit", "validate") or not self.test_tables:
            name = "train" if stage in ("fit", "validate") else "test"
            raise InputError(f"This needs a {name} table. Give the FAQDataModule one, or set data.{name}.")
        if stage == "predict":
            self.test = [entry for table in self.test_tables for entry in read_asked(present(table), self.columns)]
        else:
            self.test, _ = self._read(self.test_tables)

    @cached_property
    def _history(self) -> History:
        return ModelFolder.open(self.lessons, "faq").history_for_training() if self.lessons else History()

    @property
    def _name(self) -> str:
        return ", ".join(Path(name_of_table(table)).name for table in self.train_tables)

    def _read(self, tables: Sequence[TableSource]) -> tuple[list[Entry], Layout]:
        """A later file is read as a lesson is, so its answer to a label replaces an earlier file's."""
        if is_bot(tables):  # Rasa keeps an intent's examples and its response in different files
            bot = read_given([present(table) for table in tables])
            self.is_public = False
            return bot.entries, bot.layout
        first = read_given(present(tables[0]), self.columns)
        files = [(name_of_table(tables[0]), first.entries)]
        for table in tables[1:]:
            earlier = Earlier(first.layout, join_files(files))
            later = read_given(present(table), remembered=self.columns, earlier=earlier)
            entries, renamed = fitted_to(earlier.entries, later.given, first.layout, self._refused, later.path)
            files = [(name, [replace(e, label=renamed.get(e.label, e.label)) for e in own]) for name, own in files]
            files.append((name_of_table(table), with_known_answers(entries, earlier.entries)))
        self.is_public &= all(entries_digest(entries) in PUBLISHED for _, entries in files)
        answers = {entry.label: entry.answer for _, entries in files for entry in entries}
        return [replace(entry, answer=answers[entry.label]) for entry in join_files(files)], first.layout

    def _set_up_training(self, rows: list[Entry]) -> None:
        if self.corrections:
            rows = corrected_entries(rows, self.corrections, self.no_answer_labels)
        if self.lessons:
            relabelled, added = self._history.applied_to(rows, Entry)
            rows = with_latest_answers(relabelled + added, self._history.answers)
        entries, self.out_of_scope = split_by_scope(rows, self.no_answer_labels)
        labels = {label: number for number, label in enumerate(sorted({entry.label for entry in entries}))}
        if len(labels) < 2:
            raise InputError(f"{self._name} has fewer than two different answers, so there is nothing to choose.")
        self.entries = entries
        several = sum(len(members(entry.label)) > 1 for entry in entries)
        self.has_several_labels = several >= max(OFTEN * len(entries), MIN_QUESTIONS)
        # Where most sets of labels are rare, any row can be held out.
        dealt = [replace(entry, label="") for entry in entries] if self.has_several_labels else entries
        self.trials = plan_trials(dealt, self.fold_count, self.seed)
        self.can_calibrate = sum(len(trial.held_out) for trial in self.trials if trial.answerable) >= MIN_QUESTIONS
        self.passages = passages(entries)
        self._labels = torch.tensor([labels[passage.label] for passage in self.passages])
        self.present = torch.ones(1 + len(self.trials), len(self.passages), dtype=torch.bool)
        self._trains = torch.zeros(len(labels), dtype=torch.bool)
        for in_trial, trial in zip(self.present[1:], self.trials, strict=True):
            held_out = torch.tensor(list(trial.held_out))
            if trial.answerable:
                in_trial[held_out] = False
                self._trains[self._labels[held_out]] = self.can_calibrate  # the default fits only an untrained metric
            else:
                in_trial &= ~torch.isin(self._labels, self._labels[held_out])
        self._describe(len({name for label in labels for name in members(label)}))

    def _describe(self, labels: int) -> None:
        outside = f", and {len(self.out_of_scope):,} that should get none" if self.out_of_scope else ""
        log.info(f"{self._name}: {len(self.entries):,} questions with {labels:,} answers{outside}.")
        if self.test and all(seen_in(self.entries + self.out_of_scope, self.test)):
            log.warning("The test questions are all in train, so the model is scored by cross-validation alone.")
            self.test, self.test_tables = [], []

    def _pairs(self) -> list[list[int]]:
        """Passages of one label, two by two, so that each has a partner in its batch however many labels there are."""
        by_label = defaultdict(list)
        order = sorted(range(len(self.passages)), key=lambda i: digest(self.seed, self.passages[i].text))
        for i in order:  # the file's order has no say in training
            by_label[int(self._labels[i])].append(i)
        return [ids[start : start + 2] for ids in by_label.values() for start in range(0, len(ids), 2)]

    def _collate(self, pairs: Sequence[list[int]]) -> PassageBatch:
        ids = torch.tensor(list(dict.fromkeys(i for pair in pairs for i in pair)))
        labels = self._labels[ids]
        return PassageBatch(ids, labels, self.present[:, ids], self._trains[labels])

    def train_dataloader(self) -> DataLoader[Any]:
        pairs, size = self._pairs(), self.batch_size // 2
        ranks = self.trainer.world_size if self.trainer else 1
        repeated: Any = pairs * math.ceil(MIN_BATCHES * size * ranks / len(pairs))
        sampler = epoch_sampler(repeated, self.trainer, self.seed)
        return DataLoader(repeated, batch_size=size, sampler=sampler, collate_fn=self._collate, drop_last=True)

    def val_dataloader(self) -> DataLoader[Any]:
        return _one_step()

    def test_dataloader(self) -> DataLoader[Any]:
        return _one_step()

    def predict_dataloader(self) -> DataLoader[Any]:
        """The test questions or, with no test table, the training ones."""
        questions: Any = self.test or self.entries
        return DataLoader(questions, batch_size=self.batch_size, collate_fn=Questions)


def _one_step() -> DataLoader[Any]:
    """A whole split is voted on in about a second, so every rank does all of it, in one step."""
    steps: Any = [0]
    return DataLoader(steps)
