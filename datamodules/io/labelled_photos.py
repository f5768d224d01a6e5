"""Photos with their classes, as they were given: from class folders, splits of those, or a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from datamodules.io.class_folders import read_class_folders, split_folders
from datamodules.io.files import existing
from datamodules.io.photo_table import photo_path, read_photo_table


class LabelledPhoto(NamedTuple):
    photo: Path
    label: str
    split: str | None = None  # where the folder has splits
    row: int | None = None  # of a table: the first that gives this photo this class


def read_labelled_photos(name: str | Path, columns: Mapping[str, str | None] | None = None) -> list[LabelledPhoto]:
    path = existing(name)
    if not path.is_dir():
        return _read_table(path, columns)
    if splits := split_folders(path):
        return [LabelledPhoto(*pair, split) for split, folder in splits.items() for pair in read_class_folders(folder)]
    return [LabelledPhoto(*pair) for pair in read_class_folders(path)]


def _read_table(path: Path, columns: Mapping[str, str | None] | None) -> list[LabelledPhoto]:
    """A table of captions has several rows for a photo, which is no duplicate."""
    table = read_photo_table(path, ("image", "class"), columns)
    first_rows: dict[tuple[Path, str], int] = {}
    for row in table.rows:
        if empty := [role for role in ("image", "class") if not row.cells[role]]:
            raise table.error(row, f"the {empty[0]} is empty.")
        first_rows.setdefault((photo_path(table, row), row.cells["class"]), row.number)
    return [LabelledPhoto(photo, label, row=row) for (photo, label), row in first_rows.items()]
