"""The rule on a file that the user asks for: it never takes the place of one of theirs.

A sheet or a corrected copy is always a new file. A page replaces a page of Fieldmark's, which its title tells. A
picture or a choice of rows has no such mark, so the cache keeps a checksum of it. It is replaced while that matches.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic, digest, file_digest, write_text

PAGE_MARK = " · Fieldmark</title>".encode()
PAGE_MARK_WITHIN = 1 << 14  # bytes


def real_path(path: Path) -> Path:
    """Where a write would land. `absent/../a.csv` does not exist, yet is `a.csv` once the folder has been made."""
    return Path(os.path.realpath(path))


def check_new_file(path: Path, *replaceable: str) -> None:
    """Refuse a path that is taken, unless by an unchanged file that `new_file` recorded as one of these kinds."""
    real = real_path(path)
    if not os.path.lexists(real):
        return
    with suppress(OSError):
        if real.is_file() and _record(real).read_bytes() in (_checksum(real, kind).encode() for kind in replaceable):
            return
    raise InputError(f"{path} exists and is left as it is. Choose another name, or delete it.")


def check_page(path: Path) -> None:
    """Refuse a path that is taken by anything but one of Fieldmark's pages."""
    if (real := real_path(path)).is_file():
        with real.open("rb") as file:
            if PAGE_MARK in file.read(PAGE_MARK_WITHIN):
                return
    check_new_file(path)


@contextmanager
def new_file(path: Path, *replaceable: str) -> Iterator[Path]:
    """As `atomic`, for a path that `check_new_file` allows. The file is recorded as the first of the kinds."""
    with atomic(path) as scratch:
        yield scratch
        check_new_file(path, *replaceable)  # last, since a file may have come while this one was made
    if replaceable:
        with suppress(OSError):  # with no cache to write to, the file counts as the user's
            write_text(_record(real_path(path)), _checksum(path, replaceable[0]))


def _record(real: Path) -> Path:
    from fieldmark.io.store import cache_root

    return cache_root() / "written" / digest(str(real))


def _checksum(path: Path, kind: str) -> str:
    return digest(kind, file_digest(path))
