"""Writing a table for a spreadsheet, so that text stays text."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from datamodules.io.errors import InputError
from datamodules.io.files import atomic

Cell = str | int | float | None

SUFFIXES = (".csv", ".xlsx")
FORMULA = re.compile(r"'*[=+\-@\t\r]")
XML_CANNOT_HOLD = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


def check_new_sheet(path: Path) -> None:
    """Refuse a path that is no sheet's, or that may hold somebody's review."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a sheet's name ends in .csv or .xlsx.")
    if path.exists():
        raise InputError(f"{path} exists and is left as it is. Choose another name.")


def write_sheet(path: Path, columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    check_new_sheet(path)
    with atomic(path) as scratch:
        (_write_csv if path.suffix.lower() == ".csv" else _write_xlsx)(scratch, [columns, *rows])


def unguard(text: str) -> str:
    """Take off the apostrophe that kept a CSV cell from being run as a formula."""
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def _write_csv(path: Path, rows: Sequence[Sequence[Cell]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # without the BOM, Excel assumes a legacy encoding
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row] for row in rows
        )


def _write_xlsx(path: Path, rows: Sequence[Sequence[Cell]]) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    book = Workbook()
    sheet = book.active
    sheet.freeze_panes = "A2"
    bold, wrapped = Font(bold=True), Alignment(wrap_text=True, vertical="top")
    for y, row in enumerate(rows, 1):
        for x, value in enumerate(row, 1):
            cell = sheet.cell(y, x)
            cell.alignment = wrapped
            if isinstance(value, str):
                cell.value = XML_CANNOT_HOLD.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
                cell.data_type, cell.quotePrefix = "s", True
            else:
                cell.value = value
    for cell in sheet[1]:
        cell.font = bold
        longest = max(len(str(row[cell.column - 1] or "")) for row in rows)
        sheet.column_dimensions[cell.column_letter].width = min(longest + 2, 60)
    book.save(path)
