"""SLURM's warning that a job's time is running out, and the job's next start."""

import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from lightning.fabric.plugins.environments.slurm import SLURMEnvironment

from fieldmark.io.store import cache_root
from fieldmark.runs.stage_files import DONE

log = logging.getLogger(__name__)

NO_PROGRESS = (
    "The job has saved nothing since it was restarted, so it is not requeued again. "
    "Raise its time limit, and repeat it with --resume."
)


def job_id() -> str | None:
    """As `scontrol` wants it. It stays the same when the job is requeued."""
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        return f"{array}_{os.environ.get('SLURM_ARRAY_TASK_ID')}"
    return os.environ.get("SLURM_JOB_ID")


def was_requeued() -> bool:
    return job_id() is not None and os.environ.get("SLURM_RESTART_COUNT", "0") != "0"


def is_batch_script() -> bool:
    """Whether sbatch's script started this process without `srun`. It is then alone, whatever SLURM_NTASKS says."""
    return os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ


@contextmanager
def requeue_on_signal(home: Path) -> Iterator[None]:
    """On SIGUSR1 the first task requeues the job, and all work on until SLURM stops them.

    Nothing is saved at the signal: it may reach the ranks at different steps, and the last checkpoint is whole.
    `home` holds the job's runs. Inside a sweep's call, a run's own changes nothing.
    """
    is_wanted = SLURMEnvironment.detect() and threading.current_thread() is threading.main_thread()
    if not is_wanted or getattr(signal.getsignal(signal.SIGUSR1), "func", None) is _requeue:
        yield
        return
    previous = signal.signal(signal.SIGUSR1, partial(_requeue, home, time.time()))
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, previous)


def _has_saved(home: Path, since: float) -> bool:
    """Whether a checkpoint, a finished stage or a part of the feature cache was written."""
    saved = *home.rglob("last.ckpt"), *home.rglob(DONE), *cache_root().glob("v*/*/")
    return any(path.stat().st_mtime > since for path in saved)


def _requeue(home: Path, started: float, *_: object) -> None:
    job = job_id()
    if job is None or int(os.environ.get("SLURM_PROCID", 0)):
        return
    if was_requeued() and not _has_saved(home, started):  # it would start from the same place for ever
        log.warning(NO_PROGRESS)
        return
    try:
        subprocess.run(["scontrol", "requeue", job], check=True)
        log.info(f"Job {job} is requeued, and will go on from its last checkpoint.")
    except (OSError, subprocess.CalledProcessError) as error:
        log.warning(f"Job {job} could not be requeued ({error}). If it is stopped, repeat it with --resume.")
