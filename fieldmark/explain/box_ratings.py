"""The paper's second study: is an explanation more informative with its boxes, or without?"""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from fieldmark.explain.ratings import (
    PAGE_SIDE,
    SCRIPT,
    TEMPLATE,
    VOTES,
    Prediction,
    read_sheet,
    read_votes,
    sample,
    with_photos,
)
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest, seed_from
from fieldmark.io.photos import Photo
from fieldmark.io.results import read_predictions
from fieldmark.io.tables.roles import plain_name
from fieldmark.io.tables.sheet import Cell, holds_pictures, sheet_picture, write_sheet
from fieldmark.report.pictures import draw_panels
from fieldmark.report.render import embed, is_page, render
from fieldmark.report.sections import Mark, Panel

SHEET_SIDE = 760  # pixels, of both pictures together
QUESTION = "More informative with boxes, or without? (with, without, equal)"
ANSWERS = {  # as `plain_name` spells them
    **dict.fromkeys(("with", "withboxes"), "with"),
    **dict.fromkeys(("without", "withoutboxes"), "without"),
    **dict.fromkeys(("equal", "same"), "equal"),
}


class BoxRating(TypedDict):
    """Shares of all the votes, as in the paper."""

    with_boxes: float
    equal: float
    without_boxes: float
    votes: int
    photos: int


def write_box_sheet(stage: Path, path: Path, photos: int, images: Path | None) -> int:
    """A row for each photo: the run's own explanation, with its boxes and without."""
    if not is_page(path) and not holds_pictures(path):
        raise InputError(f"{path} cannot hold pictures, which this study is about. Name a .html or .xlsx file.")
    chosen = sample([record for record in read_predictions(stage) if record["phrases"]], photos)
    shown = ((record, photo) for record, photo in with_photos(chosen, images, needed=True) if photo)
    if is_page(path):
        cards = [_card(record, photo) for record, photo in shown]
        title = "Which explanation is more informative?"
        render(path, TEMPLATE, SCRIPT, title=title, study="boxes", cards=cards)
        return len(cards)

    rows: list[list[Cell]] = []
    pictures = {}
    for place, (record, photo) in enumerate(shown):
        rows.append([_item(record), QUESTION, *[None] * len(VOTES)])
        both = draw_panels([_panel(record, photo, side) for side in _sides(record)])
        pictures[range(place, place + 1)] = sheet_picture(both, SHEET_SIDE)
    write_sheet(path, ["item", "question", *VOTES], rows, pictures)
    return len(rows)


def is_box_sheet(path: Path) -> bool:
    first = read_sheet(path).rows[0]
    return any(plain_name(column) == "item" and cell.startswith("b") for column, cell in first.cells.items())


def count_box_votes(stage: Path, sheets: Sequence[Path]) -> BoxRating:
    known = {_item(record) for record in read_predictions(stage)}
    by_item = read_votes(sheets, known, lambda text: ANSWERS.get(plain_name(text)), "with, without or equal")
    votes = [vote for cast in by_item.values() for vote in cast]
    if not votes:
        raise InputError("There are no votes yet. Fill in with, without or equal.")
    with_boxes, equal, without_boxes = (votes.count(answer) / len(votes) for answer in ("with", "equal", "without"))
    return BoxRating(
        with_boxes=with_boxes, equal=equal, without_boxes=without_boxes, votes=len(votes), photos=len(by_item)
    )


def _card(record: Prediction, photo: Photo) -> dict[str, object]:
    shown = {"picture": embed(photo.image, PAGE_SIDE), "sentence": record["sentence"], "marks": _marks(record, photo)}
    return {"item": _item(record), "sides": _sides(record), **shown}


def _panel(record: Prediction, photo: Photo, side: str) -> Panel:
    marks = _marks(record, photo) if side == "with" else []
    return Panel(image=photo.thumbnail(PAGE_SIDE), heading="", text=record["sentence"], marks=marks)


def _marks(record: Prediction, photo: Photo) -> list[Mark]:
    """With no scores, so that the boxes are all that differs."""
    return [
        Mark(text=each["text"], box=photo.fractions(each["box"]), note="", wrong=False) for each in record["phrases"]
    ]


def _sides(record: Prediction) -> tuple[str, str]:
    """The boxes are on the left for half the photos."""
    return ("with", "without") if seed_from(_item(record)) % 2 else ("without", "with")


def _item(record: Prediction) -> str:
    return f"b{digest(record['image'], record['sentence'])[:12]}"
