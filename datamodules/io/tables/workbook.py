"""Excel workbooks. They are read with openpyxl, because the quicker calamine does not give a cell's format."""

import io
import warnings
from contextlib import closing
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from datamodules.io.errors import InputError
from datamodules.io.tables.cell_formats import shown
from datamodules.io.tables.delimited import Record


def read_sheets(path: Path, data: bytes) -> dict[str, list[Record]]:
    """For each sheet, the rows that are not blank."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book,
        ):
            return {sheet.title: _records(sheet) for sheet in book.worksheets}
    except Exception:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{path} is not a readable .xlsx workbook. Save it as .xlsx or CSV.") from None


def _records(sheet: Any) -> list[Record]:
    sheet.reset_dimensions()  # the stated size counts cells that hold only a style, and some writers get it wrong
    rows = {}
    for line, row in enumerate(sheet.iter_rows(), 1):
        texts = {column: _text(cell) for column, cell in enumerate(row) if cell.value is not None}
        if any(texts.values()):
            rows[line] = texts
    width = 1 + max((max(texts) for texts in rows.values()), default=0)
    return [(line, [texts.get(column, "") for column in range(width)]) for line, texts in rows.items()]


def _text(cell: Any) -> str:
    if isinstance(cell.value, bool):
        return str(cell.value).lower()
    if isinstance(cell.value, int | float | date | time | timedelta):
        return shown(cell.value, cell.number_format)
    return unescape(str(cell.value).strip())
