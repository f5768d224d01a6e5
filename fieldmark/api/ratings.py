"""Having people rate an explanation run's phrases and boxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from fieldmark.io.errors import InputError, check_count, suggest
from fieldmark.io.files import existing
from fieldmark.io.saved import WORDS
from fieldmark.runs.model_folder import saved_model

if TYPE_CHECKING:
    from fieldmark.explain.ratings import BoxRating, RatingResults

Study = Literal["phrases", "boxes"]
Sheets = str | Path | Sequence[str | Path]

RATED_PHOTOS = 200
STUDIES = get_args(Study)


def write_rating_sheet(
    run: str | Path,
    out: str | Path,
    *,
    photos: int = RATED_PHOTOS,
    study: Study = "phrases",
    images: str | Path | None = None,
) -> int:
    """Write a .html page, or a .xlsx or .csv sheet, of so many test photos for three people. Returns its questions.

    `study` asks whether a photo shows each of the `phrases`, or whether `boxes` make its explanation more informative.
    `images` is the photos' folder, if they have moved since the run.
    """
    from fieldmark.explain import ratings
    from fieldmark.report.render import check_review_name

    if study not in STUDIES:
        raise InputError(f"There is no study '{study}'. {suggest(study, STUDIES)}")
    check_count(photos, "photos")
    check_review_name(path := Path(out).expanduser())
    write = ratings.write_box_sheet if study == "boxes" else ratings.write_rating_sheet
    return write(rated_stage(run), path, photos, existing(images) if images else None)


def count_votes(run: str | Path, sheets: Sheets) -> "RatingResults":
    """CNP and CS of each method, from one filled sheet or from each person's copy or saved votes."""
    from fieldmark.explain import ratings

    return ratings.count_votes(rated_stage(run), _paths(sheets))


def count_box_votes(run: str | Path, sheets: Sheets) -> "BoxRating":
    """The shares of the votes that find an explanation more informative with boxes, equal, and without."""
    from fieldmark.explain import ratings

    return ratings.count_box_votes(rated_stage(run), _paths(sheets))


def _paths(sheets: Sheets) -> list[Path]:
    return [Path(name) for name in ([sheets] if isinstance(sheets, str | Path) else sheets)]


def rated_stage(run: str | Path) -> Path:
    """The folder that has the run's test predictions. A run with no sentences is refused."""
    saved = saved_model(run, "regions", "explain")
    if saved.kind == "regions" and not (saved.folder / WORDS).exists():
        raise InputError(f"{run} has no sentences to rate. A run that is trained with data.subject has them.")
    return saved.folder.parent
