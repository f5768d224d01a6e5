"""Each model's main metric under bf16-mixed, beside fp32. Slow on a CPU that has no bf16."""

from benchmarks.tables import measured, print_table

MAIN = {"qa/wikiqa": "test/map", "foil/critic": "test/foil_accuracy", "cub/explain": "test/cs"}


def main() -> None:
    def row(experiment: str, name: str) -> list[str]:
        groups = measured(experiment, "trainer.precision=32-true,bf16-mixed", seeds=[0], name="mixed")
        full, half = (group.runs[0].metrics[name] for group in groups)
        return [f"`{experiment}`", name, f"{full:.3f}", f"{half:.3f}", f"{half - full:+.3f}"]

    print_table(
        "Mixed precision, seed 0", ["", "Metric", "fp32", "bf16-mixed", "Gap"], (row(*each) for each in MAIN.items())
    )
