"""Copying some rows of a table into a file of the same format, with all else as it was."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
from collections.abc import Callable
from copy import copy
from itertools import pairwise
from pathlib import Path
from typing import Any

from fieldmark.io.caption_files.rows import KeptRows
from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic
from fieldmark.io.tables import json_rows
from fieldmark.io.tables.delimited import DELIMITERS
from fieldmark.io.tables.read import PARQUET, FileTable, TableRow
from fieldmark.io.tables.sheet import XML_CANNOT_HOLD
from fieldmark.io.tables.text import ZIP, content_suffix, find_encoding, unpacked

COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
LINE = re.compile(r"[^\r\n]*(?:\r\r\n|\r\n?|\n)|[^\r\n]+")  # as the table reader counts lines
PARQUET_BATCH = 256  # rows, each of which may hold a photo


def check_subset_name(source: Path, out: Path) -> None:
    suffix = content_suffix(source)
    written = content_suffix(out) if out.suffix.lower() in COMPRESSORS else out.suffix.lower()
    if out.exists() and out.samefile(source):
        raise InputError(f"{out} is the input itself. Choose another name for the kept rows.")
    if written != suffix or out.is_dir():
        raise InputError(f"{out}: the kept rows are written as {source.name} is, so name a file like kept{suffix}.")


def write_subset(table: FileTable, column: str, kept: KeptRows, out: Path) -> None:
    """`column` is that of the captions."""
    data = unpacked(table.path)
    if data.startswith(PARQUET):
        sink = io.BytesIO()
        copy_parquet(io.BytesIO(data), column, kept, sink)
        write_bytes(out, sink.getvalue())
    elif data.startswith(ZIP):
        write_bytes(out, _workbook(data, table, column, kept))
    else:
        encoding = find_encoding(data, str(table.path))
        text = data.decode(encoding).lstrip("\ufeff")
        if json_rows.START.match(text):
            write_bytes(out, _json(text, table.path, column, kept))
        else:
            write_bytes(out, _encoded(_delimited(text, table, column, kept), encoding))


def write_bytes(out: Path, data: bytes) -> None:
    """Compressed, if the name says so."""
    compress = COMPRESSORS.get(out.suffix.lower())
    with atomic(out) as scratch:
        scratch.write_bytes(compress(data) if compress else data)


def json_bytes(*values: Any) -> bytes:
    """Each value on its own line."""
    return "".join(f"{json.dumps(value, ensure_ascii=False)}\n" for value in values).encode(errors="backslashreplace")


def copy_parquet(source: Any, column: str, kept: KeptRows, sink: Any) -> None:
    """A batch at a time, with the schema and its metadata."""
    import pyarrow
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(source)
    schema = file.schema_arrow
    place = [name.strip() for name in schema.names].index(column)
    first = 1
    with pyarrow.parquet.ParquetWriter(sink, schema) as writer:
        for batch in file.iter_batches(PARQUET_BATCH):
            numbers = range(first, first + len(batch))
            first += len(batch)
            columns = list(batch.columns)
            cells = [kept.get(number) or old for number, old in zip(numbers, columns[place].to_pylist(), strict=True)]
            columns[place] = pyarrow.array(cells, schema.field(place).type)
            edited = pyarrow.record_batch(columns, schema=schema)
            writer.write_batch(edited.filter(pyarrow.array([number in kept for number in numbers])))


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode("utf-8" if encoding == "ascii" else encoding)
    except UnicodeEncodeError:  # an edit has a letter that the code page lacks
        return text.encode("utf-8-sig")


def _as_cell(caption: str | list[str]) -> str:
    return caption if isinstance(caption, str) else json.dumps(caption, ensure_ascii=False)


def _delimited(text: str, table: FileTable, column: str, kept: KeptRows) -> str:
    """A row that was not edited is copied letter for letter."""
    lines = LINE.findall(text)
    starts = [row.line - 1 for row in table.rows]
    records = ["".join(lines[start:end]) for start, end in pairwise([*starts, len(lines)])]
    is_bare_tsv = all(map(_is_split_by_tabs_alone, table.rows, records))
    position = table.columns.index(column)
    parts = lines[: starts[0]]
    for number, caption in kept.items():
        record = records[number - 1]
        if caption is not None:
            old = table.rows[number - 1].cells[column]
            record = _edited_record(record, position, old, _as_cell(caption), is_bare_tsv)
        parts.append(record)
    return "".join(parts)


def _is_split_by_tabs_alone(row: TableRow, record: str) -> bool:
    """Research TSVs take `"` for text. An edit must not bring quoting into one, nor leave it out elsewhere."""
    return "\t" in record and set(row.cells.values()) <= {"", *(cell.strip() for cell in record.split("\t"))}


def _edited_record(record: str, position: int, old: str, new: str, is_bare_tsv: bool) -> str:
    body = record.rstrip("\r\n")
    ending = record[len(body) :]
    body = re.sub(r"\r\r\n|\r\n?", "\n", body)
    cells = body.split("\t")
    if is_bare_tsv and (place := _place_of(old, cells, position)) is not None:
        cells[place] = " ".join(new.split())
        return "\t".join(cells) + ending
    for delimiter in DELIMITERS:
        cells = next(csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True))
        if len(cells) > 1 and (place := _place_of(old, cells, position)) is not None:
            cells[place] = new
            written = io.StringIO()
            csv.writer(written, delimiter=delimiter).writerow(cells)
            return written.getvalue().removesuffix("\r\n") + ending
    raise InputError(f"The caption “{old[:60]}” cannot be edited in this file. Save it as CSV with commas.")


def _place_of(caption: str, cells: list[str], position: int) -> int | None:
    """The table leaves out empty columns, so a cell is at its column's `position` or further on."""
    return next((place for place in range(position, len(cells)) if cells[place].strip() == caption), None)


