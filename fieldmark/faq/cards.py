"""An FAQ model's records as cards and tables, which reports and the terminal both show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from textwrap import shorten
from typing import Any

from fieldmark.report.sections import Cards, Cell, Section, Table

Fields = Mapping[str, Any]

QUOTED = ["row", "question", "label"]
LABEL_WIDTH = 48  # characters; an answer that serves as its own label can fill a page


def short(label: str, width: int = LABEL_WIDTH) -> str:
    return label if len(label) <= width else shorten(label, width, placeholder="…").rstrip("…") + "…"


def quoted(row: Fields) -> list[Cell]:
    """The `QUOTED` cells of a stored row."""
    marks = " (taught)" * bool(row.get("taught")) + " (and its answer)" * (row.get("by_answer", 0) > 0)
    return [row["row"], row["question"] + marks, short(row["label"])]


def asked(title: str, records: Sequence[Fields], **options: Any) -> Cards:
    cards = []
    for record in records:
        tags = [short(record["label"])] if record["label"] != record["answer"] else []
        tags += [f"score {record['score']:.3f}", f"{record['weight']:.0%} of the vote"]
        if rival := record["runner_up"]:
            tags.append(f"runner-up with {rival['weight']:.0%}: {short(rival['label'])}")
        if objection := record.get("objection"):
            tags.append(f"like the out-of-scope row {objection['row']}: {objection['question']}")
        text = f"No answer. The nearest is: {short(record['answer'], 80)}" if record["no_answer"] else record["answer"]
        rows = [[*quoted(row), row["weight"]] for row in record["evidence"]]
        cards.append({"heading": record["question"], "text": text, "tags": tags, "rows": rows})
    return Cards(title=title, columns=[*QUOTED, "weight"], cards=cards, **options)


def traced(title: str, records: Sequence[Fields], **options: Any) -> Cards:
    """A weak link blames no row, so its card shows none."""
    cards = []
    for record in records:
        tags = [f"row {record['row']}", f"voted {short(record['voted'])}", f"{record['link']} link"]
        causes = [] if record["link"] == "weak" else record["causes"]
        if causes:
            tags.append(f"mending these {'would' if record['would_turn'] else 'would not'} turn it")
        else:
            tags.append("its own label looks wrong" if record["suspicion"] > 0.5 else "no label is to blame")
        rows = [[*quoted(row), row["suspicion"], row["effect"]] for row in causes]
        cards.append({"heading": record["question"], "text": short(record["label"]), "tags": tags, "rows": rows})
    return Cards(title=title, columns=[*QUOTED, "suspicion", "effect"], cards=cards, **options)


def audit_sections(title: str, records: Sequence[Fields], most: int) -> list[Section]:
    """From all of an audit's records."""
    duplicates = _near_duplicates(records, most)
    if len({record["label"] for record in records}) == len(records):
        note = "With one row an answer, no label can be judged by the others."
        return [replace(duplicates, note=note)]
    doubted = [record for record in records[:most] if record["suggested_label"] != record["label"]]
    return [_audited(title, doubted or records[:1]), _overlaps(records, most), duplicates]


def _audited(title: str, records: Sequence[Fields]) -> Cards:
    cards = []
    for record in records:
        tags = [f"row {record['row']}", f"suspicion {record['suspicion']:.3f}", record["reason"]]
        if record["suggested_label"] != record["label"]:
            tags.insert(1, f"suggested {short(record['suggested_label'])}")
        rows = [quoted(row) for row in record["disagreeing"]]
        cards.append({"heading": record["question"], "text": short(record["label"]), "tags": tags, "rows": rows})
    return Cards(title=title, columns=QUOTED, cards=cards)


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


def changed(title: str, records: Sequence[Fields]) -> Cards:
    cards = []
    for record in records:
        verdict = "now right" if record["voted"] == record["label"] else "now wrong"
        tags = [f"row {record['row']}", f"{short(record['voted_before'])} → {short(record['voted'])}", verdict]
        cards.append({"heading": record["question"], "text": short(record["label"]), "tags": tags, "rows": []})
    return Cards(title=title, columns=[], cards=cards)


def confused_pairs(mistakes: Iterable[tuple[str, str, Any]]) -> dict[tuple[str, str], list[Any]]:
    """Items by the two labels that were mixed up, in either direction, the largest group first."""
    pairs = defaultdict(list)
    for one, other, item in mistakes:
        pairs[min(one, other), max(one, other)].append(item)
    return dict(sorted(pairs.items(), key=lambda pair: (-len(pair[1]), pair[0])))
