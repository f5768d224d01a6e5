"""Words for a decision that regions made: how often they are given and true on CUB, and what leaves are given."""

from collections import Counter, defaultdict

from benchmarks.explaining import DELETION, VERIFIED
from benchmarks.tables import DATA, measured, metric, print_table
from fieldmark.io.results import read_predictions

FIGURES = (
    *("photos/with_reason", "given/strict_cs", "mended/phrases"),
    *("mended/strict_cnp", "fluent/strict_cnp", "prior_mended/strict_cnp"),
    *("counterfactual/offered", "counterfactual/absent"),
    *(f"deletion/{name}" for name in DELETION),
)


def main() -> None:
    (birds,) = measured("cub/explain", f"data.test_photos={VERIFIED}", seeds=[0], name="reasons")
    print_table("CUB", FIGURES, [[metric(birds, f"test/{name}") for name in FIGURES]])

    data = f"data.train={DATA / 'objects/leaves'}", "data.subject=leaf", "data.parts=[leaf,spots,veins]"
    (leaves,) = measured("explain/custom", *data, seeds=[0], name="leaves in words")
    given = defaultdict(Counter)
    for record in read_predictions(leaves.runs[0].main):
        given[record["true_class"]].update([phrase["text"] for phrase in record["phrases"]] or ["(no reason)"])
    rows = ([name, ", ".join(f"{text} {count}" for text, count in own.most_common())] for name, own in given.items())
    print_table("The phrases that test leaves are given", ["True class", "Phrases"], rows)
