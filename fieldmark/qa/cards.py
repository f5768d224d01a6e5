"""The records of `rank`, `trace`, `audit` and `teach` as cards, which reports and the terminal both show."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fieldmark.report.sections import Cards, Cell

Fields = Mapping[str, Any]

QUOTED = ["row", "label", "question", "answer"]
MARKS = {"mined": "mined as wrong", "taught": "taught"}


def ranked(title: str, records: Sequence[Fields], **options: Any) -> Cards:
    is_vote = any("weight" in row for record in records for row in record["evidence"])

    def tags(record: Fields) -> list[str]:
        found = [f"rank {record['rank']}", f"score {record['score']:.3f}"]
        if record["cell"] is not None:
            found.append(f"cell {record['cell']}")
        if is_vote:
            found.append(f"these rows cast {sum(row['weight'] for row in record['evidence']):.0%} of the vote")
        return found

    return _cards(title, records, tags, "evidence", ["weight" if is_vote else "similarity"], options)


def traced(title: str, records: Sequence[Fields], *, with_weak: bool = False, **options: Any) -> Cards:
    """A weak link blames no row, so its card shows none unless `with_weak`."""

    def tags(record: Fields) -> list[str]:
        turn = "mending these would turn it" if record["would_turn"] else "mending these would not turn it"
        verdict = turn if record["causes"] else "no training label is to blame"
        return [f"score {record['score']:.3f}", f"{record['link']} link", verdict]

    if not with_weak:
        records = [{**record, "causes": []} if record["link"] == "weak" else record for record in records]
    return _cards(title, records, tags, "causes", ["suspicion", "effect"], options)


def audited(title: str, records: Sequence[Fields], **options: Any) -> Cards:
    def tags(record: Fields) -> list[str]:
        return [f"suggested {record['suggested_label']}", f"suspicion {record['suspicion']:.3f}", record["reason"]]

    return _cards(title, records, tags, "disagreeing", [], options)


def changed(title: str, records: Sequence[Fields]) -> Cards:
    def tags(record: Fields) -> list[str]:
        is_right = (record["score"] > 0.5) == record["label"]
        return [f"score {record['score_before']:.3f} → {record['score']:.3f}", "now right" if is_right else "now wrong"]

    return _cards(title, records, tags, None, [], {})


def quoted(row: Fields) -> list[Cell]:
    """The `QUOTED` cells of a training row."""
    marks = "".join(f" ({text})" for mark, text in MARKS.items() if row.get(mark))
    return [row["row"], row["label"], row["question"], row["answer"] + marks]


def _cards(
    title: str,
    records: Sequence[Fields],
    tags: Callable[[Fields], list[str]],
    inner: str | None,
    figures: list[str],
    options: dict[str, Any],
) -> Cards:
    cards = []
    for record in records:
        own = [f"{name} {record[name]}" for name in ("row", "label") if record[name] is not None]
        own += [mark for mark in MARKS if record.get(mark) is True]
        rows = [quoted(row) + [row[name] for name in figures] for row in (record[inner] if inner else [])]
        cards.append(
            {"heading": record["question"], "text": record["answer"], "tags": own + tags(record), "rows": rows}
        )
    return Cards(title=title, columns=[*QUOTED, *figures], cards=cards, **options)
