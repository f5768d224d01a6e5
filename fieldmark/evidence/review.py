"""The review sheet of any task: suspect labels go out, and a person's corrections come back."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldmark.evidence.rows import R, Record, Row
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.tables.read import FileTable, TableSource, read_table
from fieldmark.io.tables.roles import Roles, plain_name
from fieldmark.io.tables.sheet import write_sheet

log = logging.getLogger(__name__)

CORRECTED = "corrected_label"
ROLES = Roles(
    {CORRECTED: ["correctedlabel"], **{name: [name] for name in ("row", "question", "answer", "fingerprint")}},
    key=CORRECTED,
)
LABEL_NAME = re.compile(
    "(label|intent|class|category|topic|tag|target|y)s?(text|name|str|id|idx|index|num|number|code)?"
)


def write_review(path: Path, suspects: Sequence[Record], kind: type[Row]) -> None:
    """One line for each audited row, with an empty `corrected_label` to fill in."""

    def texts(record: Record) -> list[str]:
        return [record[name] for name in kind.TEXTS]

    lines = [
        [
            *(suspect["row"], *texts(suspect), suspect["label"], suspect["suggested_label"], None),
            *(round(suspect["suspicion"], 4), suspect["reason"]),
            "\n".join(
                f"row {row['row']} (label {row['label']}): {' → '.join(texts(row))}" for row in suspect["disagreeing"]
            ),
            _fingerprint(texts(suspect)),
        ]
        for suspect in suspects
    ]
    judgement = "label", "suggested_label", CORRECTED, "suspicion", "reason", "disagreeing_rows"
    write_sheet(path, ["row", *kind.TEXTS, *judgement, "fingerprint"], lines)


def is_review(source: TableSource) -> bool:
    if not isinstance(source, str | Path) or Path(source).suffix.lower() not in (".csv", ".xlsx"):
        return False
    try:
        return CORRECTED in read_table(source, ROLES).found
    except InputError:  # it may be another kind of file, whose own reader will say what is wrong
        return False


def read_reviewed(
    sheet: TableSource, rows: Sequence[R], kind: type[R], parse: Callable[[str], Any], *, may_add: bool = False
) -> list[R]:
    """The reviewed rows with their new labels. They are matched to `rows` by content, so either may have been sorted.

    `parse` reads a label, or raises a ValueError that says what is wrong with it.
    A reviewed row that matches none is refused or, with `may_add`, taken as the sheet has it.
    """
    table = read_table(sheet, ROLES)
    if not {CORRECTED, *kind.TEXTS} <= table.found.keys():
        raise InputError(
            f"{sheet} is not a review sheet: it needs the columns {', '.join(kind.TEXTS)} and {CORRECTED}."
        )
    known = {_fingerprint(row.texts): row for row in rows}
    reviewed: dict[str, R] = {}
    for line in table.rows:
        cells = {role: line.cells[column] for role, column in table.found.items()}
        if not cells[CORRECTED]:
            continue
        texts = {name: cells[name] for name in kind.TEXTS}
        row = known.get(_fingerprint(list(texts.values()))) or known.get(cells.get("fingerprint", ""))
        if not row and not may_add:
            raise table.error(line, f"this {kind.NOUN} is not in the training file. Empty its {CORRECTED} to skip it.")
        try:
            label: dict[str, Any] = {"label": parse(cells[CORRECTED])}
        except ValueError as error:
            raise table.error(line, str(error)) from None
        number = int(cells["row"]) if cells.get("row", "").isdecimal() else line.number
        row = replace(row or kind.from_saved({"row": number, **texts}), **label)
        if reviewed.setdefault(row.identity, row).label != row.label:
            raise table.error(line, f"the same {kind.NOUN} has another {CORRECTED} higher up.")
    if not reviewed:
        raise InputError(f"{sheet} holds no corrections. Put a label under {CORRECTED} in the rows that you reviewed.")
    return list(reviewed.values())


def with_corrections(rows: Sequence[R], reviewed: Sequence[R], sheet: str | Path) -> list[R]:
    """The rows with the labels of their reviewed copies."""
    labels: dict[str, dict[str, Any]] = {row.identity: {"label": row.label} for row in reviewed}
    corrected = [replace(row, **labels[row.identity]) if row.identity in labels else row for row in rows]
    changed = sum(new.label != old.label for new, old in zip(corrected, rows, strict=True))
    outside = len(labels.keys() - {row.identity for row in rows})
    note = f" {outside} reviewed rows are not in the training split and keep their labels." if outside else ""
    log.info(f"{Path(sheet).name}: {changed} training labels changed.{note}")
    return corrected


def label_twins(table: FileTable, column: str, labels: Sequence[Any]) -> dict[str, dict[Any, str]]:
    """The other columns that spell the label, as `label` does beside `label_text`. Each has its text for every label.

    `labels` are those of the table's rows. A twin is named like a label, and its values match them one to one.
    """
    twins = {}
    for name in table.columns:
        if name != column and LABEL_NAME.fullmatch(plain_name(name)):
            pairs = {(label, row.cells[name]) for label, row in zip(labels, table.rows, strict=True) if row.cells[name]}
            if len(pairs) == len(dict(pairs)) == len({text for _, text in pairs}) == len(set(labels)):
                twins[name] = dict(pairs)
    return twins


def _fingerprint(texts: Sequence[str]) -> str:
    """Matches a row even after a spreadsheet has turned its text 007 into 7. The letter keeps the hash text."""
    return f"h{digest(*texts)[:16]}"
