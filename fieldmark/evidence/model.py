"""A loaded model that can be taught: its lessons in memory, and saving them in place or to a new folder."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self

import numpy as np

from fieldmark.encoders.own import NoVector, OwnEncoder
from fieldmark.evidence.cards import RowCards
from fieldmark.evidence.erasing import Eraser, asked_row, has_forgotten_rows
from fieldmark.evidence.lessons import (
    History,
    Lesson,
    LessonLog,
    LessonSummary,
    read_history,
    read_revision,
    summarise_lesson,
    writing_lessons,
)
from fieldmark.evidence.predictor import Known
from fieldmark.evidence.rows import Record, Row
from fieldmark.evidence.steps import P, Step, Taught, applied, write_forgetting
from fieldmark.evidence.stored import Stored
from fieldmark.evidence.takeover import lacks_lessons, write_takeover
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.saved import Model
from fieldmark.io.tables.read import IN_MEMORY, TableSource
from fieldmark.io.tables.sheet import write_rows
from fieldmark.report.sections import Section

PROBED_ROWS = 8  # that an export encodes when it is loaded


class ListedLesson(LessonSummary):
    lesson: int  # its place in the history, from 1
    id: str  # which, unlike its place, never changes
    can_undo: bool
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


class EvidenceModel(Model, ABC, Generic[P]):
    """Teaching swaps in a new predictor, so a call in another thread sees the evidence before it or after it."""

    CARDS: ClassVar[RowCards]  # how its rows are shown
    CHANGED: ClassVar[str]  # what `save` returns, in words
    origin = "Python"  # the history's source for a lesson whose rows came from no file

    def __init__(self, home: Home, options: EncoderOptions) -> None:
        self._home, self._options, self._lock = home, options, threading.RLock()
        self._encoders: dict[str, Any] = {}
        self._steps: list[Step] = []
        self._undone: set[str] = set()  # saved lessons, by their ids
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
        return self.teach_rows(self._read_rows(rows, columns, labelled=True), self._source(rows), new_labels=new_labels)

    def teach_rows(
        self,
        given: Sequence[Row],
        source: Path = IN_MEMORY,
        *,
        new_labels: bool = False,
        confirm: bool = False,
        known: Known | None = None,
    ) -> Taught:
        """As `teach`, for rows that are read already, and may have `known` vectors.

        With `confirm`, all must be stored rows. One whose label is right is marked as taught, and is then no suspect.
        """
        with self._lock:
            present = {row.identity for row in self.predictor.evidence.rows} if confirm else None
            if absent := [row for row in given if present and row.identity not in present]:
                raise InputError(f"{source}, {absent[0].place}: the model no longer has this {absent[0].NOUN}.")
            given = self.predictor.as_lesson(given, source, known := dict(known or {}), new_labels=new_labels)
            encoded = Lesson(summarise_lesson(""), vectors=known, metric=self.predictor.metric_digest)
            return self._take(Step(given, source, self.origin, lesson=encoded, confirms=confirm))

    def forget(self, rows: TableSource, *, columns: Mapping[str, Any] | None = None) -> Taught:
        """Remove rows for good. They are given as to `teach`, and need no label. Only `save` writes anything."""
        return self.forget_rows(self._read_rows(rows, columns, labelled=False), self._source(rows))

    def forget_rows(self, given: Sequence[Row], source: Path = IN_MEMORY) -> Taught:
        """As `forget`, for rows that are read already."""
        return self._take(Step(given, source, self.origin, forgets=True))

    def undo(self, lesson: int | str | None = None) -> ListedLesson:
        """Take back a lesson, by its place or its id, or else the last. The others stay. Only `save` writes."""
        with self._lock:
            listed = self._to_undo(lesson)
            before = self._steps, self._undone
            places = [i for i, step in enumerate(self._steps) if step.lesson and step.lesson.id == listed["id"]]
            start = places[0] if places else 0  # a later step that changed nothing must not take its place
            later = [step for step in self._steps[start:] if step.lesson and step.lesson.id != listed["id"]]
            self._steps = self._steps[:start] + later
            self._undone = self._undone if places else self._undone | {listed["id"]}
            try:
                self._replay()
                self.predictor.check("Undoing that lesson")
            except InputError:
                self._steps, self._undone = before
                self._replay()
                raise
            return listed

    @property
    def lessons(self) -> list[ListedLesson]:
        """The history, the oldest first: when each lesson was taught, from where, and its rows."""
        return [
            {
                "lesson": place,
                "id": lesson.id,
                "can_undo": not lesson.is_final,
                **lesson.summary,
                "rows": list(lesson.rows.values()),
                "answers": dict(lesson.answers),
            }
            for place, lesson in enumerate(self._lessons(), 1)
        ]

    @property
    def history(self) -> History:
        """The saved lessons, as the folder had them when it was last read."""
        return self._history

    @property
    def version(self) -> str:
        """Of its folder when that was last read. It changes with each saved lesson and each training."""
        return digest(self._version, self._history.revision)[:16]

    def suspects(self) -> list[Record]:
        """The rows whose labels look wrong, the likeliest first, as `audit` gives them. A taught label is trusted."""
        return [
            record
            for record in self.predictor.suspects()
            if not record.get("taught") and (record["suggested_label"] != record["label"] or record["conflict"])
        ]

    def stored_rows(self) -> list[Row]:
        """Those that it uses, and those that only its folder's files hold, such as an FAQ's test rows."""
        tested = (asked_row(self.predictor.ROW, record) for record in self._home.predictions())
        return [*self.predictor.rows, *self._trained.rows, *tested]

    def reloaded(self) -> Self:
        """A copy that has the folder's lessons as they now are. This model stays as it is."""
        with self._lock:
            other = copy(self)
            other._lock, other._steps = threading.RLock(), list(self._steps)
        other._catch_up(read_revision(self._home.path))
        return other

    def take_over(self, old: History) -> int:
        """Write the lessons that this model lacks, from the history of another of its kind. Returns their number."""
        with self._lock:
            count = 0
            if lacks_lessons(self._history, old):
                self._home.prepare_for_lessons()
                with writing_lessons(self._home.path) as log:
                    self._catch_up(log.revision)
                    count = write_takeover(log, self._history, old, self._trained, self.stored_rows())
                self._catch_up(read_revision(self._home.path))
            if self._history.forgotten and any(map(self._history.has_forgotten, self.stored_rows())):
                self._erase()
            return count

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
        self._take(Step((), IN_MEMORY, origin, answers=answers))

    def _lessons(self) -> list[Lesson]:
        return [*self._history.without(self._undone).lessons, *(step.lesson for step in self._steps if step.lesson)]

    def _to_undo(self, wanted: int | str | None) -> ListedLesson:
        found = [each for each in self.lessons if wanted in (None, each["lesson"], each["id"])]
        if not found:
            raise InputError(f"{self._home.path} has no lesson {'' if wanted is None else f'{wanted} '}to undo.")
        which = "The last lesson" if wanted is None else "That lesson"
        if found[-1]["forgotten"]:
            raise InputError(
                f"{which} forgot rows, and forgetting cannot be undone: their text is gone.\n"
                "To have them back, teach them again."
            )
        if not found[-1]["can_undo"]:
            raise InputError(f"{which} came with the model and cannot be undone. Teach the right labels.")
        return found[-1]

    def _load(self) -> None:
        """Read the folder as it is now, and put the unsaved steps on top."""
        version = self._home.version()
        stored, history = self._home.read()
        name = digest(stored.settings["encoder"], stored.settings["tuned"])  # training again may have changed it
        if name not in self._encoders:
            self._encoders = {name: self._new_encoder(stored.settings, self._options)}
        self._version, self._trained = version, self._read(stored, self._encoders[name])
        self._follow(history)

    def _follow(self, history: History) -> None:
        self._history, self._as_saved = history, self._trained.after(history)
        self._replay()

    def _catch_up(self, revision: str | None) -> None:
        """Read the folder again if another process has written to it. `revision` is its log's."""
        is_as_trained = self._home.version() == self._version
        if is_as_trained and revision == self._history.revision:
            return
        history = read_history(self._home.path) if is_as_trained else None
        if not history or history.salt != self._history.salt:
            return self._load()
        self._follow(history)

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
            predictor, step, _ = applied(predictor, step)
            steps.append(step)
        self.predictor: P = predictor
        self._steps = steps

    def _take(self, step: Step) -> Taught:
        with self._lock:
            if step.forgets:
                step = replace(step, only_in_files=self._find_in_files(step))
            self.predictor, step, outcome = applied(self.predictor, step)
            self._steps.append(step)
            return outcome

    def _find_in_files(self, step: Step) -> frozenset[str]:
        """`Step.only_in_files`. A row that is nowhere is refused, unless it was forgotten before.

        Forgetting such a row again finishes an erasure that was interrupted.
        """
        present = {row.identity for row in self.predictor.rows}
        unused = [row for row in step.given if row.identity not in present and not self._history.has_forgotten(row)]
        if not unused:
            return frozenset()
        in_files = {row.identity for row in self.stored_rows()}
        if absent := [row for row in unused if row.identity not in in_files]:
            others = f", nor {len(absent) - 1} more of them" if absent[1:] else ""
            raise InputError(
                f"{step.source}, {absent[0].place}: the model does not have this {absent[0].NOUN}{others}."
            )
        return frozenset(row.identity for row in unused)

    def _save_in_place(self) -> list[Record]:
        # Erasing writes a run's report anew, with the taught rows. So it is written again when one of them is undone.
        erases = any(step.forgets for step in self._steps) or bool(self._undone and self._history.forgotten)
        changed = []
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
        if erases or has_forgotten_rows(self._trained, self._history):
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
        if self._undone:
            log.remove(self._history.lessons, self._undone)
        for step in self._steps:
            if step.lesson:
                log.add(step.lesson)
            if step.lesson and step.forgets:
                write_forgetting(log, step.given, self.predictor, self._lessons())
