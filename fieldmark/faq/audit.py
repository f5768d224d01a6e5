"""The trace of an FAQ's errors to its rows, and applying a reviewed sheet."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.evidence.review import label_twins, read_reviewed, with_corrections
from fieldmark.evidence.rows import Record
from fieldmark.evidence.tracing import Ballot, RecountEffects, count, trace, winner
from fieldmark.faq.bot_files import is_bot
from fieldmark.faq.entries import Entry
from fieldmark.faq.labels import label_in, members
from fieldmark.faq.predictor import FAQPredictor
from fieldmark.faq.suspects import judge
from fieldmark.faq.tables import read_entries, read_entry_table
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError, suggest
from fieldmark.io.tables.read import TableSource
from fieldmark.io.tables.write import write_table


def trace_errors(model: FAQPredictor, features: np.ndarray, top: int) -> list[Record]:
    """The cross-validation's errors under today's labels. `features` are the encoder's, of `model.entries`."""
    entries, labels = model.entries, model.evidence.labels[model.in_scope]
    audit, ballots, errors = judge(entries, features), [], []
    for asked, voters, weights in zip(*model.cross_validation.renumbered(model.in_scope), strict=True):
        by_row: dict[int, float] = defaultdict(float)
        for voter, weight in zip(voters[weights > 0].tolist(), weights[weights > 0].tolist(), strict=True):
            by_row[voter] += weight
        ballot = Ballot(labels[asked], by_row)
        shares = count(ballot, labels)
        if (voted := winner(shares)) != ballot.truth:
            figures = {
                "voted": voted,
                "score": shares.get(ballot.truth, 0.0),
                "suspicion": float(audit.suspicion[asked]),
            }
            errors.append(entries[asked].quote() | {"answer": entries[asked].answer} | figures)
            ballots.append(ballot)
    suspicion = audit.suspicion * [not entry.taught for entry in entries]  # a taught label is trusted
    effects = RecountEffects(labels, ballots, suspicion, audit.suggested)

    def quote(error: int, row: int) -> Record:
        return entries[row].quote() | {"answer": entries[row].answer, "weight": ballots[error].weights[row]}

    return trace(errors, effects.blame(top), effects, quote)


def reviewed_entries(sheet: TableSource, entries: Sequence[Entry], no_answer_labels: Sequence[str]) -> list[Entry]:
    """The reviewed entries, with their new labels and those labels' answers. An unknown label is refused as a typo."""
    answers = {label: label for label in no_answer_labels} | {entry.label: entry.answer for entry in entries}
    names = {name for label in answers for name in members(label)}

    def known(label: str) -> str:
        label = label if label in answers else label_in(label)
        for name in () if label in answers else members(label):
            if name not in names:
                raise ValueError(f"no row has the label '{name[:40]}'. {suggest(name, names)[:200]}")
        return label

    reviewed = read_reviewed(sheet, entries, Entry, known)
    return [replace(entry, answer=answers.get(entry.label, entry.label), details=None) for entry in reviewed]


def corrected_entries(entries: Sequence[Entry], sheet: str | Path, no_answer_labels: Sequence[str]) -> list[Entry]:
    """All the entries, with the sheet's corrections."""
    reviewed = reviewed_entries(sheet, entries, no_answer_labels)
    answers = {entry.label: entry.answer for entry in (*entries, *reviewed)}
    return [
        new if new.label == old.label else replace(new, answer=answers[new.label], details=None)
        for old, new in zip(entries, with_corrections(entries, reviewed, sheet), strict=True)
    ]


def write_corrected_entries(file: str | Path, sheet: str | Path, out: Path, columns: Mapping[str, Any] | None) -> int:
    """A copy of the file with the sheet's labels. Returns how many changed."""
    (messages, found), before = read_entry_table(file, columns), read_entries(file, columns)
    table = messages.table
    if is_bot(file) or messages.has_articles or len(before) != len(table.rows):
        raise InputError(
            f"{file} is not a table with a row for each question, so it is not rewritten.\n"
            f"Train with data.corrections={sheet}, or teach a model that sheet."
        )
    after = corrected_entries(before, sheet, defaults("qa/faq", "data.no_answer_labels"))
    moved = {old.row: new for old, new in zip(before, after, strict=True) if old.label != new.label}
    column = found.get("label") or found["answer"]
    twins = label_twins(table, column, [entry.label for entry in before]) if "label" in found else {}
    changes = {
        number: {column: entry.label} | {name: texts.get(entry.label, "") for name, texts in twins.items()}
        for number, entry in moved.items()
    }
    if {"label", "answer"} <= found.keys():
        # An answer may stand in only some of its label's rows. An empty cell is filled only if it would be lost.
        given = [row.cells[found["answer"]] for row in table.rows]
        answers = {entry.label: text for entry, text in zip(before, given, strict=True) if text}
        lost = answers.keys() - {entry.label for entry, text in zip(after, given, strict=True) if text}
        for entry in sorted(after, key=lambda entry: entry.row not in moved):
            if entry.label in lost or (entry.row in moved and given[entry.row - 1]):
                changes.setdefault(entry.row, {})[found["answer"]] = answers.get(entry.label, "")
                lost.discard(entry.label)
    write_table(table, out, changes=changes)
    return len(moved)