def _json(text: str, path: Path, column: str, kept: KeptRows) -> bytes:
    records = [record for _, record in json_rows.objects(path, text)]
    chosen = [_edited_object(records[number - 1], column, caption) for number, caption in kept.items()]
    if text.lstrip().startswith("["):
        return json_bytes(chosen)
    document, _ = json.JSONDecoder().raw_decode(text.lstrip())
    if document == records[0]:  # JSON Lines
        return json_bytes(*chosen)

    holders = document if len(document) == 1 else json_rows.USUAL_KEYS
    key = next((key for key in holders if isinstance(document.get(key), list)), None)
    if key is None:  # an object of columns, each a list or, from pandas, an object
        index = list(dict.fromkeys(name for cells in document.values() if isinstance(cells, dict) for name in cells))
        for name, cells in document.items():
            values = [record[name] for record in chosen]
            is_list = isinstance(cells, list)
            document[name] = values if is_list else dict(zip((index[n - 1] for n in kept), values, strict=True))
    elif isinstance(document.get("columns"), list):  # pandas' "split" layout
        document[key] = [list(record.values()) for record in chosen]
        if "index" in document:
            document["index"] = [document["index"][number - 1] for number in kept]
    else:
        document[key] = chosen
    return json_bytes(document)


def _edited_object(record: dict[str, Any], column: str, caption: str | list[str] | None) -> dict[str, Any]:
    if caption is None:
        return record
    return record | {next((key for key in record if key.strip() == column), column): caption}


def _workbook(data: bytes, table: FileTable, column: str, kept: KeptRows) -> bytes:
    """Cells keep their types and styles. A formula becomes its value, since the rows that it names may be gone."""
    import openpyxl

    title, place = _find_column(data, table, column)
    book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    old = book[title]
    new = book.create_sheet(index=book.index(old))
    lines = dict.fromkeys(range(1, table.rows[0].line)) | {table.rows[n - 1].line: cell for n, cell in kept.items()}
    width = old.max_column
    for target, (line, caption) in enumerate(lines.items(), 1):
        for x in range(1, width + 1):
            source, cell = old.cell(line, x), new.cell(target, x)
            cell.value, cell.data_type, cell._style = source.value, source.data_type, copy(source._style)
        if caption is not None:
            cell = new.cell(target, place + 1)
            cell.value = XML_CANNOT_HOLD.sub(" ", _as_cell(caption))
            cell.data_type = "s"  # even if it begins with =
    for letter, dimension in old.column_dimensions.items():
        new.column_dimensions[letter].width = dimension.width
    new.freeze_panes = old.freeze_panes
    book.remove(old)
    new.title = title
    sink = io.BytesIO()
    book.save(sink)
    return sink.getvalue()


def _find_column(data: bytes, table: FileTable, column: str) -> tuple[str, int]:
    """The title of the sheet that the table was read from, and the column's place in it."""
    from fieldmark.io.tables.workbook import read_sheets

    for title, records in read_sheets(table.path, data).items():
        for line, cells in records:
            header = [cell.strip() for cell in cells]
            if line < table.rows[0].line and column in header and records[-1][0] == table.rows[-1].line:
                return title, header.index(column)
    raise InputError(f"{table.path} has no column {column}.")
