"""Lessons: what a model was taught after training, as a history in memory and as a log beside the model.

A model is its trained evidence with the history replayed on it. So a lesson costs one small write, and undoing it
deletes it from the log. The log is SQLite, which makes each write atomic and lets one process write at a time.
"""

import hashlib
import json
import secrets
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import TypedDict

from fieldmark.evidence.rows import R, Record, Row, with_taught
from fieldmark.io.database import transaction
from fieldmark.io.files import digest, timestamp

LOG = "lessons.db"
FORMAT = 1
TABLES = (
    "about (salt TEXT, revision TEXT)",
    "lessons (number INTEGER PRIMARY KEY AUTOINCREMENT, summary TEXT, is_final INTEGER, metric TEXT)",
    "rows (lesson INTEGER, identity TEXT, fields TEXT)",
    "answers (lesson INTEGER, label TEXT, answer TEXT)",
    "vectors (lesson INTEGER, name TEXT, vector BLOB)",
    "forgotten (hash TEXT PRIMARY KEY)",
)
UNDONE = "undone "  # in `forgotten`, this and an id stand for a lesson that was taken back


class LessonSummary(TypedDict):
    """When a lesson was taught, from where, and how many rows it changed."""

    time: str
    source: str
    added: int
    corrected: int
    forgotten: int


@dataclass(frozen=True)
class Lesson:
    """One call of `teach` or `forget` that changed something.

    Attributes:
        rows: The rows that it added or corrected, by identity, as `Row.saved` gives them.
        answers: The labels that it gave a new answer, in a task whose labels have one. For photos, its notes
            on cells.
        vectors: What the encoder computed for it, so that replaying it needs no encoder.
        metric: A hash of the trained weights that those vectors hold for.
        is_final: Whether it cannot be undone.
        number: Its place in the log, once it is there.
        id: Stays the same in copies, in exports, and in a model that takes the lesson over.
    """

    summary: LessonSummary
    rows: Mapping[str, Record] = field(default_factory=dict)
    answers: Mapping[str, str] = field(default_factory=dict)
    vectors: Mapping[str, np.ndarray] = field(default_factory=dict)
    metric: str = ""
    is_final: bool = False
    number: int | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))


def derived_id(summary: LessonSummary, number: int) -> str:
    """For a lesson that was stored without an id."""
    return digest({**summary, "time": None}, number)[:16]


def summarise_lesson(source: str, *, added: int = 0, corrected: int = 0, forgotten: int = 0) -> LessonSummary:
    return LessonSummary(time=timestamp(), source=source, added=added, corrected=corrected, forgotten=forgotten)


@dataclass(frozen=True)
class History:
    """A model's lessons, the oldest first. Of a forgotten row it holds only a salted hash.

    A hash that was taken over from another model begins with that model's salt and a space.
    """

    lessons: Sequence[Lesson] = ()
    forgotten: frozenset[str] = frozenset()
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    revision: str | None = None  # changes with every write to the log; None if there is no log
    undone: frozenset[str] = frozenset()  # the ids of lessons that were taken back, so that no takeover restores them

    @cached_property
    def identities(self) -> set[str]:
        return {identity for lesson in self.lessons for identity in lesson.rows}

    @property
    def answers(self) -> dict[str, str]:
        return {label: answer for lesson in self.lessons for label, answer in lesson.answers.items()}

    def taught(self, kind: type[R]) -> list[R]:
        return [kind.from_saved(row) for lesson in self.lessons for row in lesson.rows.values()]

    def vectors(self, metric: str) -> dict[str, np.ndarray]:
        """Those that hold for the model with this metric. After training again, none do."""
        return {name: own for each in self.lessons if each.metric == metric for name, own in each.vectors.items()}

    def has_forgotten(self, row: Row) -> bool:
        """Whether the row was forgotten, and has not been taught again since."""
        if not self.forgotten or row.identity in self.identities:
            return False
        others = (f"{salt} {salted_hash(salt, row.identity)}" for salt in self._other_salts)
        return not self.forgotten.isdisjoint([salted_hash(self.salt, row.identity), *others])

    def forgotten_for(self, salt: str) -> set[str]:
        """`forgotten`, as a history with that salt holds it."""
        return {(mark if " " in mark else f"{self.salt} {mark}").removeprefix(f"{salt} ") for mark in self.forgotten}

    @cached_property
    def _other_salts(self) -> set[str]:
        return {mark.partition(" ")[0] for mark in self.forgotten if " " in mark}

    def applied_to(self, rows: Sequence[R], kind: type[R]) -> tuple[list[R], list[R]]:
        """For training: a file's rows as the lessons leave them, and the taught rows that the file lacks."""
        rows = [row for row in rows if not self.has_forgotten(row)]
        return with_taught(rows, kind.replayed(self.taught(kind), rows, self.answers))

    def without(self, ids: Collection[str]) -> "History":
        return replace(self, lessons=[lesson for lesson in self.lessons if lesson.id not in ids])


def salted_hash(salt: str, identity: str) -> str:
    return hashlib.blake2b(identity.encode(), key=bytes.fromhex(salt), digest_size=16).hexdigest()


def read_history(folder: Path) -> History | None:
    """None if the folder has no log. Nothing is written."""
    if not (folder / LOG).exists():
        return None
    with transaction(folder / LOG, FORMAT, writing=False) as connection:
        return LessonLog(connection).read()


