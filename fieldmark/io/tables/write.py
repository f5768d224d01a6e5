"""The one table writer: a copy of a table in its own format, with some rows dropped or some cells changed."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic
from fieldmark.io.tables import delimited, json_rows
from fieldmark.io.tables.delimited import Record
from fieldmark.io.tables.read import PARQUET, FileTable, as_text, column_names, is_json, parse_table
from fieldmark.io.tables.sheet import XML_CANNOT_HOLD, unguard
from fieldmark.io.tables.text import ZIP, content_suffix, find_encoding, unpacked, with_plain_line_ends

# By a row's number, the new text of some of its columns. A list stays a list in a format that has them.
Changes = Mapping[int, Mapping[str, str | list[str]]]

COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
LINE = re.compile(r"[^\r\n]*(?:\r\r\n|\r\n?|\n)|[^\r\n]+")  # as the table reader counts lines
PARQUET_BATCH = 256  # rows, each of which may hold a photo


def write_table(table: FileTable, out: Path, keep: Iterable[int] | None = None, changes: Changes | None = None) -> None:
    """Copy the table's file to `out`. The copy is read back first, and refused if it is not what was asked for.

    Args:
        out: Its name ends as the table's does, with or without a suffix of compression.
        keep: The numbers of the rows to copy; by default all. Only with `keep` is an existing `out` replaced.
        changes: The cells to change. In CSV, TSV and JSON Lines, every other row is copied letter for letter.
    """
    if keep is None and out.exists():
        raise InputError(f"{out} exists and is left as it is. Choose another name.")
    check_copy_name(table.path, out)
    numbers = [row.number for row in table.rows] if keep is None else sorted(set(keep))
    changes = changes or {}
    source = unpacked(table.path)
    is_text = not source.startswith((PARQUET, ZIP))
    encoding = find_encoding(source, str(table.path)) if is_text else ""
    try:
        content: str | bytes
        if is_text:
            text = source.decode(encoding).lstrip("\ufeff")
            content = (_json if is_json(table.path, text) else _delimited)(text, table, numbers, changes)
        elif source.startswith(PARQUET):
            content = _parquet(source, numbers, changes)
        else:  # a formula may name a row that is dropped
            content = _workbook(source, table, numbers, changes, as_values=keep is not None)
        is_right = _reads_back(content, table, numbers, changes)
    except (LookupError, StopIteration, TypeError, ValueError, InputError):
        is_right = False
    if not is_right:
        raise InputError(f"{table.path} has a layout that cannot be copied. Save it as a plain table, and use that.")
    write_bytes(out, _encoded(content, encoding) if isinstance(content, str) else content)


def check_copy_name(source: Path, out: Path) -> None:
    """Refuse the source itself, and a name that stands for another format."""
    suffix = content_suffix(source)
    written = content_suffix(out) if out.suffix.lower() in COMPRESSORS else out.suffix.lower()
    if out.exists() and out.samefile(source):
        raise InputError(f"{out} is the input itself. Choose another name.")
    if written != suffix or out.is_dir():
        raise InputError(f"{out}: the copy has the format of {source.name}, so name a file that ends in '{suffix}'.")


def write_bytes(out: Path, data: bytes) -> None:
    """Compressed, if the name says so."""
    compress = COMPRESSORS.get(out.suffix.lower())
    with atomic(out) as scratch:
        scratch.write_bytes(compress(data) if compress else data)


def _reads_back(content: str | bytes, table: FileTable, numbers: Sequence[int], changes: Changes) -> bool:
    """Where rows were dropped, only the edited ones are compared: fewer rows can change the guess about quoting."""
    if not numbers:
        return True
    if isinstance(content, str):
        content = with_plain_line_ends(content)
    rows = parse_table(table.path, content, partial(_is_header, table)).rows
    return len(rows) == len(numbers) and all(
        _words(row.cells) == _words({**table.rows[number - 1].cells, **changes.get(number, {})})
        for number, row in zip(numbers, rows, strict=True)
        if number in changes or len(numbers) == len(table.rows)
    )


def _words(cells: Mapping[str, object]) -> dict[str, list[str]]:
    """A row for comparing, without its empty cells and its spacing, which not every format keeps."""
    return {column: words for column, cell in cells.items() if (words := unguard(as_text(cell)).split())}


def _is_header(table: FileTable, cells: Sequence[str]) -> bool:
    """A workbook's last columns may have no heading, and then end with the last row that fills them."""
    absent = set(table.columns).difference(column_names(cells))
    is_heading = len(absent) < len(table.columns) and all(re.fullmatch(r"column \d+", name) for name in absent)
    return table.has_header and is_heading


