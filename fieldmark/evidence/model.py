"""A loaded model that can be taught: its lessons in memory, and saving them in place or to a new folder."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypedDict, TypeVar

import numpy as np

from fieldmark.encoders.own import NoVector, OwnEncoder
from fieldmark.evidence.cards import RowCards
from fieldmark.evidence.erasing import Eraser, asked_row, has_forgotten_rows
from fieldmark.evidence.lessons import (
    History,
    Lesson,
    LessonLog,
    LessonSummary,
    read_revision,
    summarise_lesson,
    writing_lessons,
)
from fieldmark.evidence.predictor import Known, Predictor
from fieldmark.evidence.rows import Record, Row
from fieldmark.evidence.stored import Stored
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.saved import Model
from fieldmark.io.tables.read import IN_MEMORY, TableSource
from fieldmark.io.tables.sheet import write_rows
from fieldmark.report.sections import Section

P = TypeVar("P", bound=Predictor[Any])
PROBED_ROWS = 8  # that an export encodes when it is loaded
FROM_PYTHON = "Python"  # the source of a lesson whose rows came from no file


class Taught(TypedDict):
    """The numbers, from 1, of the given rows that had each outcome. A row that changed nothing is in none."""

    added: list[int]
    corrected: list[int]
    forgotten: list[int]


class ListedLesson(LessonSummary):
    lesson: int  # its place in the history, from 1
    rows: list[Record]  # those that it added or corrected, less any that were forgotten since
    answers: dict[str, str]  # by label, the answers that it gave to an FAQ


class EncoderOptions(NamedTuple):
    """How the caller of `load` wants the model's encoder run."""

    device: str | None = None
    precision: str | None = None
    own: OwnEncoder | None = None


class Home(Protocol):
    """The folder that a model was loaded from: a run, an export, or a saved model."""

    holds_encoders: bool  # as an export does

    @property
    def path(self) -> Path: ...

    @property
    def model(self) -> Path:
        """The folder of its model.json."""

    def networks(self, device: str | None, precision: str | None) -> Sequence[Any]:
        """An export's own encoders. Other folders have none."""

    def version(self) -> object:
        """Changes whenever the trained evidence is written again."""

    def read(self) -> tuple[Stored, History]: ...

    def prepare_for_lessons(self) -> None:
        """Called before the first lesson is written there."""

    def predictions(self) -> list[Record]:
        """A run's test predictions. Other folders have none."""

    def erase(self, eraser: Eraser, describe: "Describe") -> None:
        """Take forgotten rows out of every file but the log."""

    def copy(self, out: Path, stored: Stored, write_lessons: Callable[[Path], None], describe: "Describe") -> None:
        """Write a new folder of the same kind, with this evidence."""


# Writes a model's result files into a stage's folder, and gives its metrics and its report's sections.
Describe = Callable[[Path], tuple[dict[str, float], list[Section]]]


@dataclass(frozen=True)
class _Step:
    """A call of `teach` or `forget` that is not saved yet.

    Attributes:
        lesson: None if the call changed nothing.
        only_in_files: The identities of rows that the folder's files hold, though the model does not use them. Such
            are an FAQ's test rows, and rows whose lesson was undone after training.
        answers: What it teaches that no row carries, as in `Lesson`.
        origin: What the history calls its source, if that is no file.
    """

    given: Sequence[Row]
    source: Path
    forgets: bool
    lesson: Lesson | None = None
    only_in_files: frozenset[str] = frozenset()
    answers: Mapping[str, str] = field(default_factory=dict)
    origin: str = FROM_PYTHON


