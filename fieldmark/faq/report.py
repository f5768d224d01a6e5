"""The sections of an FAQ model's report. It leads with what a user will meet: right answers, wrong ones and none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fieldmark.encoders.reading import MULTILINGUAL
from fieldmark.evidence.cards import MOST_ERRORS, MOST_ROWS, short
from fieldmark.faq.audit import trace_errors
from fieldmark.faq.calibration import MIN_QUESTIONS
from fieldmark.faq.cards import CARDS, asked_cards, confused_pairs
from fieldmark.faq.evaluation import Outcomes, Tested
from fieldmark.faq.labels import members
from fieldmark.faq.predictor import FAQPredictor
from fieldmark.report.sections import Cards, Cell, Section, Series, Table
from fieldmark.report.terms import defined, percent

SCORERS = {
    "": "This model",
    "nearest_row/": "Baseline: the nearest row by meaning (the encoder's cosine)",
    "bm25/": "Baseline: the nearest row by shared words (BM25)",
    "memory_off/": "Control: the same vote, reading every row",
    "shuffled_labels/": "Control: the same vote, labels shuffled",
}
SPLITS = {"dev": "cross-validation", "dev/messages": "data.dev", "test": "test"}
MOST_PAIRS = 10  # of labels that are confused
CURVE_POINTS = 25
MISHANDLED_SHOWN = 5
MISTAKES = {  # by whether the question is answerable, and whether it was refused
    (True, False): "got a wrong answer",
    (False, False): "got an answer where the FAQ has none",
    (True, True): "got no answer where the FAQ has one",
}
THRESHOLD_TERMS = {
    "score": "how sure the model is of its answer, from 0 to 1. Below the threshold it refuses: it gives no answer.",
    "answerable": "the FAQ has the question's answer.",
}
CROSS_VALIDATION = {
    "cross-validation": "some of the FAQ's own rows are hidden, and then asked. For unanswerable questions, "
    "whole answers are left out: all their rows are hidden, so those should get no answer."
}
AUROC = {"AUROC": "how often an answerable question scores above an unanswerable one. Chance is 0.5."}
VOTE_TERMS = {
    "weight": "a row's share of the vote. The rows that are most like the question weigh most. "
    "“And its answer” means that the answer's own text cast a part of it."
}


def faq_sections(
    model: FAQPredictor,
    held_out: Outcomes,
    tested: Tested | None,
    scores: Mapping[str, float],
    features: np.ndarray,
    *,
    is_public: bool,
) -> list[Section]:
    examples: list[Section] = [*_mishandled(tested), _example(tested)] if tested else []
    quoting: list[Section] = []
    if tested:
        quoting.append(_confused(tested.outcomes, model, "on the test file"))
    if held_out.asked and not model.label_vote:
        quoting.append(_confused(held_out, model, "in cross-validation"))
        quoting.append(
            CARDS.errors(
                trace_errors(model, features[: len(model.entries)], top=3), f"{len(held_out.asked):,} held-out rows"
            )
        )
    if tested:
        quoting.append(_predictions(tested))
    quoting += [*CARDS.taught(model.evidence), *CARDS.typical(model.evidence.cells())]
    for section in (*examples, *quoting):
        section.private = not is_public
    met = replace(_threshold(model, scores), opening=_opening(model, scores, tested))
    figures = [*_every_label(scores), _accuracy(model, scores, held_out, tested)]
    return [met, *examples, *figures, *_coverage(model, held_out, tested), *quoting]


def taught_sections(model: FAQPredictor) -> list[Section]:
    """For a model that has changed since it was measured."""
    quoting: list[Section] = [*CARDS.taught(model.evidence), *CARDS.typical(model.evidence.cells())]
    for section in quoting:
        section.private = True
    return [_threshold(model, {}), *quoting]


def _opening(model: FAQPredictor, scores: Mapping[str, float], tested: Tested | None) -> str:
    if tested:
        count, kinds = len(tested.scores), Counter((own, record["no_answer"]) for record, own in tested.mishandled)
        handled = count - len(tested.mishandled)
        opening = f"{handled:,} of {count:,} test questions are handled rightly ({percent(handled / count)})."
        mistakes = [f"{kinds[kind]:,} {text}" for kind, text in MISTAKES.items() if kinds[kind]]
        return f"{opening} Of the others, {'; '.join(mistakes)}." if mistakes else opening
    split = "dev/messages" if "dev/messages/no_answer/in_scope_right" in scores else "dev"
    right, refused = (scores.get(f"{split}/no_answer/{name}") for name in ("in_scope_right", "out_of_scope_refused"))
    if right is None:
        return f"The model holds {len(model.answers):,} answers. How well it finds them is not measured: set data.test."
    asked = "The FAQ's own questions, asked while hidden," if split == "dev" else "The answerable questions of data.dev"
    opening = f"{asked} get their right answer {percent(right)} of the time."
    return opening if refused is None else f"{opening} Of those that have no answer, {percent(refused)} get none."


def _mishandled(tested: Tested) -> list[Cards]:
    """A wrong answer does more harm than none, so those come first."""
    order = sorted(tested.mishandled, key=lambda own: (own[0]["no_answer"], -own[0]["score"]))
    cards = []
    for record, is_answerable in order[:MOST_ERRORS]:
        card = asked_cards("", [record]).cards[0]
        expected = [f"expected: {short(' + '.join(members(record['true_label'])))}"] if is_answerable else []
        tags = [MISTAKES[is_answerable, record["no_answer"]], *expected, f"score {record['score']:.3f}"]
        cards.append(card | {"tags": tags, "rows": card["rows"][:1]})
    found = Cards(
        title=f"Test questions that were handled wrongly: {len(order):,}",
        note="Each has the row that weighed most. To correct one, give it with its label to fieldmark teach.",
        terms=VOTE_TERMS,
        columns=[*CARDS.columns, "weight"],
        cards=cards,
        shown=MISHANDLED_SHOWN,
        headline=True,
    )
    return [found] if cards else []


def _every_label(scores: Mapping[str, float]) -> list[Table]:
    splits = {split: name for split, name in SPLITS.items() if f"{split}/micro_f1" in scores}
    rows: list[list[Cell]] = [
        [scorer, *(scores.get(f"{split}/{prefix}micro_f1") for split in splits)] for prefix, scorer in SCORERS.items()
    ]
    rows = [row for row in rows if any(cell is not None for cell in row[1:])]
    title = "Every label of a message, as micro F1"
    columns = ["", *splits.values()]
    return [Table(title=title, terms=defined("micro_f1"), columns=columns, rows=rows, headline=True)] if splits else []


def _accuracy(model: FAQPredictor, scores: Mapping[str, float], held_out: Outcomes, tested: Tested | None) -> Table:
    counts = {"dev": len(held_out.asked), "test": int(tested.answerable.sum()) if tested else 0}
    splits = [split for split in counts if f"{split}/accuracy" in scores]
    rows: list[list[Cell]] = []
    for prefix, scorer in SCORERS.items():
        figures = [scores.get(f"{split}/{prefix}accuracy") for split in splits]
        if any(figure is not None for figure in figures):
            rows.append([scorer, *figures])
    notes = [
        f"{SPLITS[split].capitalize()}: {counts[split]:,} answerable questions, 95% interval "
        f"{scores[f'{split}/interval/low']:.3f} to {scores[f'{split}/interval/high']:.3f}."
        for split in splits
    ]
    notes[:0] = ["Here the threshold is set aside, so a refused question counts by its best answer."] * bool(splits)
    if (encoder := model.settings["encoder"]) and encoder["name"] == MULTILINGUAL:
        notes.append(f"The encoder is {MULTILINGUAL}.")
    if not held_out.asked:
        notes.append("With one row an answer there is nothing to cross-validate. Add other wordings, or set data.test.")
    return Table(
        title=f"Right answer first, among {len(model.answers):,} answers in {len(model.entries):,} rows",
        note=" ".join(notes),
        columns=["", *(SPLITS[split] for split in splits)] if rows else [],
        rows=rows,
        headline=True,
    )


def _threshold(model: FAQPredictor, scores: Mapping[str, float]) -> Table:
    measures = {
        "accuracy": "All messages, handled rightly",
        "in_scope_right": "Answerable, and answered rightly",
        "out_of_scope_refused": "Unanswerable, and refused",
        "precision": "Of the answers that are given, right",
        "auroc": "AUROC of the score between the two",
        "off_topic_refused": "Off-topic messages from a built-in list, refused",
    }
    splits = {split: name for split, name in SPLITS.items() if any(k.startswith(f"{split}/no_answer/") for k in scores)}
    rows: list[list[Cell]] = [
        [text, *(scores.get(f"{split}/no_answer/{name}") for split in splits)] for name, text in measures.items()
    ]
    note = "To set another threshold, give fieldmark ask a --threshold or a --min-precision."
    if model.calibration.is_default:
        note = f"Fewer than {MIN_QUESTIONS} rows can be held out, so this is the default. --threshold sets another."
    elif model.calibration.traffic:
        note = f"The scores and the threshold are fitted to data.dev, which flatters its column. {note}"
    rows = [row for row in rows if any(cell is not None for cell in row[1:])]
    terms = defined("no_answer/accuracy") if any(key.endswith("no_answer/accuracy") for key in scores) else {}
    terms |= THRESHOLD_TERMS | (CROSS_VALIDATION if "dev" in splits else {})
    return Table(
        title=f"Answers and refusals, with no answer below a score of {model.calibration.threshold:.3f}",
        note=note,
        terms=terms | (AUROC if any(key.endswith("auroc") for key in scores) else {}),
        columns=["", *splits.values()] if rows else [],
        rows=rows,
        headline=True,
    )


def _coverage(model: FAQPredictor, held_out: Outcomes, tested: Tested | None) -> list[Section]:
    calibration, lines = model.calibration, {}
    if held_out.asked:
        lines["held-out rows"] = _curve(calibration.seen(held_out.signals), held_out.right)
    if not calibration.is_default:
        points = calibration.curve[:: max(1, len(calibration.curve) // CURVE_POINTS)]
        lines["fitted to data.dev" if calibration.traffic else "with unanswerable ones"] = [
            [point.coverage, point.precision] for point in points
        ]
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
    record = max(tested.records, key=lambda own: min(len(own["labels"]), len(members(own["true_label"])), 2))
    return asked_cards("An answer, and the rows that chose it", [record], terms=VOTE_TERMS, headline=True)


def _confused(outcomes: Outcomes, model: FAQPredictor, where: str) -> Cards:
    mistakes = (
        (entry.label, voted, [entry.row, entry.question, short(entry.label), short(voted)])
        for entry, voted, right in zip(outcomes.asked, outcomes.label, outcomes.right, strict=True)
        if not right and entry.label in model.answers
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
        return "\n".join(f"{row['weight']:.2f} {short(row['question'], 200)}" for row in rows)

    rows: list[list[Cell]] = [
        [
            short(record["question"], 500),
            short(" + ".join(members(record["true_label"]))),
            short(" + ".join(own["label"] for own in record["labels"]) or record["label"] or "")
            + " (no answer)" * record["no_answer"],
            record["score"],
            evidence(record["evidence"]),
        ]
        for record in tested.records[:MOST_ROWS]
    ]
    return Table(title="Predictions", columns=["question", "label", "voted", "score", "evidence"], rows=rows)