def _positions(table: FileTable, records: Sequence[Record]) -> dict[str, int]:
    """Each column's place in a record, where the empty columns that the table leaves out count too."""
    names = table.columns
    if table.has_header:
        names = next(column_names(cells) for _, cells in records if _is_header(table, cells))
    return {name: place for place, name in enumerate(names)}


def _typed(changes: Changes, values_of: Callable[[str], Iterable[Any]]) -> dict[int, dict[str, Any]]:
    """The changes, where a text becomes a number or a boolean if its column has that value elsewhere."""
    known: dict[str, dict[str, Any]] = {column: {} for cells in changes.values() for column in cells}
    for column, by_text in known.items():
        for value in values_of(column):
            by_text.setdefault(as_text(value), value)
    return {
        number: {column: known[column].get(new, new) if isinstance(new, str) else new for column, new in cells.items()}
        for number, cells in changes.items()
    }


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode("utf-8" if encoding == "ascii" else encoding)
    except UnicodeEncodeError:  # an edit has a letter that the code page lacks
        return text.encode("utf-8-sig")


def _delimited(text: str, table: FileTable, numbers: Sequence[int], changes: Changes) -> str:
    lines, plain, is_header = LINE.findall(text), with_plain_line_ends(text), partial(_is_header, table)
    starts = [row.line - 1 for row in table.rows]
    written = [lines[start:end] for start, end in pairwise([*starts, len(lines)])]  # each row, with blanks after it
    if changes:
        delimiter, records = delimited.find_delimiter(plain, is_header), delimited.records(table.path, plain, is_header)
        positions, cells_at = _positions(table, records), dict(records)
        texts = {n: {column: _cell_text(new) for column, new in cells.items()} for n, cells in changes.items()}
        is_bare = delimiter == "\t" and _is_bare_tsv(plain, records, texts.values())
        for number, new in texts.items():
            cells = list(cells_at[table.rows[number - 1].line])
            span = 1 + sum(cell.count("\n") for cell in cells)
            for column, cell in new.items():
                cells[positions[column]] = re.sub(r"\s*[\t\r\n]\s*", " ", cell) if is_bare else cell
            old = written[number - 1][:span]
            record = "\t".join(cells) if is_bare else _quoted(cells, delimiter)
            if span > 1:
                record = record.replace("\n", _line_end(old[0]))
            written[number - 1][:span] = [record + _line_end(old[-1])]
    return "".join([*lines[: starts[0]], *(line for number in numbers for line in written[number - 1])])


def _is_bare_tsv(text: str, records: Sequence[Record], edits: Iterable[Mapping[str, str]]) -> bool:
    """Whether tabs alone split the cells, as in research TSVs, where `"` is text. An edit brings no quoting there.

    A TSV with no `"` could be of either kind. It is quoted only if a new cell would otherwise be read as quoted.
    """
    if '"' not in text:
        return not any(cell.startswith('"') for cells in edits for cell in cells.values())
    lines = text.split("\n")
    return all(lines[line - 1].split("\t") == cells for line, cells in records)


def _quoted(cells: Sequence[str], delimiter: str) -> str:
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerow(map(with_plain_line_ends, cells))
    return written.getvalue().removesuffix("\r\n")


def _line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _cell_text(new: str | list[str]) -> str:
    return new if isinstance(new, str) else json_text(new)


def json_text(value: Any, indent: int | None = None) -> str:
    """Letters stay as they are. Half a surrogate pair, which no encoding has, is escaped."""
    return json.dumps(value, ensure_ascii=False, indent=indent).encode(errors="backslashreplace").decode()


def _json(text: str, table: FileTable, numbers: Sequence[int], changes: Changes) -> str:
    plain = with_plain_line_ends(text).strip()
    records = [record for _, record in json_rows.objects(table.path, plain)]
    document = json.JSONDecoder().raw_decode(plain)[0] if plain.startswith("{") else None
    is_json_lines = document == records[0]

    keys = {key.strip(): key for record in records for key in record}
    typed = _typed(changes, lambda column: (record[keys[column]] for record in records if keys[column] in record))
    for number, cells in typed.items():
        records[number - 1] = records[number - 1] | {keys[column]: new for column, new in cells.items()}

    line_end = "\r\n" if "\r\n" in text else "\n"
    if is_json_lines:
        lines = [line.rstrip("\r\n") for line in LINE.findall(text) if line.strip()]
        if len(lines) != len(records):  # some record spans several lines
            lines = list(map(json_text, records))
        return "".join((json_text(records[n - 1]) if n in changes else lines[n - 1]) + line_end for n in numbers)
    chosen = [records[number - 1] for number in numbers]
    document = _with_records(document, chosen, numbers) if isinstance(document, dict) else chosen
    return (json_text(document, indent=1 if "\n" in plain else None) + "\n").replace("\n", line_end)


