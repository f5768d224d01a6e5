"""Checking captions against their photos. All input is checked before a model loads."""

from collections.abc import Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from fieldmark.captions.checkers import CaptionChecker, load_trained
from fieldmark.captions.verdicts import Checked, CheckedRow, checked_panel
from fieldmark.io.caption_files.read import read_caption_text, read_captions
from fieldmark.io.caption_files.rows import CaptionFile, checked_caption
from fieldmark.io.errors import InputError
from fieldmark.io.saved import Model, SavedModel
from fieldmark.photos.grounding import PICTURE_SIDE, draw, name_of, open_photo

if TYPE_CHECKING:
    from fieldmark.captions.jobs import CheckJob
    from fieldmark.io.photos import Photo, Source


def check_with(
    checker: CaptionChecker, image: "Source", caption: str | Path, threshold: float, out: str | Path | None
) -> Checked:
    """`check`, with a checker that is loaded already."""
    photo, text = read_pair(image, caption, threshold, out)
    return check_pair(checker, name_of(image), photo, text, threshold, out)


def check_rows(
    checker: CaptionChecker,
    captions: CaptionFile,
    threshold: float,
    out: str | Path | None = None,
    kept: str | Path | None = None,
) -> Iterator[CheckedRow]:
    """`check_file`, with a checker that is loaded already."""
    from fieldmark.captions.jobs import CheckJob

    check_job(captions, threshold, out, kept)
    job = CheckJob(checker, captions, threshold)
    job.prepare()
    return finish_job(job, out, kept)


def read_pair(image: "Source", caption: object, threshold: float, out: str | Path | None) -> tuple["Photo", str]:
    _check_threshold(threshold)
    text = checked_caption(read_caption_text(caption) if isinstance(caption, Path) else caption)
    return open_photo(image, out), text


def check_pair(
    checker: CaptionChecker, name: str | None, photo: "Photo", caption: str, threshold: float, out: str | Path | None
) -> Checked:
    (verdict,) = checker.check(photo, [caption], threshold)
    if out:
        draw(out, [checked_panel(verdict, photo, PICTURE_SIDE)])
    return {"image": name, **verdict}


def finish_job(job: "CheckJob", out: str | Path | None, kept: str | Path | None) -> Iterator[CheckedRow]:
    records, passed = [], {}
    for place, record in enumerate(job.records()):
        if out:
            records.append(record)
        if record["ok"]:
            passed[place] = job.captions.rows[place].caption
        yield record
    if out:
        from fieldmark.captions.review_page import write_review_page

        write_review_page(Path(out).expanduser(), job.captions, records, job.threshold)
    if kept:
        job.captions.write(Path(kept).expanduser(), passed)
    job.journal.remove()


def check_job(captions: CaptionFile, threshold: float, out: str | Path | None, kept: str | Path | None) -> None:
    _check_threshold(threshold)
    if out and Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: with --file, --out is a page, and its name ends in .html.")
    if kept:
        captions.check_output(Path(kept).expanduser())


def _check_threshold(threshold: float) -> None:
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise InputError(f"The threshold is a probability from 0 to 1, not {threshold!r}.")


class CaptionModel(Model):
    """A trained checker of captions."""

    def __init__(self, saved: SavedModel, device: str | None, precision: str | None) -> None:
        self._checker = load_trained(saved, device, precision)

    def check(
        self, image: "Source", caption: str | Path, *, threshold: float = 0.5, out: str | Path | None = None
    ) -> Checked:
        """As `fieldmark.check`, with this run's model."""

        return check_with(self._checker, image, caption, threshold, out)

    def check_file(
        self,
        file: str | Path,
        *,
        columns: Mapping[str, str] | None = None,
        images: str | Path | None = None,
        threshold: float = 0.5,
        out: str | Path | None = None,
        kept: str | Path | None = None,
    ) -> Iterator[CheckedRow]:
        """As `fieldmark.check_file`, with this run's model."""

        return check_rows(self._checker, read_captions(file, columns, images), threshold, out, kept)
