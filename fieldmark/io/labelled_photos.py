"""Finding photos and their classes: in class folders, in train, dev and test folders of those, or in a table."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fieldmark.io.errors import InputError, suggest
from fieldmark.io.files import existing
from fieldmark.io.tables.read import FileTable, TableRow, read_table
from fieldmark.io.tables.roles import Roles, plain_name

log = logging.getLogger(__name__)

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".gif", ".bmp", ".ppm", ".jp2"}
UNREAD_SUFFIXES = {".heic", ".heif", ".jxl", ".cr2", ".cr3", ".nef", ".arw", ".dng"}  # photos that Pillow cannot open
SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")  # made by macOS's zip and by Synology; their files are named like photos
SPLIT_WORD = re.compile(  # as in train, seg_train, train2017, TrainSet and myTrain
    r"(?:(?<![A-Za-z])|(?=[A-Z]))"
    r"(?i:(?P<train>train(?:ing)?)|(?P<dev>val(?:id(?:ation)?)?|dev)|(?P<test>test(?:ing)?))"
    r"(?=set|data|[^a-z]|$)"
)
NUMBERING = re.compile(r"^n?\d+[\W_]*")  # before a class's name, as in CUB and ImageNet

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
    folder: Path | None = None  # its class's, unless it is of a table


def read_labelled_photos(
    name: str | Path, columns: Mapping[str, str | None] | None = None, least: int = 2
) -> list[LabelledPhoto]:
    """A folder must have the `least` number of classes."""
    path = existing(name)
    if not path.is_dir():
        return _read_table(path, columns)
    splits: Mapping[Any, Path] = split_folders(path) or {None: path}
    return [
        LabelledPhoto(photo, label, split, folder=folder / label)
        for split, folder in splits.items()
        for photo, label in read_class_folders(folder, least)
    ]


def files_in(folder: Path) -> list[Path]:
    """Sorted, in subfolders too, but none that is hidden. Links to folders are followed, unless they lead back up."""
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)} if folders else set()
        folders[:] = [name for name in folders if not _is_hidden(name) and (here / name).resolve() not in above]
        files += [here / name for name in names if not _is_hidden(name) and (here / name).is_file()]
    return sorted(files)


def photos_in(folder: str | Path) -> list[Path]:
    """Sorted, in subfolders too, but not in hidden ones."""
    return [path for path in files_in(_folder(folder)) if path.suffix.lower() in PHOTO_SUFFIXES]


def read_class_folders(folder: str | Path, least: int = 2) -> list[tuple[Path, str]]:
    """Each photo and its class, sorted. The class is the name of the topmost subfolder that holds the photo."""
    root = _folder(folder)
    if splits := split_folders(root):
        raise InputError(f"{root} holds splits, not classes. Name one of them, such as {next(iter(splits.values()))}.")
    files = files_in(root)
    photos = [path for path in files if path.suffix.lower() in PHOTO_SUFFIXES]
    unread = [path for path in files if path.suffix.lower() in UNREAD_SUFFIXES]
    if not photos:
        advice = f" Save those like {unread[0].name} as JPEG, PNG or WebP." if unread else ""
        raise InputError(f"{root} has no photos that can be read.{advice}")

    labelled = [(path, path.relative_to(root).parts[0]) for path in photos if path.parent != root]
    classes = {name for _, name in labelled}
    if not classes:
        raise InputError(f"{root} has photos but no class folders. Put each class's photos in a folder of its name.")
    if len(classes) < least:
        only = root / classes.pop()
        advice = f"If the classes are within it, name {only}." if _class_names(only) else "Two are needed."
        raise InputError(f"{root} has only one class folder, {only.name}. {advice}")

    if loose := len(photos) - len(labelled):
        log.warning(f"{loose:,} of the photos in {root} are in no class folder, and are left out.")
    if unread:
        log.warning(f"{len(unread):,} of the photos in {root} are left out for their format, such as {unread[0].name}.")
    return labelled


def split_folders(folder: str | Path) -> dict[str, Path]:
    """The folders of `train`, `dev` and `test` that are there, each with class folders. Empty if it is not split."""
    root = _folder(folder)
    if not any(SPLIT_WORD.search(path.name) for path in _subfolders(root)):
        return {}
    with_photos = [path for path in _subfolders(root) if photos_in(path)]
    named = _named_as_splits(with_photos)
    splits: dict[str, Path] = {}
    for path, split in named.items():
        inner = path / path.name if _class_names(path) == {path.name} else path  # as an archive is often unpacked
        if _class_names(inner) and splits.setdefault(split, inner) != inner:
            raise InputError(f"Both {splits[split]} and {path} could be the {split} split. Rename or move one.")
    if not splits and 2 * len(named) > len(with_photos):
        names = ", ".join(path.name for path in named)
        raise InputError(f"{root} has splits ({names}) but no classes. In each, put a class's photos in one folder.")
    used = {path.relative_to(root).parts[0] for path in splits.values()}
    if splits and (unused := [path.name for path in with_photos if path.name not in used]):
        log.warning(f"Only the splits with class folders are read from {root}. Left out: {', '.join(unused)}.")
    return splits


def class_named(name: str, classes: Sequence[str]) -> str | None:
    """The one class that is meant, whatever the case and punctuation. Either may be numbered: `001.Ember_Finch`."""
    if name in classes:
        return name
    plain, unnumbered = plain_name(name), plain_name(NUMBERING.sub("", name) or name)
    for matches in (
        [each for each in classes if plain_name(each) == plain],
        [each for each in classes if plain_name(each) == unnumbered or plain_name(NUMBERING.sub("", each)) == plain],
    ):
        if plain and len(matches) == 1:
            return matches[0]
    return None


def find_class(name: str, classes: Sequence[str]) -> str:
    """As `class_named`, but a name that means no class is refused."""
    if known := class_named(name, classes):
        return known
    containing = [known for known in classes if plain_name(name) in plain_name(known)]
    raise InputError(f"This run has no class '{name}'. {suggest(name, containing or classes)}")


def spoken(name: str) -> str:
    """A class as a sentence names it: `late_blight` is "late blight", and `001.Ember_Finch` "Ember Finch"."""
    words = re.sub(r"^(?:\d+\.|n\d{8}[\W_]*)(?=[^\W\d])", "", name)
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})", " ", words) if words.isalpha() else words
    words = words.replace("-", " ") if words.count("-") > 1 or re.search(r"^[^\W\d]{3,}-[^\W\d]+$", words) else words
    return " ".join(words.replace("_", " ").split()) or name


def read_photo_table(
    name: str | Path,
    roles: Sequence[str],
    columns: Mapping[str, str | None] | None = None,
    optional: Sequence[str] = (),
) -> FileTable:
    """The table, with the columns that play `roles` under those names. `columns` gives names that are not usual.

    A role that is `optional` may have no column, unless `columns` names one.
    """
    table = read_table(name, photo_roles(roles, columns))
    found = table.require(*(role for role in roles if role not in optional))
    others = [column for column in table.columns if column not in found.values() and column not in roles]
    kept = found | {column: column for column in others}
    rows = [replace(row, cells={name: row.cells[column] for name, column in kept.items()}) for row in table.rows]
    return FileTable(table.path, list(kept), rows)


def photo_roles(roles: Sequence[str], columns: Mapping[str, str | None] | None) -> Roles:
    return Roles({role: USUAL_NAMES[role] for role in roles}, columns)


def photo_path(table: FileTable, row: TableRow, column: str = "image") -> Path:
    """A relative path starts at the table's folder. One written on Windows is understood elsewhere."""
    cell = row.cells[column]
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


def _class_names(folder: Path) -> set[str]:
    return {path.name for path in _subfolders(folder) if photos_in(path)}


def _named_as_splits(folders: Sequence[Path]) -> dict[Path, str]:
    """A split's word is not enough, since "train" and "test_tube" can be classes.

    Splits are named alike, as `seg_train` and `seg_test` are, or have a class in common.
    """
    by_pattern: dict[str, dict[Path, str]] = defaultdict(dict)
    for path in folders:
        if (match := SPLIT_WORD.search(path.name)) and match.lastgroup:
            by_pattern[plain_name(path.name.replace(match[0], "0"))][path] = match.lastgroup
    families = [by_pattern[pattern] for pattern in sorted(by_pattern, key=len)]  # the plainest names first
    chosen = next((family for family in families if len(family) > 1), {})
    others = {path: split for family in families for path, split in family.items()}
    if len(folders) == 1:
        return {path: split for path, split in others.items() if _class_names(path)}
    classes = {path: _class_names(path) for path in others}
    for path, split in others.items():
        is_related = any(classes[path] & classes[other] for other in others if others[other] != split)
        if is_related and split not in chosen.values():
            chosen[path] = split
    return chosen
