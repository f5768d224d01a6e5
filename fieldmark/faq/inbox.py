"""The messages that a served FAQ did not answer, each kept until its time is up or it is forgotten.

The file lies beside the model's folder. So a model that is handed on carries no message, and one that replaces it
finds them all.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fieldmark.evidence.lessons import History
from fieldmark.evidence.rows import identity_of
from fieldmark.faq.entries import Entry
from fieldmark.io.database import transaction

SUFFIX = ".inbox.db"
FORMAT = 1
MOST_MESSAGES = 2000  # different ones; the oldest make room
DAY = 86400
TABLE = "messages (identity TEXT PRIMARY KEY, question TEXT, count INTEGER, seen REAL, until REAL)"


class Message(NamedTuple):
    question: str
    times: int  # how often it was asked


class Inbox:
    """Only `add` makes the file."""

    def __init__(self, model: Path) -> None:
        self.path = model.with_name(model.name + SUFFIX)

    def add(self, questions: Iterable[str], days: float) -> None:
        """Keep each for so many days from now. No earlier message is kept longer than that either."""
        now, keep = time.time(), days * DAY
        self.path.touch(mode=0o600)
        with self._writing() as connection:
            connection.executemany(
                "INSERT INTO messages VALUES (?, ?, 1, ?, ?) ON CONFLICT DO UPDATE "
                "SET count = count + 1, seen = excluded.seen, until = excluded.until",
                [(identity_of([question]), question, now, now + keep) for question in questions],
            )
            connection.execute("UPDATE messages SET until = seen + ?1 WHERE until > seen + ?1", (keep,))
            oldest = "SELECT rowid FROM messages ORDER BY seen DESC, rowid DESC LIMIT -1 OFFSET ?"
            connection.execute(f"DELETE FROM messages WHERE rowid IN ({oldest})", (MOST_MESSAGES,))

    def messages(self) -> list[Message]:
        """The latest first."""
        if not self.path.exists():
            return []
        with self._writing() as connection:
            found = connection.execute("SELECT question, count FROM messages ORDER BY seen DESC, rowid DESC")
            return list(map(Message._make, found))

    def remove(self, questions: Iterable[str]) -> list[bool]:
        """Whether each was there."""
        if not self.path.exists():
            return [False for _ in questions]
        with self._writing() as connection:
            delete = "DELETE FROM messages WHERE identity = ?"
            return [bool(connection.execute(delete, (identity_of([each]),)).rowcount) for each in questions]

    def purge(self, history: History) -> list[Message]:
        """Remove the messages whose time is up, and those that the model has forgotten. Returns the others."""
        messages = self.messages()
        if gone := {each.question for each in messages if history.has_forgotten(Entry(0, each.question))}:
            self.remove(gone)
        return [each for each in messages if each.question not in gone]

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """Whatever is done next, the messages whose time is up go first."""
        with transaction(self.path, FORMAT, writing=True) as connection:
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                connection.execute(f"CREATE TABLE {TABLE}")
                connection.execute(f"PRAGMA user_version = {FORMAT}")
            connection.execute("DELETE FROM messages WHERE until <= ?", (time.time(),))
            yield connection
