"""The most accurate QA recipes, their distilled models, and the ablations that explain them."""

import numpy as np

from benchmarks.tables import difference, measured, metric, print_table
from fieldmark.encoders.precision import resolve
from fieldmark.encoders.pretrained import pick_device
from fieldmark.runs.compare import RESAMPLES, Group
from fieldmark.runs.config.compose import compose

COLUMNS = ["", "Dev MAP", "MAP", "MRR", "The encoders' own MAP", "Labels shuffled", "MAP less the first row's"]


def with_interval(group: Group) -> str:
    """Test MAP and its 95% interval, by a bootstrap over the questions; of several seeds, their spread."""
    if len(group.runs) > 1:
        return metric(group, "test/map")
    values = np.array(group.per_example()["values"])
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    return "{:.3f} [{:.3f}, {:.3f}]".format(values.mean(), *np.percentile(means, [2.5, 97.5]))


def row(name: str, group: Group, first: Group) -> list[str]:
    own = metric(group, "test/tuned_score/map") or metric(group, "test/zero_shot/map")
    others = metric(group, "test/mrr"), own, metric(group, "test/shuffled_labels/map")
    change = "" if group is first else difference(group, first)
    return [name, metric(group, "dev/map"), with_interval(group), *others, change]


def main() -> None:
    for experiment in ("qa/wikiqa", "qa/trecqa"):
        recipe = f"{experiment}_best"
        (best,) = measured(recipe, seeds=[0])
        taken = {stage: f"stages.{stage}.from={best.runs[0].path}" for stage in compose(recipe)["stages"]}
        tuned = [taken["tune"]] if "tune" in taken else []
        variants = {
            "… without the reader": measured(recipe, "encoder.partner=null", *tuned, seeds=[0], name="alone"),
            f"`{experiment}_distilled`": measured(f"{experiment}_distilled", *taken.values(), seeds=[0]),
        }
        rows = [row(f"`{recipe}`", best, best), *(row(name, group, best) for name, (group,) in variants.items())]
        print_table(experiment, COLUMNS, rows)
    mixed = ["trainer.precision=bf16-mixed"] * (resolve("auto", pick_device()) == "bfloat16")
    without, memory = measured("qa/wikiqa_tuned", "cells=0,16", *mixed, name="cells")
    groups = {"`cells=0`": without, "K = 16": memory}
    print_table("qa/wikiqa_tuned", COLUMNS, [row(name, group, without) for name, group in groups.items()])
