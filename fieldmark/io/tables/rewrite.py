"""A copy of a table in its own format, with some cells changed and all else as it was."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic
from fieldmark.io.tables import delimited, json_rows
from fieldmark.io.tables.delimited import Record
from fieldmark.io.tables.read import PARQUET, FileTable, as_text, read_cells
from fieldmark.io.tables.text import ZIP, content_suffix, decode, find_encoding, unpacked

Changes = Mapping[int, Mapping[str, str]]  # by a row's number, the new text of some of its columns


def write_changed(table: FileTable, changes: Changes, out: Path) -> None:
    """The copy is not compressed. It is read back, and kept only if it differs in these cells alone."""
    if out.exists():
        raise InputError(f"{out} exists and is left as it is. Choose another name.")
    if out.suffix.lower() != content_suffix(table.path):
        raise InputError(
            f"The copy has the format of {table.path}, so its name ends in '{content_suffix(table.path)}'."
        )
    refusal = InputError(f"{table.path} has a layout that cannot be copied. Save it as a plain table, and use that.")
    try:
        data = _changed(table, changes)
    except (LookupError, StopIteration, TypeError, ValueError, IsADirectoryError):
        raise refusal from None
    expected = [list((row.cells | dict(changes.get(row.number, {}))).values()) for row in table.rows]
    with atomic(out) as scratch:
        scratch.write_bytes(data)
        copy = read_cells(scratch, lambda cells: _is_header(table, cells))
        if [list(row.cells.values()) for row in copy.rows] != expected:
            raise refusal


def _changed(table: FileTable, changes: Changes) -> bytes:
    data = unpacked(table.path)
    if data.startswith(PARQUET):
        return _parquet(data, changes)
    if data.startswith(ZIP):
        return _workbook(table, data, changes)
    encoding = find_encoding(data, str(table.path))
    text = decode(data, str(table.path))
    text = _json(table, text, changes) if json_rows.START.match(text) else _delimited(table, text, changes)
    if "\r\n" in data[:100_000].decode(encoding, errors="ignore"):
        text = text.replace("\n", "\r\n")
    return text.encode("utf-8" if encoding == "ascii" else encoding)


def _delimited(table: FileTable, text: str, changes: Changes) -> str:
    """Only the changed records are written anew."""
    records = delimited.records(table.path, text, lambda cells: _is_header(table, cells))
    names, cells_at, lines = _header(table, records), dict(records), text.split("\n")
    for number in sorted(changes, reverse=True):
        line = table.rows[number - 1].line
        cells = cells_at[line]
        span = slice(line - 1, line + sum(cell.count("\n") for cell in cells))
        old = "\n".join(lines[span])
        new = list(cells)
        for column, value in changes[number].items():
            new[names.index(column)] = value
        if old.split("\t") == cells and not re.search("[\t\n]", "".join(new)):  # here a quote may be plain text
            lines[span] = ["\t".join(new)]
        else:
            delimiter = next(each for each in delimited.DELIMITERS if _cells(old, each) == cells)
            written = io.StringIO()
            csv.writer(written, delimiter=delimiter, lineterminator="\n").writerow(new)
            lines[span] = [written.getvalue()[:-1]]
    return "\n".join(lines)


def _cells(record: str, delimiter: str) -> list[str]:
    return next(csv.reader(io.StringIO(record), delimiter=delimiter, skipinitialspace=delimiter != "\t"))


def _json(table: FileTable, text: str, changes: Changes) -> str:
    """JSON Lines, a list of objects, or such a list under one key."""
    is_lines = not text.lstrip().startswith("[") and len(table.rows) == len(text.strip().split("\n"))
    document: Any = [json.loads(line) for line in text.strip().split("\n")] if is_lines else json.loads(text)
    rows = document
    if isinstance(document, dict):
        rows = next(value for value in document.values() if isinstance(value, list) and len(value) == len(table.rows))
    for number, cells in changes.items():
        for column, value in cells.items():
            rows[number - 1][column] = _typed(value, [row[column] for row in rows if column in row])
    if is_lines:
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return json.dumps(document, ensure_ascii=False, indent=1) + "\n"


def _parquet(data: bytes, changes: Changes) -> bytes:
    import pyarrow
    import pyarrow.parquet

    arrow = pyarrow.parquet.read_table(pyarrow.BufferReader(data))
    for column in {column for cells in changes.values() for column in cells}:
        old = arrow[column].to_pylist()
        new = [_typed(changes[n][column], old) if column in changes.get(n, ()) else v for n, v in enumerate(old, 1)]
        field = arrow.schema.field(column)
        arrow = arrow.set_column(arrow.column_names.index(column), field, pyarrow.array(new, field.type))
    written = io.BytesIO()
    pyarrow.parquet.write_table(arrow, written)
    return written.getvalue()


def _workbook(table: FileTable, data: bytes, changes: Changes) -> bytes:
    import openpyxl

    from fieldmark.io.tables.workbook import read_sheets

    sheets = read_sheets(table.path, data)
    title = next(t for t, rows in sheets.items() if not table.has_header or any(_is_header(table, c) for _, c in rows))
    names, book = _header(table, sheets[title]), openpyxl.load_workbook(io.BytesIO(data))
    for number, cells in changes.items():
        for column, value in cells.items():
            position = names.index(column) + 1
            cell = book[title].cell(table.rows[number - 1].line, position)
            cell.value = _typed(value, [book[title].cell(row.line, position).value for row in table.rows])
            if isinstance(cell.value, str):
                cell.data_type = "s"  # never a formula
    written = io.BytesIO()
    book.save(written)
    return written.getvalue()


def _typed(text: str, column: Sequence[Any]) -> Any:
    """A number or a boolean stays one, if the column has it elsewhere."""
    return next((value for value in column if as_text(value) == text), text)


def _header(table: FileTable, records: Sequence[Record]) -> list[str]:
    if not table.has_header:
        return table.columns
    return next([cell.strip() for cell in cells] for _, cells in records if _is_header(table, cells))


def _is_header(table: FileTable, cells: Sequence[str]) -> bool:
    names = {cell.strip() for cell in cells} - {""}
    return table.has_header and len(names) > 1 and names <= set(table.columns)
