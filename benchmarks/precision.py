"""WikiQA under bf16-mixed, beside fp32. A frozen encoder has a precision of its own, so a fine-tuned one is run too."""

import json

from benchmarks.tables import SEEDS, difference, measured, metric, print_table
from fieldmark.runs.compare import Group


def ties(group: Group) -> str:
    """Test rows whose score another candidate of their question has too, in the first run."""
    records = list(map(json.loads, (group.runs[0].main / "predictions.jsonl").read_text("utf-8").splitlines()))
    return str(len(records) - len({(record["question"], record["score"]) for record in records}))


def main() -> None:
    rows = []
    for experiment, seeds in (("qa/wikiqa_quick", SEEDS), ("qa/wikiqa", [0])):
        (full,) = measured(experiment, seeds=seeds)
        (half,) = measured(experiment, "trainer.precision=bf16-mixed", seeds=seeds, name="mixed")
        scores = metric(full, "test/map"), metric(half, "test/map"), difference(half, full)
        rows.append([f"`{experiment}`", *scores, f"{ties(full)} and {ties(half)}"])
    print_table("Mixed precision, test MAP", ["", "`32-true`", "`bf16-mixed`", "Change", "Tied scores"], rows)
