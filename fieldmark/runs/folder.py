"""The run folder: what is in it, and reading it without trusting it."""

import re
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

import yaml

from fieldmark.evidence.lessons import LOG, read_history, writing_lessons
from fieldmark.io.errors import InputError, first_line
from fieldmark.io.files import existing, read_json
from fieldmark.io.results import SHORTCUTS
from fieldmark.io.saved import FORMAT
from fieldmark.io.tables.text import named_encoding, reading_as
from fieldmark.runs.migration import upgrade_config
from fieldmark.runs.stage_files import DONE, remove_stage

LATEST = "latest"
RESULTS = ("metrics.json", "report.html", SHORTCUTS)
RETRAINING = ".retraining"  # inside a run: the one that will replace it
REPLACING = ".replacing"  # the same once it has finished, while its files are moved up
CONFIG_KEYS = ("name", "description", "seed", "main", "trainer", "data", "wandb", "published", "stages")


class Manifest(TypedDict):
    """`run.json`"""

    format: int
    id: str  # also its W&B run's
    started: str
    seed: int
    versions: dict[str, str]
    inputs: dict[str, Any]  # for each stage, its data's hashes and its pretrained models' revisions
    code: NotRequired[str]
    reads: NotRequired[dict[str, dict[str, str]]]  # for each stage, the stage that wrote each thing that it reads
    encoding: NotRequired[str | None]  # that the user named, for files that are not Unicode
    slurm_job: NotRequired[str | None]
    taught: NotRequired[list[dict[str, Any]]]  # the runs that it is a copy of, by `teach --out`
    trained_as: NotRequired[int]  # the format of its config and checkpoints, if a lesson has raised `format` since


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def open(cls, name: str | Path, *, finished: bool = True) -> "RunFolder":
        run = cls(existing(find_latest(name)))
        finish_replacing(run.path)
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

    @property
    def trained_format(self) -> int:
        return self.manifest.get("trained_as", self.manifest["format"])

    @cached_property
    def written_config(self) -> dict[str, Any]:
        """Read as plain YAML: nothing in a stranger's run is interpolated, imported or called."""
        try:
            config = yaml.safe_load(existing(self.path / "config.yaml").read_text(encoding="utf-8"))
            fault = _missing_part(config, self.manifest)
        except (yaml.YAMLError, ValueError) as error:
            fault = first_line(error)
        if fault:
            raise self._damaged_config(fault)
        return dict(config)

    @cached_property
    def config(self) -> dict[str, Any]:
        """In today's format."""
        config = deepcopy(self.written_config)
        upgrade_config(config, self.trained_format)
        if not _has(config.get("origin"), "changed") or config["origin"]["changed"] is None:  # the last key
            raise self._damaged_config("its end is missing")
        return config

    def _damaged_config(self, fault: str) -> InputError:
        mend = "Restore it, or begin the run again with --overwrite."
        return InputError(f"{self.path / 'config.yaml'} is damaged: {fault}. {mend}")

    @cached_property
    def metrics(self) -> dict[str, float]:
        return _read_mapping(self.path / "metrics.json")

    @property
    def main(self) -> Path:
        """The main stage's folder."""
        return self.path / Path(self.config["main"]).name

    def reading(self) -> AbstractContextManager[None]:
        """Read files in the encoding that was named for this run, unless another is named now."""
        return reading_as(named_encoding() or (self.manifest.get("encoding") if self.exists else None))

    def stage_metrics(self, stage: str) -> dict[str, float] | None:
        """What a stage measured, or None if it is not done."""
        marker = self.path / stage / DONE
        return _read_mapping(marker) if marker.is_file() else None


def runs_of(experiment: str) -> Path:
    """Where an experiment's runs go by default."""
    return Path("runs", re.sub(r'[\\/:*?"<>|]', "-", experiment))


def holds_lessons(folder: Path) -> bool:
    """Whether replacing a run, an export or a saved model would lose what it was taught."""
    if history := read_history(folder):
        return bool(history.lessons)
    with suppress(InputError):
        return bool(RunFolder(folder).manifest.get("taught"))
    return False


def was_taught(folder: Path) -> bool:
    """Whether it has a history of lessons, even one in which every lesson was undone."""
    return (folder / LOG).exists() or holds_lessons(folder)


def stages_of(run: RunFolder, others: Iterable[str] = ()) -> list[Path]:
    """The folders of the run's stages and of the `others`, as far as a damaged run still names them."""
    names = set(others)
    with suppress(InputError):
        names.update(run.manifest["inputs"])
    return [run.path / name for name in sorted({Path(name).name for name in names} - {"", ".."})]


def remove_run_files(run: RunFolder, new_stages: Iterable[str] = ()) -> None:
    """Remove what training wrote, and no file of the user's. An interruption leaves an unfinished run."""
    for name in RESULTS:
        (run.path / name).unlink(missing_ok=True)
    for stage in stages_of(run, new_stages):
        remove_stage(stage)


def finish_replacing(run: Path) -> None:
    """Move a retrained run's files into the place of the old ones.

    If this is interrupted, the next command that opens the run finishes it.
    """
    if not (new := run / REPLACING).is_dir():
        return
    with writing_lessons(run):  # which waits for any other process that is doing this
        if RunFolder(new).exists:  # run.json moves first, so nothing has moved yet
            remove_run_files(RunFolder(run), RunFolder(new).manifest["inputs"])
        files = [path.relative_to(new) for path in new.rglob("[!.]*") if path.is_file()]
        for name in sorted(files, key=lambda name: (str(name) != "run.json", str(name) == "metrics.json")):
            (run / name).parent.mkdir(parents=True, exist_ok=True)  # a stage's folder may hold the user's files
            (new / name).replace(run / name)
        shutil.rmtree(new, ignore_errors=True)


def find_latest(name: str | Path) -> Path:
    """The path itself, except that a missing `latest` link stands for the newest run beside it."""
    path = Path(name).expanduser()
    if path.name != LATEST or path.is_dir():
        return path
    runs = [marker.parent for marker in path.parent.glob("[0-9]*-[0-9]*/run.json")]
    return max(runs, key=lambda run: [int(number) for number in re.findall(r"\d+", run.name)], default=path)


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
    return None


def _has(section: Any, key: str) -> bool:
    return isinstance(section, dict) and key in section
