"""One case on one set-up: trained, tested and used by the commands that a user types, and compared with the CPU."""

import io
import json
import os
import subprocess
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from fieldmark.check_device.cases import RUN, Case
from fieldmark.cli.main import main as fieldmark
from fieldmark.io.errors import first_line


@dataclass(frozen=True)
class Precision:
    trainer: str  # Lightning's name
    frozen: str  # the frozen models' number format
    tolerance: float  # of the mean gap between a run's scores on the device and on the CPU in float32


PRECISIONS = {
    "fp32": Precision("32-true", "float32", 0.01),  # CUDA's convolutions and LSTMs may use TF32, which has 11 bits
    "bf16": Precision("bf16-mixed", "bfloat16", 0.1),
    "fp16": Precision("16-mixed", "float16", 0.1),
}
METRIC_TOLERANCE = 0.25  # another device draws other random numbers, and the tiny test sets are coarse
TIME_LIMIT = 600  # seconds for a run on several devices, where a fault is often a hang


@dataclass(frozen=True)
class Setup:
    accelerator: str
    devices: int
    precision: str


REFERENCE = Setup("cpu", 1, "fp32")


@dataclass(frozen=True)
class TrialResult:
    """`metric` and `cpu_metric` are those of the case's metric that fell furthest behind."""

    metric: float | None = None
    cpu_metric: float | None = None
    score_gap: float | None = None
    failure: str | None = None


class CommandFailed(Exception):
    pass


class Trials:
    """Runs one case on any number of set-ups. Each run has a cold feature cache and a log of its own in `folder`."""

    def __init__(self, case: Case, folder: Path) -> None:
        self.case = case
        self.folder = folder

    def run(self, setup: Setup) -> TrialResult:
        batch_size = max(1, (self.case.batch_size or 1) // setup.devices)  # on each device
        try:
            reference = self._train(REFERENCE, batch_size * setup.devices)
            run = self._train(setup, batch_size)
            self._call(["test", str(run), f"trainer.accelerator={setup.accelerator}", "--trust"], run.parent, "cache")
            scores = self._scores(run, setup.accelerator, PRECISIONS[setup.precision].frozen)
            cpu_scores = self._scores(run, "cpu", "float32")
        except CommandFailed as error:
            return TrialResult(failure=str(error))

        ours, theirs = (json.loads((folder / "metrics.json").read_text()) for folder in (run, reference))
        worst = min(self.case.metrics, key=lambda name: ours[name] - theirs[name])
        gaps = [mean(abs(a - b) for a, b in zip(*both, strict=True)) for both in zip(scores, cpu_scores, strict=True)]
        failure = None
        if not ours[worst] >= theirs[worst] - METRIC_TOLERANCE:  # written so that NaN fails
            failure = f"it learnt less than on the CPU ({worst})"
        elif not all(gap <= PRECISIONS[setup.precision].tolerance for gap in gaps):
            failure = "its scores differ from the CPU's"
        return TrialResult(ours[worst], theirs[worst], max(gaps), failure)

    def _train(self, setup: Setup, batch_size: int) -> Path:
        """The run's folder. A run that is there already is not trained again."""
        home = self.folder / f"{setup.accelerator}-{setup.devices}-{setup.precision}-batch-{batch_size}"
        run = home / "run"
        if (run / "metrics.json").exists():
            return run
        precision = PRECISIONS[setup.precision]
        overrides = {
            "trainer.accelerator": setup.accelerator,
            "trainer.devices": setup.devices,
            "trainer.precision": precision.trainer,
            self.case.precision_key: precision.frozen,
            "wandb.mode": "disabled",
        }
        if self.case.batch_size:
            overrides["data.batch_size"] = batch_size
        arguments = [*self.case.experiment, *(f"{key}={value}" for key, value in overrides.items())]
        self._call(["run", *arguments, "--out", str(run), "--overwrite"], home, "cache", apart=setup.devices > 1)
        return run

    def _scores(self, run: Path, device: str, precision: str) -> list[list[float]]:
        """For each of the case's commands, its records' scores."""
        scores = []
        for command, field in self.case.commands:
            arguments = [str(run) if argument == RUN else argument for argument in command]
            arguments += ["--device", device, "--precision", precision, "--json"]
            printed = self._call(arguments, run.parent, f"cache-{device}")
            records = [json.loads(line) for line in printed.splitlines()]
            if errors := [record["error"] for record in records if record.get("error")]:
                raise CommandFailed(f"fieldmark {command[0]}: {errors[0]}")
            scores.append([record[field] for record in records])
        return scores

    def _call(self, arguments: Sequence[str], home: Path, cache: str, *, apart: bool = False) -> str:
        """What the command printed. Several devices need a process `apart`, since each rank repeats its command."""
        home.mkdir(parents=True, exist_ok=True)
        printed = io.StringIO()
        with (
            (home / "log.txt").open("a", encoding="utf-8") as log,
            patch.dict(os.environ, FIELDMARK_CACHE=str(home / cache)),
        ):
            print("$ fieldmark", *arguments, file=log, flush=True)
            try:
                if apart:
                    line = [sys.executable, "-m", "fieldmark", *arguments]
                    subprocess.run(line, stdout=log, stderr=log, timeout=TIME_LIMIT, check=True)
                else:
                    with redirect_stdout(printed), redirect_stderr(log):
                        fieldmark(arguments)
            except (Exception, SystemExit) as error:
                if isinstance(error, SystemExit) and error.code in (130, 143):  # interrupted, or terminated
                    raise
                traceback.print_exc(file=log)
                reason = "it failed or hung" if apart else first_line(error)
                raise CommandFailed(f"fieldmark {arguments[0]}: {reason}\nIts log is {log.name}") from None
        return printed.getvalue()
