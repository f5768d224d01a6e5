"""A grid of runs. Each is a subprocess, so that one's failure, memory and process group stay its own."""

import itertools
import logging
import re
import subprocess
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.runs import slurm
from fieldmark.runs.config.compose import compose
from fieldmark.runs.config.keys import Config, full_key
from fieldmark.runs.config.plan import plan
from fieldmark.runs.folder import Manifest, RunFolder, runs_of
from fieldmark.runs.lock import locked
from fieldmark.runs.prepare import PreparedStage, prepare
from fieldmark.runs.resume import changed_input, damaged_file, resumed_config
from fieldmark.runs.start import new_manifest, refuse_to_replace_lessons
from fieldmark.runs.tracking import sync_command

log = logging.getLogger(__name__)

VALUE = re.compile(r"""(?:\[[^\]]*\]|\{[^}]*\}|"[^"]*"|^'[^']*'|[^,])+""")  # a comma in brackets or quotes is kept

Grid = dict[str, list[str]]  # each key's values, as they were typed


@dataclass(frozen=True)
class Outcome:
    folder: Path
    finished: list[RunFolder]
    failed: list[str]


@dataclass(frozen=True)
class Point:
    run: RunFolder
    overrides: list[str]
    config: Config


def sweep(experiment: str, overrides: Sequence[str], out: Path | None = None) -> Outcome:
    """Run every combination that `out` does not hold yet. A key with several values, `key=a,b`, is swept."""
    defaults = compose(experiment, complete=False)
    grid = _parse_grid(overrides, defaults)
    folder = out or _default_folder(defaults["name"], grid)
    if RunFolder(folder).exists:
        raise InputError(f"{folder} holds a run, not a sweep. Choose another --out.")
    grid.setdefault("wandb.group", [defaults["wandb"]["group"] or folder.resolve().name])
    with slurm.requeue_on_signal(folder):
        return _run_all(experiment, _points(experiment, grid, folder), folder)


def _run_all(experiment: str, points: Sequence[Point], folder: Path) -> Outcome:
    donors: dict[str, Path] = {}  # by its digest, a run that has that stage
    finished, failed = [], []
    for number, point in enumerate(points, 1):
        name = point.run.path.name
        try:
            _complete(experiment, point, donors, f"[{number}/{len(points)}] {name}")
            finished.append(point.run)
        except subprocess.CalledProcessError:  # it has said why
            failed.append(name)
        except Exception as error:  # a user's class may raise anything, and one point's failure stops no other
            log.warning(f"{name}: {error if isinstance(error, InputError) else traceback.format_exc()}")
            failed.append(name)
    if any(folder.glob("*/wandb/offline-run-*")):
        log.info(f"To upload the whole sweep to W&B: {sync_command(folder, '*/wandb/offline-run-*')}")
    return Outcome(folder, finished, failed)


def _complete(experiment: str, point: Point, donors: dict[str, Path], label: str) -> None:
    """Run the point, unless it is done and up to date. Then offer its stages to the later points."""
    manifest, digests = _inspect(point.config)
    run = point.run
    if run.exists:
        resumed_config(RunFolder.open(run.path, finished=False), point.config)  # refuses a run of other settings
        if change := _change(run, manifest):
            log.warning(f"{label}: {change} has changed. Its old run is now {_set_aside(run)}.")
    if run.finished and not any(damaged_file(run.path / stage) for stage in digests):
        log.info(f"{label}: done before")
    else:
        log.info(label)
        shared = [f"stages.{stage}.from={donors[key]}" for stage, key in digests.items() if key in donors]
        command = [sys.executable, "-m", "fieldmark", "run", experiment, *shared, *point.overrides]
        subprocess.run([*command, "--out", str(run.path), "--resume"], stdout=subprocess.DEVNULL, check=True)
    donors |= dict.fromkeys(digests.values(), run.path)


def _inspect(config: Config) -> tuple[Manifest, dict[str, str]]:
    """What a run begun now would record, and its stages' digests. The run itself will give the data's warnings."""
    logging.disable(logging.WARNING)
    try:
        stages = prepare(plan(config), config["seed"])
    finally:
        logging.disable(logging.NOTSET)
    return new_manifest(config["seed"], stages), _stage_digests(config, stages)


def _stage_digests(config: Config, stages: dict[str, PreparedStage]) -> dict[str, str]:
    """For each stage, a hash of all that can change it: the seed, its settings and inputs, and the stages it reads."""
    digests: dict[str, str] = {}
    for name, prepared in stages.items():
        settings = [config["seed"], config["stages"][name], config["trainer"], repr(prepared.stage.data)]
        upstream = [digests[earlier] for earlier in prepared.upstream]
        digests[name] = digest(name, settings, prepared.provenance, upstream)
    return digests


def _change(run: RunFolder, now: Manifest) -> str | None:
    """What is no longer as it was when the run began."""
    if name := changed_input(run, now["inputs"]):
        return f"the input {name}"
    if run.manifest.get("code") != now["code"]:
        return "the code"
    for package, version in now["versions"].items():
        if run.manifest["versions"].get(package) != version:
            return f"the version of {package}"
    return None


def _set_aside(run: RunFolder) -> Path:
    refuse_to_replace_lessons(run.path)
    target = run.path.parent / "outdated" / f"{datetime.now():%Y%m%d-%H%M%S}" / run.path.name
    with locked(run.path):  # refuses one that is still going
        target.parent.mkdir(parents=True, exist_ok=True)
    return run.path.rename(target)


def _parse_grid(overrides: Sequence[str], defaults: Config) -> Grid:
    grid = {}
    for text in overrides:
        key, _, typed = text.partition("=")
        values = VALUE.findall(typed)
        if not values:
            raise InputError(f"'{text}' has no values. Write key=a,b,c.")
        grid[full_key(defaults, key)] = list(dict.fromkeys(values))
    return grid


def _points(experiment: str, grid: Grid, folder: Path) -> list[Point]:
    points = []
    for values in itertools.product(*grid.values()):
        choice = dict(zip(grid, values, strict=True))
        name = ",".join(f"{_short(key)}={_safe(choice[key])}" for key in _swept(grid)) or "run"
        overrides = [f"{key}={value}" for key, value in choice.items()]
        points.append(Point(RunFolder(folder / name), overrides, compose(experiment, overrides)))
    return points


def _default_folder(experiment: str, grid: Grid) -> Path:
    fixed = sorted((key, values) for key, values in grid.items() if len(values) == 1)
    parts = [runs_of(experiment).name, *map(_short, _swept(grid)), digest(fixed)[:6]]
    return Path("runs", "sweeps", _safe("-".join(parts)))


def _swept(grid: Grid) -> list[str]:
    return [key for key, values in grid.items() if len(values) > 1]


def _short(key: str) -> str:
    return key.removeprefix("model.")


def _safe(text: str) -> str:
    """`text` as part of a folder's name. Two texts never give the same one."""
    cleaned = re.sub(r"[^\w.+-]+", "-", text)
    if cleaned == text and len(text) <= 60:
        return text
    return f"{cleaned[-50:].strip('-.')}-{digest(text)[:4]}"
