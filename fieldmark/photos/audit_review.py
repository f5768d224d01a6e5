"""What an audit of photos found, for a person to go through: in words, as a sheet, or as a page."""

import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

from fieldmark.io.errors import PhotoError
from fieldmark.io.files import digest
from fieldmark.io.photos import read_photo
from fieldmark.io.progress import progress
from fieldmark.io.tables.sheet import Cell, holds_pictures, sheet_picture, write_sheet
from fieldmark.photos.audit import OtherPhoto, PhotoSuspect
from fieldmark.photos.corrections import CORRECTED, LEAVE_OUT, fingerprint
from fieldmark.photos.shortcuts import Shortcut, place_of
from fieldmark.report.render import FILTERS, KEPT_WORK, Thumbnails, embed, is_page, render

LISTED = 20  # suspects, at the least
MAX_PICTURED = 1000  # suspects, and as many groups of duplicates
PAGE_SIDE, SHEET_SIDE = 400, 160  # pixels
SHORTCUT_ADVICE = (
    "A model may learn these in place of the class. "
    "Take them out of the photos, or train and then ignore the cells that the run names."
)
MARKED_PHOTOS = 6  # that the page shows of each shortcut


def most_suspect(records: Sequence[PhotoSuspect], top: int | None) -> list[PhotoSuspect]:
    """The `top` ones; by default all that look more like another class or like none, and some more if those are few."""
    judged = [record for record in records if not record["error"]]
    if top:
        return judged[:top]
    return [
        each
        for place, each in enumerate(judged)
        if place < LISTED or each["suggested_class"] != each["class"] or each["no_class"]
    ]


def shortcuts_in(records: Sequence[PhotoSuspect]) -> list[Shortcut]:
    found = {(each["class"], each["cell"]): each for record in records for each in record["shortcuts"]}
    return [found[key] for key in sorted(found)]


def duplicate_groups(records: Sequence[PhotoSuspect]) -> list[list[PhotoSuspect]]:
    """Those in several classes come first, and then those in several splits. A group starts with the one to keep."""
    groups: dict[int, list[PhotoSuspect]] = {}
    for record in sorted(records, key=lambda record: (not record["keep"], record["image"])):
        if record["group"]:
            groups.setdefault(record["group"], []).append(record)
    return sorted(groups.values(), key=lambda group: (not group[0]["conflict"], not _spans_splits(group)))


def describe_group(group: Sequence[PhotoSuspect]) -> str:
    kind = "identical files" if all(other["exact"] for other in group[0]["duplicates"]) else "copies of one photo"
    if not group[0]["duplicates"]:
        kind = "names of one file"
    across = [name for name, does in (("classes", group[0]["conflict"]), ("splits", _spans_splits(group))) if does]
    return f"{kind}, in different {' and '.join(across)}" if across else kind


def describe_audit(records: Sequence[PhotoSuspect]) -> str:
    """It counts suggested classes. A sum of suspicions would miss two classes that are often confused."""
    judged = [record for record in records if not record["error"]]
    doubted = sum(record["suggested_class"] != record["class"] for record in judged)
    copies = sum(record["duplicate_of"] is not None for record in judged)
    return f"Photos: {len(judged):,}. More like another class: {doubted:,}. Copies of another photo: {copies:,}."


def apply_command(source: Path, sheet: Path) -> str:
    out = f"{source.resolve().name}-corrected" if source.is_dir() else f"corrected-{source.name}"
    beside = source.resolve().parent if source.name in ("", "..") else source.parent
    return shlex.join(["fieldmark", "audit", str(source), "--apply", str(sheet), "--out", str(beside / out)])


def write_review(path: Path, source: Path, records: Sequence[PhotoSuspect], top: int | None) -> None:
    """`source` is the folder or the table that was audited."""
    if is_page(path):
        _write_page(path, source, records, top)
    else:
        _write_sheet(path, records, top)


def _to_review(records: Sequence[PhotoSuspect], suspects: Sequence[PhotoSuspect]) -> list[PhotoSuspect]:
    """The suspects, then the other photos that have copies, then those that cannot be read."""
    copies = [record for group in duplicate_groups(records) for record in group]
    listed = [*suspects, *copies, *(record for record in records if record["error"])]
    return list({(record["image"], record["class"]): record for record in listed}.values())


def _write_sheet(path: Path, records: Sequence[PhotoSuspect], top: int | None) -> None:
    listed = _to_review(records, most_suspect(records, top))
    rows: list[list[Cell]] = [
        [
            *(record["image"], record["class"], record["suggested_class"], None, None if record["keep"] else "yes"),
            *(round(record["suspicion"], 3), record["duplicate_of"]),
            "\n".join(other["image"] for other in record["duplicates"]),
            *("yes" if record["no_class"] else None, record["error"], fingerprint(Path(record["image"]))),
        ]
        for record in listed
    ]
    pictures = {}
    if holds_pictures(path):
        for place, record in enumerate(listed[:MAX_PICTURED]):
            with suppress(PhotoError):
                pictures[range(place, place + 1)] = sheet_picture(_image(record), SHEET_SIDE)
    judgement = "suggested_class", CORRECTED, LEAVE_OUT, "suspicion", "duplicate_of", "duplicates", "no_class", "error"
    write_sheet(path, ["image", "class", *judgement, "fingerprint"], rows, pictures)


def _write_page(path: Path, source: Path, records: Sequence[PhotoSuspect], top: int | None) -> None:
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
    shortcuts = []
    for shortcut in shortcuts_in(records):
        showing = [record for record in records if shortcut in record["shortcuts"]][:MARKED_PHOTOS]
        shortcuts.append((shortcut, place_of(shortcut["box"]), showing, numbers(showing)))
    unread = [record for record in records if record["error"]]

    on_cards = [{record["class"], record["suggested_class"]} for record in listed]
    on_cards += [{record["class"] for record in group} for group, *_ in groups] + [{each["class"]} for each in unread]
    on_cards += [{shortcut["class"]} for shortcut, *_ in shortcuts]
    reviewed = _to_review(records, listed)
    data = {
        "name": digest(str(source.resolve())),
        "file": f"{source.resolve().stem}-review.csv",
        "classes": sorted({record["class"] for record in records}),
        "photos": [[each["image"], each["class"], fingerprint(Path(each["image"])), each["keep"]] for each in reviewed],
    }
    render(
        path,
        Path(__file__).with_name("audit.html.j2"),
        [FILTERS, KEPT_WORK, Path(__file__).with_name("audit.js")],
        thumbnails.pictures,
        title=source.resolve().name,
        command=apply_command(source, Path(str(data["file"]))),
        data=data,
        places={(each["image"], each["class"]): place for place, each in enumerate(reviewed)},
        summary=describe_audit(records),
        classes=sorted(Counter(name for names in on_cards for name in names).items()),
        shortcuts=shortcuts,
        advice=SHORTCUT_ADVICE,
        tags=[
            ("shortcuts", len(shortcuts)),
            ("no class", sum(each["no_class"] for each in listed)),
            ("suspects", len(suspects)),
            ("duplicates", len(groups)),
            ("unreadable", len(unread)),
        ],
        suspects=suspects,
        groups=groups,
        unread=unread,
    )


def _spans_splits(group: Sequence[PhotoSuspect]) -> bool:
    return len({record["split"] for record in group}) > 1


def _image(photo: OtherPhoto) -> Image.Image:
    return read_photo(photo["image"]).image
