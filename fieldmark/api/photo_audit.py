"""The audit of labelled photos. torch is imported on first use."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datamodules.faq.entries import USUAL_NAMES
from datamodules.io.class_folders import PHOTO_SUFFIXES
from datamodules.io.errors import InputError
from datamodules.io.files import existing
from datamodules.io.labelled_photos import LabelledPhoto, read_labelled_photos
from datamodules.io.photo_table import read_photo_table
from datamodules.io.photos import photo_key
from datamodules.io.tables.read import plain_name
from fieldmark.api.records import Duplicate, OtherPhoto, PhotoSuspect
from fieldmark.config.compose import compose

if TYPE_CHECKING:
    from lightning_modules.vision.audit import PhotoAudit

log = logging.getLogger(__name__)

NEIGHBOURS = 5
MAX_DUPLICATES = 20  # that a record lists; a scraped folder can hold one placeholder a thousand times


def holds_photos(name: str | Path, columns: Any) -> bool:
    """A folder, or a table of photos and classes. One with questions too is text, unless `columns` says otherwise."""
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
    """Those that cannot be read come last, each with its `error`."""
    photos = read_labelled_photos(name, columns)
    if len({each.label for each in photos}) < 2:
        raise InputError(f"All photos of {name} have one class, so there is nothing to audit.")
    if not any(each.photo.is_file() for each in photos):
        raise InputError(f"No photo of {name} exists, such as {photos[0].photo}. Paths start at the table's folder.")

    from lightning_modules.backends.photo_vectors import PhotoEncoder
    from lightning_modules.backends.pretrained import pick_device
    from lightning_modules.vision import audit

    vision = compose("explain/custom", complete=False)["model"]["vision"]
    encoder = PhotoEncoder(backbone or vision["backbone"], None, precision or vision["precision"], pick_device(device))
    pooled, miniatures, errors = encoder.cached([each.photo for each in photos])
    readable = [each for each in photos if each.photo not in errors]
    if errors:
        problem = f"{len(errors):,} of {len(photos):,} photos cannot be read. The first: {next(iter(errors.values()))}"
        if not readable:
            raise InputError(problem)
        log.warning(problem)
    found = audit.audit_photos(pooled, miniatures, [each.label for each in readable])
    records = sorted(_records(readable, found), key=lambda record: -record["suspicion"])
    return records + [_unjudged(each, errors[each.photo]) for each in photos if each.photo in errors]


def _records(photos: Sequence[LabelledPhoto], found: "PhotoAudit") -> list[PhotoSuspect]:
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
    return {**_other(other), "exact": photo_key(other.photo) == photo_key(of.photo)}
