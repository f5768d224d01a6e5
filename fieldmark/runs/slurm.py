"""SLURM's warning that a job's time is running out, and the job's next start."""

import logging
import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lightning.fabric.plugins.environments.slurm import SLURMEnvironment

log = logging.getLogger(__name__)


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
def requeue_on_signal() -> Iterator[None]:
    """On SIGUSR1 the first task requeues the job, and all work on until SLURM stops them.

    Nothing is saved at the signal: it may reach the ranks at different steps, and the last checkpoint is whole.
    """
    if not SLURMEnvironment.detect() or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGUSR1, _requeue)
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, previous)


def _requeue(*_: object) -> None:
    job = job_id()
    if job is None or int(os.environ.get("SLURM_PROCID", 0)):
        return
    try:
        subprocess.run(["scontrol", "requeue", job], check=True)
        log.info(f"Job {job} is requeued, and will go on from its last checkpoint.")
    except (OSError, subprocess.CalledProcessError) as error:
        log.warning(f"Job {job} could not be requeued ({error}). If it is stopped, repeat it with --resume.")
