"""Test MAP and MRR of the default and the quick recipes beside their baselines and controls."""

from statistics import fmean

from benchmarks.tables import difference, measured, metric, print_table, spread
from fieldmark.io.results import read_predictions
from fieldmark.runs.compare import Group

COLUMNS = ["", "Dev MAP", "MAP", "MRR", "P@1", "Rows read", "Three heaviest"]
CONTROLS = {
    "tuned_score": "… the fine-tuned encoder's own score",
    "memory_off": "… reading every row",
    "no_credence": "… believing every label",
    "shuffled_labels": "… training labels shuffled",
    "shuffled_rejudged": "… and their credence judged again",
    "zero_shot": "Zero-shot",
    "random_order": "Random order",
}


def heaviest_share(group: Group) -> str:
    """Of the vote, over all test pairs. A prediction lists its three heaviest voters."""
    runs = [read_predictions(run.main) for run in group.runs]
    if "weight" not in runs[0][0]["evidence"][0]:
        return ""
    return spread((fmean(sum(row["weight"] for row in own["evidence"]) for own in records) for records in runs), 2)


def row(name: str, group: Group) -> list[str]:
    scores = (metric(group, key) for key in ("dev/map", "test/map", "test/mrr", "test/p_at_1"))
    return [name, *scores, metric(group, "memory/rows_read", 0), heaviest_share(group)]


def controls(group: Group, *names: str) -> list[list[str]]:
    keys = "map", "mrr", "p_at_1"
    return [[CONTROLS[name], "", *(metric(group, f"test/{name}/{key}") for key in keys), "", ""] for name in names]


def main() -> None:
    for experiment in ("qa/wikiqa", "qa/trecqa"):
        (default,), (quick,) = measured(experiment), measured(f"{experiment}_quick")
        rows = [row(f"`{experiment}`", default), *controls(default, "tuned_score", "memory_off", "no_credence")]
        rows += controls(default, "shuffled_labels", "shuffled_rejudged")
        rows += [row(f"`{experiment}_quick`", quick), *controls(quick, "shuffled_labels", "zero_shot", "random_order")]
        print_table(experiment, COLUMNS, rows)
        print(f"\nMAP of the default less the quick recipe: {difference(default, quick)}")
