"""An FAQ model's cards and tables, which the terminal shows too, and the sections of its report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldmark.encoders.reading import MULTILINGUAL
from fieldmark.evidence.cards import MOST_ROWS, Fields, RowCards, short, word_tags
from fieldmark.faq.audit import trace_errors
from fieldmark.faq.calibration import MIN_QUESTIONS
from fieldmark.faq.entries import Entry
from fieldmark.faq.evaluation import Outcomes, Tested
from fieldmark.faq.labels import members
from fieldmark.faq.predictor import FAQPredictor
from fieldmark.faq.triage import Triage
from fieldmark.report.sections import Cards, Cell, Section, Series, Table

CARDS = RowCards(Entry)
SCORERS = {
    "": "This model",
    "memory_off/": "The same vote, reading every row",
    "shuffled_labels/": "The same vote, labels shuffled",
    "nearest_row/": "The nearest row, by the encoder's cosine",
    "bm25/": "The nearest row, by BM25",
}
SPLITS = {"dev": "cross-validation", "dev/messages": "data.dev", "test": "test"}
MOST_PAIRS = 10  # of labels that are confused
MOST_DETAILS = 4  # of an answer's other columns
CURVE_POINTS = 25


def asked_cards(title: str, records: Sequence[Fields], **options: Any) -> Cards:
    cards = []
    for record in records:
        if record["label"] is None:
            text = f"No answer to row {record['row']}: {record['error']}"
            cards.append({"heading": short(record["question"], 200), "text": text, "tags": [], "rows": []})
            continue
        tags = [short(record["label"])] if record["label"] != record["answer"] else []
        tags += [f"score {record['score']:.3f}", f"{record['weight']:.0%} of the vote"]
        if rival := record["runner_up"]:
            tags.append(f"runner-up with {rival['weight']:.0%}: {short(rival['label'])}")
        if objection := record.get("objection"):
            tags.append(f"like the out-of-scope row {objection['row']}: {objection['question']}")
        tags += [f"declines {short(own['label'])}: {_span(record, own)}" for own in record.get("declined", [])]
        first, *others = record["labels"] or [record]
        if not others and record.get("read_as"):
            tags.append(f"read as: {short(record['read_as'], 120)}")
        text = f"No answer. The nearest is: {short(record['answer'], 80)}" if record["no_answer"] else record["answer"]
        tags += _request_tags(record, first) if record["labels"] else []
        cards.append(_card(record["question"], text, tags + word_tags(record["question"], record), first))
        for own in others:
            tags = [short(own["label"])] * (own["label"] != own["answer"]) + [f"score {own['score']:.3f}"]
            cards.append(_card("and", own["answer"], tags + _request_tags(record, own), own))
    return Cards(title=title, columns=[*CARDS.columns, "weight"], cards=cards, **options)


def _card(heading: str, text: str, tags: list[str], request: Fields) -> Any:
    rows = [
        [*CARDS.quoted(row | {"question": short(row["question"], 300)}), row["weight"]] for row in request["evidence"]
    ]
    return {"heading": heading, "text": text, "tags": tags, "rows": rows}


def _request_tags(record: Fields, request: Fields) -> list[str]:
    asked = [f"for: {_span(record, request)}"] if record["labels"][1:] else []
    return asked + [
        f"{name}: {short(cell, 200)}" for name, cell in list(request.get("details", {}).items())[:MOST_DETAILS]
    ]


def _span(record: Fields, part: Fields) -> str:
    return short(record["question"][slice(*part["span"])], 120)


def triage_sections(found: Triage, most: int) -> list[Section]:
    """The largest groups of each kind."""
    sections: list[Section] = []
    for title, is_new in {"New topics": True, "New wordings of a known answer": False}.items():
        groups = [group for group in found.groups if (group["label"] is None) == is_new]
        cards: list[Any] = [
            {
                "heading": f"Group {group['group']}: {group['size']:,} message{'s' * (group['size'] > 1)}",
                "text": " | ".join(short(example, 100) for example in group["examples"]),
                "tags": [] if is_new else [f"like {short(group['label'])}"],
                "rows": [],
            }
            for group in groups[:most]
        ]
        counts = f"{sum(group['size'] for group in groups):,} messages in {len(groups):,} groups"
        sections.append(Cards(title=f"{title}: {counts}", columns=[], cards=cards))
    return sections


def audit_sections(title: str, records: Sequence[Fields], most: int) -> list[Section]:
    """From all of an audit's records."""
    duplicates = _near_duplicates(records, most)
    if len({record["label"] for record in records}) == len(records):
        note = "With one row an answer, no label can be judged by the others."
        return [replace(duplicates, note=note)]
    doubted = [record for record in records[:most] if record["suggested_label"] != record["label"]]
    return [CARDS.audited(title, doubted or records[:1]), _overlaps(records, most), duplicates]


