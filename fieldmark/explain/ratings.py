"""The paper's two studies with people: writing their sheets and pages, and counting the votes.

The first asks whether a photo shows each phrase, and gives CNP and CS by two votes of three. The second asks whether an
explanation is more informative with its boxes or without.
"""

import logging
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, TypeVar

from fieldmark.explain.judge import cnp_and_cs
from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.files import digest, existing, seed_from
from fieldmark.io.photos import Photo, read_photo
from fieldmark.io.progress import progress
from fieldmark.io.results import read_predictions
from fieldmark.io.tables.read import FileTable, read_table
from fieldmark.io.tables.roles import Roles, parse_label, plain_name
from fieldmark.io.tables.sheet import Cell, holds_pictures, sheet_picture, write_sheet
from fieldmark.report.pictures import draw_panels
from fieldmark.report.render import KEPT_WORK, embed, is_page, render
from fieldmark.report.sections import Mark, Panel

log = logging.getLogger(__name__)

Prediction = dict[str, Any]  # a line of predictions.jsonl
Vote = TypeVar("Vote")

TEMPLATE, SCRIPTS = Path(__file__).with_suffix(".html.j2"), [KEPT_WORK, Path(__file__).with_suffix(".js")]
VOTES = ("vote_1", "vote_2", "vote_3")
PAGE_SIDE, SHEET_SIDE = 640, 400  # pixels
MOVED = "If the photos have moved, name their folder with --images."
MAJORITY = 2
PAIR_SIDE = 760  # pixels, of a sheet's two pictures together
BOX_QUESTION = "More informative with boxes, or without? (with, without, equal)"
BOX_ANSWERS = {  # as `plain_name` spells them
    **dict.fromkeys(("with", "withboxes"), "with"),
    **dict.fromkeys(("without", "withoutboxes"), "without"),
    **dict.fromkeys(("equal", "same"), "equal"),
}


def sample(records: Sequence[Prediction], count: int) -> list[Prediction]:
    """By a hash of their file names, so that every run on these data is rated on the same photos."""
    return sorted(records, key=lambda record: digest(Path(record["image"]).name))[:count]


def with_photos(
    records: Sequence[Prediction], images: Path | None, *, needed: bool
) -> Iterator[tuple[Prediction, Photo | None]]:
    """Each record with its photo, or None if that cannot be read. If they are `needed`, one at least must be."""
    errors = []
    for record in progress("adding pictures", len(records), "photo", iterable=records):
        try:
            photo = read_photo(_find(Path(record["image"]), images))
        except PhotoError as error:
            errors.append(error)
            photo = None
        yield record, photo
    if errors:
        problem = f"{len(errors):,} of {len(records):,} photos cannot be shown. The first: {errors[0]}\n{MOVED}"
        if needed and len(errors) == len(records):
            raise InputError(problem)
        log.warning(problem)


def read_sheet(path: Path) -> FileTable:
    table = read_table(path, Roles({"item": ["item"]}, key="item"))
    if not table.has_header:
        raise InputError(f"{path} has no item column. Use the sheet that `fieldmark rate --out` wrote.")
    return table


def read_votes(
    sheets: Sequence[Path], known: Container[str], parse: Callable[[str], Vote | None], choices: str
) -> dict[str, list[Vote]]:
    """The votes on each item that has any. A sheet that is named twice counts once."""
    votes: dict[str, list[Vote]] = {}
    for path in dict.fromkeys(existing(sheet).resolve() for sheet in sheets):
        table = read_sheet(path)
        for row in table.rows:
            cells = {plain_name(column): cell for column, cell in row.cells.items()}
            if (item := cells.get("item", "")) not in known:
                raise table.error(row, f"the item '{item}' is not one of this run's, in this study.")
            for text in (cell for column, cell in cells.items() if column.startswith("vote") and cell):
                if (vote := parse(text)) is None:
                    raise table.error(row, f"the vote '{text[:40]}' is not {choices}.")
                votes.setdefault(item, []).append(vote)
            if len(votes.get(item, [])) > len(VOTES):
                raise table.error(row, "this item has more than three votes.")
    return votes