def read_revision(folder: Path) -> str | None:
    """The `revision` of `read_history`, without reading the lessons."""
    if not (folder / LOG).exists():
        return None
    with transaction(folder / LOG, FORMAT, writing=False) as connection:
        return LessonLog(connection).revision


@contextmanager
def writing_lessons(folder: Path) -> Iterator["LessonLog"]:
    """The folder's log, which no other process can write meanwhile. All of the changes are kept, or none."""
    with transaction(folder / LOG, FORMAT, writing=True) as connection:
        yield LessonLog(connection)


def write_history(folder: Path, history: History) -> None:
    """Give a new folder the lessons of another."""
    if history.lessons:
        with writing_lessons(folder) as log:
            log.start(history)


class LessonLog:
    """The log, inside one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.sql = connection.execute
        self.sql_for_each = connection.executemany

    @property
    def revision(self) -> str | None:
        """None until the log is started."""
        is_started = self.sql("PRAGMA user_version").fetchone()[0]
        return self.sql("SELECT revision FROM about").fetchone()[0] if is_started else None

    def read(self) -> History | None:
        if not (revision := self.revision):
            return None
        rows, answers, vectors = (self._by_lesson(table) for table in ("rows", "answers", "vectors"))
        lessons = []
        for number, about, is_final, metric in self.sql("SELECT * FROM lessons ORDER BY number").fetchall():
            summary = json.loads(about)
            lesson = Lesson(
                summary,
                {identity: json.loads(saved) for identity, saved in rows.get(number, [])},
                dict(answers.get(number, [])),
                {name: np.frombuffer(vector, "<f4") for name, vector in vectors.get(number, [])},
                metric,
                bool(is_final),
                number,
                summary.pop("id", None) or derived_id(summary, number),
            )
            lessons.append(lesson)
        marks = {mark for (mark,) in self.sql("SELECT hash FROM forgotten")}
        forgotten = frozenset(mark for mark in marks if not mark.startswith(UNDONE))
        undone = frozenset(mark.removeprefix(UNDONE) for mark in marks - forgotten)
        return History(lessons, forgotten, self._salt(), revision, undone)

    def start(self, history: History) -> None:
        """Make the tables of a log that has none, and fill them."""
        for table in TABLES:
            self.sql(f"CREATE TABLE {table}")
        self.sql(f"PRAGMA user_version = {FORMAT}")
        self.sql("INSERT INTO about VALUES (?, ?)", (history.salt, secrets.token_hex(8)))
        self.mark([*history.forgotten, *(UNDONE + each for each in history.undone)])
        for lesson in history.lessons:
            self.add(lesson)

    def add(self, lesson: Lesson) -> None:
        values = lesson.number, json.dumps({**lesson.summary, "id": lesson.id}), lesson.is_final, lesson.metric
        number = self.sql("INSERT INTO lessons VALUES (?, ?, ?, ?)", values).lastrowid
        parts: dict[str, Mapping[str, str | bytes]] = {
            "rows": {identity: json.dumps(row, ensure_ascii=False) for identity, row in lesson.rows.items()},
            "answers": lesson.answers,
            "vectors": {name: vector.astype("<f4").tobytes() for name, vector in lesson.vectors.items()},
        }
        for table, part in parts.items():
            self.sql_for_each(f"INSERT INTO {table} VALUES (?, ?, ?)", [(number, *item) for item in part.items()])
        self._touch()

    def remove(self, lessons: Iterable[Lesson], ids: Collection[str]) -> None:
        """Undo those of the log's `lessons` that have these ids."""
        numbers = [(lesson.number,) for lesson in lessons if lesson.id in ids]
        self.sql_for_each("DELETE FROM lessons WHERE number = ?", numbers)
        for table in ("rows", "answers", "vectors"):
            self.sql_for_each(f"DELETE FROM {table} WHERE lesson = ?", numbers)
        self.mark(UNDONE + each for each in ids)
        self._touch()

    def forget(
        self,
        identities: Iterable[str],
        labels: Collection[object],
        answers: Collection[object],
        vectors: Collection[str],
    ) -> None:
        """Take these rows out of every lesson. Only rows with one of the `labels`, and what is named, stay."""
        salt, gone = self._salt(), set(identities)
        self.mark(salted_hash(salt, each) for each in gone)
        stays: dict[str, Callable[[str, Any], bool]] = {
            "rows": lambda identity, saved: identity not in gone and json.loads(saved)["label"] in labels,
            "answers": lambda name, _: name in answers,
            "vectors": lambda name, _: name in vectors,
        }
        for table, is_kept in stays.items():
            found = self.sql(f"SELECT rowid, * FROM {table}").fetchall()
            dropped = [(place,) for place, _, key, value in found if not is_kept(key, value)]
            self.sql_for_each(f"DELETE FROM {table} WHERE rowid = ?", dropped)
        self._touch()

    def _by_lesson(self, table: str) -> dict[int, list[tuple[str, Any]]]:
        found: dict[int, list[tuple[str, Any]]] = {}
        for lesson, key, value in self.sql(f"SELECT * FROM {table} ORDER BY rowid"):
            found.setdefault(lesson, []).append((key, value))
        return found

    def mark(self, marks: Iterable[str]) -> None:
        """Add to what was taken back: hashes of rows, and ids of lessons."""
        self.sql_for_each("INSERT OR IGNORE INTO forgotten VALUES (?)", [(mark,) for mark in marks])

    def _salt(self) -> str:
        return self.sql("SELECT salt FROM about").fetchone()[0]

    def _touch(self) -> None:
        self.sql("UPDATE about SET revision = ?", (secrets.token_hex(8),))
