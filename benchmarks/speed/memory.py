"""What the memory costs beside the encoder, and what a row's evidence costs."""

import torch

from benchmarks.speed.race import race, summary
from benchmarks.tables import measured, print_table
from datamodules.qa.pairs import by_question
from lightning_modules.evidence.memory import EvidenceMemory
from lightning_modules.evidence.neighbours import nearest
from lightning_modules.qa.predictor import QAPredictor

CELLS, HEATS = 64, 5
LISTS = 32  # in a batch, as in qa/_base.yaml


def memory_share(model: QAPredictor) -> None:
    """Against a frozen encoder's forward pass on its fast path, which is the least that an encoder can take."""
    train, (encoder,) = model.train, model.encoders
    memory, lists = EvidenceMemory(train.x.shape[1], CELLS, 0.02, "cosine", 0.5), by_question(train.pairs)

    def training(rows: list[int]) -> None:
        support, write = memory(train.x[rows].requires_grad_())
        support.sum().backward()
        memory.commit(write)
        memory.revive(write, 100 * CELLS)

    @torch.no_grad()
    def ranking(rows: list[int]) -> None:
        memory(train.x[rows])

    @torch.no_grad()
    def encoding(rows: list[int]) -> None:
        encoder([train.pairs[row] for row in rows])

    table = []
    for name, work, size in (
        ("Training, a batch", training, LISTS),
        (f"Ranking, {LISTS} questions", ranking, LISTS),
        ("Ranking, one question", ranking, 1),
    ):
        heats = [[row for rows in lists[at * size : (at + 1) * size] for row in rows] for at in range(HEATS)]
        race({"memory": work, "encoder": encoding}, [lists[-1]])
        laps = race({"memory": work, "encoder": encoding}, heats)
        table.append([name, laps["memory"].over(laps["encoder"], ".2%")])
    print_table(f"The memory, K = {CELLS}", ["", "Share of the encoder's time"], table)


def evidence_time(model: QAPredictor) -> None:
    x, cells = model.dev.x, model.dev.cell
    model.evidence(model.dev, 3)  # builds the index
    ways = {
        "A file at once": [list(range(len(x)))],
        "A question at a time": by_question(model.dev.pairs),
        "A row at a time": [[row] for row in range(len(x))],
    }
    contenders = {
        name: lambda _, asks=asks: [model.index.nearest(x[rows], cells[rows], 3) for rows in asks]
        for name, asks in ways.items()
    }
    contenders["A file at once, among the rows of all cells"] = lambda _: nearest(x, model.train.x, 3)
    laps = race(contenders, range(HEATS))
    rows = ([name, summary([1000 * seconds / len(x) for seconds in own.seconds], ".3f")] for name, own in laps.items())
    print_table(f"Exact evidence from {len(model.train.pairs):,} rows", ["", "Milliseconds a row"], rows)


def main() -> None:
    memory_share(QAPredictor.load(measured("qa/wikiqa")[0].runs[0].main))
    evidence_time(QAPredictor.load(measured("qa/trecqa")[0].runs[0].main))
