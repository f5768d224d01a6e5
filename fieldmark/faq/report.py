"""The sections of an FAQ run's report."""

from collections.abc import Mapping, Sequence

import numpy as np

from fieldmark.evidence.cards import MOST_ROWS, short
from fieldmark.faq.audit import trace_errors
from fieldmark.faq.calibration import MIN_QUESTIONS
from fieldmark.faq.cards import CARDS, asked_cards, confused_pairs
from fieldmark.faq.evaluation import Outcomes, Tested
from fieldmark.faq.predictor import FAQPredictor
from fieldmark.report.sections import Cards, Cell, Section, Series, Table

SCORERS = {
    "": "This model",
    "memory_off/": "The same vote, reading every row",
    "shuffled_labels/": "The same vote, labels shuffled",
    "nearest_row/": "The nearest row, by the encoder's cosine",
    "bm25/": "The nearest row, by BM25",
}
MOST_PAIRS = 10  # of labels that are confused
CURVE_POINTS = 25


def faq_sections(
    model: FAQPredictor,
    held_out: Outcomes,
    tested: Tested | None,
    scores: Mapping[str, float],
    features: np.ndarray,
    *,
    is_public: bool,
) -> list[Section]:
    quoting: list[Section] = [_example(tested)] if tested else []
    if tested:
        quoting.append(_confused(tested.outcomes, model, "on the test file"))
    if held_out.asked:
        quoting.append(_confused(held_out, model, "in cross-validation"))
        quoting.append(
            CARDS.errors(
                trace_errors(model, features[: len(model.entries)], top=3), f"{len(held_out.asked):,} held-out rows"
            )
        )
    if tested:
        quoting.append(_predictions(tested))
    quoting += [*CARDS.taught(model.evidence), *CARDS.typical(model.evidence.cells())]
    for section in quoting:
        section.private = not is_public
    figures = [_accuracy(model, scores, held_out, tested), _threshold(model, scores)]
    return [*figures, *_coverage(model, held_out, tested), *quoting]


def taught_sections(model: FAQPredictor) -> list[Section]:
    """For a model that has changed since it was measured."""
    quoting: list[Section] = [*CARDS.taught(model.evidence), *CARDS.typical(model.evidence.cells())]
    for section in quoting:
        section.private = True
    return [_threshold(model, {}), *quoting]


def _accuracy(model: FAQPredictor, scores: Mapping[str, float], held_out: Outcomes, tested: Tested | None) -> Table:
    counts = {"dev": len(held_out.asked), "test": int(tested.answerable.sum()) if tested else 0}
    names = {"dev": "cross-validation", "test": "test"}
    splits = [split for split in counts if f"{split}/accuracy" in scores]
    rows: list[list[Cell]] = []
    for prefix, scorer in SCORERS.items():
        figures = [scores.get(f"{split}/{prefix}accuracy") for split in splits]
        if any(figure is not None for figure in figures):
            rows.append([scorer, *figures])
    notes = [
        f"{names[split].capitalize()}: {counts[split]:,} answerable questions, 95% interval "
        f"{scores[f'{split}/interval/low']:.3f} to {scores[f'{split}/interval/high']:.3f}."
        for split in splits
    ]
    if not held_out.asked:
        notes.append("With one row an answer there is nothing to cross-validate. Add other wordings, or set data.test.")
    return Table(
        title=f"Right answer first, among {len(model.answers):,} answers in {len(model.entries):,} rows",
        note=" ".join(notes),
        columns=["", *(names[split] for split in splits)] if rows else [],
        rows=rows,
        headline=True,
    )


def _threshold(model: FAQPredictor, scores: Mapping[str, float]) -> Table:
    measures = {
        "in_scope_right": "Answerable, and answered rightly",
        "out_of_scope_refused": "Unanswerable, and refused",
        "accuracy": "All test rows, handled rightly",
        "auroc": "AUROC of the score between the two",
    }
    splits = {"dev": "answers left out", "test": "test"}
    splits = {split: name for split, name in splits.items() if any(key.startswith(f"{split}/") for key in scores)}
    rows: list[list[Cell]] = [
        [text, *(scores.get(f"{split}/no_answer/{name}") for split in splits)] for name, text in measures.items()
    ]
    note = "To set another, give fieldmark ask a --threshold or a --min-precision."
    if model.calibration.is_default:
        note = f"Fewer than {MIN_QUESTIONS} rows can be held out, so the score's calibration is the default. {note}"
    rows = [row for row in rows if any(cell is not None for cell in row[1:])]
    return Table(
        title=f"No answer below a score of {model.calibration.threshold:.3f}",
        note=note,
        columns=["", *splits.values()] if rows else [],
        rows=rows,
        headline=True,
    )


def _coverage(model: FAQPredictor, held_out: Outcomes, tested: Tested | None) -> list[Section]:
    calibration, lines = model.calibration, {}
    if held_out.asked:
        lines["held-out rows"] = _curve(calibration.scores(held_out.signals), held_out.right)
    if not calibration.is_default:
        points = calibration.curve[:: max(1, len(calibration.curve) // CURVE_POINTS)]
        lines["with unanswerable ones"] = [[point.coverage, point.precision] for point in points]
        chosen = min(calibration.curve, key=lambda point: abs(point.threshold - calibration.threshold))
        lines["the threshold"] = [[chosen.coverage, chosen.precision]]
    if tested:
        lines["test"] = _curve(tested.scores, tested.outcomes.right)
    note = "A higher threshold answers fewer questions, and more of them rightly."
    x, y = "coverage: share of questions answered", "accuracy of those answers"
    return [Series(title="Accuracy against coverage", note=note, x=x, y=y, lines=lines)] if lines else []


def _curve(scores: np.ndarray, right: np.ndarray) -> list[list[float]]:
    correct = right[np.argsort(-scores, kind="stable")].cumsum()
    counts = np.unique(np.ceil(np.linspace(0, len(scores), CURVE_POINTS + 1)[1:]).astype(int)).tolist()
    return [[count / len(scores), float(correct[count - 1] / count)] for count in counts]


def _example(tested: Tested) -> Cards:
    return asked_cards("An answer, and the rows that chose it", tested.records[:1], headline=True)


def _confused(outcomes: Outcomes, model: FAQPredictor, where: str) -> Cards:
    mistakes = (
        (entry.label, voted, [entry.row, entry.question, short(entry.label), short(voted)])
        for entry, voted in zip(outcomes.asked, outcomes.label, strict=True)
        if voted != entry.label and entry.label in model.answers
    )
    cards = [
        {"heading": f"{short(a)} and {short(b)}", "text": "", "tags": [f"mistakes: {len(rows)}"], "rows": rows[:3]}
        for (a, b), rows in list(confused_pairs(mistakes).items())[:MOST_PAIRS]
    ]
    note = "Merge such labels, or add rows that tell them apart." if cards else "None."
    return Cards(
        title=f"The most confused labels {where}", note=note, columns=[*CARDS.columns, "voted"], cards=cards, shown=4
    )


def _predictions(tested: Tested) -> Table:
    def evidence(rows: Sequence[Mapping[str, object]]) -> str:
        return "\n".join(f"{row['weight']:.2f} {row['question']}" for row in rows)

    rows: list[list[Cell]] = [
        [
            record["question"],
            short(record["true_label"]),
            short(record["label"]) + " (no answer)" * record["no_answer"],
            record["score"],
            evidence(record["evidence"]),
        ]
        for record in tested.records[:MOST_ROWS]
    ]
    return Table(title="Predictions", columns=["question", "label", "voted", "score", "evidence"], rows=rows)
