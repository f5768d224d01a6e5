"""Folders of photos, and folders that hold one folder of photos for each class."""

import logging
import os
from pathlib import Path

from datamodules.io.errors import InputError
from datamodules.io.files import existing

log = logging.getLogger(__name__)

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".gif", ".bmp", ".ppm", ".jp2"}
UNREAD_SUFFIXES = {".heic", ".heif", ".jxl", ".cr2", ".cr3", ".nef", ".arw", ".dng"}  # photos that Pillow cannot open
SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")  # an archiver's and a file server's, with files that are named like photos
SPLIT_NAMES = {
    "train": ("train", "training"),
    "dev": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}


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

    One such name among other folders is a class, since a train is a thing that people photograph.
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
