"""An FAQ model's answers, triage and audit, as the cards and tables that reports and the terminal both show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from fieldmark.evidence.cards import Fields, RowCards, short, word_tags
from fieldmark.faq.entries import Entry
from fieldmark.faq.triage import Triage
from fieldmark.report.sections import Cards, Cell, Section, Table

CARDS = RowCards(Entry)
MOST_DETAILS = 4  # of an answer's other columns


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
