"""A reviewed sheet's corrections, applied to an FAQ's entries and to its file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldmark.evidence.review import read_reviewed, with_corrections
from fieldmark.faq.entries import Entry, read_entries, read_entry_table
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import suggest
from fieldmark.io.tables.read import TableSource
from fieldmark.io.tables.write import write_table


def reviewed_entries(sheet: TableSource, entries: Sequence[Entry], no_answer_labels: Sequence[str]) -> list[Entry]:
    """The reviewed entries, with their new labels and those labels' answers. An unknown label is refused as a typo."""
    answers = {label: label for label in no_answer_labels} | {entry.label: entry.answer for entry in entries}

    def known(label: str) -> str:
        if label not in answers:
            raise ValueError(f"no row has the label '{label[:40]}'. {suggest(label, answers)[:200]}")
        return label

    return [replace(entry, answer=answers[entry.label]) for entry in read_reviewed(sheet, entries, Entry, known)]


def corrected_entries(entries: Sequence[Entry], sheet: str | Path, no_answer_labels: Sequence[str]) -> list[Entry]:
    """All the entries, with the sheet's corrections."""
    reviewed = reviewed_entries(sheet, entries, no_answer_labels)
    answers = {entry.label: entry.answer for entry in (*entries, *reviewed)}
    return [replace(entry, answer=answers[entry.label]) for entry in with_corrections(entries, reviewed, sheet)]


def write_corrected_entries(file: str | Path, sheet: str | Path, out: Path, columns: Mapping[str, Any] | None) -> int:
    """A copy of the file with the sheet's labels. Returns how many changed."""
    (table, found), before = read_entry_table(file, columns), read_entries(file, columns)
    after = corrected_entries(before, sheet, defaults("qa/faq", "data.no_answer_labels"))
    moved = {old.row: old.label for old, new in zip(before, after, strict=True) if old.label != new.label}
    left = set(moved.values())  # a relabelled row may have been the only one that gave its old label's answer
    changes = {}
    for row, entry in zip(table.rows, after, strict=True):
        if entry.row in moved or entry.label in left:
            cells = {"label": entry.label, "answer": entry.answer}
            if "label" in found and entry.answer == entry.label:
                cells["answer"] = "" if entry.row in moved else row.cells.get(found.get("answer", ""), "")
            changes[row.number] = {found[role]: text for role, text in cells.items() if role in found}
    write_table(table, out, changes=changes)
    return len(moved)
