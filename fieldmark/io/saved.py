"""A trained model on disk, as every task reads it, and the base of the classes that `fieldmark.load` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldmark.io.files import write_json

FORMAT = 3  # of a model's folder. It is the format of the runs that hold such folders
SETTINGS = "model.json"


@dataclass(frozen=True)
class SavedModel:
    """`settings` are those of model.json, in today's format whichever release wrote the folder."""

    folder: Path
    settings: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.settings["kind"]


def write_settings(folder: Path, kind: str, settings: dict[str, Any]) -> None:
    write_json(folder / SETTINGS, {"kind": kind, "format": FORMAT} | settings)


class Model:
    """A loaded model, ready to be asked many times from any thread. Each task has a subclass, with its own methods."""
