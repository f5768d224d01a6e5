"""One SQLite transaction, for the files that several processes write and that may hold a person's words."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fieldmark.io.errors import InputError

PATIENCE = 120  # seconds that a writer waits for another


@contextmanager
def transaction(path: Path, newest_format: int, *, writing: bool) -> Iterator[sqlite3.Connection]:
    """All of its changes are kept, or none. The file's format is its `user_version`."""
    address = f"{path.resolve().as_uri()}?mode={'rwc' if writing else 'rw'}"  # `rw` also opens a read-only file
    try:
        with closing(sqlite3.connect(address, PATIENCE, isolation_level=None, uri=True)) as connection:
            connection.execute("PRAGMA secure_delete = ON")  # deleted text is overwritten, in free pages too
            connection.execute("PRAGMA synchronous = EXTRA")  # a commit outlasts a power cut
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > newest_format:
                raise InputError(f"{path} was written by a newer Fieldmark (format {found}). Upgrade.")
            yield connection
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be {'written' if writing else 'read'}: {error}.") from None
