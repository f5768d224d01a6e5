"""The one table reader: CSV, TSV, JSON, JSON Lines, Parquet or xlsx in, numbered rows of text out."""

import json
import logging
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Number
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fieldmark.io.errors import InputError, first_line, listed
from fieldmark.io.files import existing
from fieldmark.io.tables import delimited, json_rows
from fieldmark.io.tables.delimited import HEADER_WITHIN, IsHeader, Record
from fieldmark.io.tables.roles import Roles
from fieldmark.io.tables.sheet import unguard
from fieldmark.io.tables.text import ZIP, content_suffix, decode, find_encoding, unpacked

log = logging.getLogger(__name__)

PARQUET = b"PAR1"  # a file's first bytes
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
IN_MEMORY = Path("The table")  # what messages call a list or a DataFrame


@runtime_checkable
class DataFrame(Protocol):
    """A pandas DataFrame. pandas itself is never imported."""

    def to_dict(self, orient: Any) -> Any: ...


# A file, or rows in memory. Each of those is a dict by column, or a tuple in the order of the roles.
TableSource = str | Path | DataFrame | Iterable[Any]
Tables = Path | list[Path] | TableSource  # one table, or several files


@dataclass(frozen=True, slots=True)
class TableRow:
    number: int  # among the data rows, from 1
    line: int  # where an editor or a spreadsheet shows it
    cells: dict[str, str]


@dataclass(frozen=True)
class FileTable:
    path: Path
    columns: list[str]  # "1", "2", … where no header was found
    rows: list[TableRow]
    has_header: bool = True
    roles: Roles = field(default_factory=lambda: Roles({}))

    @cached_property
    def found(self) -> dict[str, str]:
        """For each role that has one, its column."""
        return self.roles.match(self.columns)

    def require(self, *needed: str, advice: str = "") -> dict[str, str]:
        """`found`, or an error if a `needed` role has no column, or a column that the user named is absent."""
        header = self.columns if self.has_header or self.found else list(self.rows[0].cells.values())
        return self.roles.require(self.path, header, needed, advice)

    def error(self, row: TableRow, cause: str) -> InputError:
        return InputError(f"{self.path}, {'row' if self.path == IN_MEMORY else 'line'} {row.line}: {cause}")


def read_table(source: TableSource, roles: Roles) -> FileTable:
    """Read a file by its content, whatever its suffix, or rows that are in memory."""
    if not isinstance(source, str | Path):
        return replace(_from_objects(IN_MEMORY, _in_memory(source, list(roles.usual))), roles=roles)
    table = read_cells(source, lambda cells: roles.is_header(cells) or _is_own(cells))
    if not _is_own(table.columns):
        return replace(table, roles=roles)
    # Fieldmark's own tables have the usual names, whatever the columns of the user's files are called.
    rows = table.rows
    if content_suffix(table.path) == ".csv":
        rows = [replace(row, cells={name: unguard(cell) for name, cell in row.cells.items()}) for row in rows]
    return replace(table, rows=rows, roles=replace(roles, named=None, remembered=None))


def as_tables(given: Tables | None) -> list[TableSource]:
    """A list of paths or DataFrames is several tables. Any other list is the rows of one table."""
    if given is None or isinstance(given, str | Path):
        return [Path(given).expanduser()] if given else []
    if isinstance(given, list | tuple) and given and all(map(_is_table, given)):
        return [table for each in given for table in as_tables(each)]
    return [given if hasattr(given, "columns") else listed(given, "rows")]


def name_of_table(source: TableSource) -> str:
    return str(source if isinstance(source, str | Path) else IN_MEMORY)


def _is_table(value: object) -> bool:
    return isinstance(value, str | Path) or hasattr(value, "columns")


def _is_own(columns: Sequence[str]) -> bool:
    """Whether it is a review sheet, or a table that `fieldmark rows` wrote."""
    return "corrected_label" in columns or (
        list(columns[:3]) == ["question", "answer", "label"] and columns[-1] == "taught"
    )


