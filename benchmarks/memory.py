"""What the memory cells cost and buy in ranking, under the vote and under the paper's head."""

from benchmarks.ranking import COLUMNS, row
from benchmarks.tables import difference, measured, print_table

CELLS = {"qa/wikiqa_quick": "0,2,32,64", "qa/trecqa_quick": "64"}  # beside the default
IN_THE_LOOP = (  # the whole encoder is fine-tuned under the paper's head, as in the paper
    *("head=paper", "encoder.train_layers=all", "lr=0.003", "encoder_lr=3e-5"),
    *("data.max_candidates=8", "data.batch_size=4", "trainer.max_epochs=1", "trainer.gradient_clip_val=1.0"),
)


def main() -> None:
    for experiment, cells in CELLS.items():
        (vote,), (paper,) = measured(experiment), measured(experiment, "head=paper", name="paper")
        (no_memory,) = measured(experiment, "head=paper", "cells=0", name="paper without memory")
        rows = [row("The vote, K = 16", vote)]
        for group in measured(experiment, f"cells={cells}", name="cells"):
            rows.append(row(f"… K = {group.runs[0].config['model']['cells']}", group))
        rows += [row("`head=paper`, K = 16", paper), row("… K = 0", no_memory)]
        if experiment == "qa/wikiqa_quick":
            rows.append(row("Equations as printed", *measured("qa/wikiqa_printed")))
            without, memory = measured(experiment, *IN_THE_LOOP, "cells=0,16", name="in the loop")
            rows += [row("`head=paper`, fine-tuned in the loop, K = 16", memory), row("… K = 0", without)]
        print_table(experiment, COLUMNS, rows)
        print(f"\nMAP of the vote less the paper's head: {difference(vote, paper)}")
        print(f"MAP of the paper's head with memory less without: {difference(paper, no_memory)}")
