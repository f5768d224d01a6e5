"""The FOIL tasks on FOIL-mini, with held-out swap words, and SugarCrepe."""

from benchmarks.tables import measured, metric, print_table
from fieldmark.captions.foil.report import COLUMNS, NAMES

BEYOND = (
    *(f"sugarcrepe/{part}" for part in ("replace_obj", "replace_att", "swap_att")),
    "precision_at_5_percent",
    "long_true",
)


def main() -> None:
    (group,) = measured("foil/critic")
    for title, stage, columns in (
        ("FOIL-mini test", "", COLUMNS),
        ("Swap words held out of training", "held_out/", COLUMNS),
        ("Beyond FOIL", "", dict(zip(BEYOND, BEYOND, strict=True))),
    ):
        rows = ([name, *(metric(group, f"{stage}test/{m}/{key}") for key in columns)] for m, name in NAMES.items())
        print_table(title, ["", *columns.values()], rows)