def _in_memory(source: Any, order: Sequence[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    rows = listed(source.to_dict("records") if hasattr(source, "columns") else source, "rows")
    if not rows:
        raise InputError("No rows were given.")
    for number, row in enumerate(rows, 1):
        cells = [row] if isinstance(row, str) else row
        if isinstance(cells, list | tuple) and len(cells) <= len(order):
            yield number, dict(zip(order, cells, strict=False))
        elif isinstance(row, Mapping):
            yield number, dict(row)
        else:
            raise InputError(f"Row {number} should be a dict, or a tuple of {', '.join(order[:3])}.")


def read_cells(name: str | Path, is_header: IsHeader) -> FileTable:
    """A file's table, with no roles. `is_header` tells the header from a title or from data."""
    path = existing(name)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file.")
    data = unpacked(path)
    if data.startswith(OLD_EXCEL):
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as plain .xlsx or CSV.")
    content = data if data.startswith((PARQUET, ZIP)) else decode(data, str(path))
    del data  # a large file need not be held twice
    table = parse_table(path, content, is_header)
    if not table.rows:
        raise InputError(f"{path} has no data rows.")
    return table


def parse_table(path: Path, content: str | bytes, is_header: IsHeader) -> FileTable:
    """`content` is the file's text with `\\n` line ends, or the bytes of a Parquet file or a workbook."""
    if isinstance(content, str):
        if is_json(path, content):
            return _from_objects(path, json_rows.objects(path, content))
        return _from_records(path, delimited.records(path, content, is_header), is_header)
    if content.startswith(PARQUET):
        return _from_objects(path, enumerate(_parquet(path, content), 1))
    return _from_records(path, _workbook(path, content, is_header), is_header)


def is_json(path: Path, text: str) -> bool:
    return bool(json_rows.START.match(text)) or content_suffix(path) in (".json", ".jsonl")


def column_names(header: Sequence[str]) -> list[str]:
    """A column with an empty heading is named by its place."""
    return [cell.strip() or f"column {place}" for place, cell in enumerate(header, 1)]


def as_text(value: Any) -> str:
    """A typed cell as text. Lists and objects become JSON."""
    if value is None or (isinstance(value, Number) and value != value):  # NaN is how pandas writes an empty cell
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return text.encode(errors="replace").decode().strip()  # JSON can hold half a surrogate pair; no tokenizer can


def _header(records: list[Record], is_header: IsHeader) -> int | None:
    return next((i for i, (_, cells) in enumerate(records[:HEADER_WITHIN]) if is_header(cells)), None)


def _from_records(path: Path, records: list[Record], is_header: IsHeader) -> FileTable:
    header = _header(records, is_header)
    if header is None:
        widths = [len(cells) for _, cells in records]
        names = [str(i + 1) for i in range(statistics.mode(widths or [0]))]
    else:
        line, cells = records[header]
        if header:
            log.info(f"{path}: the header is on line {line}; what stands above it is not read as data.")
        names = [cell.strip() for cell in cells]
        records = records[header + 1 :]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path} has two columns named '{twice[0]}'. Rename one.")
    _fit_to_width(path, records, names)
    used = [i for i, name in enumerate(names) if name or any(cells[i].strip() for _, cells in records)]
    columns = {name: i for i, name in enumerate(column_names(names)) if i in used}
    rows = [
        TableRow(number, line, {name: cells[i].strip() for name, i in columns.items()})
        for number, (line, cells) in enumerate(records, 1)
    ]
    return FileTable(path, list(columns), rows, has_header=header is not None)


def _fit_to_width(path: Path, records: list[Record], names: list[str]) -> None:
    """A record may lack the last columns if they have no name, and go on past the last with empty cells."""
    needed = max((i + 1 for i, name in enumerate(names) if name), default=0)
    for line, cells in records:
        if len(cells) < needed or any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells where the table has {len(names)} columns. "
                "Quote a cell that holds the delimiter or a line break."
            )
        cells += [""] * (len(names) - len(cells))


def _from_objects(path: Path, objects: Iterable[tuple[int, Any]]) -> FileTable:
    found = []
    for line, value in objects:
        if not isinstance(value, dict):
            raise InputError(f"{path}, line {line}: expected an object with named fields.")
        found.append((line, {str(key).strip(): as_text(cell) for key, cell in value.items()}))
    blank = {column: "" for _, cells in found for column in cells}
    rows = [TableRow(number, line, blank | cells) for number, (line, cells) in enumerate(found, 1)]
    return FileTable(path, list(blank), rows)


def _parquet(path: Path, data: bytes) -> list[dict[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)).read()
        rows = list(table.to_pylist())
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {first_line(error)}") from None
    for column in table.schema:
        if column.type in (pyarrow.binary(), pyarrow.large_binary()):  # how some databases export text
            filled = [row for row in rows if row[column.name]]
            encoding = find_encoding(b"\n".join(row[column.name] for row in filled), f"{path}, column {column.name},")
            for row in filled:
                with suppress(UnicodeDecodeError):  # then it is no text, and `as_text` spells out its bytes
                    row[column.name] = row[column.name].decode(encoding)
    return rows


def _workbook(path: Path, data: bytes, is_header: IsHeader) -> list[Record]:
    """The sheet that has the header, or else the first."""
    from fieldmark.io.tables.workbook import read_sheets

    sheets = read_sheets(path, data)
    titles = [title for title, records in sheets.items() if _header(records, is_header) is not None]
    if len(titles) > 1:
        raise InputError(f"{path} has a table on several sheets ({', '.join(titles)}). Save the one you mean alone.")
    return sheets[titles[0]] if titles else next(iter(sheets.values()), [])
