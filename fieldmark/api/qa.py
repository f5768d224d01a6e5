"""Auditing a file of pairs or an FAQ, and correcting it. Neither needs a run. torch is imported on first use."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

from fieldmark.api.records import FAQSuspect, Suspect
from fieldmark.faq import review as faq_review
from fieldmark.faq.entries import holds_entries
from fieldmark.photos.audit import PhotoSuspect
from fieldmark.qa import review as pair_review
from fieldmark.qa.pairs import Columns, Format, read_pairs
from fieldmark.runs.config.compose import compose

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fieldmark.evidence.audit import VectorAudit


def audit(
    file: str | Path,
    *,
    columns: Columns | None = None,
    format: Format = "auto",
    encoder: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> list[Suspect] | list[FAQSuspect] | list[PhotoSuspect]:
    """Every row of a labelled table or photo of class folders, the likeliest wrong label first. Features are cached."""
    from fieldmark.photos.audit import audit_photos, holds_photos

    if format == "auto" and holds_photos(file, columns):
        return audit_photos(file, cast(Mapping[str, str] | None, columns), encoder, device, precision)
    if format == "auto" and holds_entries(file, columns):
        from fieldmark.api.faq import audit_entries

        return audit_entries(file, columns, encoder, device, precision)
    pairs = read_pairs(file, columns, format)

    from fieldmark.encoders.frozen_pairs import cached_features
    from fieldmark.encoders.pair_encoder import pin_pair_encoder
    from fieldmark.encoders.pair_features import report_cut
    from fieldmark.encoders.pretrained import pick_device
    from fieldmark.qa import audit as auditing

    settings = compose("qa/custom", complete=False)["model"]["encoder"]
    settings |= {"name": encoder or settings["name"], "precision": precision or settings["precision"]}
    encoded = cached_features(pin_pair_encoder(settings), pairs, pick_device(device))
    report_cut(encoded.cut.numpy())
    return cast(list[Suspect], auditing.audit(pairs, encoded))


def audit_vectors(vectors: "ArrayLike", labels: "ArrayLike") -> "VectorAudit":
    """Judge `labels` by any model's `vectors`: a (rows, dim) array in which like rows have a high cosine."""
    from fieldmark.evidence import audit as auditing

    return auditing.audit_vectors(vectors, labels)


def write_corrected(
    file: str | Path, sheet: str | Path, out: str | Path, *, columns: Columns | None = None, format: Format = "auto"
) -> int:
    """Copy `file` to `out` in its own format, with the labels of a reviewed `sheet`. Returns how many changed."""
    if format == "auto" and holds_entries(file, columns):
        return faq_review.write_corrected(file, sheet, Path(out).expanduser(), columns)
    return pair_review.write_corrected(file, Path(sheet).expanduser(), Path(out).expanduser(), columns, format)
