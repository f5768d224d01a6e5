"""The sections of a FOIL run's report."""

from collections.abc import Mapping, Sequence
from typing import Any

from datamodules.vision.photos import read_photo
from lightning_modules.captions.panels import checked_panel
from lightning_modules.captions.scorers import Method
from lightning_modules.sections import Gallery, Section, Table

NAMES: dict[Method, str] = {
    "blind": "Control: text only",
    "grounder": "Baseline: mean grounder score",
    "paper": "Phrase critic (paper)",
    "rivals": "Against rivals (no run)",
    "critic": "Against rivals, with a critic",
}
COLUMNS = {
    **{"foil_accuracy": "classification", "foil_accuracy_true": "true", "foil_accuracy_foil": "foil"},
    **{"foil_detection": "detection", "foil_detection_nouns": "nouns", "foil_correction": "correction"},
    **{"foil_pairwise": "pairwise", "foil_all_three": "all three"},
}
SHOWN = 6  # pairs in each gallery


def tables(scores: Mapping[str, float], unseen: int) -> list[Section]:
    def table(title: str, columns: Mapping[str, str], note: str, headline: bool = True) -> Table:
        rows: list[list[Any]] = [
            [name, *(scores.get(f"test/{m}/{key}") for key in columns)] for m, name in NAMES.items()
        ]
        return Table(title=title, note=note, columns=["", *columns.values()], rows=rows, headline=headline)

    if unseen:
        return [
            table("Swap words held out of training", COLUMNS, f"Test foils of the {unseen} words that were held out.")
        ]
    parts = {
        name.removeprefix("test/"): name.rpartition("/")[2] for name in scores if name.startswith("test/sugarcrepe/")
    }
    others = parts | {"precision_at_5_percent": "precision at 5%", "long_true": "long true captions passed"}
    note = (
        "SugarCrepe's parts are pairwise, and never trained on. Precision is among the most doubted 5% of captions "
        "when 5% are wrong. A long caption joins all true ones of a photo."
    )
    return [table("The FOIL tasks, on test", COLUMNS, ""), table("Beyond FOIL", others, note, headline=False)]


def galleries(checked: Sequence[Sequence[dict[str, Any]]], private: bool) -> list[Section]:
    """`checked` has the records of a true caption and of its foil."""
    right = [pair for pair in checked if pair[0]["ok"] and pair[1]["ok"] is False]
    groups = {"Foils caught": right, "Failures": [pair for pair in checked if pair not in right]}
    return [
        Gallery(
            title=title,
            note="Each true caption stands before its foil.",
            rows=[
                [checked_panel(record, read_photo(record["image"]), 320) for pair in two for record in pair]
                for two in (pairs[start : start + 2] for start in range(0, min(len(pairs), SHOWN), 2))
            ],
            private=private,
        )
        for title, pairs in groups.items()
        if pairs
    ]
