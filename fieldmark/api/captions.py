"""Checking captions against their photos. All input is checked before a model loads."""

from collections.abc import Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from datamodules.captions.files.base import CaptionFile
from datamodules.captions.files.folders import read_caption_text
from datamodules.captions.files.read import read_captions
from datamodules.captions.limits import checked_caption
from datamodules.io.errors import InputError
from datamodules.text.tagger import Tagger
from fieldmark.api.checkers import DEFAULT_TAGGER, CaptionChecker, CheckerChoice
from fieldmark.api.photos import PICTURE_SIDE, draw, name_of, open_photo
from fieldmark.report.verdicts import checked_panel
from fieldmark.review.decisions import read_decisions
from lightning_modules.captions.verdicts import Checked, CheckedRow

if TYPE_CHECKING:
    from datamodules.io.photos import Photo, Source
    from fieldmark.api.caption_jobs import CheckJob


def check(
    image: "Source",
    caption: str | Path,
    *,
    threshold: float = 0.5,
    out: str | Path | None = None,
    run: str | Path | None = None,
    verifier: str | None = None,
    grounder: str | None = None,
    tagger: Tagger = DEFAULT_TAGGER,
    device: str | None = None,
    precision: str | None = None,
) -> Checked:
    """Is the caption true of the photo? It is `ok` unless its `score` is below `threshold`.

    Args:
        image: A path, a Pillow image or an RGB array.
        caption: The text, or the `Path` of a text file. A `str` is never taken for a file's name.
        out: A picture to write.
        run: A finished run, in place of the pretrained models.
        verifier: The vision-language model that is asked about each claim: a Hugging Face name or a folder.
        grounder: The OWL-ViT that finds boxes. Without a `verifier` it judges alone, which is quicker and weaker.
        tagger: spaCy's model. `lexicon` needs none, and without a `verifier` also lets the grounder judge alone.
    """
    choice = CheckerChoice(run, verifier, grounder, tagger, precision)
    photo, text = _read_pair(image, caption, threshold, out)
    return _check_pair(choice.load(device), name_of(image), photo, text, threshold, out)


def check_file(
    file: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    images: str | Path | None = None,
    threshold: float = 0.5,
    out: str | Path | None = None,
    kept: str | Path | None = None,
    run: str | Path | None = None,
    verifier: str | None = None,
    grounder: str | None = None,
    tagger: Tagger = DEFAULT_TAGGER,
    device: str | None = None,
    devices: int = 1,
    precision: str | None = None,
) -> Iterator[CheckedRow]:
    """Each caption of a file or a folder, as it is checked. One that cannot be has an `error`.

    `out` and `kept` are written once the last row has been taken. If the iterator is left before that, the same call
    goes on from there. The other arguments are those of `check`.

    Args:
        columns: The names of the `image` and `caption` columns, where they are not usual.
        images: The folder of the photos, if it is not that of the captions.
        out: The review page to write, an .html file.
        kept: Where to write the rows that are `ok`, in the input's own format.
        devices: How many to share the photos among, each in a process of its own. `device` then names their kind.
    """
    choice = CheckerChoice(run, verifier, grounder, tagger, precision)
    _check_devices(device, devices)
    captions = read_captions(file, columns, images)
    _check_job(captions, threshold, out, kept)

    from fieldmark.api.caption_jobs import CheckJob

    job = CheckJob(choice.load(device), captions, threshold)
    if devices > 1:
        job.spread(choice, device or "auto", devices)
    else:
        job.prepare()
    return _finish(job, out, kept)


def apply_decisions(
    file: str | Path,
    decisions: str | Path,
    kept: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    images: str | Path | None = None,
) -> int:
    """Write the captions that a review page's `decisions` keep, with its edits, and return their number.

    A caption that nobody decided on is kept if it passed the check. No model is loaded.
    """
    captions = read_captions(file, columns, images)
    chosen = read_decisions(Path(decisions), captions)
    captions.write(Path(kept).expanduser(), chosen)
    return len(chosen)


def check_with(
    checker: CaptionChecker, image: "Source", caption: str | Path, threshold: float, out: str | Path | None
) -> Checked:
    """`check`, with a checker that is loaded already."""
    photo, text = _read_pair(image, caption, threshold, out)
    return _check_pair(checker, name_of(image), photo, text, threshold, out)


def check_rows(
    checker: CaptionChecker,
    captions: CaptionFile,
    threshold: float,
    out: str | Path | None = None,
    kept: str | Path | None = None,
) -> Iterator[CheckedRow]:
    """`check_file`, with a checker that is loaded already."""
    from fieldmark.api.caption_jobs import CheckJob

    _check_job(captions, threshold, out, kept)
    job = CheckJob(checker, captions, threshold)
    job.prepare()
    return _finish(job, out, kept)


def _read_pair(image: "Source", caption: object, threshold: float, out: str | Path | None) -> tuple["Photo", str]:
    _check_threshold(threshold)
    text = checked_caption(read_caption_text(caption) if isinstance(caption, Path) else caption)
    return open_photo(image, out), text


def _check_pair(
    checker: CaptionChecker, name: str | None, photo: "Photo", caption: str, threshold: float, out: str | Path | None
) -> Checked:
    (verdict,) = checker.check(photo, [caption], threshold)
    if out:
        draw(out, [checked_panel(verdict, photo, PICTURE_SIDE)])
    return {"image": name, **verdict}


def _finish(job: "CheckJob", out: str | Path | None, kept: str | Path | None) -> Iterator[CheckedRow]:
    records, passed = [], {}
    for place, record in enumerate(job.records()):
        if out:
            records.append(record)
        if record["ok"]:
            passed[place] = job.captions.rows[place].caption
        yield record
    if out:
        from fieldmark.review.caption_page import write_review_page

        write_review_page(Path(out).expanduser(), job.captions, records, job.threshold)
    if kept:
        job.captions.write(Path(kept).expanduser(), passed)
    job.journal.remove()


def _check_job(captions: CaptionFile, threshold: float, out: str | Path | None, kept: str | Path | None) -> None:
    _check_threshold(threshold)
    if out and Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: with --file, --out is a page, and its name ends in .html.")
    if kept:
        captions.check_output(Path(kept).expanduser())


def _check_threshold(threshold: float) -> None:
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise InputError(f"The threshold is a probability from 0 to 1, not {threshold!r}.")


def _check_devices(device: str | None, devices: int) -> None:
    if not isinstance(devices, int) or devices < 1:
        raise InputError(f"`devices` is a whole number above 0, not {devices!r}.")
    if devices > 1 and ":" in (device or ""):
        raise InputError(f"With --devices, --device names their kind, such as cuda, and not {device}.")
