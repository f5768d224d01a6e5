"""The audit of labelled photos, for wrong classes and for copies. torch and Pillow are imported on first use.

A copy is a photo that was resized or saved again, and is found by its pixels. Lookalikes are not copies.
"""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from fieldmark.evidence.audit import audit_vectors
from fieldmark.evidence.vote import BLOCK
from fieldmark.faq.entries import USUAL_NAMES
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.labelled_photos import PHOTO_SUFFIXES, LabelledPhoto, read_labelled_photos, read_photo_table
from fieldmark.io.tables.roles import plain_name

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # JPEG keeps brightness far better than colour
NOISE = 1.0  # what saving again does even to a blank photo, in levels of 255
MAX_DIFFERENCE = 0.06  # in brightness, as a share of the photo's contrast: the root mean square
MAX_PEAK = 0.4  # the same at any one pixel, so that two small things on one backdrop differ
MAX_COLOUR_DIFFERENCE = 8.0  # in levels: the root mean square
log = logging.getLogger(__name__)

MAX_WIDTH = 768  # of a vector, since the audit's cost grows as its cube
NEIGHBOURS = 5  # that a record lists
MAX_DUPLICATES = 20  # likewise; a scraped folder can hold one placeholder a thousand times

OtherPhoto = TypedDict("OtherPhoto", {"image": str, "class": str, "split": str | None})


def find_copies(miniatures: np.ndarray) -> list[list[int]]:
    """Groups of two or more rows of (photos, side, side, 3). Each row is a copy of the first in its group."""
    brightness = (miniatures @ LUMA).reshape(len(miniatures), -1)
    contrast = brightness.std(axis=1)
    brightness -= brightness.mean(axis=0)
    squares = (brightness**2).mean(axis=1)

    groups, is_free = [], np.ones(len(miniatures), bool)
    block = max(1, BLOCK // len(miniatures))
    for start in range(0, len(miniatures), block):
        rows = slice(start, start + block)
        distances = squares[rows, None] + squares - 2 * (brightness[rows] @ brightness.T) / brightness.shape[1]
        is_near = distances <= (NOISE + MAX_DIFFERENCE * contrast[rows, None]) ** 2
        for row, near in enumerate(is_near, start):
            if not is_free[row]:
                continue
            is_free[row] = False
            others = np.flatnonzero(near & is_free)
            peaks = np.abs(brightness[others] - brightness[row]).max(axis=1)
            colours = np.sqrt(((miniatures[others].astype(np.float32) - miniatures[row]) ** 2).mean(axis=(1, 2, 3)))
            is_copy = (peaks <= NOISE + MAX_PEAK * contrast[row]) & (colours <= MAX_COLOUR_DIFFERENCE)
            if copies := others[is_copy].tolist():
                is_free[copies] = False
                groups.append([row, *copies])
    return groups


class Duplicate(OtherPhoto):
    exact: bool


class PhotoSuspect(OtherPhoto):
    row: int | None
    suspicion: float
    suggested_class: str
    neighbours: list[OtherPhoto]
    duplicates: list[Duplicate]
    duplicate_of: str | None
    conflict: bool
    error: str | None


class PhotoAudit(NamedTuple):
    """Photos are given by their position, from 0."""

    suspicion: np.ndarray  # for each photo, the probability that its class is wrong
    suggested: np.ndarray  # the class that it would get if it had none
    neighbours: np.ndarray  # (photos, some): the nearest others, without its copies
    copies: list[list[int]]  # groups that show the same picture


def holds_photos(name: str | Path, columns: Any) -> bool:
    """Whether it is a folder, or a table of photos and classes with no questions. `columns` can force the latter."""
    if existing(name).is_dir() or {"image", "class"} & set(columns or {}):
        return True
    try:
        table = read_photo_table(name, ("image", "class"), columns)
    except InputError:
        return False
    has_questions = any(plain_name(column) in USUAL_NAMES["question"] for column in table.columns)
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
    found = judge_photos(pooled, miniatures, [each.label for each in readable])
    records = sorted(_records(readable, found), key=lambda record: -record["suspicion"])
    return records + [_unjudged(each, errors[each.photo]) for each in photos if each.photo in errors]


def judge_photos(pooled: np.ndarray, miniatures: np.ndarray, labels: Sequence[str]) -> PhotoAudit:
    """Only one photo of each group of copies is audited, so that a copy cannot confirm its own wrong class."""
    copies = find_copies(miniatures)
    given, original = np.array(labels), np.arange(len(labels))
    for group in copies:
        original[group] = group[0]
    judged, place = np.unique(original, return_inverse=True)
    if len(set(given[judged])) < 2:
        raise InputError("Without their copies the photos have fewer than two classes, so there is nothing to audit.")

    found = audit_vectors(combined_features(pooled[judged]), given[judged])
    suspicion, suggested = found.suspicion[place], found.suggested[place]
    for group in copies:
        if len(set(given[group])) > 1:  # only one of their classes can be right, and that is likeliest the suggested
            low, high = sorted([suspicion[group[0]], 1 - suspicion[group[0]]])
            suspicion[group] = np.where(given[group] == suggested[group], low, high)
    return PhotoAudit(suspicion, suggested, judged[found.neighbours[place]], copies)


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
        record["neighbours"] = [_other(photos[other]) for other in found.neighbours[place, :NEIGHBOURS]]
    for group in found.copies:
        is_conflict = len({photos[place].label for place in group}) > 1
        kept = min(group, key=lambda place: (found.suspicion[place], -photos[place].photo.stat().st_size))
        for place in group:
            others = [other for other in group[: MAX_DUPLICATES + 1] if other != place][:MAX_DUPLICATES]
            records[place]["duplicates"] = [_duplicate(photos[other], photos[place]) for other in others]
            records[place]["duplicate_of"] = None if place == kept else records[kept]["image"]
            records[place]["conflict"] = is_conflict
    return records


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
        "conflict": False,
        "error": error,
    }


def _other(other: LabelledPhoto) -> OtherPhoto:
    return {"image": str(other.photo), "class": other.label, "split": other.split}


def _duplicate(other: LabelledPhoto, of: LabelledPhoto) -> Duplicate:
    from fieldmark.io.photos import photo_key

    return {**_other(other), "exact": photo_key(other.photo) == photo_key(of.photo)}
