"""The review sheet: suspect labels go out, a person's corrections come back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.tables.labels import parse_label
from fieldmark.io.tables.read import FileTable, read_cells
from fieldmark.io.tables.roles import plain_name
from fieldmark.io.tables.sheet import unguard, write_sheet
from fieldmark.io.tables.write import write_table
from fieldmark.qa.pairs import Columns, Format, Pair, label_column, read_pairs

COLUMNS = (
    *("row", "question", "answer", "label", "suggested_label", "corrected_label"),
    *("suspicion", "reason", "disagreeing_rows", "fingerprint"),
)


def _fingerprint(pair: Pair) -> str:
    """Matches a row even after a spreadsheet has turned its answer 007 into 7. The letter keeps it text."""
    return f"h{pair.key[:16]}"


def write_review(path: Path, suspects: Sequence[Mapping[str, Any]]) -> None:
    """One line for each audited row, with an empty `corrected_label` to fill in."""
    lines = [
        {
            **suspect,
            "corrected_label": None,
            "suspicion": round(suspect["suspicion"], 4),
            "disagreeing_rows": "\n".join(
                f"row {other['row']} (label {other['label']}): {other['question']} → {other['answer']}"
                for other in suspect["disagreeing"]
            ),
            "fingerprint": _fingerprint(Pair(suspect["row"], suspect["question"], suspect["answer"])),
        }
        for suspect in suspects
    ]
    write_sheet(path, COLUMNS, [[line[column] for column in COLUMNS] for line in lines])


def is_review(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in (".csv", ".xlsx") and _read(path).has_header


def read_reviewed(path: Path, pairs: Sequence[Pair], *, strict: bool = False) -> list[Pair]:
    """The reviewed rows with their new labels. They are matched to `pairs` by content, so either may have been sorted.

    A row that matches none is taken as the sheet has it or, if `strict`, refused.
    """
    table = _read(path)
    column = {plain_name(name): name for name in table.columns}
    if not {"question", "answer", "correctedlabel"} <= column.keys():
        raise InputError(f"{path} is not a review sheet: it needs the columns question, answer and corrected_label.")
    known = {_fingerprint(pair): pair for pair in pairs}
    reviewed: dict[str, Pair] = {}
    for row in table.rows:
        cells = {plain: row.cells[name] for plain, name in column.items()}
        if not (text := cells["correctedlabel"]):
            continue
        if (label := parse_label(text)) is None:
            raise table.error(row, f"corrected_label '{text[:40]}' is not 0/1, true/false or yes/no.")
        number = int(cells["row"]) if cells.get("row", "").isdecimal() else row.number
        as_written = Pair(number, unguard(cells["question"]), unguard(cells["answer"]))
        match = known.get(_fingerprint(as_written)) or known.get(cells.get("fingerprint", ""))
        if strict and not match:
            raise table.error(row, "this pair is not in the training file. Empty its corrected_label to skip it.")
        pair = replace(match or as_written, label=label)
        if reviewed.setdefault(pair.key, pair).label != label:
            raise table.error(row, "the same pair has another corrected_label higher up.")
    if not reviewed:
        raise InputError(
            f"{path} holds no corrections. Put 0 or 1 under corrected_label in the rows you have reviewed."
        )
    return list(reviewed.values())


def write_corrected(file: str | Path, sheet: Path, out: Path, columns: Columns | None, format: Format) -> int:
    """A copy of the file with the sheet's labels, spelt as the file spells them. Returns how many changed."""
    pairs = read_pairs(file, columns, format)
    table, column = label_column(file, columns)
    spelling = {pair.label: row.cells[column] for pair, row in zip(pairs[::-1], table.rows[::-1], strict=True)}
    labels = {pair.key: pair.label for pair in read_reviewed(sheet, pairs, strict=True)}
    changes = {p.row: {column: spelling[labels[p.key]]} for p in pairs if labels.get(p.key, p.label) != p.label}
    write_table(table, out, changes=changes)
    return len(changes)


def _read(path: Path) -> FileTable:
    return read_cells(path, lambda cells: "correctedlabel" in map(plain_name, cells))
