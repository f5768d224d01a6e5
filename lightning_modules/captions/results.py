"""What a FOIL run leaves to look at: predictions, a score for each pair, and its report's sections."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from datamodules.io.files import digest, write_json, write_text
from datamodules.io.photos import photo_key, read_photo
from lightning_modules.captions.panels import checked_panel
from lightning_modules.captions.scorers import Method
from lightning_modules.sections import Gallery, Section, Table, write_sections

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


def write_results(
    folder: Path, data: Any, scores: Mapping[str, float], logits: Sequence[Sequence[float]], checked: Sequence[Any]
) -> None:
    """`logits` has those of each (true, foil) pair, and `checked` each photo's pairs of records."""
    records = (record | {"foil": bool(side)} for own in checked for pair in own for side, record in enumerate(pair))
    write_text(folder / "predictions.jsonl", "".join(f"{json.dumps(record)}\n" for record in records))
    values = [((true >= 0) + (foil < 0)) / 2 for true, foil in logits]
    tested = digest([(photo_key(item.photo), item.pairs) for item in data.test])
    write_json(folder / "per_example.json", {"metric": "test/foil_accuracy", "data": tested, "values": values})
    shown = [] if data.unseen else _galleries([own[0] for own in checked if own], not data.is_public)
    write_sections(folder, _tables(scores, len(data.unseen)) + shown)


def _tables(scores: Mapping[str, float], unseen: int) -> list[Section]:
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


def _galleries(checked: Sequence[Sequence[dict[str, Any]]], private: bool) -> list[Section]:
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
