"""SLURM's environment, with a stub `scontrol`, and the signals that stop several processes."""

import errno
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from fieldmark.runs import lock
from tests.runs.toy import write_experiment

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs Unix signals")

TWO = ["trainer.devices=2", "trainer.strategy=ddp"]


@pytest.fixture
def srun():
    """The variables that `srun` gives one of a job's tasks. `scontrol` writes its arguments to the file `requeued`."""
    Path("bin").mkdir()
    Path("bin/scontrol").write_text('#!/bin/sh\necho "$@" >> requeued\n')
    Path("bin/scontrol").chmod(0o755)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]

    def variables(task, tasks, **more):
        job = {"JOB_ID": 77, "JOB_NAME": "train", "STEP_ID": 0, "NNODES": 1, "NODEID": 0, "NODELIST": "127.0.0.1"}
        own = {"NTASKS": tasks, "NTASKS_PER_NODE": tasks, "PROCID": task, "LOCALID": task}
        others = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
        others["PATH"] = f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}"
        return others | {f"SLURM_{name}": str(value) for name, value in (job | own | more).items()}

    return variables


@pytest.fixture
def set_all(monkeypatch):
    return lambda variables: [monkeypatch.setenv(name, value) for name, value in variables.items()]


@pytest.mark.slow
def test_two_tasks_are_warned_requeued_and_resumed(toy, srun, start, wait_for, metrics):
    """The command has neither --out nor --resume."""
    tasks = [start(*toy, *TWO, TOY_WAIT_AT="4", **srun(task, 2)) for task in (0, 1)]
    wait_for("waiting-*", 2)
    for task in tasks:
        task.send_signal(signal.SIGUSR1)
    wait_for("requeued")
    for task in tasks:
        task.terminate()
    assert [task.wait(120) for task in tasks] == [143, 143]
    assert Path("requeued").read_text() == "requeue 77\n"
    (run,) = Path("runs/toy").glob("2*")
    best = (run / "grow/checkpoints/best.ckpt").stat().st_mtime_ns

    tasks = [start(*toy, *TWO, **srun(task, 2, RESTART_COUNT=1)) for task in (0, 1)]
    (first, errors), (second, _) = (task.communicate(timeout=300) for task in tasks)
    assert [task.returncode for task in tasks] == [0, 0], errors
    assert ("test/value" in first, second) == (True, "")
    assert list(Path("runs/toy").glob("2*")) == [run]
    assert (run / "grow/checkpoints/best.ckpt").stat().st_mtime_ns == best
    assert metrics(run)["test/value"] == 20


def test_a_run_that_outlives_the_warning_exports_its_best_epoch(cli, toy, srun, set_all, metrics, monkeypatch):
    def warn(module, batch, index):
        if (module.current_epoch, index) == (0, 1):
            signal.raise_signal(signal.SIGUSR1)

    monkeypatch.setattr("tests.runs.toy.Grow.on_train_batch_start", warn)
    set_all(srun(0, 1, ARRAY_JOB_ID=70, ARRAY_TASK_ID=7))
    cli(*toy, "--out", "run")
    assert Path("requeued").read_text() == "requeue 70_7\n"
    assert metrics("run")["test/value"] == 20


def test_a_requeued_job_keeps_its_work_and_ignores_lightnings_checkpoint(cli, toy, srun, set_all, stop_at, metrics):
    set_all(srun(0, 1))
    stop_at(4, *toy, "--out", "run", "--overwrite")
    shutil.copy("run/grow/checkpoints/last.ckpt", "run/grow/hpc_ckpt_1.ckpt")  # as format 1 left one
    begun = Path("run/run.json").read_text()
    set_all(srun(0, 1, RESTART_COUNT=1))
    cli(*toy, "--out", "run", "--overwrite")
    assert (Path("run/run.json").read_text(), metrics("run")["test/value"]) == (begun, 20)
    set_all(srun(0, 1, RESTART_COUNT=1, JOB_ID=78))
    assert "already holds a run" in cli(*toy, "--out", "run", fails=True).err


