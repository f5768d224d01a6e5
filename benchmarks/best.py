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
        (best,) = measured(experiment)
        rows = [row("The recipe", best, best)]
        rows += [row(name, *measured(experiment, *changes, name=name), best) for name, changes in ablations.items()]
        rows.append(["Both, zero-shot", "", *(metric(best, f"test/zero_shot/{key}") for key in ("map", "mrr")), ""])
        print_table(experiment, COLUMNS, rows)
    mixed = ["trainer.precision=bf16-mixed"] * (resolve("auto", pick_device()) == "bfloat16")
    without, memory = measured("qa/wikiqa_tuned", "cells=0,16", *mixed)
    print_table("qa/wikiqa_tuned", COLUMNS, [row("`cells=0`", without, without), row("K = 16", memory, without)])
