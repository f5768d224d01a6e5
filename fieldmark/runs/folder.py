"""The run folder: what is in it, and reading it without trusting it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import yaml

from fieldmark.io.errors import InputError, first_line
from fieldmark.io.files import existing, file_digest, read_json, write_json
from fieldmark.io.saved import FORMAT
from fieldmark.runs.migration import upgrade_config

LATEST = "latest"
DONE = "done.json"  # a finished stage's metrics
DIGESTS = "files.json"  # and a hash of each of its files
CONFIG_KEYS = ("name", "description", "seed", "main", "trainer", "data", "wandb", "published", "stages")


class Manifest(TypedDict):
    """`run.json`. Format 1 has only the required keys."""

    format: int
    id: str  # also its W&B run's
    started: str
    seed: int
    versions: dict[str, str]
    inputs: dict[str, Any]  # for each stage, its data's hashes and its pretrained models' revisions
    code: NotRequired[str]
    reads: NotRequired[dict[str, dict[str, str]]]  # for each stage, the stage that wrote each thing that it reads
    slurm_job: NotRequired[str | None]
    taught: NotRequired[list[dict[str, Any]]]  # the runs that it came from by `teach`, and what each was taught


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def open(cls, name: str | Path, *, finished: bool = True) -> "RunFolder":
        run = cls(existing(find_latest(name)))
        if not run.exists:
            inside = sorted(found.parent for found in run.path.glob("*/run.json"))
            raise InputError(f"{name} is not a run folder." + (f" Did you mean {inside[-1]}?" if inside else ""))
        if run.manifest["format"] > FORMAT:
            raise InputError(f"{name} was written by a newer Fieldmark (format {run.manifest['format']}). Upgrade.")
        if finished and not run.finished:
            raise InputError(f"{name} has not finished. Repeat its command with --out {name} --resume.")
        return run

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def finished(self) -> bool:
        return (self.path / "metrics.json").is_file()

    @property
    def manifest(self) -> Manifest:
        manifest = _read_mapping(self.path / "run.json")
        if not isinstance(manifest.get("format"), int):
            raise InputError(f"{self.path / 'run.json'} is damaged: it names no format.")
        if manifest["format"] <= FORMAT and (absent := Manifest.__required_keys__ - manifest.keys()):
            raise InputError(f"{self.path / 'run.json'} is damaged: it lacks '{min(absent)}'.")
        return cast(Manifest, manifest)

    @cached_property
    def config(self) -> dict[str, Any]:
        """Read as plain YAML: nothing in a stranger's run is interpolated, imported or called."""
        path = existing(self.path / "config.yaml")
        try:
            config = yaml.safe_load(path.read_text(encoding="utf-8"))
            fault = _missing_part(config, self.manifest)
        except (yaml.YAMLError, ValueError) as error:
            fault = first_line(error)
        if fault:
            raise InputError(f"{path} is damaged: {fault}. Restore it, or begin the run again with --overwrite.")
        upgrade_config(config, self.manifest["format"])
        return dict(config)

    @cached_property
    def metrics(self) -> dict[str, float]:
        return _read_mapping(self.path / "metrics.json")

    @property
    def main(self) -> Path:
        """The main stage's folder."""
        return self.path / Path(self.config["main"]).name

    @property
    def model(self) -> Path:
        """Where the main stage left its model."""
        return self.main / "export"

    def stage_metrics(self, stage: str) -> dict[str, float] | None:
        """What a stage measured, or None if it is not done."""
        marker = self.path / stage / DONE
        return _read_mapping(marker) if marker.is_file() else None


def runs_of(experiment: str) -> Path:
    """Where an experiment's runs go by default."""
    return Path("runs", re.sub(r'[\\/:*?"<>|]', "-", experiment))


def find_latest(name: str | Path) -> Path:
    """The path itself, except that a missing `latest` link stands for the newest run beside it."""
    path = Path(name).expanduser()
    if path.name != LATEST or path.is_dir():
        return path
    runs = [marker.parent for marker in path.parent.glob("[0-9]*-[0-9]*/run.json")]
    return max(runs, key=lambda run: [int(number) for number in re.findall(r"\d+", run.name)], default=path)


def stage_files(stage: Path) -> list[Path]:
    """What a stage wrote. Checkpoints are left out, since a user may delete them."""
    files = (path for path in sorted(stage.rglob("*")) if path.is_file() and not path.name.startswith("."))
    return [path for path in files if path.relative_to(stage).parts[0] not in ("checkpoints", DONE, DIGESTS)]


def record_files(stage: Path) -> None:
    write_json(stage / DIGESTS, {path.relative_to(stage).as_posix(): file_digest(path) for path in stage_files(stage)})


def _read_mapping(path: Path) -> dict[str, Any]:
    values = read_json(path)
    if not isinstance(values, dict):
        raise InputError(f"{path} is damaged: it holds no JSON object.")
    return values


def _missing_part(config: Any, manifest: Manifest) -> str | None:
    """What a config that was cut short lacks. It is often still valid YAML."""
    if not isinstance(config, dict):
        return "it holds no settings"
    for key in CONFIG_KEYS:
        if key not in config:
            return f"it lacks '{key}'"
    saved = config["stages"] if isinstance(config["stages"], dict) else {}
    for name in (*manifest["inputs"], *saved, config["main"]):
        if not _has(saved.get(name), "from"):  # a stage's last key
            return f"the stage '{name}' is not whole"
    is_whole = _has(config.get("origin"), "changed") and config["origin"]["changed"] is not None  # the last key
    if manifest["format"] > 1 and not is_whole:
        return "its end is missing"
    return None


def _has(section: Any, key: str) -> bool:
    return isinstance(section, dict) and key in section
