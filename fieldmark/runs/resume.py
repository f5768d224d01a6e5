"""Resuming: what a run must share with the command that resumes it, and which of its stages are whole."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from fieldmark.io.errors import InputError
from fieldmark.io.files import file_digest, read_json
from fieldmark.io.saved import FORMAT
from fieldmark.runs import slurm
from fieldmark.runs.checkpoints import resume_point
from fieldmark.runs.config.keys import NOT_SETTINGS, Config, flatten, merge, settings
from fieldmark.runs.folder import LATEST, RETRAINING, RunFolder, find_latest, runs_of
from fieldmark.runs.prepare import PreparedStage
from fieldmark.runs.stage_files import DIGESTS, DONE, own_files, remove_stage

MODEL_ARGUMENT = re.compile(r"(stages\.[^.]+\.)?model\.")

log = logging.getLogger(__name__)


def find_resumable(config: Config, out: Path | None, *, resume: bool) -> RunFolder | None:
    """The run to go on with. A requeued SLURM job goes on with the one that it began, whatever its flags are."""
    home = runs_of(config["name"])
    if slurm.was_requeued():
        for path in [out] if out else sorted(home.glob("[0-9]*"), reverse=True):
            if _is_this_jobs(RunFolder(path), config):
                return RunFolder.open(path, finished=False)
    if not resume:
        return None
    run = RunFolder(find_latest(out) if out else home / find_latest(home / LATEST).resolve().name)
    if not run.exists and not out:
        raise InputError(f"There is no run to resume in {home}. Name its folder with --out.")
    return RunFolder.open(run.path, finished=False) if run.exists else None


def resumed_config(run: RunFolder, command: Config) -> Config:
    """The run's own config, with the command's choice of what cannot change a result, such as W&B's mode.

    A key that the run lacks was added since it began, and keeps the value that the migration gives it.
    """
    written, now = flatten(run.written_config), flatten(command)
    before = {key: value for key, value in flatten(run.config).items() if key in written}
    changed_by_user = command.get("origin", {}).get("changed", [])
    for key in settings(command) | settings(run.config):
        if key not in before:
            if key in changed_by_user:
                raise _refusal(run, f"it began without {key}")
        elif key not in now:
            if before[key] is not None and not MODEL_ARGUMENT.match(key):  # a model's argument may have been renamed
                raise _refusal(run, f"{key} was {before[key]!r} and is now not set")
        elif run.trained_format < FORMAT and now[key] == "auto" and key not in changed_by_user:
            continue  # the default has become `auto` since
        elif not _agree(key, before[key], now[key]):
            raise _refusal(run, f"{key} was {before[key]!r} and is now {now[key]!r}")

    config = merge(run.config, {}) | {key: command[key] for key in NOT_SETTINGS if key in command}
    for name, stage in config["stages"].items():
        source = command["stages"][name]["from"]
        if source and Path(source) != run.path.resolve():  # `latest` has come to name this run
            stage["from"] = source
    return config


def check_inputs(run: RunFolder, inputs: dict[str, Any]) -> None:
    if changed := changed_input(run, inputs):
        if run.path.name == RETRAINING:
            raise InputError(
                f"Cannot resume {run.path.parent}: its lessons or its input {changed} have changed since training "
                "began. Leave out --resume to train from the start."
            )
        raise InputError(
            f"Cannot resume {run.path}: its input {changed} has changed since the run began. "
            "Restore it, or choose another --out."
        )


def changed_input(run: RunFolder, inputs: dict[str, Any]) -> str | None:
    """The name of a data hash or model revision that is not as the run recorded it."""
    now = flatten(inputs)
    for key, value in flatten(run.manifest["inputs"]).items():
        if now.get(key) != value:
            return key.partition(".")[2]
    return None


def _is_this_jobs(run: RunFolder, config: Config) -> bool:
    try:
        return run.manifest.get("slurm_job") == slurm.job_id() and bool(resumed_config(run, config))
    except InputError:  # not a run, or that of another command in the job's script
        return False


def _agree(key: str, before: Any, now: Any) -> bool:
    if before == now:
        return True
    if key.endswith("precision") and now == "auto":
        return True
    return isinstance(before, str) and isinstance(now, str) and Path(before).absolute() == Path(now)


def _refusal(run: RunFolder, reason: str) -> InputError:
    return InputError(f"Cannot resume {run.path}: {reason}. Repeat the first command, or choose another --out.")


def damaged_file(folder: Path) -> Path | None:
    """A file that is not as the finished stage left it. Where it has no hashes, its files must only parse."""
    for path in (folder / DONE, folder / DIGESTS):
        if path.exists() and not _parses(path):
            return path
    if not (folder / DIGESTS).exists():
        return next((path for path in own_files(folder) if not _parses(path)), None)
    for name, recorded in read_json(folder / DIGESTS).items():
        path = folder / name
        if not path.is_file() or file_digest(path) != recorded:
            return path
    return None


def reopen_damaged(run: RunFolder, stages: Mapping[str, PreparedStage]) -> None:
    """Mark as not done each stage that has a damaged file. If it has checkpoints, it is not trained again."""
    report, metrics = run.path / "report.html", run.path / "metrics.json"
    if run.finished and not (report.exists() and _parses(metrics)):
        metrics.unlink()
    for name, prepared in stages.items():
        folder = run.path / name
        if not (folder / DONE).exists() or not (damaged := damaged_file(folder)):
            continue
        log.warning(f"{damaged} is damaged or missing, so the stage '{name}' writes its files again.")
        metrics.unlink(missing_ok=True)
        if "fit" in prepared.stage.actions and not prepared.stage.source and not resume_point(folder):
            readers = [other for other, later in stages.items() if name in later.upstream]
            for reader in readers:  # they were made from weights that are lost
                remove_stage(run.path / reader)
        (folder / DONE).unlink()


def _parses(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            read_json(path)
        elif path.suffix == ".safetensors":
            safe_open(path, "numpy")
    except (InputError, SafetensorError):
        return False
    return True
