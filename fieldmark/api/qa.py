"""Auditing a QA file, which needs no run. torch is imported on first use."""

from pathlib import Path
from typing import cast

from datamodules.qa.pairs import Columns, Format, read_pairs
from fieldmark.api.records import Suspect
from fieldmark.config.compose import compose


def audit(
    file: str | Path,
    *,
    columns: Columns | None = None,
    format: Format = "auto",
    encoder: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> list[Suspect]:
    """Every row of a labelled table, the likeliest wrong label first. Features are cached, and training reuses them."""
    pairs = read_pairs(file, columns, format)

    from lightning_modules.backends.pair_cache import cached_features
    from lightning_modules.backends.pair_encoder import pinned, report_cut
    from lightning_modules.backends.pretrained import pick_device
    from lightning_modules.qa.extensions import audit as auditing

    settings = compose("qa/custom", complete=False)["model"]["encoder"]
    settings |= {"name": encoder or settings["name"], "precision": precision or settings["precision"]}
    encoded = cached_features(pinned(settings), pairs, pick_device(device))
    report_cut(encoded.cut)
    return cast(list[Suspect], auditing.audit(pairs, encoded))
