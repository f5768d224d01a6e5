"""Test MAP and MRR beside their baselines, the use of the cells, and what the evidence is worth."""

import json

import torch

from benchmarks.tables import difference, measured, metric, print_table, spread
from fieldmark.compare import Group
from fieldmark.run_folder import RunFolder
from lightning_modules.qa.evaluation.ranking import average_precision, mean_over_questions


def evidence_map(run: RunFolder, *, shuffled: bool) -> float:
    """MAP from the labels of each row's evidence alone. The control gives each row some other row's evidence."""
    records = [json.loads(line) for line in (run.main / "predictions.jsonl").read_text().splitlines()]
    votes = torch.tensor([float(sum(row["label"] for row in record["evidence"])) for record in records])
    if shuffled:
        votes = votes[torch.randperm(len(votes), generator=torch.Generator().manual_seed(run.config["seed"]))]
    numbers: dict[str, int] = {}
    questions = torch.tensor([numbers.setdefault(record["question"], len(numbers)) for record in records])
    labels = torch.tensor([record["label"] for record in records])
    return mean_over_questions(average_precision, votes, labels, questions)


def row(name: str, group: Group, prefix: str = "test/") -> list[str]:
    usage = metric(group, "memory/cells_used", 1), metric(group, "memory/largest_share", 2)
    scores = [metric(group, prefix + measure) for measure in ("map", "mrr", "p_at_1")]
    return [name, *scores, *(usage if prefix == "test/" else ("", ""))]


def main() -> None:
    for experiment, cells in {"qa/wikiqa": "0,2,16,32,64", "qa/trecqa": "0,16"}.items():
        groups = measured(experiment, f"cells={cells}", name="cells")
        by_cells = {group.settings["model.cells"]: group for group in groups}
        without, memory = by_cells[0], by_cells[16]
        rows = [row(f"K = {k}" if k else "`cells=0`", group) for k, group in by_cells.items()]
        if experiment == "qa/wikiqa":
            rows.append(row("Equations as printed, K = 16", *measured("qa/wikiqa_printed")))
        rows += [row("Zero-shot", memory, "test/zero_shot/"), row("Random order", memory, "test/random_order/")]
        print_table(experiment, ["", "MAP", "MRR", "P@1", "Cells in use", "Largest cell's share"], rows)
        print(f"\nMAP with memory less without: {difference(memory, without)}")
        real, control = (spread(evidence_map(run, shuffled=flag) for run in memory.runs) for flag in (False, True))
        print(f"MAP from the evidence's labels alone: {real}; with the evidence shuffled: {control}")
