"""Every model on a second device, and the command that checks a real one."""

import importlib
import json
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lightning import LightningModule

from fieldmark import lightning_modules
from fieldmark.check_device import command
from fieldmark.check_device.cases import CASES, Case
from fieldmark.runs.config.classes import BUILT_IN
from tests.pretend import device

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow
needs_pretend = pytest.mark.skipif(not device.IS_POSSIBLE, reason="this torch cannot register a device from Python")


def run_module(name, *arguments, folder):
    """In a process of its own, since a registered device stays. Returns its table, and the JSON of its last line."""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(folder)}
    line = [sys.executable, "-m", name, *arguments]
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout + done.stderr
    *table, last = done.stdout.splitlines()
    return table, json.loads(last)


def every_lightning_module():
    found = {pkgutil.resolve_name(path) for path in BUILT_IN.values()}
    for module in pkgutil.walk_packages(lightning_modules.__path__, "fieldmark.lightning_modules."):
        found |= {value for value in vars(importlib.import_module(module.name)).values() if isinstance(value, type)}
    ours = {kind for kind in found if issubclass(kind, LightningModule)} - {LightningModule}
    return {f"{kind.__module__}.{kind.__name__}" for kind in ours}


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    """bf16 takes fp16's way through the code, less the gradient scaler, and test_distributed.py trains in it."""
    return run_module("tests.pretend", "--precisions", "fp32", "fp16", folder=tmp_path_factory.mktemp("guard"))


@needs_pretend
def test_every_model_trains_tests_exports_and_infers_on_a_second_device(guard):
    table, _ = guard
    passed = [row.split()[0] for row in table if "1 × pretend" in row and row.endswith("ok")]
    skipped = [row.split()[0] for row in table if "it needs spaCy" in row]
    assert passed == [model for model in CASES if model not in skipped for _ in ("fp32", "fp16")]


@needs_pretend
def test_no_module_escapes_the_second_device(spacy_model, guard):
    escaped = every_lightning_module() - set(guard[1]["exercised"])
    # It holds no tensor, and only starts a checker in each spawned process, which the pretend device cannot reach.
    escaped.discard("fieldmark.captions.sharded.ShardedCheck")
    assert not escaped, "give each a case in fieldmark/check_device/cases.py"


@needs_pretend
def test_the_gradient_scaler_finds_a_scale(guard):
    scales = guard[1]["loss_scales"]
    assert scales and min(scales) >= 1


@needs_pretend
def test_planted_mistakes_are_caught(tmp_path):
    _, failures = run_module("tests.pretend.mistakes", folder=tmp_path)
    assert failures.pop("none") is None
    assert "differ from the CPU's" in failures.pop("silently other features")
    assert len(failures) == 5
    assert all(device.NAME in failure.splitlines()[0] for failure in failures.values()), failures


@pytest.mark.skipif(torch.accelerator.is_available(), reason="needs a machine with no GPU")
def test_with_no_gpu_the_command_says_so_and_checks_the_cpu(capsys):
    command.main(["--models", "qa-fine-tuned", "--precisions", "bf16", "fp16"])
    said = capsys.readouterr().out
    assert "finds no GPU" in said and "No GPU was checked" in said
    results = [(row.split()[1], row.endswith("ok"), "skipped" in row) for row in said.splitlines() if "× cpu" in row]
    assert results == [("1", True, False), ("1", False, True), ("2", True, False), ("2", False, True)]
    with pytest.raises(SystemExit, match="Cannot use the device 'cuda'"):
        command.main(["--accelerator", "cuda"])


def test_a_failure_is_named_with_its_log_and_ends_in_an_error(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setitem(
        CASES, "qa", lambda _: Case(["qa/custom", "data.train=absent.csv"], 8, "encoder.precision", [], [])
    )
    with pytest.raises(SystemExit, match=r"qa on 1 × cpu in fp32: .*absent\.csv"):
        command.main(["--accelerator", "cpu", "--models", "qa", "--precisions", "fp32", "--devices", "1"])
    assert "FAILED" in capsys.readouterr().out
    assert "Traceback" in next(tmp_path.rglob("log.txt")).read_text()
