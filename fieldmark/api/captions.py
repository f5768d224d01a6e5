"""Checking captions against their photos. All input is checked before a model loads."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fieldmark.captions.checkers import DEFAULT_TAGGER, CheckerChoice
from fieldmark.captions.checking import check_file_options, check_pair, read_pair
from fieldmark.captions.verdicts import Checked, CheckedRow, Cuts
from fieldmark.io.caption_files.read import read_captions
from fieldmark.io.errors import InputError
from fieldmark.io.saved import SavedModel
from fieldmark.photos.calls import name_of
from fieldmark.runs.model_folder import saved_model
from fieldmark.text.tagger import Tagger

if TYPE_CHECKING:
    from fieldmark.io.photos import PhotoSource


def check(
    image: "PhotoSource",
    caption: str | Path,
    *,
    threshold: float = 0.5,
    out: str | Path | None = None,
    quick: bool = False,
    run: str | Path | None = None,
    verifier: str | None = None,
    grounder: str | None = None,
    matcher: str | None = None,
    tagger: Tagger = DEFAULT_TAGGER,
    device: str | None = None,
    precision: str | None = None,
) -> Checked:
    """Is the caption true of the photo? See its `verdict`. It is `ok` unless its `score` is below `threshold`.

    Args:
        image: A path, a Pillow image or an RGB array.
        caption: The text, or the `Path` of a text file. A `str` is never taken for a file's name.
        out: A picture to write.
        quick: Let the grounder judge alone, with no verifier. It checks only objects and their colours.
        run: A finished run or a saved model, in place of the pretrained models.
        verifier: The vision-language model that is asked about each claim: a Hugging Face name or a folder.
        grounder: The OWL-ViT that finds boxes.
        matcher: The SigLIP that gives the default verifier a second opinion on the whole caption.
        tagger: spaCy's model. With `quick`, `lexicon` uses the word lists alone.
    """
    choice = CheckerChoice(trained_checker(run), quick, verifier, grounder, tagger, precision, matcher)
    photo, text = read_pair(image, caption, threshold, out)
    return check_pair(choice.load(device), name_of(image), photo, text, threshold, out)


def check_file(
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
    quick: bool = False,
    run: str | Path | None = None,
    verifier: str | None = None,
    grounder: str | None = None,
    matcher: str | None = None,
    tagger: Tagger = DEFAULT_TAGGER,
    device: str | None = None,
    devices: int = 1,
    precision: str | None = None,
) -> Iterator[CheckedRow]:
    """Each caption of a file or a folder, as it is checked. One that cannot be has an `error`.

    `out` and `kept` are written once the last row has been taken. If the iterator is left before that, the same call
    goes on from there. If no row is kept, `kept` is not written. The other arguments are those of `check`.

    Args:
        columns: The names of the `image` and `caption` columns, where they are not usual.
        images: The folder of the photos, if it is not that of the captions.
        out: The review page to write, an .html file.
        kept: Where to write the rows, in the input's own format, less the doubted and those with no readable photo.
        drop_below: The score below which a caption is doubted. By default it is the checker's own cut.
        only_supported: Drop the unsure rows too, and those that were not judged.
        boxes: Without them the grounder is not run, which is quicker. A page always has them.
        devices: How many to share the photos among, each in a process of its own. `device` then names their kind.
    """
    choice = CheckerChoice(trained_checker(run), quick, verifier, grounder, tagger, precision, matcher)
    _check_devices(device, devices)
    captions = read_captions(file, columns, images)
    cuts = Cuts(threshold, drop_below, only_supported)
    check_file_options(captions, cuts, out, kept)

    from fieldmark.captions.jobs import CheckJob

    job = CheckJob(choice.load(device), captions, cuts, boxes or bool(out))
    if devices > 1:
        job.spread(choice, device or "auto", devices)
    else:
        job.prepare()
    return job.run(out, kept)


def apply_decisions(
    file: str | Path,
    decisions: str | Path,
    kept: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    images: str | Path | None = None,
) -> int:
    """Write the captions that a review page's `decisions` keep, with its edits, and return their number.

    A caption that nobody decided on is kept if the check kept it. No model is loaded.
    """
    from fieldmark.captions.review_page import read_decisions

    captions = read_captions(file, columns, images)
    chosen = read_decisions(Path(decisions), captions)
    captions.write(Path(kept).expanduser(), chosen, reviewed=True)
    return len(chosen)


def _check_devices(device: str | None, devices: int) -> None:
    if not isinstance(devices, int) or devices < 1:
        raise InputError(f"`devices` is a whole number above 0, not {devices!r}.")
    if devices > 1 and ":" in (device or ""):
        raise InputError(f"With --devices, --device names their kind, such as cuda, and not {device}.")


def trained_checker(run: str | Path | None) -> SavedModel | None:
    return saved_model(run, "captions", "claims") if run else None
