"""The sections of a QA run's report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fieldmark.evidence.cards import MOST_ROWS, Fields, RowCards
from fieldmark.evidence.rows import Record
from fieldmark.qa.pairs import Pair
from fieldmark.qa.results import QAResults
from fieldmark.report.sections import Bars, Cards, Cell, Section, Table

CONTROLS = {
    "memory_off": "The same head, memory switched off",
    "shuffled_labels": "The same vote, training labels shuffled",
    "zero_shot": "The encoder, zero-shot",
    "tuned_score": "The fine-tuned encoder's own score",
    "random_order": "Random order",
}
CARDS = RowCards(Pair)


def result_sections(results: QAResults) -> list[Section]:
    from fieldmark.qa.tracing import Tracer, can_trace  # needs torch, which an export's commands do without

    model, tracer = results.model, Tracer(results.model)
    best = [record for record in results.predictions if record["rank"] == 1]
    relation = "that weigh most in its vote" if model.votes else "that are most like it"
    headlines: list[Section] = []
    if 0 < len(results.flipped) <= 3:
        headlines.append(_planted(model.evidence.rows, tracer.suspicion, results.flipped))
    headlines.append(ranked_cards(f"A ranked answer, and the training rows {relation}", best[:1], headline=True))
    errors = [CARDS.errors(tracer.trace(), f"{len(model.dev):,} dev rows")] if can_trace(model) else []
    details = [*CARDS.taught(model.evidence), *CARDS.typical(results.cells), *errors, _predictions(best)]
    for section in (*headlines, *details):
        section.private = not results.is_public
    return [_scores(results), *headlines, *_cell_usage(results), *details]


def ranked_cards(title: str, records: Sequence[Fields], **options: Any) -> Cards:
    is_vote = any("weight" in row for record in records for row in record["evidence"])

    def tags(record: Fields) -> list[str]:
        found = [f"rank {record['rank']}", f"score {record['score']:.3f}"]
        if record["cell"] is not None:
            found.append(f"cell {record['cell']}")
        if is_vote:
            found.append(f"these rows cast {sum(row['weight'] for row in record['evidence']):.0%} of the vote")
        return found

    return CARDS.cards(title, records, tags, "evidence", ["weight" if is_vote else "similarity"], **options)


def _scores(results: QAResults) -> Table:
    names = {"test/": "This model"} | {f"test/{control}/": name for control, name in CONTROLS.items()}
    if results.model.votes:
        names["test/memory_off/"] = "The same vote, reading every row"
    rows: list[list[Cell]] = [
        [name, *(results.scores[prefix + metric] for metric in ("map", "mrr", "p_at_1"))]
        for prefix, name in names.items()
        if prefix + "map" in results.scores
    ]
    taught = sum(pair.taught for pair in results.test.rows)
    return Table(
        title=f"Scores on {len(results.average_precisions):,} test questions",
        note=f"{taught:,} test rows have been taught, which flatters these scores." if taught else "",
        columns=["", "MAP", "MRR", "P@1"],
        rows=rows,
        headline=True,
    )


def _cell_usage(results: QAResults) -> list[Section]:
    if not results.cells:
        return []
    sizes, correct = (
        [len(rows) for rows in results.cells],
        [sum(row.label == 1 for row in rows) for rows in results.cells],
    )
    wrong = [size - count for size, count in zip(sizes, correct, strict=True)]
    note = (
        f"{sum(map(bool, sizes))} of {len(sizes)} cells are in use. The largest holds "
        f"{max(sizes) / sum(sizes):.0%} of the {sum(sizes):,} training rows."
    )
    if rows_read := results.memory_metrics().get("memory/rows_read"):
        note += f" A query reads {rows_read:,.0f} rows to find its voters."
    stacks: dict[str, list[float]] = {"labelled correct": list(correct), "labelled wrong": list(wrong)}
    rows: list[list[Cell]] = [[cell, size, correct[cell] / size if size else None] for cell, size in enumerate(sizes)]
    return [
        Bars(title="Memory", note=note, x="cell", y="training rows", stacks=stacks),
        Table(title="Cell usage", columns=["cell", "training rows", "share labelled correct"], rows=rows),
    ]


def _planted(pairs: Sequence[Pair], suspicion: np.ndarray, flipped: Sequence[int]) -> Cards:
    order, found = np.argsort(-suspicion, stable=True).tolist(), []
    for i in flipped:
        pair = pairs[i]
        place = f"suspect number {order.index(i) + 1} of {len(order):,} training rows"
        tags = [f"row {pair.row}", f"label turned to {pair.label}", place, f"suspicion {suspicion[i]:.3f}"]
        found.append({"heading": pair.question, "text": pair.answer, "tags": tags, "rows": []})
    return Cards(title="A wrong label was planted. Is it found?", columns=[], cards=found, headline=True)


def _predictions(best: Sequence[Record]) -> Table:
    def line(row: Mapping[str, Any]) -> str:
        _, question, answer, label = CARDS.quoted(row)
        weight = f", weight {row['weight']:.2f}" if "weight" in row else ""
        return f"[{label}{weight}] {question} → {answer}"

    columns = ["question", "answer", "label", "score", "cell"]
    rows: list[list[Cell]] = [
        [*(record[column] for column in columns), "\n".join(map(line, record["evidence"]))]
        for record in best[:MOST_ROWS]
    ]
    note = "Each test question's best answer. Its evidence is training rows, each after its label."
    return Table(title="Predictions", note=note, columns=[*columns, "evidence"], rows=rows)
