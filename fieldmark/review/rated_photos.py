"""What the paper's two studies with people share: a run's test photos, and sheets of votes on them."""

import json
import logging
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from datamodules.io.errors import InputError, PhotoError
from datamodules.io.files import digest, existing
from datamodules.io.photos import Photo, read_photo
from datamodules.io.progress import progress
from datamodules.io.tables.read import FileTable, plain_name, read_table
from fieldmark.run_folder import RunFolder

log = logging.getLogger(__name__)

Prediction = dict[str, Any]  # a line of predictions.jsonl
Vote = TypeVar("Vote")

VOTES = ("vote_1", "vote_2", "vote_3")
PAGE_SIDE = 640  # pixels
MOVED = "If the photos have moved, name their folder with --images."


def read_predictions(run: RunFolder) -> list[Prediction]:
    lines = existing(run.main / "predictions.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def sample(records: Sequence[Prediction], count: int) -> list[Prediction]:
    """The same photos for every run on these data, in an order that is as good as shuffled."""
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
    table = read_table(path, is_header=lambda cells: "item" in map(plain_name, cells))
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
    """Under `images`, by the longest end of its old path that is there."""
    if images is None:
        return photo
    ends = (images.joinpath(*photo.parts[start:]) for start in range(bool(photo.anchor), len(photo.parts)))
    return next((path for path in ends if path.is_file()), images / photo.name)
