"""Each tracer and each control, with 10% of the training labels flipped."""

from lightning_modules.qa.stages.tracing import FIGURES, NAMES

from benchmarks.tables import measured, metric, print_table


def main() -> None:
    for experiment in ("qa/tracing", "qa/tracing_trecqa"):
        (group,) = measured(experiment)
        rows = [
            [name, *(metric(group, f"tracing/test/{method}/{key}", 2 if "top" in key else 1) for key in FIGURES)]
            for method, name in NAMES.items()
        ]
        print_table(experiment, ["", *FIGURES.values()], rows)
        errors, from_noise = (metric(group, f"tracing/test/{key}", 1) for key in ("errors", "errors_from_noise"))
        print(f"\nDev errors: {errors}. Gone when every flip is mended: {from_noise}.")
