"""Claiming a run folder: a new one, or an unfinished one that still fits its config and data."""

import os
import platform
import shutil
import uuid
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from datamodules.io.errors import InputError
from datamodules.io.files import write_json, write_text
from fieldmark.config.compose import Config, differences, flatten, to_yaml
from fieldmark.run_folder import FORMAT, RunFolder

PACKAGES = ("fieldmark", "torch", "lightning", "torchmetrics", "transformers", "numpy")


def resumed(config: Config, out: Path | None) -> Path:
    """The folder to go on in. Where `config` leaves a precision on auto, it takes the one that the run began with."""
    if not out:
        out = _home(config) / (_home(config) / "latest").resolve().name
        if not RunFolder(out).exists:
            raise InputError(f"There is no run to resume in {_home(config)}. Name its folder with --out.")
    if RunFolder(out).exists and (out / "config.yaml").exists():
        _keep_precision(config, RunFolder(out).config)
    return out


def claim(config: Config, inputs: dict[str, Any], out: Path | None, *, resume: bool, overwrite: bool) -> Path:
    """`inputs` holds each stage's data hashes and model revisions."""
    folder = RunFolder(out or _new_folder(_home(config)))
    if folder.exists and resume:
        _check_unchanged(RunFolder.open(folder.path, finished=False), config, inputs)
        return folder.path
    if folder.exists and not overwrite:
        raise InputError(f"{folder.path} already holds a run. Choose another --out, or add --resume or --overwrite.")
    if folder.exists:
        shutil.rmtree(target := folder.path.resolve())
        target.mkdir()
    elif folder.path.is_file() or any(folder.path.glob("[!.]*")):
        raise InputError(f"{folder.path} exists and is not a run. Choose a new or empty folder for --out.")
    manifest = {
        "format": FORMAT,
        "id": os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12],  # a W&B sweep agent chooses its own
        "started": datetime.now().astimezone().isoformat(timespec="seconds"),
        "seed": config["seed"],
        "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
        "inputs": inputs,
    }
    write_json(folder.path / "run.json", manifest)
    write_text(folder.path / "config.yaml", to_yaml(config))
    return folder.path


def _keep_precision(config: Config, begun: Config) -> None:
    if config.get("precision") == "auto":
        config["precision"] = begun.get("precision", "auto")
    for key, section in config.items():
        if isinstance(section, dict) and isinstance(begun.get(key), dict):
            _keep_precision(section, begun[key])


def _home(config: Config) -> Path:
    return Path("runs", config["name"].replace("/", "-"))


def _new_folder(home: Path) -> Path:
    stem = home / f"{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = stem if attempt == 1 else stem.with_name(f"{stem.name}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    with suppress(OSError):  # not every file system has links
        (path.parent / "latest").unlink(missing_ok=True)
        (path.parent / "latest").symlink_to(path.name)
    return path


def _check_unchanged(run: RunFolder, config: Config, inputs: dict[str, Any]) -> None:
    if changed := differences([run.config, config]):
        key = changed[0]
        raise InputError(
            f"Cannot resume {run.path}: {key} was {flatten(run.config).get(key)!r} and is now "
            f"{flatten(config).get(key)!r}. Repeat the first command, or choose another --out."
        )
    before, now = flatten(run.manifest["inputs"]), flatten(inputs)
    if changed := [key for key in before | now if before.get(key) != now.get(key)]:
        raise InputError(
            f"Cannot resume {run.path}: its input {changed[0].partition('.')[2]} has changed since the run began. "
            "Restore it, or choose another --out."
        )
