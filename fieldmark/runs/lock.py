"""The lock on a run folder, which keeps a second process from training there."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError

log = logging.getLogger(__name__)

LOCK, LEASE = ".lock", ".lease"
LEASE_SECONDS = 30.0


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock is freed when its process ends, however that happens."""
    from filelock import Timeout  # which a server of exports does not have

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = _acquired(folder)
    except Timeout:
        raise InputError(
            f"{folder} is in use by a run that is still going. Stop it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _acquired(folder: Path) -> Any:
    """Where the file system has no `flock`, it is a lease: a file that its holder keeps touching."""
    from filelock import FileLock, SoftFileLease, Timeout

    try:
        return FileLock(folder / LOCK, blocking=False, fallback_to_soft=False).acquire().lock
    except Timeout:
        raise
    except OSError:
        if (folder / LEASE).exists():
            log.info(f"Waiting up to {LEASE_SECONDS:.0f} seconds, to see whether a run is still going in {folder}.")
        return SoftFileLease(folder / LEASE, lease_duration=LEASE_SECONDS).acquire(timeout=1.1 * LEASE_SECONDS).lock