class EvidenceModel(Model, ABC, Generic[P]):
    """Teaching swaps in a new predictor, so a call in another thread sees the evidence before it or after it."""

    CARDS: ClassVar[RowCards]  # how its rows are shown
    CHANGED: ClassVar[str]  # what `save` returns, in words

    def __init__(self, home: Home, options: EncoderOptions) -> None:
        self._home, self._options, self._lock = home, options, threading.RLock()
        self._encoders: dict[str, Any] = {}
        self._steps: list[_Step] = []
        self._undone: set[int | None] = set()  # saved lessons, by their numbers
        self._load()
        if self.predictor.settings["own_encoder"] is not None:
            self._check_own_encoder()
        elif home.holds_encoders:
            self._check_exported_encoder()

    @abstractmethod
    def _new_encoder(self, settings: Mapping[str, Any], options: EncoderOptions) -> Any:
        """The task's encoder, for a model with these settings."""

    @abstractmethod
    def _read(self, stored: Stored, encoder: Any) -> P:
        """The predictor, from its saved form."""

    @abstractmethod
    def _read_rows(self, rows: TableSource, columns: Any, *, labelled: bool) -> Sequence[Row]:
        """The rows of a lesson."""

    @abstractmethod
    def _table(self) -> tuple[Sequence[str], Sequence[Row]]:
        """The columns and the rows of `write_rows`."""

    @abstractmethod
    def _describe(self, stage: Path) -> tuple[dict[str, float], list[Section]]:
        """Write the model's result files into `stage`, and return its metrics and its report's sections."""

    def teach(self, rows: TableSource, *, columns: Mapping[str, Any] | None = None, new_labels: bool = False) -> Taught:
        """Add labelled rows to the evidence, or correct those that are there. Only `save` writes anything.

        `rows` is a file like the training file, a reviewed sheet, a DataFrame, or a list of dicts or tuples.
        An FAQ takes a label that it lacks only with a new answer, or under `new_labels`.
        """
        given, source, known = self._read_rows(rows, columns, labelled=True), self._source(rows), Known()
        with self._lock:
            given = self.predictor.as_lesson(given, source, known, new_labels=new_labels)
            encoded = Lesson(summarise_lesson(""), vectors=known, metric=self.predictor.metric_digest)
            return self._take(_Step(given, source, forgets=False, lesson=encoded))

    def forget(self, rows: TableSource, *, columns: Mapping[str, Any] | None = None) -> Taught:
        """Remove rows for good. They are given as to `teach`, and need no label. Only `save` writes anything."""
        return self._take(_Step(self._read_rows(rows, columns, labelled=False), self._source(rows), forgets=True))

    def undo(self) -> ListedLesson:
        """Take back the last lesson, and return it. Only `save` writes anything."""
        with self._lock:
            if not (lessons := self._lessons()):
                raise InputError(f"{self._home.path} has no lesson to undo.")
            last, listed = lessons[-1], self.lessons[-1]
            if last.summary["forgotten"]:
                raise InputError(
                    "The last lesson forgot rows, and forgetting cannot be undone: their text is gone.\n"
                    "To have them back, teach them again."
                )
            if last.is_final:
                raise InputError("The last lesson came with the model and cannot be undone. Teach the right labels.")
            if last.number is None:
                self._steps = list(takewhile(lambda step: step.lesson is not last, self._steps))
            else:
                self._undone.add(last.number)
                self._steps = []
            self._replay()
            return listed

    @property
    def lessons(self) -> list[ListedLesson]:
        """The history, the oldest first: when each lesson was taught, from where, and its rows."""
        return [
            {"lesson": place, **lesson.summary, "rows": list(lesson.rows.values()), "answers": dict(lesson.answers)}
            for place, lesson in enumerate(self._lessons(), 1)
        ]

    def save(self, folder: str | Path | None = None) -> list[Record]:
        """Keep the lessons in the model's own folder, or in a new copy. Returns the decisions that they changed."""
        with self._lock:
            out = Path(folder or self._home.path).expanduser()
            if out.resolve() != self._home.path.resolve():
                self._catch_up(read_revision(self._home.path))
                self._home.copy(out, self.predictor.stored(), self._write_new_log, self._describe)
                return self.predictor.changed_since(self._as_saved)
            return self._save_in_place()

    def write_rows(self, out: str | Path) -> int:
        """Write the rows as they now stand to a new table, which `data.train` takes. Returns their number."""
        columns, rows = self._table()
        cells = [[*map(row.cell, columns), int(row.taught)] for row in rows]
        write_rows(Path(out).expanduser(), [*columns, "taught"], cells)
        return len(rows)

    def _source(self, rows: TableSource) -> Path:
        """What the history and errors call the rows."""
        return Path(rows).expanduser() if isinstance(rows, str | Path) else IN_MEMORY

    def _teach_answers(self, answers: Mapping[str, str], origin: str) -> None:
        """A lesson with no rows. `origin` is its source in the history."""
        self._take(_Step((), IN_MEMORY, forgets=False, answers=answers, origin=origin))

    def _lessons(self) -> list[Lesson]:
        return [*self._history.without(self._undone).lessons, *(step.lesson for step in self._steps if step.lesson)]

    def _load(self) -> None:
        """Read the folder as it is now, and put the unsaved steps on top."""
        version = self._home.version()
        stored, self._history = self._home.read()
        name = digest(stored.settings["encoder"], stored.settings["tuned"])  # training again may have changed it
        if name not in self._encoders:
            self._encoders = {name: self._new_encoder(stored.settings, self._options)}
        self._version, self._trained = version, self._read(stored, self._encoders[name])
        self._as_saved = self._trained.after(self._history)
        self._replay()

    def _catch_up(self, revision: str | None) -> None:
        """Read the folder again if another process has written to it. `revision` is its log's."""
        if (revision, self._home.version()) != (self._history.revision, self._version):
            self._load()

    def _check_own_encoder(self) -> None:
        """A user's encoder is not saved with the model, so it may be another one by now."""
        evidence = self._trained.evidence
        try:
            (vector,) = self._trained.encode(evidence.rows[:1])
        except NoVector:
            return
        except ValueError:  # its vectors have another width
            vector = np.zeros_like(evidence.vectors[0])
        if not np.linalg.norm(vector - evidence.vectors[0]) <= 0.05 * np.linalg.norm(evidence.vectors[0]):
            raise InputError(
                f"{self._home.path} was trained with another encoder: this one gives its rows other vectors."
            )

    def _check_exported_encoder(self) -> None:
        """Rounding moves a row's vector a little. Lost weights leave it no nearer to its own than to another row's."""
        evidence = self._trained.evidence
        by_length = np.argsort([sum(map(len, row.texts)) for row in evidence.rows[:1000]], kind="stable")
        chosen = by_length[np.unique(np.linspace(0, len(by_length) // 2, PROBED_ROWS).astype(int))]
        found, stored = self._trained.encode([evidence.rows[i] for i in chosen]), evidence.vectors[chosen]
        distances = np.linalg.norm(found[:, None] - stored, axis=2)
        if not distances.diagonal().mean() <= 0.8 * distances.mean() + 1e-3:
            raise InputError(
                f"{self._home.path} is damaged: its encoder gives its rows other vectors than they have.\n"
                "Copy or export it again."
            )

    def _replay(self) -> None:
        predictor = self._trained.after(self._history.without(self._undone)) if self._undone else self._as_saved
        steps = []
        for step in self._steps:
            predictor, step, _ = _applied(predictor, step)
            steps.append(step)
        self.predictor: P = predictor
        self._steps = steps

    def _take(self, step: _Step) -> Taught:
        with self._lock:
            if step.forgets:
                step = replace(step, only_in_files=self._find_in_files(step))
            self.predictor, step, outcome = _applied(self.predictor, step)
            self._steps.append(step)
            return outcome

    def _find_in_files(self, step: _Step) -> frozenset[str]:
        """`_Step.only_in_files`. A row that is nowhere is refused, unless it was forgotten before.

        Forgetting such a row again finishes an erasure that was interrupted.
        """
        present = {row.identity for row in self.predictor.rows}
        unused = [row for row in step.given if row.identity not in present and not self._history.has_forgotten(row)]
        if not unused:
            return frozenset()
        tested = [asked_row(self.predictor.ROW, record) for record in self._home.predictions()]
        in_files = {row.identity for row in (*self._trained.rows, *tested)}
        if absent := [row for row in unused if row.identity not in in_files]:
            others = f", nor {len(absent) - 1} more of them" if absent[1:] else ""
            raise InputError(
                f"{step.source}, {absent[0].place}: the model does not have this {absent[0].NOUN}{others}."
            )
        return frozenset(row.identity for row in unused)

    def _save_in_place(self) -> list[Record]:
        forgets, changed = any(step.forgets for step in self._steps), []
        if self._steps or self._undone:
            self._home.prepare_for_lessons()
            with writing_lessons(self._home.path) as log:
                self._catch_up(log.revision)
                self._write_steps(log)
                history = log.read()
            assert history
            changed = self.predictor.changed_since(self._as_saved)
            self._history, self._as_saved, self._steps, self._undone = history, self.predictor, [], set()
        else:
            self._catch_up(read_revision(self._home.path))
        if forgets or has_forgotten_rows(self._trained, self._history):
            self._erase()
        return changed

    def _erase(self) -> None:
        """Take the forgotten rows out of the folder's other files. The log already keeps them out of every decision."""
        with writing_lessons(self._home.path):
            self._load()
            eraser = Eraser(self._history, self._trained, lambda stored: self._read(stored, None))
            self._home.erase(eraser, self._describe)
            self._load()

    def _write_new_log(self, folder: Path) -> None:
        if self._history.lessons or self._lessons():
            with writing_lessons(folder) as log:
                self._write_steps(log)

    def _write_steps(self, log: LessonLog) -> None:
        if not log.revision:
            log.start(self._history)
        for number in self._undone:
            log.remove(number)
        for step in self._steps:
            if step.lesson:
                log.add(step.lesson)
            if step.lesson and step.forgets:
                labels = {row.label for row in self.predictor.rows}
                answers = self.predictor.answer_names({name for lesson in self._lessons() for name in lesson.answers})
                log.forget((row.identity for row in step.given), labels, answers, self.predictor.vector_names())


def _applied(predictor: P, step: _Step) -> tuple[P, _Step, Taught]:
    """The predictor after a step, the step with the lesson that it makes, and what became of its rows."""
    origin = step.origin if step.source == IN_MEMORY else str(step.source.absolute())
    outcome = Taught(added=[], corrected=[], forgotten=[])
    if step.forgets:
        present = {row.identity for row in predictor.rows} | step.only_in_files
        rows = {row.identity: row for row in step.given if row.identity in present}
        outcome["forgotten"] = [row.row for row in rows.values()]
        changed = predictor.forget(lambda row: row.identity in rows)
        lesson = Lesson(summarise_lesson(origin, forgotten=len(rows)), is_final=True)
    else:
        added, corrected, answers = predictor.difference(step.given, step.source)
        answers |= step.answers
        outcome["added"], outcome["corrected"] = [row.row for row in added], sorted({row.row for row in corrected})
        last = max(row.row for row in predictor.rows)
        added = [replace(row, row=number) for number, row in enumerate(added, last + 1)]
        is_encoded = step.lesson and step.lesson.metric == predictor.metric_digest
        known: Known = dict(step.lesson.vectors) if step.lesson and is_encoded else {}
        changed = predictor.teach(added + corrected, answers, known)
        known = {name: known[name] for name in known.keys() & changed.vector_names()}
        saved = {row.identity: replace(row, file="", taught=False, original=None).saved() for row in added + corrected}
        summary = summarise_lesson(origin, added=len(added), corrected=len(corrected))
        lesson = Lesson(summary, saved, answers, known, predictor.metric_digest)
    if not any(outcome.values()) and not step.answers:
        return predictor, replace(step, lesson=None), outcome
    changed.check(step.source)
    return changed, replace(step, lesson=lesson), outcome
