"""The run folder: what is in it, and reading it without trusting it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from datamodules.io.errors import InputError, first_line
from datamodules.io.files import existing, read_json

FORMAT = 2


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def open(cls, name: str | Path, *, finished: bool = True) -> "RunFolder":
        run = cls(existing(name))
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
    def manifest(self) -> dict[str, Any]:
        """The format version, package versions, seed, data hashes and model revisions."""
        return dict(read_json(self.path / "run.json"))

    @cached_property
    def config(self) -> dict[str, Any]:
        """Read as plain YAML: nothing in a stranger's run is interpolated, imported or called."""
        try:
            return dict(yaml.safe_load(existing(self.path / "config.yaml").read_text(encoding="utf-8")))
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise InputError(f"{self.path / 'config.yaml'} is damaged: {first_line(error)}") from None

    @cached_property
    def metrics(self) -> dict[str, float]:
        return dict(read_json(self.path / "metrics.json"))

    @property
    def main(self) -> Path:
        """The main stage's folder."""
        return self.path / Path(self.config["main"]).name

    def stage_metrics(self, stage: str) -> dict[str, float] | None:
        """What a stage measured, or None if it is not done."""
        marker = self.path / stage / "done.json"
        return dict(read_json(marker)) if marker.is_file() else None
