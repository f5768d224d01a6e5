"""Checking one caption, and the class that `fieldmark.load` gives for a trained checker."""

from collections.abc import Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from fieldmark.captions.checkers import CaptionChecker, load_trained
from fieldmark.captions.verdicts import Checked, CheckedRow, Cuts, checked_panel
from fieldmark.io.caption_files.read import read_caption_text, read_captions
from fieldmark.io.caption_files.rows import CaptionFile, checked_caption
from fieldmark.io.errors import InputError
from fieldmark.io.outputs import check_page
from fieldmark.io.saved import Model, SavedModel
from fieldmark.photos.calls import PICTURE_SIDE, name_of, open_photo, save_picture

if TYPE_CHECKING:
    from fieldmark.io.photos import Photo, PhotoSource


class CaptionModel(Model):
    """A trained checker of captions."""

    def __init__(self, saved: SavedModel, device: str | None, precision: str | None) -> None:
        self._checker = load_trained(saved, device, precision)

    def check(
        self, image: "PhotoSource", caption: str | Path, *, threshold: float = 0.5, out: str | Path | None = None
    ) -> Checked:
        """As `fieldmark.check`, with this model."""
        photo, text = read_pair(image, caption, threshold, out)
        return check_pair(self._checker, name_of(image), photo, text, threshold, out)

    def check_file(
        self,
        file: str | Path,
        *,
        columns: Mapping[str, str] | None = None,
        images: str | Path | None = None,
        threshold: float = 0.5,
        out: str | Path | None = None,
        kept: str | Path | None = None,
        drop_below: float | None = None,
        only_supported: bool = False,
        boxes: bool = True,
    ) -> Iterator[CheckedRow]:
        """As `fieldmark.check_file`, with this model."""
        from fieldmark.captions.jobs import CheckJob

        captions = read_captions(file, columns, images)
        cuts = Cuts(threshold, drop_below, only_supported)
        check_file_options(captions, cuts, out, kept)
        job = CheckJob(self._checker, captions, cuts, boxes or bool(out))
        job.prepare()
        return job.run(out, kept)


def read_pair(image: "PhotoSource", caption: object, threshold: float, out: str | Path | None) -> tuple["Photo", str]:
    """The photo and the caption's text. This refuses every bad argument of `check`, and loads no model."""
    _check_threshold(threshold)
    text = checked_caption(read_caption_text(caption) if isinstance(caption, Path) else caption)
    return open_photo(image, out), text


def check_pair(
    checker: CaptionChecker, name: str | None, photo: "Photo", caption: str, threshold: float, out: str | Path | None
) -> Checked:
    (verdict,) = checker.check(photo, [caption], threshold)
    if out:
        save_picture(out, [checked_panel(verdict, photo, PICTURE_SIDE)])
    return {"image": name, **verdict}


def check_file_options(captions: CaptionFile, cuts: Cuts, out: str | Path | None, kept: str | Path | None) -> None:
    """Refuse a bad argument of `check_file` now, and not at the end of a long job."""
    _check_threshold(cuts.threshold)
    if cuts.drop_below is not None:
        _check_threshold(cuts.drop_below, "--drop-below")
        if cuts.drop_below > cuts.threshold:
            raise InputError(f"--drop-below cannot be above --threshold, which is {cuts.threshold}. Raise that too.")
    if out and Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: with --file, --out is a page, and its name ends in .html.")
    if out:
        check_page(Path(out).expanduser())
    if kept:
        captions.check_output(Path(kept).expanduser())


def _check_threshold(threshold: float, name: str = "The threshold") -> None:
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise InputError(f"{name} is a probability from 0 to 1, not {threshold!r}.")
