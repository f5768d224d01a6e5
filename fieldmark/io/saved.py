"""A trained model on disk, as every task reads it, and the base of the classes that `fieldmark.load` returns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json, write_json

FORMAT = 3  # of a model's folder. It is the format of the runs that hold such folders
SETTINGS = "model.json"
WORDS = "words"  # in the folder of a vote of regions: the networks that write its sentences, if it has any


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


def check_replaceable(folder: Path, kind: str, files: Sequence[str]) -> None:
    """Refuse a folder that holds anything but a saved model of this kind, whole or cut short by a crash.

    `files` are those that such a model has beside model.json. The first is always written, and before the others.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a new or empty folder.")
    names = {path.name for path in folder.glob("[!.]*")}
    with suppress(InputError, AttributeError):
        if SETTINGS in names and read_json(folder / SETTINGS).get("kind") == kind:
            return
    if names and not (names <= set(files) and files[0] in names):
        raise InputError(
            f"{folder} is not a saved model of this kind, and is left as it is. Name a new or empty folder."
        )


class Model:
    """A loaded model, ready to be asked many times from any thread. Each task has a subclass, with its own methods."""
