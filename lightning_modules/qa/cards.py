"""The records of `rank`, `trace` and `audit` as cards, which reports and the terminal both show."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lightning_modules.sections import Cards

Record = Mapping[str, Any]
Tags = Callable[[Record], list[str]]

QUOTED = ["row", "label", "question", "answer"]


def ranked(title: str, records: Sequence[Record], **options: Any) -> Cards:
    def tags(record: Record) -> list[str]:
        cell = [] if record["cell"] is None else [f"cell {record['cell']}"]
        return [f"rank {record['rank']}", f"score {record['score']:.3f}", *cell]

    return _cards(title, records, tags, "evidence", ["similarity"], options)


def traced(title: str, records: Sequence[Record], **options: Any) -> Cards:
    def tags(record: Record) -> list[str]:
        turn = "would" if record["would_turn"] else "would not"
        return [f"score {record['score']:.3f}", f"{record['link']} link", f"mending these {turn} turn it"]

    return _cards(title, records, tags, "causes", ["suspicion", "effect"], options)


def audited(title: str, records: Sequence[Record], **options: Any) -> Cards:
    def tags(record: Record) -> list[str]:
        return [f"suggested {record['suggested_label']}", f"suspicion {record['suspicion']:.3f}", record["reason"]]

    return _cards(title, records, tags, "disagreeing", [], options)


def _shown(row: Record) -> Record:
    return {**row, "answer": f"{row['answer']} (mined as wrong)"} if row.get("mined") else row


def _cards(
    title: str, records: Sequence[Record], tags: Tags, inner: str, figures: list[str], options: dict[str, Any]
) -> Cards:
    columns = [*QUOTED, *figures]
    cards = [
        {
            "heading": record["question"],
            "text": record["answer"],
            "tags": [f"{name} {record[name]}" for name in ("row", "label") if record[name] is not None]
            + ["mined"] * (record.get("mined") is True)
            + tags(record),
            "rows": [[_shown(row)[column] for column in columns] for row in record[inner]],
        }
        for record in records
    ]
    return Cards(title=title, columns=columns, cards=cards, **options)