def _overlaps(records: Sequence[Fields], most: int) -> Table:
    sizes = Counter(record["label"] for record in records)
    pairs = confused_pairs((r["label"], r["suggested_label"], r) for r in records if r["overlap"])
    shares = {(a, b): len(rows) / (sizes[a] + sizes[b]) for (a, b), rows in pairs.items()}
    rows: list[list[Cell]] = [
        [short(a, 36), short(b, 36), f"{len(pairs[a, b])} of {sizes[a] + sizes[b]}"]
        for a, b in sorted(shares, key=lambda pair: -shares[pair])
    ]
    columns = ["label", "label", "rows that read like the other"] if rows else []
    return Table(title=f"Pairs of labels that overlap: {len(rows):,}", columns=columns, rows=rows[:most])


def _near_duplicates(records: Sequence[Fields], most: int) -> Table:
    pairs: dict[frozenset[int], list[Cell]] = {}
    for record in (record for record in records if record["conflict"]):
        twins = record, record["disagreeing"][0]
        cells: list[Cell] = [f"{row['row']}: {short(row['question'], 34)} → {short(row['label'], 20)}" for row in twins]
        pairs.setdefault(frozenset(row["row"] for row in twins), cells)
    title = f"Near-duplicate rows with different labels: {len(pairs):,}"
    return Table(title=title, columns=["row", "row"] if pairs else [], rows=list(pairs.values())[:most])


def confused_pairs(mistakes: Iterable[tuple[str, str, Any]]) -> dict[tuple[str, str], list[Any]]:
    """Items by the two labels that were mixed up, in either direction, the largest group first."""
    pairs = defaultdict(list)
    for one, other, item in mistakes:
        pairs[min(one, other), max(one, other)].append(item)
    return dict(sorted(pairs.items(), key=lambda pair: (-len(pair[1]), pair[0])))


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
    for section in quoting:
        section.private = not is_public
    figures = [*_every_label(scores), _accuracy(model, scores, held_out, tested), _threshold(model, scores)]
    return [*figures, *_coverage(model, held_out, tested), *quoting]


def taught_sections(model: FAQPredictor) -> list[Section]:
    """For a model that has changed since it was measured."""
    quoting: list[Section] = [*CARDS.taught(model.evidence), *CARDS.typical(model.evidence.cells())]
    for section in quoting:
        section.private = True
    return [_threshold(model, {}), *quoting]


def _every_label(scores: Mapping[str, float]) -> list[Table]:
    splits = {split: name for split, name in SPLITS.items() if f"{split}/micro_f1" in scores}
    rows: list[list[Cell]] = [
        [scorer, *(scores.get(f"{split}/{prefix}micro_f1") for split in splits)] for prefix, scorer in SCORERS.items()
    ]
    rows = [row for row in rows if any(cell is not None for cell in row[1:])]
    note = "Micro F1 is 1 if each message gets all of its labels and no other."
    title = "Every label of a message, as micro F1"
    return [Table(title=title, note=note, columns=["", *splits.values()], rows=rows, headline=True)] if splits else []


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
        "in_scope_right": "Answerable, and answered rightly",
        "out_of_scope_refused": "Unanswerable, and refused",
        "precision": "Of the answers that are given, right",
        "accuracy": "All messages, handled rightly",
        "auroc": "AUROC of the score between the two",
        "off_topic_refused": "Built-in messages on many subjects, refused",
    }
    splits = {split: name for split, name in SPLITS.items() if any(k.startswith(f"{split}/no_answer/") for k in scores)}
    rows: list[list[Cell]] = [
        [text, *(scores.get(f"{split}/no_answer/{name}") for split in splits)] for name, text in measures.items()
    ]
    note = "To set another, give fieldmark ask a --threshold or a --min-precision."
    if model.calibration.is_default:
        note = f"Fewer than {MIN_QUESTIONS} rows can be held out, so this is the default. --threshold sets another."
    elif model.calibration.traffic:
        note = f"The scores and the threshold are fitted to data.dev, which flatters its column. {note}"
    elif "dev/no_answer/out_of_scope_refused" in scores:
        note = f"In cross-validation, the unanswerable questions are those of answers that were left out. {note}"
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
    return asked_cards("An answer, and the rows that chose it", [record], headline=True)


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
