"""Triage, with ten of BANKING77's intents left out: whether they lead the new topics, and what its sheet teaches."""

import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import fieldmark
from benchmarks.faq import run_on
from benchmarks.faq_data import intents, written
from benchmarks.tables import SEEDS, print_table, spread
from fieldmark.faq.entries import Entry
from fieldmark.faq.tables import read_asked, read_entries

LEFT_OUT, IN_ORDER, AT_RANDOM, DRAWS = 10, 50, 100, 3


def measure(model, log: list[Entry], scored: list[Entry], seed: int) -> dict[str, float]:
    """Messages of the `log` are triaged and taught. Accuracy is measured on the `scored` ones."""
    rng, known = random.Random(seed), set(model.predictor.answers)

    def accuracy(taught: list[Entry]) -> float:
        if taught:
            model.teach([(entry.question, entry.label) for entry in taught], new_labels=True)
        records = model.ask([entry.question for entry in scored], evidence=0)
        if taught:
            model.undo()
        return np.mean([record["label"] == entry.label for record, entry in zip(records, scored, strict=True)])

    with tempfile.TemporaryDirectory() as scratch:
        sheet = Path(scratch, "sheet.csv")
        groups = model.triage([entry.question for entry in log], out=sheet).groups
        in_order = [log[int(line.other["row"]) - 1] for line in read_asked(sheet)]
    commonest = {
        group["group"]: Counter(log[row - 1].label for row in group["rows"]).most_common(1)[0][0] for group in groups
    }
    leading = [commonest[group["group"]] for group in groups if group["label"] is None][:LEFT_OUT]
    reworded = [group for group in groups if group["label"]]
    before = accuracy([])
    return {
        "left-out intents among the first ten new topics": len(set(leading) - known),
        "new wordings that have their group's label": np.mean(
            [log[row - 1].label == group["label"] for group in reworded for row in group["rows"]]
        ),
        "accuracy before": before,
        f"gain from the sheet's first {IN_ORDER} rows": accuracy(in_order[:IN_ORDER]) - before,
        f"… from {AT_RANDOM} of the log at random": np.mean(
            [accuracy(rng.sample(log, AT_RANDOM)) for _ in range(DRAWS)]
        )
        - before,
        f"… from {IN_ORDER} of the sheet at random": np.mean(
            [accuracy(rng.sample(in_order, IN_ORDER)) for _ in range(DRAWS)]
        )
        - before,
    }


def main() -> None:
    train, test = (read_entries(intents("banking77", split)) for split in ("train", "test"))
    found = []
    for seed in SEEDS:
        rng = random.Random(seed)
        absent = set(rng.sample(sorted({entry.label for entry in train}), LEFT_OUT))
        name = f"banking77-less-{LEFT_OUT}"
        run = run_on(name, seed, written(f"{name}-{seed}", [entry for entry in train if entry.label not in absent]))
        rng.shuffle(day := list({entry.identity: entry for entry in test}.values()))
        found.append(measure(fieldmark.load(run.path), day[::2], day[1::2], seed))
    print_table(
        "Triage of half the test file, scored on the other half",
        ["", ""],
        ([k, spread(own[k] for own in found)] for k in found[0]),
    )
