"""Auditing labelled rows, photos or vectors, and writing a corrected copy of a file. None of it needs a run."""

from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any, cast

from fieldmark.encoders.pair_features import report_cut
from fieldmark.encoders.reading import check_readable
from fieldmark.encoders.text_features import check_questions
from fieldmark.faq.audit import write_corrected_entries
from fieldmark.faq.entries import split_by_scope
from fieldmark.faq.model import FAQSuspect
from fieldmark.faq.suspects import judge, suspects
from fieldmark.faq.tables import holds_entries, read_entries
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError, listed
from fieldmark.io.tables.read import TableSource, name_of_table
from fieldmark.photos.audit import PhotoSuspect, audit_photos, holds_photos
from fieldmark.qa.model import Suspect
from fieldmark.qa.pairs import Format, check_both_labels, read_pairs, write_corrected_pairs


def audit(
    file: TableSource,
    *,
    columns: Mapping[str, Any] | None = None,
    format: Format = "auto",
    encoder: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> list[Suspect] | list[FAQSuspect] | list[PhotoSuspect]:
    """Every row of a labelled table or photo of class folders, the likeliest wrong label first. Features are cached."""
    if isinstance(file, str | Path):
        if format == "auto" and holds_photos(file, columns):
            return _audit_photos(file, columns, encoder, device, precision)
    elif not hasattr(file, "columns"):
        file = listed(file, "rows")  # it is read twice
    if format == "auto" and holds_entries(file, columns):
        return _audit_entries(file, columns, encoder, device, precision)
    pairs = read_pairs(file, columns, format)
    check_both_labels(pairs, name_of_table(file), format)
    from fieldmark.encoders.frozen_pairs import cached_features
    from fieldmark.encoders.pair_encoder import pin_pair_encoder
    from fieldmark.encoders.pretrained import pick_device
    from fieldmark.qa.audit import audit_pairs

    settings = defaults("qa/_base", "model.encoder")
    settings |= {"name": encoder or settings["name"], "precision": precision or settings["precision"]}
    encoded = cached_features(pin_pair_encoder(settings), pairs, pick_device(device))
    report_cut(encoded.cut.numpy())
    check_readable(encoded.unreadable.numpy(), [pair.row for pair in pairs], "pair")
    return cast(list[Suspect], audit_pairs(pairs, encoded))


def _audit_photos(
    file: str | Path, columns: Mapping[str, Any] | None, encoder: str | None, device: str | None, precision: str | None
) -> list[PhotoSuspect]:
    records = audit_photos(file, columns, encoder, device, precision)
    from fieldmark.regions.audit import add_shortcuts

    add_shortcuts(records, encoder, device, precision)
    return records


def _audit_entries(
    file: TableSource, columns: Mapping[str, Any] | None, encoder: str | None, device: str | None, precision: str | None
) -> list[FAQSuspect]:
    """Out-of-scope rows have nothing in common to be judged by, and are left out."""
    entries, _ = split_by_scope(read_entries(file, columns), defaults("qa/faq", "data.no_answer_labels"))
    if len({entry.label for entry in entries}) < 2:
        raise InputError(f"{name_of_table(file)} has fewer than two different answers, so there is nothing to audit.")
    from fieldmark.encoders.text_encoder import encoder_for

    questions = [entry.question for entry in entries]
    embedded = encoder_for(questions, encoder, device, precision).cached(questions)
    check_questions(questions, [entry.row for entry in entries], embedded)
    entries = list(compress(entries, ~embedded.unreadable))  # they would all be copies of each other
    return cast(list[FAQSuspect], suspects(entries, judge(entries, embedded.features[~embedded.unreadable])))


def write_corrected(
    file: str | Path,
    sheet: str | Path,
    out: str | Path,
    *,
    columns: Mapping[str, Any] | None = None,
    format: Format = "auto",
) -> int:
    """Copy `file` to `out` in its own format, with the labels of a reviewed `sheet`. Returns how many changed.

    A folder of photos is copied to a new folder.
    """
    if format == "auto" and holds_photos(file, columns):
        from fieldmark.photos.corrections import write_corrected_photos

        return write_corrected_photos(file, Path(sheet).expanduser(), Path(out).expanduser(), columns)
    if format == "auto" and holds_entries(file, columns):
        return write_corrected_entries(file, sheet, Path(out).expanduser(), columns)
    return write_corrected_pairs(file, Path(sheet).expanduser(), Path(out).expanduser(), columns, format)
