"""Hidden files and folders for work that is not complete yet, and removing those that a killed process left."""

import hashlib
import os
import platform
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

FOLDER = ".writing-"
FILE = ".part"
ABANDONED_AFTER = 24 * 3600  # seconds, where no lock tells whether its writer is alive
HOST = hashlib.sha256(platform.node().encode()).hexdigest()[:8]  # a lock may not be seen from another machine


def scratch_file(path: Path) -> Path:
    """A new name beside `path`."""
    return path.with_name(f".{uuid.uuid4().hex}{FILE}")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder in `parent` that is removed afterwards. So are those that killed processes left there."""
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    with TemporaryDirectory(dir=parent, prefix=f"{FOLDER}{HOST}-") as name, _lock(Path(name)):
        (folder := Path(name, "new")).mkdir()
        yield folder


def remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{FOLDER}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > ABANDONED_AFTER:
                shutil.rmtree(folder)
            elif folder.name.startswith(FOLDER + HOST) and any(folder.iterdir()):  # so its writer took the lock
                with _lock(folder) as is_free:
                    if is_free:
                        shutil.rmtree(folder)


def remove_scratch(folder: Path) -> None:
    """At any depth. The caller makes sure that nobody is writing there."""
    for path in list(folder.rglob(f"{FOLDER}*")):
        shutil.rmtree(path, ignore_errors=True)
    for path in list(folder.rglob(f".{'[0-9a-f]' * 32}{FILE}")):
        path.unlink(missing_ok=True)


@contextmanager
def _lock(folder: Path) -> Iterator[bool]:
    """Yield whether this got the folder's lock. The system frees it when its process ends, however that happens."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    descriptor, is_held = os.open(folder, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        yield is_held
    finally:
        os.close(descriptor)
