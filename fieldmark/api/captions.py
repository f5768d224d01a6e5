"""Checking captions against their photos. torch is imported on first use."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from datamodules.io.errors import InputError, PhotoError
from datamodules.io.photo_table import photo_path, read_photo_table
from datamodules.io.progress import progress
from datamodules.io.tables.read import Table
from datamodules.text.tagger import Tagger, check_tagger
from fieldmark.api.photos import PICTURE_SIDE, draw, name_of, open_photo, pretrained_encoder
from fieldmark.report.verdicts import checked_panel
from lightning_modules.captions.verdicts import Checked, CheckedRow, unjudged

if TYPE_CHECKING:
    from datamodules.io.photos import Source
    from lightning_modules.captions.checker import Checker


def check(
    image: "Source",
    caption: str,
    *,
    threshold: float = 0.5,
    out: str | Path | None = None,
    grounder: str | None = None,
    tagger: Tagger = "en_core_web_sm",
    device: str | None = None,
    precision: str | None = None,
) -> Checked:
    """Is the caption true of the photo? It is `ok` unless its `score` is below `threshold`. `out` gets a picture."""
    return check_with(pretrained_checker(grounder, tagger, device, precision), image, caption, threshold, out)


def check_file(
    file: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    threshold: float = 0.5,
    grounder: str | None = None,
    tagger: Tagger = "en_core_web_sm",
    device: str | None = None,
    precision: str | None = None,
) -> Iterator[CheckedRow]:
    """Each row of a table of image and caption, as it is checked. A row that cannot be has an `error`."""
    table = read_rows(file, columns)
    return check_rows(pretrained_checker(grounder, tagger, device, precision), table, threshold)


def pretrained_checker(grounder: str | None, tagger: Tagger, device: str | None, precision: str | None) -> "Checker":
    check_tagger(tagger)

    from lightning_modules.captions.checker import Checker

    return Checker(pretrained_encoder(grounder, device, precision), tagger)


def read_rows(file: str | Path, columns: Mapping[str, str] | None) -> Table:
    return read_photo_table(file, ("image", "caption"), columns)


def check_with(checker: "Checker", image: "Source", caption: str, threshold: float, out: str | Path | None) -> Checked:
    _check_threshold(threshold)
    photo = open_photo(image, out)
    record: Checked = {"image": name_of(image), **checker.check(photo, [caption], threshold)[0]}
    draw(out, [checked_panel(record, photo, PICTURE_SIDE)] if out else [])
    return record


def check_rows(checker: "Checker", table: Table, threshold: float) -> Iterator[CheckedRow]:
    """Photos go through the feature cache, so each is encoded once, in this call or in any before it."""
    from datamodules.io.photos import photo_key

    _check_threshold(threshold)
    checker.prepare()  # a model that cannot be loaded is not one row's error
    readable = []
    for path in dict.fromkeys(photo_path(table, row) for row in table.rows):
        with suppress(PhotoError):
            photo_key(path)
            readable.append(path)
    checker.encoder.check_space(readable)
    return _checked(checker, table, threshold)


def _checked(checker: "Checker", table: Table, threshold: float) -> Iterator[CheckedRow]:
    for row in progress("checking", len(table.rows), "row", iterable=table.rows):
        cells = dict(row.cells)
        record: dict[str, Any] = {"row": row.number, "image": cells.pop("image"), **unjudged(cells.pop("caption"))}
        try:
            if not record["image"]:
                raise InputError("The image cell is empty.")
            record |= checker.check(photo_path(table, row), [record["caption"]], threshold)[0]
            record["error"] = None
        except InputError as error:
            record["error"] = str(error)
        yield cast(CheckedRow, record | {f"input_{key}" if key in record else key: cell for key, cell in cells.items()})


def _check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold is a probability from 0 to 1, not {threshold}.")
