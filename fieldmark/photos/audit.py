"""The audit of labelled photos, for wrong classes and for copies. torch and Pillow are imported on first use."""

import logging
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from fieldmark.evidence.audit import audit_vectors
from fieldmark.evidence.neighbours import unit
from fieldmark.faq.bot_files import is_bot
from fieldmark.faq.columns import QUESTIONS
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.labelled_photos import PHOTO_SUFFIXES, LabelledPhoto, read_labelled_photos, read_photo_table
from fieldmark.io.tables.roles import plain_name
from fieldmark.photos.shortcuts import Shortcut

log = logging.getLogger(__name__)

MAX_WIDTH = 768  # of a vector, since the audit's cost grows as its cube
STRAY = 0.35  # of the usual cosine with a class's mean; a photo below this belongs to no class
NEIGHBOURS = 5  # that a record lists
MAX_DUPLICATES = 20  # likewise; a scraped folder can hold one placeholder a thousand times

OtherPhoto = TypedDict("OtherPhoto", {"image": str, "class": str, "split": str | None})


class Duplicate(OtherPhoto):
    exact: bool


class PhotoSuspect(OtherPhoto):
    row: int | None
    suspicion: float
    suggested_class: str
    neighbours: list[OtherPhoto]
    duplicates: list[Duplicate]
    duplicate_of: str | None
    group: int | None
    keep: bool
    conflict: bool
    no_class: bool
    shortcuts: list[Shortcut]
    error: str | None


class PhotoAudit(NamedTuple):
    """Photos are given by their position, from 0."""

    suspicion: np.ndarray  # for each photo, the probability that its class is wrong
    suggested: np.ndarray  # the class that it would get if it had none
    neighbours: np.ndarray  # (photos, some): the nearest others, without its copies
    copies: list[list[int]]  # groups that show the same picture
    no_class: np.ndarray  # whether it is unlike every class


def holds_photos(name: str | Path, columns: Any) -> bool:
    """Whether it is a folder, or a table of photos and classes with no questions. `columns` can force the latter."""
    if is_bot(name):
        return False
    if existing(name).is_dir() or {"image", "class"} & set(columns or {}):
        return True
    try:
        table = read_photo_table(name, ("image", "class"), columns)
    except InputError:
        return False
    has_questions = any(plain_name(column) in QUESTIONS for column in table.columns)
    return not has_questions and any(Path(row.cells["image"]).suffix.lower() in PHOTO_SUFFIXES for row in table.rows)


def audit_photos(
    name: str | Path, columns: Mapping[str, str] | None, backbone: str | None, device: str | None, precision: str | None
) -> list[PhotoSuspect]:
    """A record for each photo, the most suspect first. Those that cannot be read come last, with an `error`."""
    photos = read_labelled_photos(name, columns)
    if len({each.label for each in photos}) < 2:
        raise InputError(f"All photos of {name} have one class, so there is nothing to audit.")
    if not any(each.photo.is_file() for each in photos):
        raise InputError(f"No photo of {name} exists, such as {photos[0].photo}. Paths start at the table's folder.")

    from fieldmark.encoders.pretrained import pick_device
    from fieldmark.encoders.vision.backbone import PhotoEncoder

    vision = defaults("explain/_base", "model.vision")
    encoder = PhotoEncoder(backbone or vision["backbone"], None, precision or vision["precision"], pick_device(device))
    pooled, miniatures, errors = encoder.cached([each.photo for each in photos])
    readable = [each for each in photos if each.photo not in errors]
    if errors:
        problem = f"{len(errors):,} of {len(photos):,} photos cannot be read. The first: {next(iter(errors.values()))}"
        if not readable:
            raise InputError(problem)
        log.warning(problem)
    copies = copies_among([each.photo for each in readable], miniatures)
    found = judge_photos(pooled, copies, [each.label for each in readable])
    records = sorted(_records(readable, found), key=lambda record: -record["suspicion"])
    return records + [_unjudged(each, errors[each.photo]) for each in photos if each.photo in errors]


def copies_among(photos: Sequence[Path], miniatures: np.ndarray) -> list[list[int]]:
    from fieldmark.io.photos import photo_key, read_photo
    from fieldmark.photos.copies import find_copies

    return find_copies(miniatures, list(map(photo_key, photos)), lambda place: read_photo(photos[place]).image)


def judge_photos(pooled: np.ndarray, copies: list[list[int]], labels: Sequence[str]) -> PhotoAudit:
    """Only one photo of each group of copies is audited, so that a copy cannot confirm its own wrong class."""
    given, original = np.array(labels), np.arange(len(labels))
    for group in copies:
        original[group] = group[0]
    judged, place = np.unique(original, return_inverse=True)
    if len(set(given[judged])) < 2:
        raise InputError("Without their copies the photos have fewer than two classes, so there is nothing to audit.")

    vectors = combined_features(pooled[judged])
    found = audit_vectors(vectors, given[judged])
    suspicion, suggested = found.suspicion[place], found.suggested[place]
    for group in copies:
        if len(set(given[group])) > 1:  # only one of their classes can be right, and that is likeliest the suggested
            low, high = sorted([suspicion[group[0]], 1 - suspicion[group[0]]])
            suspicion[group] = np.where(given[group] == suggested[group], low, high)
    no_class = unlike_every_class(vectors, given[judged])[place]
    return PhotoAudit(suspicion, suggested, judged[found.neighbours[place]], copies, no_class)


