"""The file in which the review page saves what was decided of each caption. docs/check.md has its format."""

from pathlib import Path

from datamodules.captions.files.base import CaptionFile
from datamodules.captions.limits import checked_caption
from datamodules.io.errors import InputError
from datamodules.io.files import digest, read_json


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
