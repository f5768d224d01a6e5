"""The review page of `check --file`, and the file in which it saves its decisions."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from fieldmark.captions.verdicts import CheckedRow
from fieldmark.io.caption_files.rows import CaptionFile, CaptionRow, checked_caption
from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.files import digest, read_json
from fieldmark.io.photos import photo_key, read_photo
from fieldmark.io.progress import progress
from fieldmark.report.render import KEPT_WORK, embed, render

FORMAT = 3  # of the saved decisions. Formats 1 and 2 have `not_passed` for `dropped`, and 1 has no number or hashes
MAX_PHOTOS = 1000  # those of the most doubted captions; the others are shown as text
PHOTO_SIDE = 640  # pixels
LONGEST_NAME = 300


def write_review_page(
    path: Path, captions: CaptionFile, records: Sequence[CheckedRow], threshold: float, cut: float
) -> None:
    """`records` has one for each of the file's captions, in its order."""
    order = sorted(range(len(records)), key=lambda place: _urgency(records[place]))
    paths = [captions.rows[place].photo for place in order if not records[place]["error"]]
    shown = list(dict.fromkeys(path for path in paths if path))[:MAX_PHOTOS]
    photos, numbers = [], {}
    for photo in progress("writing the page", len(shown), "photo", iterable=shown):
        with suppress(PhotoError):  # it may have gone since it was checked
            photos.append(_embedded(photo))
            numbers[photo] = len(photos) - 1

    name = captions.path.resolve().name
    reviewed = f"{name}-reviewed" if captions.path.is_dir() else f"{Path(name).stem}-reviewed{Path(name).suffix}"
    data = {
        "format": FORMAT,
        "file": name,
        "digest": captions_digest(captions),
        "threshold": threshold,
        "cut": cut,
        "saved_as": (saved_as := f"{Path(name).stem}-decisions.json"),
        "command": shlex.join(["fieldmark", "check", "--file", name, "--decisions", saved_as, "--kept", reviewed]),
        "photos": photos,
        "captions": [
            _card(place, records[place], numbers.get(captions.rows[place].photo or Path()))
            | {"hash": _photo_hash(captions.rows[place])}
            for place in order
        ],
    }
    here = Path(__file__)
    render(path, here.with_suffix(".html.j2"), [KEPT_WORK, here.with_suffix(".js")], title=data["file"], data=data)


def _urgency(record: CheckedRow) -> tuple[int, float]:
    """Within each verdict, the lowest score is first."""
    return ("doubted", "unsure", "not judged", "supported").index(record["verdict"]), record["score"] or 0


def _card(place: int, record: CheckedRow, photo: int | None) -> dict[str, Any]:
    claims = record["claims"] if photo is not None else [c for c in record["claims"] if c["verdict"] == "doubted"]
    return {
        "index": place,
        "row": record["row"],
        "image": str(record["image"])[:LONGEST_NAME],
        "photo": photo,
        "caption": record["caption"],
        "score": record["score"],
        "verdict": "not checked" if record["error"] else record["verdict"],
        "unchecked": record["unchecked"],
        "kept": record["kept"],
        "error": record["error"],
        "correction": record["correction"],
        "claims": claims,
    }


def _embedded(path: Path) -> dict[str, Any]:
    photo = read_photo(path)
    return {"size": photo.size, "url": embed(photo.image, PHOTO_SIDE, quality=65).url}


def captions_digest(captions: CaptionFile) -> str:
    """Ties decisions to the captions that were reviewed, wherever the file and its photos have moved since."""
    return digest([(row.number, row.caption) for row in captions.rows])


def read_decisions(path: Path, captions: CaptionFile) -> dict[int, str]:
    """The captions to keep, by their place among the file's, with the edits made."""
    saved = read_json(path)
    try:
        if "format" in saved and saved["format"] > FORMAT:
            raise InputError(f"{path} was saved by the page of a newer Fieldmark. Upgrade to read it.")
        if saved["captions"] != captions_digest(captions):
            raise InputError(
                f"{path} was saved for other captions than {captions.path} has now. Name the file checked."
            )
        dropped = set(saved["dropped" if saved.get("format") == FORMAT else "not_passed"])
        kept = {place: row.caption for place, row in enumerate(captions.rows) if place not in dropped}
        for entry in saved["decisions"]:
            place, decision = entry["index"], entry["decision"]
            if place not in range(len(captions.rows)) or decision not in ("keep", "drop", "edit"):
                raise ValueError(f"'{decision}' for the index {place}")
            if decision == "drop":
                kept.pop(place, None)
            else:
                kept[place] = checked_caption(entry["edited"]) if decision == "edit" else captions.rows[place].caption
        _check_photos(path, saved, captions)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a review page's decisions: an entry is missing or odd ({error}).") from None
    return kept


def _check_photos(path: Path, saved: dict[str, Any], captions: CaptionFile) -> None:
    """A photo is known by its content, wherever it has moved. Where that is not at hand, by its file's name."""
    if "format" in saved:
        reviewed = [(row, name, then) for row, (name, then) in zip(captions.rows, saved["photos"], strict=True)]
    else:
        reviewed = [(captions.rows[each["index"]], each["image"], None) for each in saved["decisions"]]

    def differs(row: CaptionRow, name: str, then: str | None) -> bool:
        if then and (now := _photo_hash(row)):
            return now != then
        return PureWindowsPath(name).name != PureWindowsPath(row.image[:LONGEST_NAME]).name

    if others := [row for row, name, then in reviewed if differs(row, name, then)]:
        raise InputError(
            f"{path} was saved for other photos: {len(others):,} of the captions have another one now, such as "
            f"{others[0].image[:LONGEST_NAME]} in row {others[0].number}.\n"
            "Name the file and the photos that were checked, or check these: the new page keeps the other decisions."
        )


def _photo_hash(row: CaptionRow) -> str | None:
    with suppress(PhotoError):
        return photo_key(row.photo)[:16] if row.photo else None
    return None
