"""Writing a folder that is made from another: whole or not at all, and never over anything."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamodules.io.errors import InputError


def check_new_folder(out: Path, source: Path) -> None:
    if out.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{out} is in {source}, which is never changed. Choose another folder.")
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise InputError(f"{out} exists and is left as it is. Choose a new or empty folder.")


@contextmanager
def new_folder(out: Path, source: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `out` once it is written."""
    check_new_folder(out, source)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".writing-") as scratch:
        yield (folder := Path(scratch, out.name))
        if out.exists():
            out.rmdir()
        folder.rename(out)
