"""The most accurate QA recipes, the ablations that explain them, and the memory under fine-tuning."""

from benchmarks.tables import difference, measured, metric, print_table
from fieldmark.compare import Group
from fieldmark.config.compose import compose
from lightning_modules.backends.precision import resolve
from lightning_modules.backends.pretrained import pick_device

COLUMNS = ["", "Dev MAP", "MAP", "MRR", "MAP less the first row's"]


def row(name: str, group: Group, first: Group) -> list[str]:
    scores = (metric(group, key) for key in ("dev/map", "test/map", "test/mrr"))
    return [name, *scores, "" if group is first else difference(group, first)]


def main() -> None:
    for experiment in ("qa/wikiqa_best", "qa/trecqa_best"):
        partner = compose(experiment)["model"]["encoder"]["partner"]
        ablations = {
            "Without memory": ["cells=0"],
            "MiniLM alone": ["encoder.partner=null"],
            "ELECTRA alone": ["encoder.partner=null", f"encoder.name={partner}"],
        }
        (best,) = measured(experiment, "head=paper", name="paper")
        rows = [row("The recipe", best, best)]
        rows += [
            row(name, *measured(experiment, "head=paper", *changes, name=name), best)
            for name, changes in ablations.items()
        ]
        rows.append(["Both, zero-shot", "", *(metric(best, f"test/zero_shot/{key}") for key in ("map", "mrr")), ""])
        print_table(experiment, COLUMNS, rows)
    mixed = ["trainer.precision=bf16-mixed"] * (resolve("auto", pick_device()) == "bfloat16")
    without, memory = measured("qa/wikiqa_tuned", "head=paper", "cells=0,16", *mixed, name="paper")
    (vote,) = measured("qa/wikiqa_tuned", *mixed, seeds=[0], name="mixed" if mixed else "")
    groups = {"`head=paper`, `cells=0`": without, "`head=paper`, K = 16": memory, "The vote, seed 0": vote}
    print_table("qa/wikiqa_tuned", COLUMNS, [row(name, group, without) for name, group in groups.items()])
