"""The most accurate QA recipes, beside the default."""

import numpy as np

from benchmarks.tables import difference, measured, metric, print_table
from fieldmark.runs.compare import RESAMPLES, Group

COLUMNS = ["", "Dev MAP", "MAP", "MRR", "The encoders' own MAP", "Labels shuffled", "Against the default"]


def with_interval(group: Group) -> str:
    """Test MAP and its 95% interval, by a bootstrap over the questions."""
    values = np.array(group.per_example()["values"])
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    return "{:.3f} [{:.3f}, {:.3f}]".format(values.mean(), *np.percentile(means, [2.5, 97.5]))


def row(experiment: str) -> list[str]:
    (best,), (default,) = measured(f"{experiment}_best", seeds=[0]), measured(experiment)
    others = (metric(best, f"test/{name}") for name in ("mrr", "tuned_score/map", "shuffled_labels/map"))
    return [f"`{experiment}_best`", metric(best, "dev/map"), with_interval(best), *others, difference(best, default)]


def main() -> None:
    print_table("The most accurate recipes", COLUMNS, map(row, ("qa/wikiqa", "qa/trecqa")))