def unlike_every_class(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each photo, whether it is far less like its best class's other photos than is usual."""
    _, own, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    units, sums = unit(vectors), np.zeros((len(sizes), vectors.shape[1]))
    np.add.at(sums, own, units)
    likeness = units @ unit(sums).T
    likeness[np.arange(len(own)), own] = (units * unit(sums[own] - units)).sum(axis=1)
    best = likeness.max(axis=1)
    return (best < STRAY * np.median(best)) & (sizes[own] > 2)


def combined_features(pooled: np.ndarray) -> np.ndarray:
    """The backbone's features, with the photo and the crop round its subject counting alike."""
    halves = pooled.reshape(len(pooled), 2, -1)
    vectors = (halves / np.linalg.norm(halves, axis=2, keepdims=True).clip(min=1e-12)).sum(axis=1)
    if vectors.shape[1] <= MAX_WIDTH:
        return vectors
    _, axes = np.linalg.eigh(vectors.T @ vectors)
    return vectors @ axes[:, -MAX_WIDTH:]


def _records(photos: Sequence[LabelledPhoto], found: PhotoAudit) -> list[PhotoSuspect]:
    records = [_unjudged(each, None) for each in photos]
    for place, record in enumerate(records):
        record["suspicion"] = float(found.suspicion[place])
        record["suggested_class"] = str(found.suggested[place])
        record["no_class"] = bool(found.no_class[place])
        record["neighbours"] = [_other(photos[other]) for other in found.neighbours[place, :NEIGHBOURS]]
    for number, group in enumerate(found.copies, 1):
        members = {place: photos[place] for place in _best_first(group, photos, found.suspicion)}
        files = {place: file_identity(each.photo) for place, each in members.items()}
        first, best = next(iter(members.items()))
        by_file = {file: members[place] for place, file in reversed(files.items())}  # each under its best name
        listed = list(dict.fromkeys(files.values()))[: MAX_DUPLICATES + 1]
        is_conflict = len({each.label for each in members.values()}) > 1
        for place, own in members.items():
            record, is_best_file = records[place], files[place] == files[first]
            others = [by_file[file] for file in listed if file != files[place]][:MAX_DUPLICATES]
            record["duplicates"] = [_duplicate(other, own) for other in others]
            record["duplicate_of"] = None if is_best_file else str(best.photo)
            record["keep"] = is_best_file and (own.label, own.split) == (best.label, best.split)
            record["conflict"] = is_conflict
        if spare := [place for place in group if not records[place]["keep"]]:
            for place in (first, *spare):
                records[place]["group"] = number
    return records


def _best_first(group: Sequence[int], photos: Sequence[LabelledPhoto], suspicion: np.ndarray) -> list[int]:
    """Copies, in the order in which they are worth keeping."""
    from fieldmark.io.photos import photo_size

    shortest = min((photos[place].photo.stem for place in group), key=len)

    targets = {photos[place].photo.resolve() for place in group if not photos[place].photo.is_symlink()}

    def faults(place: int) -> tuple[Any, ...]:
        path, (width, height) = photos[place].photo, photo_size(photos[place].photo)
        is_named_after = shortest in path.stem and path.stem != shortest  # "x (copy)", "Copy of x", "x_2"
        is_held_out = photos[place].split in ("dev", "test")
        is_link, size = path.is_symlink() and path.resolve() in targets, path.stat().st_size
        return suspicion[place], is_link, is_held_out, -width * height, is_named_after, -size, len(path.name)

    return sorted(sorted(group), key=faults)


def file_identity(path: Path) -> Hashable:
    """The same for a file and its links, symbolic or hard. Some file systems number no files."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _unjudged(own: LabelledPhoto, error: str | None) -> PhotoSuspect:
    return {
        "image": str(own.photo),
        "class": own.label,
        "split": own.split,
        "row": own.row,
        "suspicion": 0.0,
        "suggested_class": own.label,
        "neighbours": [],
        "duplicates": [],
        "duplicate_of": None,
        "group": None,
        "keep": True,
        "conflict": False,
        "no_class": False,
        "shortcuts": [],
        "error": error,
    }


def _other(other: LabelledPhoto) -> OtherPhoto:
    return {"image": str(other.photo), "class": other.label, "split": other.split}


def _duplicate(other: LabelledPhoto, of: LabelledPhoto) -> Duplicate:
    from fieldmark.io.photos import photo_key

    return {**_other(other), "exact": photo_key(other.photo) == photo_key(of.photo)}
