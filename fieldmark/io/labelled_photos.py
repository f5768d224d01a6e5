"""Finding photos and their classes: in class folders, in train, dev and test folders of those, or in a table."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.tables.read import FileTable, TableRow, read_table
from fieldmark.io.tables.roles import Roles

log = logging.getLogger(__name__)

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".gif", ".bmp", ".ppm", ".jp2"}
UNREAD_SUFFIXES = {".heic", ".heif", ".jxl", ".cr2", ".cr3", ".nef", ".arw", ".dng"}  # photos that Pillow cannot open
SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")  # made by macOS's zip and by Synology; their files are named like photos
SPLIT_NAMES = {
    "train": ("train", "training"),
    "dev": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}

USUAL_NAMES = {  # in order of preference, as `plain_name` spells them
    "image": ("image", "imagepath", "imagefile", "photo", "picture", "img", "filename", "filepath", "file", "path"),
    "class": ("class", "classname", "label", "species", "category"),
    "caption": ("caption", "alttext", "alt", "description", "sentence", "text"),
}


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


def photos_in(folder: str | Path) -> list[Path]:
    """Sorted, in subfolders too, but not in hidden ones."""
    return [path for path in _files(_folder(folder)) if path.suffix.lower() in PHOTO_SUFFIXES]


def read_class_folders(folder: str | Path) -> list[tuple[Path, str]]:
    """Each photo and its class, sorted. The class is the name of the topmost subfolder that holds the photo."""
    root = _folder(folder)
    if splits := split_folders(root):
        raise InputError(f"{root} holds splits, not classes. Name one of them, such as {next(iter(splits.values()))}.")
    files = _files(root)
    photos = [path for path in files if path.suffix.lower() in PHOTO_SUFFIXES]
    unread = [path for path in files if path.suffix.lower() in UNREAD_SUFFIXES]
    if not photos:
        advice = f" Save those like {unread[0].name} as JPEG, PNG or WebP." if unread else ""
        raise InputError(f"{root} has no photos that can be read.{advice}")

    labelled = [(path, path.relative_to(root).parts[0]) for path in photos if path.parent != root]
    classes = {name for _, name in labelled}
    if not classes:
        raise InputError(f"{root} has photos but no class folders. Put each class's photos in a folder of its name.")
    if len(classes) == 1:
        only = root / classes.pop()
        advice = f"If the classes are within it, name {only}." if _has_class_folders(only) else "Two are needed."
        raise InputError(f"{root} has only one class folder, {only.name}. {advice}")

    if loose := len(photos) - len(labelled):
        log.warning(f"{loose:,} of the photos in {root} are in no class folder, and are left out.")
    if unread:
        log.warning(f"{len(unread):,} of the photos in {root} are left out for their format, such as {unread[0].name}.")
    return labelled


def split_folders(folder: str | Path) -> dict[str, Path]:
    """The folders of `train`, `dev` and `test` that are there, each with class folders. Empty if it is not split.

    A single such name among other folders is taken for a class: "train" may be the vehicle.
    """
    subfolders = _subfolders(_folder(folder))
    named = {path: split for split, names in SPLIT_NAMES.items() for path in subfolders if path.name.lower() in names}
    with_classes = {path: split for path, split in named.items() if _has_class_folders(path)}
    if len(named) == 1 and any(photos_in(path) for path in subfolders if path not in named):
        return {}
    splits: dict[str, Path] = {}
    for path, split in with_classes.items():
        if splits.setdefault(split, path) != path:
            raise InputError(f"Both {splits[split]} and {path} could be the {split} split. Rename or move one.")
    return splits


def read_photo_table(
    name: str | Path,
    roles: Sequence[str],
    columns: Mapping[str, str | None] | None = None,
    optional: Sequence[str] = (),
) -> FileTable:
    """The table, with the columns that play `roles` under those names. `columns` gives names that are not usual.

    A role that is `optional` may have no column, unless `columns` names one.
    """
    table = read_table(name, Roles({role: USUAL_NAMES[role] for role in roles}, columns))
    found = table.require(*(role for role in roles if role not in optional))
    others = [column for column in table.columns if column not in found.values() and column not in roles]
    kept = found | {column: column for column in others}
    rows = [replace(row, cells={name: row.cells[column] for name, column in kept.items()}) for row in table.rows]
    return FileTable(table.path, list(kept), rows)


def photo_path(table: FileTable, row: TableRow) -> Path:
    """A relative path starts at the table's folder. One written on Windows is understood elsewhere."""
    cell = row.cells["image"]
    for text in (cell, cell.replace("\\", "/")):
        path = Path(text).expanduser() if text.startswith("~/") else table.path.parent / text
        with suppress(OSError):  # a cell can hold anything, such as a whole data URL
            if path.exists():
                return path
    return table.path.parent / cell


def _read_table(path: Path, columns: Mapping[str, str | None] | None) -> list[LabelledPhoto]:
    """Rows that repeat a photo and its class, as in a table of captions, count once."""
    table = read_photo_table(path, ("image", "class"), columns)
    first_rows: dict[tuple[Path, str], int] = {}
    for row in table.rows:
        if empty := [role for role in ("image", "class") if not row.cells[role]]:
            raise table.error(row, f"the {empty[0]} is empty.")
        first_rows.setdefault((photo_path(table, row), row.cells["class"]), row.number)
    return [LabelledPhoto(photo, label, row=row) for (photo, label), row in first_rows.items()]


def _folder(name: str | Path) -> Path:
    path = existing(name)
    if not path.is_dir():
        raise InputError(f"{path} is a file, not a folder of photos.")
    return path


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_FOLDERS


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def _has_class_folders(folder: Path) -> bool:
    return any(photos_in(path) for path in _subfolders(folder))


def _files(folder: Path) -> list[Path]:
    """Links to folders are followed, unless they lead back up."""
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)} if folders else set()
        folders[:] = [name for name in folders if not _is_hidden(name) and (here / name).resolve() not in above]
        files += [here / name for name in names if not _is_hidden(name) and (here / name).is_file()]
    return sorted(files)
