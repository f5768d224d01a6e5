"""Reading examples from class folders or a table, and writing the table that can be read back."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from datamodules.explain.examples import Example
from datamodules.io.class_folders import read_class_folders
from datamodules.io.errors import InputError
from datamodules.io.photo_table import photo_path, read_photo_table
from datamodules.io.photos import photo_key
from datamodules.io.tables.sheet import unguard, write_sheet
from datamodules.io.tables.text import read_text

ROLES = ("image", "class", "caption")
SOURCE, MODEL_LABELLED = "source", "model-labelled"  # the column, and its value, that mark a model's caption


def read_examples(path: Path, columns: Mapping[str, str | None] | None = None) -> list[Example]:
    """One for each different photo, with all of its captions. It may have none."""
    return _from_folders(path) if path.is_dir() else _from_table(path, columns)


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    rows = [
        [str(example.photo.absolute()), example.label, caption, MODEL_LABELLED if example.model_labelled else ""]
        for example in sorted(examples, key=lambda example: (example.label, example.photo))
        for caption in example.captions or [""]
    ]
    path.unlink(missing_ok=True)
    write_sheet(path, [*ROLES, SOURCE], rows)


def _from_folders(folder: Path) -> list[Example]:
    """Each line of a .txt file beside a photo is a caption of it."""
    found: dict[str, Example] = {}
    for photo, label in read_class_folders(folder):
        beside = photo.with_suffix(".txt")
        lines = read_text(beside).splitlines() if beside.is_file() else []
        known = found.setdefault(photo_key(photo), Example(photo, label, tuple(filter(None, map(str.strip, lines)))))
        if known.label != label:
            raise InputError(f"{photo} and {known.photo} are one photo in two classes. `fieldmark audit` lists such.")
    return list(found.values())


def _from_table(path: Path, columns: Mapping[str, str | None] | None) -> list[Example]:
    table = read_photo_table(path, ROLES, columns, optional=["caption"])
    found: dict[str, Example] = {}
    for row in table.rows:
        if empty := [role for role in ("image", "class") if not row.cells[role]]:
            raise table.error(row, f"the {empty[0]} is empty.")
        photo, label, caption = photo_path(table, row), row.cells["class"], row.cells.get("caption")
        if SOURCE in row.cells:  # as `write_examples` saved it
            label = unguard(label)
        try:
            key = photo_key(photo)
        except InputError as error:
            raise table.error(row, str(error)) from None
        known = found.setdefault(key, Example(photo, label, ()))
        if known.label != label:
            raise table.error(row, f"this photo is a '{label}' here and a '{known.label}' in an earlier row.")
        if caption:
            by_model = known.model_labelled or row.cells.get(SOURCE) == MODEL_LABELLED
            found[key] = replace(known, captions=(*known.captions, caption), model_labelled=by_model)
    return list(found.values())
