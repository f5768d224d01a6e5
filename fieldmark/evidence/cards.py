"""Results that quote rows, as the cards and tables that reports and the terminal both show."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any

from fieldmark.evidence.core import Evidence
from fieldmark.evidence.rows import Row
from fieldmark.report.sections import Cards, Cell, Table
from fieldmark.report.terms import Terms

Fields = Mapping[str, Any]
LABEL_WIDTH = 48  # characters; an answer that serves as its own label can fill a page
MOST_ERRORS, MOST_ROWS = 100, 500  # in a report; `trace`, `rows` and predictions.jsonl have all
MARKED_WORDS = 3
MARKS = {"mined": "mined as wrong", "taught": "taught", "by_answer": "and its answer"}
CELL = {"cell": "a group of like training rows in the model's memory. A query reads only its nearest cells."}
SUSPICION = {"suspicion": "the chance that a training row's label is wrong."}
TRACE_TERMS = SUSPICION | {
    "effect": "how much of the wrong decision's lead correcting that label would take away. Above 1, it turns it.",
    "link": "how far suspect labels explain the error: strong, moderate or weak.",
}


def short(label: Any, width: int = LABEL_WIDTH) -> Any:
    if not isinstance(label, str) or len(label) <= width:
        return label
    return shorten(label, width, placeholder="…").rstrip("…") + "…"


def word_tags(text: str, record: Fields) -> list[str]:
    """Under `--words`: the text with the words that decided most in brackets, each with its effect."""
    words = record.get("words")
    if not words or not isinstance(words, list):
        return []
    pieces, end = [], 0
    for word in sorted(sorted(words, key=lambda own: -abs(own["effect"]))[:MARKED_WORDS], key=lambda own: own["span"]):
        before = text[end : word["span"][0]]
        pieces += [
            before if len(before) < 80 else f"{before[:30]}…{before[-30:]}",
            f"[{word['text']} {word['effect']:+.1f}]",
        ]
        end = word["span"][1]
    return [f"words: {''.join(pieces)}{text[end : end + 60]}{'…' * (len(text) > end + 60)}"]


@dataclass(frozen=True)
class RowCards:
    """Cards for one kind of row. The heading is the row's first text. Its second text or its label comes below."""

    kind: type[Row]
    label_terms: Terms = field(default_factory=dict)  # where a label does not speak for itself

    @property
    def columns(self) -> list[str]:
        return ["row", *self.kind.TEXTS, "label"]

    def quoted(self, row: Fields) -> list[Cell]:
        """A row's cells under `columns`."""
        *first, last = (row[name] for name in self.kind.TEXTS)
        marks = [text for mark, text in MARKS.items() if row.get(mark)] + ([row["file"]] if row.get("file") else [])
        label = " + ".join(row["labels"]) if isinstance(row.get("labels"), list) else row["label"]
        return [row["row"], *first, last + "".join(f" ({mark})" for mark in marks), short(label)]

    def cards(
        self,
        title: str,
        records: Sequence[Fields],
        tags: Callable[[Fields], list[str]],
        inner: str = "",
        figures: Sequence[str] = (),
        **options: Any,
    ) -> Cards:
        """A card for each record. It lists the rows in the record's field `inner`, each with its `figures`."""
        cards = []
        for record in records:
            heading, *others = (record[name] for name in self.kind.TEXTS)
            own = [f"row {record['row']}"]
            own += [f"label {record['label']}"] if others and record["label"] is not None else []
            own += ["taught"] if record.get("taught") is True else []
            rows = [self.quoted(row) + [row[name] for name in figures] for row in record.get(inner, [])]
            text = others[0] if others else short(record["label"])
            cards.append({"heading": heading, "text": text, "tags": own + tags(record), "rows": rows})
        return Cards(title=title, columns=[*self.columns, *figures], cards=cards, **options)

    def traced(self, title: str, records: Sequence[Fields], *, with_weak: bool = False, **options: Any) -> Cards:
        """A weak link blames no row, so its card lists none unless `with_weak`."""

        def tags(record: Fields) -> list[str]:
            if record["causes"]:
                verdict = f"correcting these {'would' if record['would_turn'] else 'would not'} turn it"
                verdict += "" if any(row["suspicion"] > 0.5 for row in record["causes"]) else ", but they look right"
            else:
                is_suspect = record.get("suspicion", 0) > 0.5
                verdict = "its own label looks wrong" if is_suspect else "no training label is to blame"
            if "voted" in record:
                decided = f"voted {short(record['voted'])}"
            else:
                decided = f"scored {record['score']:.3f} for label 1"
            return [decided, f"{record['link']} link", verdict]

        if not with_weak:
            records = [{**record, "causes": []} if record["link"] == "weak" else record for record in records]
        terms = self.label_terms | TRACE_TERMS if records else {}
        return self.cards(title, records, tags, "causes", ["suspicion", "effect"], terms=terms, **options)

    def errors(self, records: Sequence[Fields], among: str) -> Cards:
        """A report's traced errors. `among` says of how many rows they are."""
        note = f"{len(records):,} of {among} were decided wrongly; the strongest links come first."
        return self.traced("Errors, traced", records[:MOST_ERRORS], note=note, shown=4)

    def audited(self, title: str, records: Sequence[Fields]) -> Cards:
        def tags(record: Fields) -> list[str]:
            is_doubted = record["suggested_label"] != record["label"]
            suggestion = [f"suggested {short(record['suggested_label'])}"] if is_doubted else []
            return [*suggestion, f"suspicion {record['suspicion']:.3f}", record["reason"]]

        return self.cards(title, records, tags, "disagreeing", terms=self.label_terms | SUSPICION)

    def changed(self, title: str, records: Sequence[Fields]) -> Cards:
        def tags(record: Fields) -> list[str]:
            if "voted" in record:
                change, decided = f"{short(record['voted_before'])} → {short(record['voted'])}", record["voted"]
            else:
                change, decided = f"score {record['score_before']:.3f} → {record['score']:.3f}", record["score"] > 0.5
            return [change, "now right" if decided == record["label"] else "now wrong"]

        return self.cards(title, records, tags)

    def taught(self, evidence: Evidence[Any]) -> list[Table]:
        """A table of the taught rows, if there are any."""
        rows = [self.quoted(row.quote() | {"taught": False}) for row in evidence.rows if row.taught]
        note = f"{len(rows):,} rows were added or corrected by lessons."
        return [Table(title="Taught rows", note=note, columns=self.columns, rows=rows[:MOST_ROWS])] if rows else []

    def typical(self, cells: Sequence[Sequence[Row]]) -> list[Cards]:
        """A card for each memory cell, if there are any. Each cell's rows are given with the nearest to it first."""
        cards = []
        for number, rows in sorted(enumerate(cells), key=lambda cell: -len(cell[1])):
            if not rows:
                continue
            mix = Counter(row.label for row in rows).most_common(3)
            tags = [
                f"{len(rows):,} rows",
                *(f"{count / len(rows):.0%} labelled {short(label)}" for label, count in mix),
            ]
            distinct: dict[str, Row] = {}
            for row in rows[:50]:
                distinct.setdefault(row.texts[0], row)
            shown = [self.quoted(row.quote()) for row in distinct.values()][:3]
            cards.append({"heading": f"Cell {number}", "text": "", "tags": tags, "rows": shown})
        note = "The memory's cells, the largest first, each with its commonest labels and the rows nearest to it."
        typical = Cards(title="Typical rows", note=note, terms=CELL, columns=self.columns, cards=cards, shown=3)
        return [typical] if cards else []
