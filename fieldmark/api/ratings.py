"""Having people rate an explanation run's phrases."""

from collections.abc import Sequence
from pathlib import Path

from fieldmark.api.model import check_kind, kind_of
from fieldmark.review import ratings
from fieldmark.review.ratings import RatingResults
from fieldmark.run_folder import RunFolder

RATED_PHOTOS = 200


def write_rating_sheet(run: str | Path, out: str | Path, *, photos: int = RATED_PHOTOS) -> int:
    """Write a .csv or .xlsx sheet of the phrases of so many test photos, for three people. Returns its rows."""
    return ratings.write_rating_sheet(open_explanation_run(run), Path(out).expanduser(), photos)


def count_votes(run: str | Path, sheets: str | Path | Sequence[str | Path]) -> RatingResults:
    """CNP and CS of each method, from one filled sheet or from each person's copy."""
    names = [sheets] if isinstance(sheets, str | Path) else sheets
    return ratings.count_votes(open_explanation_run(run), [Path(name) for name in names])


def open_explanation_run(run: str | Path) -> RunFolder:
    """A run of another kind is refused, before any model loads."""
    folder = RunFolder.open(run)
    check_kind(folder, kind_of(folder), "explain")
    return folder
