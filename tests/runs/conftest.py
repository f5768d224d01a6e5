import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.runs.toy import write_experiment


@pytest.fixture
def toy():
    """The command that runs the toy experiment. Unbroken, it ends with a test/value of 20."""
    return write_experiment()


@pytest.fixture
def stop_at(cli, monkeypatch):
    """Run a toy command that fails in the middle of an epoch."""

    def run(epoch, *arguments):
        with monkeypatch.context() as patch:
            patch.setenv("TOY_STOP_AT", str(epoch))
            assert cli(*arguments, fails=True).code == 3

    return run


@pytest.fixture
def start():
    """Start the real command without waiting for it. What is still going at the test's end is killed."""
    started = []

    def call(*arguments, **environment):
        line = [sys.executable, "-m", "fieldmark", *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(line, env=os.environ | environment, text=True, **pipes))
        return started[-1]

    yield call
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def wait_for():
    """The files that match a pattern, once there are `count` of them."""

    def wait(pattern, count=1):
        deadline = time.monotonic() + 300
        while len(found := sorted(Path().glob(pattern))) < count:
            assert time.monotonic() < deadline, f"no {pattern}"
            time.sleep(0.05)
        return found

    return wait
