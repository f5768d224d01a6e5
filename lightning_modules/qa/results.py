"""What a finished ranker leaves to look at: predictions, a score for each question, and its report's sections."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from datamodules.io.files import digest, write_json, write_text
from datamodules.qa.pairs import Pair, by_question
from datamodules.qa.splits import fingerprint
from lightning_modules.qa import cards
from lightning_modules.qa.metrics import average_precision, per_question
from lightning_modules.qa.predictor import QAPredictor, Rows
from lightning_modules.qa.tracing import Tracer
from lightning_modules.sections import Bars, Cards, Section, Table, write_sections

SCORERS = {
    "test/": "This model",
    "test/memory_off/": "The same head, memory switched off",
    "test/zero_shot/": "The encoder, zero-shot",
    "test/random_order/": "Random order",
}
MOST_ERRORS, MOST_PREDICTIONS = 100, 500  # in a report; `trace` and predictions.jsonl have all


def write_results(
    folder: Path, model: QAPredictor, test: Rows, scores: Mapping[str, float], flipped: Sequence[int], *, private: bool
) -> None:
    records = model.rank(test)
    write_text(folder / "predictions.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    first = [test.pairs[group[0]] for group in by_question(test.pairs)]
    precision = per_question(average_precision, test.logit, test.labels, test.questions)
    values = sorted((digest(first[number].question), value) for number, value in precision.items())
    paired = {"metric": "test/map", "data": fingerprint(test.pairs), "values": [value for _, value in values]}
    write_json(folder / "per_example.json", paired)

    tracer = Tracer(model)
    best = [record for record in records if record["rank"] == 1]
    example = cards.ranked("A ranked answer, and the training rows behind it", best[:1], headline=True)
    planted = [_planted(tracer, flipped)] if 0 < len(flipped) <= 3 else []
    usage, typical = (_cell_usage(model), [_typical_rows(model)]) if model.head.memory else ([], [])
    details = [*typical, _errors(tracer), _predictions(best)]
    for section in (*planted, example, *details):
        section.private = private
    write_sections(folder, [_scores(scores, len(precision)), *planted, example, *usage, *details])


def cell_counts(model: QAPredictor) -> tuple[list[int], list[int]]:
    """For each cell, its training rows, and those of them that are labelled correct."""
    cells, size = model.train.cell, model.settings["head"]["cells"]
    return cells.bincount(minlength=size).tolist(), cells[model.train.labels > 0].bincount(minlength=size).tolist()


def _scores(scores: Mapping[str, float], questions: int) -> Table:
    rows: list[list[Any]] = [
        [name, *(scores[prefix + metric] for metric in ("map", "mrr", "p_at_1"))]
        for prefix, name in SCORERS.items()
        if prefix + "map" in scores
    ]
    return Table(
        title=f"Scores on {questions:,} test questions", columns=["", "MAP", "MRR", "P@1"], rows=rows, headline=True
    )


def _cell_usage(model: QAPredictor) -> list[Section]:
    sizes, correct = cell_counts(model)
    wrong = [size - count for size, count in zip(sizes, correct, strict=True)]
    return [
        Bars(
            title="Memory",
            note=f"{sum(map(bool, sizes))} of {len(sizes)} cells are in use. The largest holds "
            f"{max(sizes) / sum(sizes):.0%} of the {sum(sizes):,} training rows.",
            x="cell",
            y="training rows",
            stacks={"labelled correct": list(correct), "labelled wrong": list(wrong)},
        ),
        Table(
            title="Cell usage",
            columns=["cell", "training rows", "share labelled correct"],
            rows=[[cell, size, correct[cell] / size if size else None] for cell, size in enumerate(sizes)],
        ),
    ]


def _typical_rows(model: QAPredictor) -> Cards:
    assert model.head.memory
    train, (sizes, correct), found = model.train, cell_counts(model), []
    in_use = [cell for cell, size in enumerate(sizes) if size]
    for cell in sorted(in_use, key=lambda cell: -correct[cell] / sizes[cell]):
        (hits,) = model.index.nearest(model.head.memory.cells[cell][None], torch.tensor([cell]), 50)
        one_a_question: dict[str, Pair] = {}
        for i, _ in hits:
            one_a_question.setdefault(train.pairs[i].question, train.pairs[i])
        tags = [f"{sizes[cell]:,} rows", f"{correct[cell] / sizes[cell]:.0%} labelled correct"]
        rows = [[pair.quote()[column] for column in cards.QUOTED] for pair in one_a_question.values()][:3]
        found.append({"heading": f"Cell {cell}", "text": "", "tags": tags, "rows": rows})
    note = "The training rows nearest to each cell, from the cell with most correct answers to the one with fewest."
    return Cards(title="Typical rows", note=note, columns=cards.QUOTED, cards=found, shown=3)


def _errors(tracer: Tracer) -> Cards:
    records = tracer.trace()
    note = (
        f"{len(records):,} of {len(tracer.model.dev.pairs):,} dev rows are on the wrong side of 0.5; the strongest "
        "links come first. Suspicion is the chance that a training label is wrong. Effect is the share of the way to "
        "the right decision that turning it would go."
    )
    return cards.traced("Errors, traced", records[:MOST_ERRORS], note=note, shown=5)


def _planted(tracer: Tracer, flipped: Sequence[int]) -> Cards:
    order, found = tracer.suspicion.argsort(descending=True).tolist(), []
    for i in flipped:
        pair = tracer.model.train.pairs[i]
        place = f"suspect number {order.index(i) + 1} of {len(order):,} training rows"
        tags = [f"row {pair.row}", f"label turned to {pair.label}", place, f"suspicion {tracer.suspicion[i]:.3f}"]
        found.append({"heading": pair.question, "text": pair.answer, "tags": tags, "rows": []})
    return Cards(title="A wrong label was planted. Is it found?", columns=[], cards=found, headline=True)


def _predictions(best: Sequence[Mapping[str, Any]]) -> Table:
    def evidence(record: Mapping[str, Any]) -> str:
        return "\n".join(f"[{row['label']}] {row['question']} → {row['answer']}" for row in record["evidence"])

    columns = ["question", "answer", "label", "score", "cell"]
    return Table(
        title="Predictions",
        note="Each test question's best answer. Its evidence is training rows, each after its label.",
        columns=[*columns, "evidence"],
        rows=[[*(record[column] for column in columns), evidence(record)] for record in best[:MOST_PREDICTIONS]],
    )
