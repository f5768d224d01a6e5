"""Writing a table for a spreadsheet, so that text stays text."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmark.io.errors import InputError
from fieldmark.io.outputs import check_new_file, new_file

if TYPE_CHECKING:
    from PIL import Image


Cell = str | int | float | None

SUFFIXES = (".csv", ".xlsx")
POINTS, CHARACTERS = 0.75, 1 / 7  # to a pixel: the units of a row's height and of a column's width
FORMULA = re.compile(r"'*[=+\-@\t\r]")
XML_CANNOT_HOLD = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


def check_new_sheet(path: Path) -> None:
    """Refuse a path that is no sheet's, or that may hold somebody's review."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a sheet's name ends in .csv or .xlsx.")
    check_new_file(path)


def write_sheet(
    path: Path, columns: Sequence[str], rows: Sequence[Sequence[Cell]], pictures: Mapping[range, bytes] | None = None
) -> None:
    """A workbook shows each of `pictures` after the last column, beside the rows at those places."""
    check_new_sheet(path)
    with new_file(path) as scratch:
        if holds_pictures(path):
            _write_xlsx(scratch, [columns, *rows], pictures or {})
        else:
            _write_csv(scratch, [columns, *rows])


def write_rows(path: Path, columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    """A new table for Fieldmark to read again: a sheet, or JSON Lines."""
    if path.suffix.lower() not in (*SUFFIXES, ".jsonl"):
        raise InputError(f"{path}: name a file that ends in .csv, .xlsx or .jsonl.")
    if path.suffix.lower() in SUFFIXES:
        return write_sheet(path, columns, rows)
    with new_file(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)


def holds_pictures(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def sheet_picture(image: "Image.Image", side: int) -> bytes:
    small, buffer = image.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(buffer, "JPEG", quality=82)
    return buffer.getvalue()


def unguard(text: str) -> str:
    """Take off the apostrophe that kept a CSV cell from being run as a formula."""
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def workbook_text(text: str) -> str:
    """With Excel's escapes for what XML cannot hold."""
    return XML_CANNOT_HOLD.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _write_csv(path: Path, rows: Sequence[Sequence[Cell]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # without the BOM, Excel assumes a legacy encoding
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row] for row in rows
        )


def _write_xlsx(path: Path, rows: Sequence[Sequence[Cell]], pictures: Mapping[range, bytes]) -> None:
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
                cell.value, cell.data_type, cell.quotePrefix = workbook_text(value), "s", True
            elif value is None:
                cell.number_format = "@"  # so that a 1.10 or a 007 that is typed here stays text
            else:
                cell.value = value
    for cell in sheet[1]:
        cell.font = bold
        longest = max(len(str(row[cell.column - 1] or "")) for row in rows)
        sheet.column_dimensions[cell.column_letter].width = min(longest + 2, 60)
    _add_pictures(sheet, pictures)
    book.save(path)


def _add_pictures(sheet: Any, pictures: Mapping[range, bytes]) -> None:
    from openpyxl.drawing.image import Image as Drawing
    from openpyxl.styles import Border, Side
    from openpyxl.utils import get_column_letter

    columns, width = sheet.max_column, 0
    letter, rule = get_column_letter(columns + 1), Border(top=Side(style="thin"))
    for places, picture in pictures.items():
        rows = [place + 2 for place in places]  # they count from 1, and the first is the header
        drawing = Drawing(io.BytesIO(picture))
        sheet.add_image(drawing, f"{letter}{rows[0]}")
        width = max(width, drawing.width)
        sheet.column_dimensions[letter].width = width * CHARACTERS + 1
        for row in rows:
            sheet.row_dimensions[row].height = max((drawing.height + 12) * POINTS / len(rows), 30)
        for column in range(1, columns + 1):
            sheet.cell(rows[0], column).border = rule