@pytest.mark.parametrize(("tasks", "devices"), [(2, 1), (1, 2), (4, 2)])
def test_tasks_must_match_devices(cli, toy, srun, set_all, tasks, devices):
    set_all(srun(0, tasks))
    assert f"srun started {tasks} of this" in cli(*toy, f"trainer.devices={devices}", fails=True).err
    assert not Path("runs").exists()


def test_other_ways_to_start_copies_of_one_job(cli, toy, srun, set_all, monkeypatch):
    set_all(srun(0, 2))
    monkeypatch.delenv("SLURM_NTASKS_PER_NODE")
    assert "--ntasks-per-node=2" in cli(*toy, fails=True).err
    set_all({"TORCHELASTIC_RUN_ID": "1", "WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"})
    assert "torchrun started 2" in cli(*toy, fails=True).err


def test_a_batch_script_without_srun_is_one_process(cli, toy, srun, set_all, monkeypatch):
    set_all(srun(0, 2) | {"ENVIRONMENT": "BATCH"})
    monkeypatch.delenv("SLURM_STEP_ID")
    assert "Put srun before" in cli(*toy, *TWO, fails=True).err
    assert "test/value" in cli(*toy).out


@pytest.mark.slow
def test_sigterm_to_the_first_of_two_ranks_ends_both(toy, start, wait_for):
    first = start(*toy, *TWO, "--out", "run", TOY_WAIT_AT="2")
    _, second = (int(path.name.rpartition("-")[2]) for path in wait_for("waiting-*", 2))
    first.terminate()
    _, errors = first.communicate(timeout=120)
    assert (first.returncode, "Traceback" in errors) == (143, False)
    with pytest.raises(ProcessLookupError):
        os.kill(second, 0)


def test_a_restart_that_saves_nothing_is_not_requeued_again(cli, toy, srun, set_all, stop_at, monkeypatch):
    warned_at = []

    def warn(module, batch, index):
        if (module.current_epoch, index) in warned_at:
            signal.raise_signal(signal.SIGUSR1)

    monkeypatch.setattr("tests.runs.toy.Grow.on_train_batch_start", warn)
    set_all(srun(0, 1))
    stop_at(2, *toy, "--out", "run")
    set_all(srun(0, 1, RESTART_COUNT=1))
    warned_at.append((1, 1))
    stop_at(2, *toy, "--out", "run")
    assert not Path("requeued").exists()
    warned_at[:] = [(2, 1)]
    cli(*toy, "--out", "run")
    assert Path("requeued").read_text() == "requeue 77\n"


@pytest.mark.parametrize("reason", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
@pytest.mark.slow
def test_without_flock_a_live_job_keeps_its_run_and_a_dead_one_loses_it(cli, toy, stop_at, monkeypatch, reason):
    def unsupported(*_):
        raise OSError(reason, os.strerror(reason))

    monkeypatch.setattr("fcntl.flock", unsupported)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.5)
    stop_at(2, *toy, "--out", "run")
    with lock.locked(Path("run")):
        assert "is in use" in cli(*toy, "--out", "run", "--resume", fails=True).err
        left = Path("run", lock.LEASE).read_text()
    Path("run", lock.LEASE).write_text(left.replace(socket.gethostname(), "another-node"))
    assert "test/value" in cli(*toy, "--out", "run", "--resume").out


@pytest.mark.slow
def test_ranks_wait_for_the_first_ones_export_as_long_as_it_takes(command, toy):
    Path("waiting.py").write_text(
        "import datetime, torch\nfrom tests.runs import toy\nOnes, Scale = toy.Ones, toy.Scale\n"
        "class Grow(toy.Grow):\n"
        "    def export(self, folder):\n"
        "        backend = torch.distributed.group.WORLD._get_backend(torch.device('cpu'))\n"
        "        assert backend.options._timeout >= datetime.timedelta(days=1)\n"
        "        super().export(folder)\n"
    )
    result = command(*write_experiment("waiting"), *TWO)
    assert result.code == 0, result.err
