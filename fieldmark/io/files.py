"""Finding, fingerprinting and safely writing files."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError, first_line, suggest
from fieldmark.io.scratch import FILE, scratch_file, scratch_folder


def existing(name: str | Path) -> Path:
    """The path, if something is there."""
    path = Path(name).expanduser()
    if path.exists():
        return path
    siblings = [sibling.name for sibling in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggest(path.name, siblings)
    raise InputError(f"{path} does not exist.{' ' + hint if hint.startswith('Did') else ''}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once written, so that a crash never leaves half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_file(path)
    try:
        with writing(path):
            yield scratch
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make an OSError name `path`. A full disk names no file, and a scratch file's name tells the user nothing."""
    try:
        yield
    except OSError as error:
        if error.filename and not str(error.filename).endswith(FILE):
            raise
        raise OSError(error.errno, error.strerror or first_line(error), str(path)) from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(existing(path).read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from None


def digest(*values: Any) -> str:
    """32 hex digits that stand for any JSON values, the same on every machine."""
    return hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=16).hexdigest()


def seed_from(*values: Any) -> int:
    """A 32-bit seed. Unlike `seed + epoch`, different values never share a random stream."""
    return int(digest(*values)[:8], 16)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return content_digest(file)


def content_digest(file: BufferedReader | BytesIO) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def file_stamp(path: Path) -> tuple[int, ...] | None:
    """Changes whenever the file is written or replaced. None if it is not there."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def check_new_folder(out: Path, source: Path) -> None:
    real = out.resolve()  # `absent/../taken` does not exist, and yet is `taken`
    if real.is_relative_to(source.resolve()):
        raise InputError(f"{out} is in {source}, which is never changed. Choose another folder.")
    if real.is_file() or (real.is_dir() and any(real.iterdir())):
        raise InputError(f"{out} exists and is left as it is. Choose a new or empty folder.")


@contextmanager
def new_folder(out: Path, source: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `out` once it is written."""
    check_new_folder(out, source)
    out = out.resolve()
    with scratch_folder(out.parent) as scratch:
        yield (folder := scratch / out.name)
        if out.exists():
            out.rmdir()
        folder.rename(out)


def timestamp(seconds: float | None = None) -> str:
    """That time, or now, in ISO format with its zone."""
    return (
        datetime.fromtimestamp(time.time() if seconds is None else seconds).astimezone().isoformat(timespec="seconds")
    )