def _find(photo: Path, images: Path | None) -> Path:
    """The photo under `images`: the longest tail of its old path that exists there."""
    if images is None:
        return photo
    ends = (images.joinpath(*photo.parts[start:]) for start in range(bool(photo.anchor), len(photo.parts)))
    return next((path for path in ends if path.is_file()), images / photo.name)


class MethodRating(TypedDict):
    method: str
    cnp: float
    cs: float
    photos: int


class RatingResults(NamedTuple):
    methods: list[MethodRating]
    partly_rated: int  # photos that are left out until each of their phrases has a majority


def write_rating_sheet(stage: Path, path: Path, photos: int, images: Path | None) -> int:
    """One row for each phrase that any method used. Nothing in a row, or in their order, tells which."""
    chosen = [record for record in sample(read_predictions(stage), photos) if _phrases(record)]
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
    render(path, TEMPLATE, SCRIPTS, title="Does the photo show it?", study="phrases", cards=cards)
    return sum(len(items) for _, items in pictured)


def count_votes(stage: Path, sheets: Sequence[Path]) -> RatingResults:
    """Photos count once two people agree on each of their phrases, so all methods are judged on the same ones."""
    records = read_predictions(stage)
    items = [{_phrase_item(record, phrase) for phrase in _phrases(record)} for record in records]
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
    sentences = [[verdicts[_phrase_item(record, phrase)] for phrase in record["methods"][method]] for record in records]
    cnp, cs = cnp_and_cs(sentences)
    return MethodRating(method=method, cnp=cnp, cs=cs, photos=len(records))


def _items(record: Prediction) -> list[tuple[str, str]]:
    return [(_phrase_item(record, phrase), phrase) for phrase in sorted(_phrases(record))]


def _phrases(record: Prediction) -> set[str]:
    return {phrase for phrases in record["methods"].values() for phrase in phrases}


def _phrase_item(record: Prediction, phrase: str) -> str:
    return f"p{digest(record['image'], phrase)[:12]}"  # the letter keeps a spreadsheet from reading it as a number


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
        render(path, TEMPLATE, SCRIPTS, title=title, study="boxes", cards=cards)
        return len(cards)

    rows: list[list[Cell]] = []
    pictures = {}
    for place, (record, photo) in enumerate(shown):
        rows.append([_box_item(record), BOX_QUESTION, *[None] * len(VOTES)])
        both = draw_panels([_panel(record, photo, side) for side in _sides(record)])
        pictures[range(place, place + 1)] = sheet_picture(both, PAIR_SIDE)
    write_sheet(path, ["item", "question", *VOTES], rows, pictures)
    return len(rows)


def is_box_sheet(path: Path) -> bool:
    first = read_sheet(path).rows[0]
    return any(plain_name(column) == "item" and cell.startswith("b") for column, cell in first.cells.items())


def count_box_votes(stage: Path, sheets: Sequence[Path]) -> BoxRating:
    known = {_box_item(record) for record in read_predictions(stage)}
    by_item = read_votes(sheets, known, lambda text: BOX_ANSWERS.get(plain_name(text)), "with, without or equal")
    votes = [vote for cast in by_item.values() for vote in cast]
    if not votes:
        raise InputError("There are no votes yet. Fill in with, without or equal.")
    with_boxes, equal, without_boxes = (votes.count(answer) / len(votes) for answer in ("with", "equal", "without"))
    return BoxRating(
        with_boxes=with_boxes, equal=equal, without_boxes=without_boxes, votes=len(votes), photos=len(by_item)
    )


def _card(record: Prediction, photo: Photo) -> dict[str, object]:
    shown = {"picture": embed(photo.image, PAGE_SIDE), "sentence": record["sentence"], "marks": _marks(record, photo)}
    return {"item": _box_item(record), "sides": _sides(record), **shown}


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
    return ("with", "without") if seed_from(_box_item(record)) % 2 else ("without", "with")


def _box_item(record: Prediction) -> str:
    return f"b{digest(record['image'], record['sentence'])[:12]}"
