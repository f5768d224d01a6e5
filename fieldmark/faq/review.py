"""An FAQ's review sheet: suspect labels go out, a person's corrections come back."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldmark.faq.entries import Entry, EntryColumns, read_entries, read_entry_table
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError, suggest
from fieldmark.io.files import digest
from fieldmark.io.tables.read import read_cells
from fieldmark.io.tables.roles import plain_name
from fieldmark.io.tables.sheet import unguard, write_sheet
from fieldmark.io.tables.write import write_table

log = logging.getLogger(__name__)

COLUMNS = (
    *("row", "question", "label", "suggested_label", "corrected_label"),
    *("suspicion", "reason", "disagreeing_rows", "fingerprint"),
)


def write_review(path: Path, suspects: Sequence[Mapping[str, Any]]) -> None:
    """One line for each audited row, with an empty `corrected_label` to fill in."""
    lines = [
        {
            **suspect,
            "corrected_label": None,
            "suspicion": round(suspect["suspicion"], 4),
            "disagreeing_rows": "\n".join(
                f"row {other['row']} ({other['label']}): {other['question']}" for other in suspect["disagreeing"]
            ),
            "fingerprint": _fingerprint(suspect["question"]),
        }
        for suspect in suspects
    ]
    write_sheet(path, COLUMNS, [[line[column] for column in COLUMNS] for line in lines])


def is_review(path: str | Path) -> bool:
    try:
        return _is_header(read_cells(path, _is_header).columns)
    except InputError:  # it may be another kind of file, whose own reader will say what is wrong
        return False


def read_reviewed(path: str | Path, entries: Sequence[Entry], no_answer_labels: Sequence[str]) -> list[Entry]:
    """The reviewed entries, with their new labels and those labels' answers.

    Rows are matched by content, so either file may have been sorted. A label that no entry has is taken for a slip.
    """
    table = read_cells(path, _is_header)
    column = {plain_name(name): name for name in table.columns}
    if not {"question", "correctedlabel"} <= column.keys():
        raise InputError(f"{path} is not a review sheet: it needs the columns question and corrected_label.")
    known = {_fingerprint(entry.question): entry for entry in entries}
    answers = {label: label for label in no_answer_labels} | {entry.label: entry.answer for entry in entries}
    reviewed: dict[str, Entry] = {}
    for row in table.rows:
        cells = {plain: unguard(row.cells[name]) for plain, name in column.items()}
        if not (label := cells["correctedlabel"]):
            continue
        entry = known.get(_fingerprint(cells["question"])) or known.get(cells.get("fingerprint", ""))
        if entry is None:
            raise table.error(row, "this question is not in the training file. Empty its corrected_label to skip it.")
        if label not in answers:
            raise table.error(row, f"no row has the label '{label[:40]}'. {suggest(label, answers)[:200]}")
        if reviewed.setdefault(entry.key, replace(entry, label=label, answer=answers[label])).label != label:
            raise table.error(row, "the same question has another corrected_label higher up.")
    if not reviewed:
        raise InputError(f"{path} holds no corrections. Put a label under corrected_label in the rows you reviewed.")
    return list(reviewed.values())


def corrected(entries: Sequence[Entry], sheet: str | Path, no_answer_labels: Sequence[str]) -> list[Entry]:
    """All the entries, with the sheet's corrections."""
    reviewed = {entry.key: entry for entry in read_reviewed(sheet, entries, no_answer_labels)}
    sources = [reviewed.get(entry.key, entry) for entry in entries]
    both = list(zip(entries, sources, strict=True))
    log.info(f"{Path(sheet).name}: {sum(old.label != new.label for old, new in both)} labels changed.")
    return [replace(old, label=new.label, answer=new.answer) for old, new in both]


def write_corrected(file: str | Path, sheet: str | Path, out: Path, columns: EntryColumns | None) -> int:
    """A copy of the file with the sheet's labels. Returns how many changed."""
    (table, found), before = read_entry_table(file, columns), read_entries(file, columns)
    after = corrected(before, sheet, defaults("qa/faq", "data.no_answer_labels"))
    moved = {old.row: old.label for old, new in zip(before, after, strict=True) if old.label != new.label}
    left = set(moved.values())  # a row that moves may have been the one to hold its old label's answer
    changes = {}
    for row, entry in zip(table.rows, after, strict=True):
        if entry.row in moved or entry.label in left:
            cells = {"label": entry.label, "answer": entry.answer}
            if "label" in found and entry.answer == entry.label:
                cells["answer"] = "" if entry.row in moved else row.cells.get(found.get("answer", ""), "")
            changes[row.number] = {found[role]: text for role, text in cells.items() if role in found}
    write_table(table, out, changes=changes)
    return len(moved)


def _is_header(cells: Sequence[str]) -> bool:
    return "correctedlabel" in map(plain_name, cells)


def _fingerprint(question: str) -> str:
    """Matches a row even after a spreadsheet has turned its question 007 into 7. The letter keeps it text."""
    return f"h{digest(question)[:16]}"
