"""The one table reader: CSV, TSV, JSON, JSON Lines, Parquet or xlsx in, numbered rows of text out."""

import json
import logging
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count
from numbers import Number
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fieldmark.io.errors import InputError, first_line, listed
from fieldmark.io.files import existing
from fieldmark.io.tables import delimited, json_rows
from fieldmark.io.tables.delimited import IsHeader, Record, find_header
from fieldmark.io.tables.limits import check_nesting, check_size, check_unpacked
from fieldmark.io.tables.roles import Roles
from fieldmark.io.tables.sheet import unguard
from fieldmark.io.tables.text import ZIP, content_suffix, decode, find_encoding, unpacked

log = logging.getLogger(__name__)

PARQUET = b"PAR1"  # a file's first bytes
PARQUET_BATCH = 256  # rows, each of which may hold a photo
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
PANDAS_EMPTY = ("NAType", "NaTType")  # with NaN, how pandas writes an empty cell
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
    if hasattr(source, "shape") and hasattr(source, "columns"):
        check_size(IN_MEMORY, *source.shape)
    rows = listed(source.to_dict("records") if hasattr(source, "columns") else source, "rows")
    if not rows:
        raise InputError("No rows were given.")
    for number, row in enumerate(rows, 1):
        check_nesting(f"Row {number}", row)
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
    return _workbook(path, content, is_header)


def is_json(path: Path, text: str) -> bool:
    return bool(json_rows.START.match(text)) or content_suffix(path) in (".json", ".jsonl")


def column_names(header: Sequence[str]) -> list[str]:
    """A column with an empty heading is named by its place."""
    return [cell.strip() or f"column {place}" for place, cell in enumerate(header, 1)]


def as_text(value: Any) -> str:
    """A typed cell as text. Lists and objects become JSON."""
    if value is None or (isinstance(value, Number) and value != value) or type(value).__name__ in PANDAS_EMPTY:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return _trimmed(text.encode(errors="replace").decode())  # JSON can hold half a surrogate pair; no tokenizer can


def _trimmed(text: str) -> str:
    """An export of fixed width pads its cells with NUL."""
    return text.strip().strip("\0").strip()


def _from_records(path: Path, records: list[Record], is_header: IsHeader) -> FileTable:
    header = find_header(records, is_header)
    if header is None:
        widths = [len(cells) for _, cells in records]
        names = [str(i + 1) for i in range(statistics.mode(widths or [0]))]
    else:
        line, cells = records[header]
        _note_title(path, line, has_title=header > 0)
        names = [cell.strip() for cell in cells]
        del records[: header + 1]
    used = _used_places(path, records, names)
    columns = {i: name for i, name in enumerate(column_names(names)) if i in used}
    _check_names(path, columns.values())
    check_size(path, len(records), len(columns), stored=sum(len(cells) for _, cells in records))
    rows = []
    for number, (line, cells) in enumerate(records, 1):
        rows.append(
            TableRow(number, line, {name: _trimmed(cells[i]) if i < len(cells) else "" for i, name in columns.items()})
        )
        cells.clear()  # a large table need not be held twice
    return FileTable(path, list(columns.values()), rows, has_header=header is not None)


def _note_title(path: Path, header: int, *, has_title: bool) -> None:
    if has_title:
        log.info(f"{path}: the header is on line {header}; what stands above it is not read as data.")


def _check_names(path: Path, names: Iterable[str]) -> None:
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"{path} has two columns named '{twice[0]}'. Rename one.")


def _used_places(path: Path, records: list[Record], names: list[str]) -> set[int]:
    """Those with a name or a cell. A record may lack the last ones if they have no name, or go on with empty cells."""
    used = set(compress(count(), names))
    needed = max(used, default=-1) + 1
    for line, cells in records:
        if len(cells) < needed or "".join(cells[len(names) :]).strip():
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells where the table has {len(names)} columns. "
                "Quote a cell that holds the delimiter or a line break."
            )
        if len(used) < len(names):
            used.update(place for place in compress(count(), cells) if cells[place].strip())
    return used


def _from_objects(path: Path, objects: Iterable[tuple[int, Any]]) -> FileTable:
    found = []
    for line, value in objects:
        if not isinstance(value, dict):
            raise InputError(f"{path}, line {line}: expected an object with named fields.")
        found.append((line, {str(key).strip(): as_text(cell) for key, cell in value.items()}))
    blank = {column: "" for _, cells in found for column in cells}
    check_size(path, len(found), len(blank), stored=sum(len(cells) for _, cells in found))
    rows = [TableRow(number, line, blank | cells) for number, (line, cells) in enumerate(found, 1)]
    return FileTable(path, list(blank), rows)


def _parquet(path: Path, data: bytes) -> list[dict[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        check_size(path, file.metadata.num_rows, len(file.schema_arrow))
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
        check_unpacked(path, max(4 * values, sum(group.total_byte_size for group in groups)), len(data))
        size = 0
        for batch in file.iter_batches(PARQUET_BATCH):  # a text that many rows repeat is stored, and stated, once
            check_unpacked(path, size := size + _unpacked_size(batch), len(data))
        table = file.read()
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


def _unpacked_size(batch: Any) -> int:
    """A column of categories holds each text once, but the table holds it for every row."""
    return sum(
        (column.dictionary_decode() if hasattr(column, "indices") else column).nbytes for column in batch.columns
    )


def _workbook(path: Path, data: bytes, is_header: IsHeader) -> FileTable:
    from fieldmark.io.tables.workbook import table_sheet

    sheet = table_sheet(path, data, is_header)
    header = sheet.header(is_header)
    columns = sheet.columns(header)
    _check_names(path, columns.values())
    if header is not None:
        _note_title(path, header, has_title=header > min(sheet.rows))
    lines = {line: cells for line, cells in sheet.rows.items() if line > (header or 0)}
    check_size(path, len(lines), len(columns), stored=sum(map(len, lines.values())))
    rows = [
        TableRow(number, line, {name: cells.get(column, "") for column, name in columns.items()})
        for number, (line, cells) in enumerate(lines.items(), 1)
    ]
    return FileTable(path, list(columns.values()), rows, has_header=header is not None)
