"""Test MAP and MRR of both heads beside their baselines, and what the cells cost and buy."""

from benchmarks.tables import difference, measured, metric, print_table
from fieldmark.runs.compare import Group

COLUMNS = ["", "Dev MAP", "MAP", "MRR", "P@1", "Rows read"]
CONTROLS = {
    "memory_off": "… reading every row",
    "shuffled_labels": "… training labels shuffled",
    "zero_shot": "Zero-shot",
    "random_order": "Random order",
}
CELLS = {"qa/wikiqa": "0,2,32,64", "qa/trecqa": "64"}  # beside the default


def row(name: str, group: Group) -> list[str]:
    scores = (metric(group, key) for key in ("dev/map", "test/map", "test/mrr", "test/p_at_1"))
    return [name, *scores, metric(group, "memory/rows_read", 0)]


def control(name: str, group: Group) -> list[str]:
    return [CONTROLS[name], "", *(metric(group, f"test/{name}/{key}") for key in ("map", "mrr", "p_at_1")), ""]


def main() -> None:
    for experiment, cells in CELLS.items():
        (vote,), (paper,) = measured(experiment), measured(experiment, "head=paper", name="paper")
        (no_memory,) = measured(experiment, "head=paper", "cells=0", name="paper without memory")
        rows = [row("The vote, K = 16", vote), *(control(name, vote) for name in CONTROLS)]
        for group in measured(experiment, f"cells={cells}", name="cells"):
            rows.append(row(f"The vote, K = {group.runs[0].config['model']['cells']}", group))
        rows += [row("`head=paper`, K = 16", paper), row("`head=paper`, `cells=0`", no_memory)]
        if experiment == "qa/wikiqa":
            rows.append(row("Equations as printed", *measured("qa/wikiqa_printed")))
        print_table(experiment, COLUMNS, rows)
        print(f"\nMAP of the vote less the paper's head: {difference(vote, paper)}")
        print(f"MAP of the paper's head with memory less without: {difference(paper, no_memory)}")
