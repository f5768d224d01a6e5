"""The review page of `check --file`, and the file in which it saves its decisions."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fieldmark.captions.verdicts import CheckedRow
from fieldmark.io.caption_files.rows import CaptionFile, checked_caption
from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.files import digest, read_json
from fieldmark.io.photos import read_photo
from fieldmark.io.progress import progress
from fieldmark.report.render import embed, render

MAX_PHOTOS = 1000  # those of the most doubted captions; the others are shown as text
PHOTO_SIDE = 640  # pixels
LONGEST_NAME = 300


def write_review_page(path: Path, captions: CaptionFile, records: Sequence[CheckedRow], threshold: float) -> None:
    """`records` has one for each of the file's captions, in its order."""
    order = sorted(range(len(records)), key=lambda place: _urgency(records[place]))
    paths = [captions.rows[place].photo for place in order if not records[place]["error"]]
    shown = list(dict.fromkeys(path for path in paths if path))[:MAX_PHOTOS]
    photos, numbers = [], {}
    for photo in progress("writing the page", len(shown), "photo", iterable=shown):
        with suppress(PhotoError):  # it may have gone since it was checked
            photos.append(_embedded(photo))
            numbers[photo] = len(photos) - 1

    data = {
        "file": captions.path.resolve().name,
        "digest": captions_digest(captions),
        "threshold": float(threshold),
        "photos": photos,
        "captions": [
            _card(place, records[place], numbers.get(captions.rows[place].photo or Path())) for place in order
        ],
    }
    here = Path(__file__)
    render(path, here.with_suffix(".html.j2"), here.with_suffix(".js"), title=data["file"], data=data)


def _urgency(record: CheckedRow) -> tuple[int, float]:
    """The doubted first, then those with no verdict, then the supported. Within each, the lowest score first."""
    return {False: 0, None: 1, True: 2}[record["ok"]], record["score"] or 0


def _card(place: int, record: CheckedRow, photo: int | None) -> dict[str, Any]:
    claims = record["claims"] if photo is not None else [c for c in record["claims"] if c["verdict"] == "doubted"]
    return {
        "index": place,
        "row": record["row"],
        "image": str(record["image"])[:LONGEST_NAME],
        "photo": photo,
        "caption": record["caption"],
        "score": record["score"],
        "ok": record["ok"],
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
        if saved["captions"] != captions_digest(captions):
            raise InputError(
                f"{path} was saved for other captions than {captions.path} has now. Name the file checked."
            )
        not_passed = set(saved["not_passed"])
        kept = {place: row.caption for place, row in enumerate(captions.rows) if place not in not_passed}
        for entry in saved["decisions"]:
            place, decision = entry["index"], entry["decision"]
            if place not in range(len(captions.rows)) or decision not in ("keep", "drop", "edit"):
                raise ValueError(f"'{decision}' for the index {place}")
            if decision == "drop":
                kept.pop(place, None)
            else:
                kept[place] = checked_caption(entry["edited"]) if decision == "edit" else captions.rows[place].caption
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a review page's decisions: an entry is missing or odd ({error}).") from None
    return kept
