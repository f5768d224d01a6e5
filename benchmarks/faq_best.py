"""qa/faq_best on BANKING77, whole and with ten rows an intent."""

from benchmarks.faq import files, trained
from benchmarks.faq_kinds import logistic
from benchmarks.tables import SEEDS, print_table, spread
from fieldmark.io.defaults import defaults

FEW = "banking77-10-shot"


def main() -> None:
    rows, larger = [], defaults("qa/faq_best", "model.encoder")["name"]
    for name in ("banking77", FEW):
        runs = [trained(name, seed, "qa/faq_best") for seed in SEEDS]
        own, *others = (
            spread(r.metrics[f"test/{s}accuracy"] for r in runs) for s in ("", "nearest_row/", "shuffled_labels/")
        )
        baseline = [
            logistic(*files(name, seed), larger, "qa/faq_best") for seed in (SEEDS if name == FEW else SEEDS[:1])
        ]
        rows.append([name, own, spread(baseline), *others])
    print_table("qa/faq_best", ["", "vote", "logistic", "nearest row", "shuffled"], rows)
