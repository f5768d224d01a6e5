"""CNP and CS by people, as in the paper: a sheet that hides the method, and two votes of three."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from datamodules.io.errors import InputError
from datamodules.io.files import digest
from datamodules.io.photos import Photo
from datamodules.io.tables.sheet import Cell, holds_pictures, sheet_picture, write_sheet
from datamodules.qa.pairs import parse_label
from fieldmark.review.pages.render import embed, is_page, write_page
from fieldmark.review.rated_photos import (
    PAGE_SIDE,
    VOTES,
    Prediction,
    read_predictions,
    read_votes,
    sample,
    with_photos,
)
from fieldmark.run_folder import RunFolder

SHEET_SIDE = 400  # pixels
MAJORITY = 2


class MethodRating(TypedDict):
    method: str
    cnp: float
    cs: float
    photos: int


class RatingResults(NamedTuple):
    methods: list[MethodRating]
    partly_rated: int  # photos that are left out until each of their phrases has a majority


def write_rating_sheet(run: RunFolder, path: Path, photos: int, images: Path | None) -> int:
    """One row for each phrase that any method used. Nothing in a row, or in their order, tells which."""
    chosen = [record for record in sample(read_predictions(run), photos) if _phrases(record)]
    if is_page(path):
        return _write_page(path, with_photos(chosen, images, needed=True))
    rows: list[list[Cell]] = []
    pictures = {}
    shown = with_photos(chosen, images, needed=False) if holds_pictures(path) else ((each, None) for each in chosen)
    for record, photo in shown:
        start = len(rows)
        rows += [[item, record["image"], phrase, *[None] * len(VOTES)] for item, phrase in _items(record)]
        if photo:
            pictures[range(start, len(rows))] = sheet_picture(photo.image, SHEET_SIDE)
    write_sheet(path, ["item", "image", "phrase", *VOTES], rows, pictures)
    return len(rows)


def _write_page(path: Path, shown: Iterable[tuple[Prediction, Photo | None]]) -> int:
    pictured = [(embed(photo.image, PAGE_SIDE), _items(record)) for record, photo in shown if photo]
    cards = [{"picture": picture, "phrases": items} for picture, items in pictured]
    write_page(path, "ratings.html.j2", "ratings.js", title="Does the photo show it?", study="phrases", cards=cards)
    return sum(len(items) for _, items in pictured)


def count_votes(run: RunFolder, sheets: Sequence[Path]) -> RatingResults:
    """Photos count once two people agree on each of their phrases, so all methods are judged on the same ones."""
    records = read_predictions(run)
    items = [{_item(record, phrase) for phrase in _phrases(record)} for record in records]
    votes = read_votes(sheets, set().union(*items), parse_label, "yes or no")
    verdicts = {
        item: cast.count(1) >= MAJORITY for item, cast in votes.items() if max(cast.count(0), cast.count(1)) >= MAJORITY
    }
    rated = [record for record, own in zip(records, items, strict=True) if own and own <= verdicts.keys()]
    if not rated:
        raise InputError("No photo has two agreeing votes on each of its phrases yet. Fill in yes or no.")
    methods = [_rate_method(method, rated, verdicts) for method in rated[0]["methods"]]
    with_votes = sum(not own.isdisjoint(votes) for own in items)
    return RatingResults(methods, partly_rated=with_votes - len(rated))


def _rate_method(method: str, records: Sequence[Prediction], verdicts: dict[str, bool]) -> MethodRating:
    sentences = [[verdicts[_item(record, phrase)] for phrase in record["methods"][method]] for record in records]
    phrases = [verdict for sentence in sentences for verdict in sentence]
    cnp = sum(phrases) / max(1, len(phrases))
    cs = sum(bool(sentence) and all(sentence) for sentence in sentences) / len(sentences)
    return MethodRating(method=method, cnp=cnp, cs=cs, photos=len(records))


def _items(record: Prediction) -> list[tuple[str, str]]:
    return [(_item(record, phrase), phrase) for phrase in sorted(_phrases(record))]


def _phrases(record: Prediction) -> set[str]:
    return {phrase for phrases in record["methods"].values() for phrase in phrases}


def _item(record: Prediction, phrase: str) -> str:
    return f"p{digest(record['image'], phrase)[:12]}"  # the letter keeps a spreadsheet from reading it as a number
