"""What an audit of photos found, for a person to go through: in words, as a sheet, or as a page."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

from fieldmark.io.errors import PhotoError
from fieldmark.io.photos import read_photo
from fieldmark.io.progress import progress
from fieldmark.io.tables.sheet import Cell, holds_pictures, sheet_picture, write_sheet
from fieldmark.photos.audit import OtherPhoto, PhotoSuspect
from fieldmark.report.render import FILTERS, Thumbnails, embed, is_page, render

LISTED = 20  # suspects, at the least
MAX_PICTURED = 1000  # suspects, and as many groups of duplicates
PAGE_SIDE, SHEET_SIDE = 400, 160  # pixels


def most_suspect(records: Sequence[PhotoSuspect], top: int | None) -> list[PhotoSuspect]:
    """The `top` ones; by default all that look more like another class, and some more if those are few."""
    judged = [record for record in records if not record["error"]]
    if top:
        return judged[:top]
    return [each for place, each in enumerate(judged) if place < LISTED or each["suggested_class"] != each["class"]]


def duplicate_groups(records: Sequence[PhotoSuspect]) -> list[list[PhotoSuspect]]:
    """Those in several classes come first, and then those in several splits. A group starts with the one to keep."""
    groups: dict[str, list[PhotoSuspect]] = {}
    for record in sorted(records, key=lambda record: (record["duplicate_of"] is not None, record["image"])):
        if record["duplicates"]:
            groups.setdefault(record["duplicate_of"] or record["image"], []).append(record)
    return sorted(groups.values(), key=lambda group: (not group[0]["conflict"], not _spans_splits(group)))


def describe_group(group: Sequence[PhotoSuspect]) -> str:
    kind = "identical files" if all(other["exact"] for other in group[0]["duplicates"]) else "copies of one photo"
    across = [name for name, does in (("classes", group[0]["conflict"]), ("splits", _spans_splits(group))) if does]
    return f"{kind}, in different {' and '.join(across)}" if across else kind


def describe_audit(records: Sequence[PhotoSuspect]) -> str:
    """It counts suggested classes. A sum of suspicions would miss two classes that are often confused."""
    judged = [record for record in records if not record["error"]]
    doubted = sum(record["suggested_class"] != record["class"] for record in judged)
    copies = sum(record["duplicate_of"] is not None for record in judged)
    return f"Photos: {len(judged):,}. More like another class: {doubted:,}. Copies of another photo: {copies:,}."


def write_review(path: Path, title: str, records: Sequence[PhotoSuspect], top: int | None) -> None:
    if is_page(path):
        _write_page(path, title, records, top)
    else:
        _write_sheet(path, records, top)


def _write_sheet(path: Path, records: Sequence[PhotoSuspect], top: int | None) -> None:
    """The suspects, then the other photos that have copies, then those that cannot be read."""
    copies = [record for group in duplicate_groups(records) for record in group]
    listed = [*most_suspect(records, top), *copies, *(record for record in records if record["error"])]
    listed = list({(record["image"], record["class"]): record for record in listed}.values())
    rows: list[list[Cell]] = [
        [
            *(record["image"], record["class"], record["suggested_class"], round(record["suspicion"], 3)),
            "\n".join(other["image"] for other in record["duplicates"]),
            record["error"],
        ]
        for record in listed
    ]
    pictures = {}
    if holds_pictures(path):
        for place, record in enumerate(listed[:MAX_PICTURED]):
            with suppress(PhotoError):
                pictures[range(place, place + 1)] = sheet_picture(_image(record), SHEET_SIDE)
    write_sheet(path, ["image", "class", "suggested_class", "suspicion", "duplicates", "error"], rows, pictures)


def _write_page(path: Path, title: str, records: Sequence[PhotoSuspect], top: int | None) -> None:
    thumbnails = Thumbnails()

    def numbers(photos: Sequence[OtherPhoto]) -> list[int | None]:
        return [thumbnails.add(photo["image"], partial(_image, photo)) for photo in photos]

    suspects, listed = [], most_suspect(records, top)[: top or MAX_PICTURED]
    for record in progress("writing the page", len(listed), "photo", iterable=listed):
        picture = None
        with suppress(PhotoError):  # it may have gone since it was encoded
            picture = embed(_image(record), PAGE_SIDE)
        suspects.append((record, picture, numbers(record["neighbours"])))
    groups = [(group, numbers(group), describe_group(group)) for group in duplicate_groups(records)[:MAX_PICTURED]]
    unread = [record for record in records if record["error"]]

    on_cards = [{record["class"], record["suggested_class"]} for record in listed]
    on_cards += [{record["class"] for record in group} for group, *_ in groups] + [{each["class"]} for each in unread]
    render(
        path,
        Path(__file__).with_name("audit.html.j2"),
        FILTERS,
        thumbnails.pictures,
        title=title,
        summary=describe_audit(records),
        classes=sorted(Counter(name for names in on_cards for name in names).items()),
        tags=[("suspects", len(suspects)), ("duplicates", len(groups)), ("unreadable", len(unread))],
        suspects=suspects,
        groups=groups,
        unread=unread,
    )


def _spans_splits(group: Sequence[PhotoSuspect]) -> bool:
    return len({record["split"] for record in group}) > 1


def _image(photo: OtherPhoto) -> Image.Image:
    return read_photo(photo["image"]).image
