"""What the memory costs beside the encoder."""

import torch

import fieldmark
from benchmarks.speed.race import race
from benchmarks.tables import measured, print_table
from fieldmark.evidence.memory import EvidenceMemory
from fieldmark.qa.pairs import by_question
from fieldmark.qa.predictor import QAPredictor

CELLS, HEATS = 64, 5
LISTS = 32  # in a batch, as in qa/_base.yaml


def memory_share(model: QAPredictor) -> None:
    """Against a frozen encoder's forward pass on its fast path, which is the least that an encoder can take."""
    pairs, x, (encode,) = model.evidence.rows, model.evidence.vectors[:, :-1], model.encoders
    memory, lists = EvidenceMemory(x.shape[1], CELLS, 0.02, "cosine", 0.5), by_question(pairs)

    def training(rows: list[int]) -> None:
        support, write = memory(torch.tensor(x[rows], requires_grad=True))
        support.sum().backward()
        memory.commit(write)
        memory.revive(write, 100 * CELLS)

    @torch.no_grad()
    def ranking(rows: list[int]) -> None:
        memory(torch.from_numpy(x[rows]))

    def encoding(rows: list[int]) -> None:
        encode([pairs[row] for row in rows])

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


def main() -> None:
    memory_share(fieldmark.load(measured("qa/wikiqa")[0].runs[0].path).predictor)