def _with_records(document: dict[str, Any], records: Sequence[dict[str, Any]], numbers: Sequence[int]) -> Any:
    """The document in its own layout, with these records in place of its own."""
    key = json_rows.rows_key(document)
    if key is None:  # an object of columns, each a list or, from pandas, an object
        index = list(dict.fromkeys(name for cells in document.values() if isinstance(cells, dict) for name in cells))
        for name, cells in document.items():
            values = [record[name] for record in records]
            is_list = isinstance(cells, list)
            document[name] = values if is_list else dict(zip((index[n - 1] for n in numbers), values, strict=True))
    elif isinstance(document.get("columns"), list):  # pandas' "split" layout
        document[key] = [list(record.values()) for record in records]
        if "index" in document:
            document["index"] = [document["index"][number - 1] for number in numbers]
    else:
        document[key] = records
    return document


def _parquet(source: bytes, numbers: Sequence[int], changes: Changes) -> bytes:
    sink = io.BytesIO()
    copy_parquet(io.BytesIO(source), sink, numbers, changes)
    return sink.getvalue()


def copy_parquet(source: Any, sink: Any, numbers: Iterable[int], changes: Changes) -> None:
    """A batch at a time, so that a file of photos need not fit in memory. The schema keeps its metadata."""
    import pyarrow
    import pyarrow.parquet

    file, kept = pyarrow.parquet.ParquetFile(source), set(numbers)
    schema = file.schema_arrow
    places = {name.strip(): place for place, name in enumerate(schema.names)}
    typed = _typed(changes, lambda column: file.read([schema.names[places[column]]])[0].to_pylist())
    changed = {column for cells in changes.values() for column in cells}
    first = 1
    with pyarrow.parquet.ParquetWriter(sink, schema) as writer:
        for batch in file.iter_batches(PARQUET_BATCH):
            rows = range(first, first + len(batch))
            first += len(batch)
            columns = list(batch.columns)
            for column in changed:
                old = zip(rows, columns[places[column]].to_pylist(), strict=True)
                cells = [typed.get(number, {}).get(column, cell) for number, cell in old]
                columns[places[column]] = pyarrow.array(cells, schema.field(places[column]).type)
            edited = pyarrow.record_batch(columns, schema=schema)
            writer.write_batch(edited.filter(pyarrow.array([number in kept for number in rows])))


def _workbook(source: bytes, table: FileTable, numbers: Sequence[int], changes: Changes, *, as_values: bool) -> bytes:
    """Cells keep their types and styles. With `as_values`, each formula becomes its value."""
    import openpyxl

    from fieldmark.io.tables.workbook import read_sheets

    sheets = read_sheets(table.path, source)
    title = next(
        title
        for title, records in sheets.items()
        if not table.has_header or any(_is_header(table, cells) for _, cells in records)
    )
    positions = _positions(table, sheets[title])
    book = openpyxl.load_workbook(io.BytesIO(source), data_only=as_values)
    sheet = book[title]

    def cell_at(number: int, column: str) -> Any:
        return sheet.cell(table.rows[number - 1].line, positions[column] + 1)

    typed = _typed(changes, lambda column: (cell_at(row.number, column).value for row in table.rows))
    for number, cells in typed.items():
        for column, new in cells.items():
            cell = cell_at(number, column)
            if isinstance(new, str | list):
                cell.value = XML_CANNOT_HOLD.sub(lambda match: f"_x{ord(match[0]):04X}_", _cell_text(new))
                cell.data_type = "s"  # even if it begins with =
            else:
                cell.value = new
    if len(numbers) < len(table.rows):
        _keep_lines(book, sheet, [*range(1, table.rows[0].line), *(table.rows[n - 1].line for n in numbers)])
    sink = io.BytesIO()
    book.save(sink)
    return sink.getvalue()


def _keep_lines(book: Any, old: Any, lines: Sequence[int]) -> None:
    """Replace a sheet with one of those lines alone. openpyxl would move every later row for each one deleted."""
    new, width = book.create_sheet(index=book.index(old)), old.max_column
    for target, line in enumerate(lines, 1):
        for x in range(1, width + 1):
            source, cell = old.cell(line, x), new.cell(target, x)
            cell.value, cell.data_type, cell._style = source.value, source.data_type, copy(source._style)
    for letter, dimension in old.column_dimensions.items():
        new.column_dimensions[letter].width = dimension.width
    new.freeze_panes = old.freeze_panes
    book.remove(old)
    new.title = old.title
