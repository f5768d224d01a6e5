"""A grid of runs. Each is a subprocess, so that one's failure, memory and process group stay its own."""

import itertools
import logging
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from datamodules.io.errors import InputError
from datamodules.io.files import digest, file_digest, read_json, write_json
from fieldmark.config.compose import compose
from fieldmark.config.keys import Config, flatten, stage_data
from fieldmark.config.overrides import full_key
from fieldmark.run_folder import RunFolder

log = logging.getLogger(__name__)

VALUE = re.compile(r"""(?:\[[^\]]*\]|\{[^}]*\}|"[^"]*"|^'[^']*'|[^,])+""")  # a comma in brackets or quotes is kept


@dataclass(frozen=True)
class Outcome:
    folder: Path
    finished: list[RunFolder]
    failed: list[str]


def sweep(experiment: str, overrides: Sequence[str], out: Path | None = None) -> Outcome:
    """Run every combination that `out` does not hold yet. A key with several values, `key=a,b`, is swept."""
    defaults, grid = compose(experiment, complete=False), {}
    for text in overrides:
        key, equals, values = text.partition("=")
        if not equals or not (found := VALUE.findall(values)):
            raise InputError(f"'{text}' has no values. Write key=a,b,c.")
        grid[full_key(defaults, key)] = list(dict.fromkeys(found))
    swept = [key for key, values in grid.items() if len(values) > 1]
    fixed = sorted((key, values) for key, values in grid.items() if key not in swept)
    folder = out or Path("runs/sweeps") / _safe(
        "-".join([defaults["name"].replace("/", "-"), *map(_short, swept), digest(fixed)[:6]])
    )
    if RunFolder(folder).exists:
        raise InputError(f"{folder} holds a run, not a sweep. Choose another --out.")
    grid.setdefault("wandb.group", [defaults["wandb"]["group"] or folder.resolve().name])

    points = {}
    for choice in itertools.product(*grid.values()):
        point = dict(zip(grid, choice, strict=True))
        name = ",".join(f"{_short(key)}={_safe(point[key])}" for key in swept) or "run"
        points[name] = [f"{key}={value}" for key, value in point.items()]
    configs = {name: compose(experiment, arguments) for name, arguments in points.items()}

    ledger = folder / "sweep.json"  # for each finished point, what each of its stages was made from
    done: dict[str, dict[str, str]] = read_json(ledger) if ledger.exists() else {}
    failed = []
    for number, (name, arguments) in enumerate(points.items(), 1):
        stages = _stage_digests(configs[name])
        if done.get(name) == stages and RunFolder(folder / name).finished:
            log.info(f"[{number}/{len(points)}] {name}: done before")
            continue
        log.info(f"[{number}/{len(points)}] {name}")
        donors = {
            mark: other
            for other, marks in done.items()
            if RunFolder(folder / other).finished
            for mark in marks.values()
        }
        shared = [f"stages.{stage}.from={folder / donors[mark]}" for stage, mark in stages.items() if mark in donors]
        command = [sys.executable, "-m", "fieldmark", "run", experiment, *arguments, *shared]
        if subprocess.run([*command, "--out", str(folder / name), "--resume"], stdout=subprocess.DEVNULL).returncode:
            failed.append(name)
        else:
            done[name] = stages
            write_json(ledger, done)
    if any(folder.glob("*/wandb/offline-run-*")):
        log.info(f"To upload the whole sweep to W&B: wandb sync {shlex.quote(str(folder))}/*/wandb/offline-run-*")
    return Outcome(folder, [RunFolder(folder / name) for name in points if name not in failed], failed)


def _stage_digests(config: Config) -> dict[str, str]:
    """For each stage, a hash of all that can change it: the seed, its settings and files, and the stages before."""
    digests, so_far = {}, digest(config["seed"])
    for name, stage in config["stages"].items():
        data = stage_data(config, stage)
        paths = [Path(value).expanduser() for value in flatten(data).values() if isinstance(value, str)]
        files = [file_digest(path) for path in paths if path.is_file()]
        digests[name] = so_far = digest(so_far, name, stage, data, config["trainer"], files)
    return digests


def _short(key: str) -> str:
    return key.removeprefix("model.")


def _safe(text: str) -> str:
    """`text` as part of a folder's name. Two texts never give the same one."""
    cleaned = re.sub(r"[^\w.+-]+", "-", text)
    return text if cleaned == text and len(text) <= 60 else f"{cleaned[-50:].strip('-.')}-{digest(text)[:4]}"
