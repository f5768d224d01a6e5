"""The sections of a QA run's report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fieldmark.qa.cards import QUOTED, quoted, ranked, traced
from fieldmark.qa.pairs import Pair
from fieldmark.qa.predictor import QAPredictor, Record
from fieldmark.qa.results import QAResults
from fieldmark.qa.scorers import VoteScorer
from fieldmark.qa.tracing import Tracer
from fieldmark.report.sections import Bars, Cards, Cell, Section, Table

CONTROLS = {
    "memory_off": "The same head, memory switched off",
    "shuffled_labels": "The same vote, training labels shuffled",
    "zero_shot": "The encoder, zero-shot",
    "tuned_score": "The fine-tuned encoder's own score",
    "random_order": "Random order",
}
MOST_ERRORS, MOST_ROWS = 100, 500  # in a report; `trace`, predictions.jsonl and the export have all


def result_sections(results: QAResults) -> list[Section]:
    model, tracer = results.model, Tracer(results.model)
    best = [record for record in results.predictions if record["rank"] == 1]
    relation = "that weigh most in its vote" if isinstance(model.scorer, VoteScorer) else "that are most like it"
    headlines: list[Section] = [_planted(tracer, results.flipped)] if 0 < len(results.flipped) <= 3 else []
    headlines.append(ranked(f"A ranked answer, and the training rows {relation}", best[:1], headline=True))
    usage, typical = (_cell_usage(results), [_typical_rows(model)]) if model.scorer.has_memory else ([], [])
    details = [*typical, _errors(tracer), _predictions(best)]
    if taught := [pair for pair in model.train.pairs if pair.taught]:
        details.insert(0, _taught(taught))
    for section in (*headlines, *details):
        section.private = not results.is_public
    return [_scores(results), *headlines, *usage, *details]


def _scores(results: QAResults) -> Table:
    names = {"test/": "This model"} | {f"test/{control}/": name for control, name in CONTROLS.items()}
    if isinstance(results.model.scorer, VoteScorer):
        names["test/memory_off/"] = "The same vote, reading every row"
    rows: list[list[Cell]] = [
        [name, *(results.scores[prefix + metric] for metric in ("map", "mrr", "p_at_1"))]
        for prefix, name in names.items()
        if prefix + "map" in results.scores
    ]
    taught = sum(pair.taught for pair in results.test.pairs)
    return Table(
        title=f"Scores on {len(results.average_precisions):,} test questions",
        note=f"{taught:,} test rows have been taught, which flatters these scores." if taught else "",
        columns=["", "MAP", "MRR", "P@1"],
        rows=rows,
        headline=True,
    )


def _cell_counts(model: QAPredictor) -> tuple[list[int], list[int]]:
    """For each cell, its training rows, and those of them that are labelled correct."""
    cells, size = model.index.groups, model.settings["head"]["cells"]
    correct = cells[model.train.labels > 0]
    return np.bincount(cells, minlength=size).tolist(), np.bincount(correct, minlength=size).tolist()


def _cell_usage(results: QAResults) -> list[Section]:
    sizes, correct = _cell_counts(results.model)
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


def _typical_rows(model: QAPredictor) -> Cards:
    train, (sizes, correct), found = model.train, _cell_counts(model), []
    in_use = [cell for cell, size in enumerate(sizes) if size]
    for cell in sorted(in_use, key=lambda cell: -correct[cell] / sizes[cell]):
        (hits,) = model.index.nearest(model.scorer.cells[cell][None], np.array([cell]), 50)
        one_a_question: dict[str, Pair] = {}
        for i, _ in hits:
            one_a_question.setdefault(train.pairs[i].question, train.pairs[i])
        tags = [f"{sizes[cell]:,} rows", f"{correct[cell] / sizes[cell]:.0%} labelled correct"]
        rows = [quoted(pair.quote()) for pair in one_a_question.values()][:3]
        found.append({"heading": f"Cell {cell}", "text": "", "tags": tags, "rows": rows})
    note = "The training rows nearest to each cell, from the cell with most correct answers to the one with fewest."
    return Cards(title="Typical rows", note=note, columns=QUOTED, cards=found, shown=3)


def _taught(pairs: Sequence[Pair]) -> Table:
    rows: list[list[Cell]] = [[pair.row, pair.label, pair.question, pair.answer] for pair in pairs[:MOST_ROWS]]
    note = f"{len(pairs):,} rows were added or corrected after training."
    return Table(title="Taught rows", note=note, columns=QUOTED, rows=rows)


def _errors(tracer: Tracer) -> Cards:
    records = tracer.trace()
    note = (
        f"{len(records):,} of {len(tracer.model.dev.pairs):,} dev rows are on the wrong side of 0.5; the strongest "
        "links come first. Suspicion is the chance that a training label is wrong. Effect is the share of the way to "
        "the right decision that turning it would go."
    )
    return traced("Errors, traced", records[:MOST_ERRORS], note=note, shown=5)


def _planted(tracer: Tracer, flipped: Sequence[int]) -> Cards:
    order, found = np.argsort(-tracer.suspicion, stable=True).tolist(), []
    for i in flipped:
        pair = tracer.model.train.pairs[i]
        place = f"suspect number {order.index(i) + 1} of {len(order):,} training rows"
        tags = [f"row {pair.row}", f"label turned to {pair.label}", place, f"suspicion {tracer.suspicion[i]:.3f}"]
        found.append({"heading": pair.question, "text": pair.answer, "tags": tags, "rows": []})
    return Cards(title="A wrong label was planted. Is it found?", columns=[], cards=found, headline=True)


def _predictions(best: Sequence[Record]) -> Table:
    def line(row: Mapping[str, Any]) -> str:
        _, label, question, answer = quoted(row)
        weight = f", weight {row['weight']:.2f}" if "weight" in row else ""
        return f"[{label}{weight}] {question} → {answer}"

    columns = ["question", "answer", "label", "score", "cell"]
    rows: list[list[Cell]] = [
        [*(record[column] for column in columns), "\n".join(map(line, record["evidence"]))]
        for record in best[:MOST_ROWS]
    ]
    note = "Each test question's best answer. Its evidence is training rows, each after its label."
    return Table(title="Predictions", note=note, columns=[*columns, "evidence"], rows=rows)
