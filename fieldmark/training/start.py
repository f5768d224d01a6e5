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
from fieldmark.config.keys import Config, to_yaml
from fieldmark.run_folder import FORMAT, RunFolder
from fieldmark.training.resume import check_inputs

PACKAGES = ("fieldmark", "torch", "lightning", "torchmetrics", "transformers", "numpy")


def resumed(config: Config, out: Path | None) -> Path:
    """The folder to go on in."""
    if not out:
        out = _home(config) / (_home(config) / "latest").resolve().name
        if not RunFolder(out).exists:
            raise InputError(f"There is no run to resume in {_home(config)}. Name its folder with --out.")
    return out


def claim(config: Config, inputs: dict[str, Any], out: Path | None, *, resume: bool, overwrite: bool) -> Path:
    """`inputs` holds each stage's data hashes and model revisions."""
    folder = RunFolder(out or _new_folder(_home(config)))
    if folder.exists and resume:
        check_inputs(folder, inputs)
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
