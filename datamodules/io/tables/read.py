"""The one table reader: CSV, TSV, JSON, JSON Lines, Parquet or xlsx in, numbered rows of strings out."""

import json
import logging
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datamodules.io.errors import InputError, first_line
from datamodules.io.files import existing
from datamodules.io.tables import delimited
from datamodules.io.tables.delimited import HEADER_WITHIN, IsHeader, Record
from datamodules.io.tables.text import read_text

log = logging.getLogger(__name__)

Wanted = Mapping[str, Sequence[str]]  # for each role, the names that its column may have


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # among the data rows, from 1
    line: int  # where an editor or a spreadsheet shows it
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]  # "1", "2", … where no header was found
    rows: list[Row]
    has_header: bool = True

    def error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {cause}")


def plain_name(column: str) -> str:
    """A column's name without case, spaces or punctuation: `Question ID` is `question_id`."""
    return re.sub(r"[\W_]", "", column).casefold()


def match_columns(columns: Sequence[str], wanted: Wanted) -> dict[str, str]:
    """For each role that has one, its column."""
    free, found = {plain_name(column): column for column in reversed(columns)}, {}
    for role, names in wanted.items():
        if name := next((name for name in names if name in free), None):
            found[role] = free.pop(name)
    return found


def read_table(name: str | Path, is_header: IsHeader) -> Table:
    """Read a table by its content, whatever its suffix. `is_header` tells the header from a title or from data."""
    path = existing(name)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as plain .xlsx or CSV.")
    if magic == b"PAR1":
        table = _from_objects(path, enumerate(_parquet(path), 1))
    elif magic == b"PK\x03\x04":
        table = _from_records(path, _workbook(path, is_header), is_header)
    elif re.match(r'\s*(\[\s*)?\{\s*"', text := read_text(path)) or path.suffix.lower() in (".json", ".jsonl"):
        table = _from_objects(path, _json(path, text))
    else:
        table = _from_records(path, delimited.records(path, text, is_header), is_header)
    if not table.rows:
        raise InputError(f"{path} has no data rows.")
    return table


def as_text(value: Any) -> str:
    """A typed cell as a spreadsheet shows it. Lists and objects become JSON."""
    if value is None or value != value:  # NaN is how pandas writes an empty cell
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.encode(errors="replace").decode().strip()  # JSON can hold half a surrogate pair; no tokenizer can


def _header(records: list[Record], is_header: IsHeader) -> int | None:
    return next((i for i, (_, cells) in enumerate(records[:HEADER_WITHIN]) if is_header(cells)), None)


def _from_records(path: Path, records: list[Record], is_header: IsHeader) -> Table:
    at = _header(records, is_header)
    if at is None:
        width = Counter(len(cells) for _, cells in records).most_common(1)[0][0] if records else 0
        names = [str(i + 1) for i in range(width)]
    else:
        if at:
            log.info(f"{path}: the header is on line {records[at][0]}; what stands above it is not read as data.")
        names, records = [name.strip() for name in records[at][1]], records[at + 1 :]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path} has two columns named '{twice[0]}'. Rename one.")
    named = max((i + 1 for i, name in enumerate(names) if name), default=0)
    for line, cells in records:
        if len(cells) < named or any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells where the table has {len(names)} columns. "
                "Quote a cell that holds the delimiter or a line break."
            )
        cells += [""] * (len(names) - len(cells))
    used = [i for i, name in enumerate(names) if name or any(cells[i].strip() for _, cells in records)]
    columns = {names[i] or f"column {i + 1}": i for i in used}
    rows = [
        Row(number, line, {name: cells[i].strip() for name, i in columns.items()})
        for number, (line, cells) in enumerate(records, 1)
    ]
    return Table(path, list(columns), rows, has_header=at is not None)


def _from_objects(path: Path, objects: Iterable[tuple[int, Any]]) -> Table:
    found = []
    for line, value in objects:
        if not isinstance(value, dict):
            raise InputError(f"{path}, line {line}: expected an object with named fields.")
        found.append((line, {str(key).strip(): as_text(cell) for key, cell in value.items()}))
    blank = {column: "" for _, cells in found for column in cells}
    return Table(path, list(blank), [Row(n, line, blank | cells) for n, (line, cells) in enumerate(found, 1)])


def _json(path: Path, text: str) -> list[tuple[int, Any]]:
    """Each record with its line, from JSON Lines, a list, a list under one key, or an object of columns."""
    decoder, between = json.JSONDecoder(), re.compile(r"[\s,]*")
    body = text.rstrip()
    is_list = body.lstrip().startswith("[")
    if is_list and not body.endswith("]"):
        raise InputError(f"{path}: the JSON list is not closed. Is the file cut off?")
    at, end = (body.index("[") + 1, len(body) - 1) if is_list else (0, len(body))
    values, line, counted = [], 1, 0
    while (gap := between.match(body, at)) and gap.end() < end:
        line, counted = line + body.count("\n", counted, gap.end()), gap.end()
        try:
            value, at = decoder.raw_decode(body, gap.end())
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
        values.append((line, value))
    if not is_list and len(values) == 1 and isinstance(values[0][1], dict):
        return list(enumerate(_unwrap(values[0][1]), 1))
    return values


def _unwrap(document: dict[str, Any]) -> list[Any]:
    fields = list(document.values())
    for key in ("data", "rows", "records", "items", *(document if len(fields) == 1 else ())):
        if isinstance(rows := document.get(key), list):
            names = document.get("columns")  # pandas' "split" layout
            return [dict(zip(names, row, strict=False)) for row in rows] if isinstance(names, list) else rows
    if all(isinstance(field, list) for field in fields) and len({len(field) for field in fields}) == 1:
        return [dict(zip(document, cells, strict=True)) for cells in zip(*fields, strict=True)]
    if fields and all(isinstance(field, dict) for field in fields):  # pandas' default layout
        index = dict.fromkeys(key for field in fields for key in field)
        return [{name: field.get(key) for name, field in document.items()} for key in index]
    return [document]


def _parquet(path: Path) -> list[dict[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    try:
        return list(pyarrow.parquet.ParquetFile(path).read().to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {first_line(error)}") from None


def _workbook(path: Path, is_header: IsHeader) -> list[Record]:
    """The sheet that has the header, or else the first."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    try:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise InputError(f"{path} is not a readable .xlsx workbook. Save it as .xlsx or CSV.") from None
    sheets = {}
    for sheet in book.worksheets:
        rows = ([unescape(as_text(value)) for value in row] for row in sheet.iter_rows(values_only=True))
        sheets[sheet.title] = [(line, cells) for line, cells in enumerate(rows, 1) if any(cells)]
    tables = [title for title, records in sheets.items() if _header(records, is_header) is not None]
    if len(tables) > 1:
        raise InputError(f"{path} has a table on several sheets ({', '.join(tables)}). Save the one you mean alone.")
    return sheets[tables[0] if tables else next(iter(sheets))]
