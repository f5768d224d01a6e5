"""Crashes, and resuming after them."""

import errno
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import wandb
import yaml
from safetensors.torch import load_file

from fieldmark.runs.checkpoints import SafeCheckpoints
from tests.standins import qa_rows, write_csv

DIE_IN_THIRD_EPOCH = """
import os, signal, sys
from fieldmark.cli.main import main
from fieldmark.lightning_modules import MemoryQA

def die(self, batch, index):
    if (self.current_epoch, index) == (2, 1):
        os.kill(os.getpid(), {})

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell starts its children deaf to it
MemoryQA.on_train_batch_start = die
main(sys.argv[1:])
"""


def assert_same_run(run, unbroken):
    for name in ("metrics.json", "qa/history.json"):
        assert json.loads(Path(run, name).read_text()) == json.loads((unbroken / name).read_text())
    ours, theirs = (load_file(Path(folder, "qa/export/evidence.safetensors")) for folder in (run, unbroken))
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.slow
def test_a_killed_run_resumes_to_the_unbroken_result(cli, tiny, trained, kill):
    line = [sys.executable, "-c", DIE_IN_THIRD_EPOCH.format(int(kill)), "run", *tiny]
    died = subprocess.run(line, capture_output=True, text=True)
    assert died.returncode
    assert "Traceback" not in died.stderr
    assert torch.load("runs/qa-custom/latest/qa/checkpoints/last.ckpt", weights_only=True)["epoch"] == 1
    assert "--resume" in cli("trace", "runs/qa-custom/latest", fails=True).err
    cli("run", *tiny, "--resume")
    assert_same_run("runs/qa-custom/latest", trained)


KILL_AT_CALL = """
import os, pydoc, signal, sys
from fieldmark.cli.main import main

owner, name, left = pydoc.locate("{}"), "{}", {}
real = getattr(owner, name)

def dying(*arguments, **options):
    global left
    result, left = real(*arguments, **options), left - 1
    return result if left else os.kill(os.getpid(), signal.SIGKILL)

setattr(owner, name, dying)
main(sys.argv[1:])
"""


def kill_after(owner, name, calls, *arguments):
    line = [sys.executable, "-c", KILL_AT_CALL.format(owner, name, calls), *map(str, arguments)]
    assert subprocess.run(line, capture_output=True).returncode == -signal.SIGKILL


@pytest.mark.slow
def test_killed_in_the_cache_and_then_in_a_checkpoint(cli, tiny_birds, explained, metrics, monkeypatch):
    """The second death comes before the critic's second checkpoint has replaced its first."""
    monkeypatch.setenv("FIELDMARK_CACHE", "cold")
    monkeypatch.delenv("WANDB_SERVICE", raising=False)  # this process's, which would outlive the killed ones
    line = ["run", *tiny_birds, "wandb.mode=offline", "--out", "run", "--resume"]
    kill_after("fieldmark.io.store.FeatureStore", "_write", 2, *line)
    kept = {path: path.stat().st_mtime_ns for path in Path("cold").rglob("*.safetensors")}
    assert len(kept) == 2
    kill_after("torch", "save", 6 + 5 + 14 + 2, *line)  # the epochs of regions, reward, explainer and critic
    finished = Path("run/explainer/done.json").stat().st_mtime_ns
    assert torch.load("run/critic/checkpoints/last.ckpt", weights_only=True)["epoch"] == 0
    cli(*line)
    assert metrics("run") == pytest.approx(metrics(explained), abs=1e-4)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert Path("run/explainer/done.json").stat().st_mtime_ns == finished
    logs = [path.name for path in Path("run/wandb").glob("offline-run-*/*.wandb")]
    assert logs == [f"run-{json.loads(Path('run/run.json').read_text())['id']}.wandb"] * 3


@pytest.mark.slow
def test_two_runs_fill_one_cache_at_once(command, tiny, trained, metrics):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda out: command("run", *tiny, "--out", out, FIELDMARK_CACHE="cold"), "ab"))
    assert [result.code for result in results] == [0, 0]
    assert metrics("a") == metrics("b")


def test_wandb_going_away_costs_nothing(cli, tiny, trained, monkeypatch):
    def gone(*_, **__):
        raise BrokenPipeError("the service is gone")

    for method in ("log", "finish"):
        monkeypatch.setattr(wandb.Run, method, gone)
    assert cli("run", *tiny, "wandb.mode=offline", "--out", "run").err.count("W&B has stopped") == 1
    assert_same_run("run", trained)
    monkeypatch.undo()
    wandb.finish()


@pytest.fixture
def crash(cli, tiny, monkeypatch):
    """Fill the disk while the third epoch's checkpoint is written."""

    def run(*overrides):
        save = SafeCheckpoints.save_checkpoint

        def full(self, checkpoint, *arguments, **options):
            if checkpoint["epoch"] == 2:
                raise OSError(errno.ENOSPC, "No space left on device")
            save(self, checkpoint, *arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(SafeCheckpoints, "save_checkpoint", full)
            assert "Make room" in cli("run", *tiny, *overrides, "--out", "run", fails=True).err

    return run


def test_a_cut_off_checkpoint_is_replaced(cli, tiny, trained, crash):
    crash()
    last = Path("run/qa/checkpoints/last.ckpt")
    last.write_bytes(last.read_bytes()[:999])
    assert "is damaged" in cli("run", *tiny, "--out", "run", "--resume").err
    assert_same_run("run", trained)


def test_a_changed_config_or_file_is_noticed(cli, tiny, crash):
    own = f"data.train={write_csv(Path('own.csv'), qa_rows())}"
    crash(own)
    assert (
        "model.cells was 4 and is now 2"
        in cli("run", *tiny, own, "cells=2", "--out", "run", "--resume", fails=True).err
    )
    write_csv(Path("own.csv"), qa_rows(noise=0.1))
    assert "has changed" in cli("run", *tiny, own, "--out", "run", "--resume", fails=True).err


def test_a_loss_that_is_not_finite(cli, tiny):
    assert "Lower the learning rate" in cli("run", *tiny, "lr=1e30", fails=True).err


@pytest.mark.slow
def test_no_network_for_a_model(command, tiny):
    result = command("run", *tiny, "encoder.name=nobody/nothing", HF_HUB_OFFLINE="1")
    assert result.err.startswith("error: Cannot get the model 'nobody/nothing'")


def test_a_key_that_the_run_lacks_is_left_to_its_default_unless_the_user_changes_it(cli, tiny, trained, crash):
    crash()
    config, manifest = yaml.safe_load(Path("run/config.yaml").read_text()), json.loads(Path("run/run.json").read_text())
    del config["data"]["list_size"], config["origin"], config["plots"], manifest["inputs"]["qa"]["encoder"]
    config["model"]["voters"] = config["stages"]["qa"]["model"]["voters"] = 64  # which was the default
    Path("run/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    Path("run/run.json").write_text(json.dumps(manifest | {"format": 1}))
    line = ["run", *tiny, "--out", "run", "--resume"]
    assert "began without data.list_size" in cli(*line, "data.list_size=3", fails=True).err
    assert "began without trainer.max_steps" in cli(*line, "trainer.max_steps=3", fails=True).err
    cli(*line, "data.list_size=64")
    assert_same_run("run", trained)
