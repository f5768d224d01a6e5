"""Each tracer and each control, with 10% of the training labels flipped."""

from itertools import product

from benchmarks.tables import SEEDS, measured, metric, print_table
from fieldmark.qa.tracing_study import COLUMNS, NAMES


def main() -> None:
    frozen = product(("qa/tracing", "qa/tracing_trecqa"), ("vote", "paper"), [SEEDS])
    for experiment, head, seeds in (*frozen, ("qa/tracing_tuned", "paper", [0])):
        (group,) = measured(experiment, f"head={head}", seeds=seeds, name=head)
        rows = [
            [name, *(metric(group, f"tracing/test/{method}/{key}", 2 if "top" in key else 1) for key in COLUMNS)]
            for method, name in NAMES.items()
        ]
        print_table(f"{experiment}, head={head}", ["", *COLUMNS.values()], rows)
        errors, from_noise = (metric(group, f"tracing/test/{key}", 1) for key in ("errors", "errors_from_noise"))
        print(f"\nDev errors: {errors}. Gone when every flip is mended: {from_noise}.")
        linked, rightly = (metric(group, f"tracing/test/{key}", 1) for key in ("errors_linked", "linked_to_flips"))
        print(f"With more than a weak link: {linked}, of which the first cause was flipped: {rightly}.")
