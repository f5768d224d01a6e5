"""The one table writer: a copy of a table in its own format, with some rows dropped or some cells changed."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.outputs import check_new_file, new_file, real_path
from fieldmark.io.tables import delimited, json_rows
from fieldmark.io.tables.delimited import Record
from fieldmark.io.tables.json_copy import Edits, edited, json_text
from fieldmark.io.tables.read import PARQUET, PARQUET_BATCH, FileTable, as_text, column_names, is_json, parse_table
from fieldmark.io.tables.sheet import unguard
from fieldmark.io.tables.text import ZIP, content_suffix, find_encoding, unpacked, with_plain_line_ends

# By a row's number, the new text of some of its columns. A list stays a list in a format that has them.
Changes = Mapping[int, Mapping[str, str | list[str]]]

COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
LINE = re.compile(r"[^\r\n]*(?:\r\r\n|\r\n?|\n)|[^\r\n]+")  # as the table reader counts lines
BIG_ENDIAN = {"utf-16": (codecs.BOM_UTF16_BE, "utf-16-be"), "utf-32": (codecs.BOM_UTF32_BE, "utf-32-be")}
PARQUET_CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"}  # where reading and writing name one differently


def write_table(
    table: FileTable,
    out: Path,
    keep: Iterable[int] | None = None,
    changes: Changes | None = None,
    replaceable: Sequence[str] = (),
) -> None:
    """Copy the table's file to `out`. The copy is read back first, and refused if it is not what was asked for.

    Args:
        out: Its name ends as the table's does, with or without a suffix of compression.
        keep: The numbers of the rows to copy; by default all.
        changes: The cells to change. Every other cell is copied as the file has it.
        replaceable: The kinds of file that `out` may already hold, as in `new_file`.
    """
    check_copy_name(table.path, out, replaceable)
    numbers = [row.number for row in table.rows] if keep is None else sorted(set(keep))
    changes = {number: changes[number] for number in numbers if number in changes} if changes else {}
    source = unpacked(table.path)
    is_text = not source.startswith((PARQUET, ZIP))
    text, encode = source_text(table.path, source) if is_text else ("", str.encode)
    try:
        content: str | bytes
        if is_text:
            content = (_json if is_json(table.path, text) else _delimited)(text, table, numbers, changes)
        elif source.startswith(PARQUET):
            content = _parquet(source, numbers, changes)
        else:
            content = _workbook(source, table, numbers, changes)
        is_right = _reads_back(content, table, numbers, changes)
    except (LookupError, StopIteration, TypeError, ValueError, InputError):
        is_right = False
    if not is_right:
        raise InputError(f"{table.path} has a layout that cannot be copied. Save it as a plain table, and use that.")
    write_bytes(out, encode(content) if isinstance(content, str) else content, replaceable)


def check_copy_name(source: Path, out: Path, replaceable: Sequence[str] = ()) -> None:
    """Refuse the source itself, a name that stands for another format, and one that is taken."""
    suffix = content_suffix(source)
    written = content_suffix(out) if out.suffix.lower() in COMPRESSORS else out.suffix.lower()
    if real_path(out).exists() and real_path(out).samefile(source):
        raise InputError(f"{out} is the input itself. Choose another name.")
    if written != suffix or out.is_dir():
        raise InputError(f"{out}: the copy has the format of {source.name}, so name a file that ends in '{suffix}'.")
    check_new_file(out, *replaceable)


def write_bytes(out: Path, data: bytes, replaceable: Sequence[str] = ()) -> None:
    """Compressed, if the name says so."""
    compress = COMPRESSORS.get(out.suffix.lower())
    with new_file(out, *replaceable) as scratch:
        scratch.write_bytes(compress(data) if compress else data)


def source_text(path: Path, source: bytes) -> tuple[str, Callable[[str], bytes]]:
    """A file's text with its own line ends, and how to turn a copy of it into bytes of the same encoding."""
    encoding = find_encoding(source, str(path))
    if encoding in BIG_ENDIAN and source.startswith(BIG_ENDIAN[encoding][0]):
        encoding = BIG_ENDIAN[encoding][1]
    whole = source.decode(encoding)
    text = whole.lstrip("\ufeff")
    mark = whole[: len(whole) - len(text)]

    def encode(copy: str) -> bytes:
        try:
            return (mark + copy).encode("utf-8" if encoding == "ascii" else encoding)
        except UnicodeEncodeError:  # an edit has a letter that the code page lacks
            return copy.encode("utf-8-sig")

    return text, encode


def _reads_back(content: str | bytes, table: FileTable, numbers: Sequence[int], changes: Changes) -> bool:
    """Where text lost rows, only the edited ones are compared: fewer rows can change the guess about quoting."""
    if not numbers:
        return True
    is_whole = len(numbers) == len(table.rows) or isinstance(content, bytes)
    if isinstance(content, str):
        content = with_plain_line_ends(content)
    rows = parse_table(table.path, content, partial(_is_header, table)).rows
    names = {} if table.has_header else {str(place): name for place, name in enumerate(table.columns, 1)}
    return len(rows) == len(numbers) and all(
        _words({names.get(column, column): cell for column, cell in row.cells.items()})
        == _words({**table.rows[number - 1].cells, **changes.get(number, {})})
        for number, row in zip(numbers, rows, strict=True)
        if number in changes or is_whole
    )


def _words(cells: Mapping[str, object]) -> dict[str, list[str]]:
    """A row for comparing, without its empty cells and its spacing, which not every format keeps."""
    return {column: words for column, cell in cells.items() if (words := unguard(as_text(cell)).split())}


def _is_header(table: FileTable, cells: Sequence[str]) -> bool:
    """A column may have no heading, and is then there only while some row fills it."""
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
        if not any(isinstance(value, str) for value in by_text.values()):
            by_text.setdefault("", None)
    return {
        number: {column: known[column].get(new, new) if isinstance(new, str) else new for column, new in cells.items()}
        for number, cells in changes.items()
    }


def _delimited(text: str, table: FileTable, numbers: Sequence[int], changes: Changes) -> str:
    lines, plain, is_header = LINE.findall(text), with_plain_line_ends(text), partial(_is_header, table)
    starts = [row.line - 1 for row in table.rows]
    written = [lines[start:end] for start, end in pairwise([*starts, len(lines)])]  # each row, with blanks after it
    if changes:
        delimiter, records = delimited.find_delimiter(plain, is_header), delimited.records(table.path, plain, is_header)
        positions, cells_at = _positions(table, records), dict(records)
        spelt = {  # where a sheet has guarded a label with an apostrophe
            (column, row.cells[column]): cells_at[row.line][positions[column]].strip()
            for column in {column for cells in changes.values() for column in cells}
            for row in table.rows
            if row.cells[column]
        }
        texts = {n: {column: _cell_text(new) for column, new in cells.items()} for n, cells in changes.items()}
        is_bare = delimiter == "\t" and len(positions) > 1 and _is_bare_tsv(plain, records, texts.values())
        for number, new in texts.items():
            span = 1 + sum(cell.count("\n") for cell in cells_at[table.rows[number - 1].line])
            old = "".join(written[number - 1][:span])
            record, line_end = old.rstrip("\r\n"), _line_end(old)
            cells = record.split("\t") if is_bare else _as_written(record, delimiter)
            for column, cell in new.items():
                cell, place = spelt.get((column, cell), cell), positions[column]
                if is_bare:
                    cells[place] = re.sub(r"\s*[\t\r\n]\s*", " ", cell)
                else:
                    cells[place] = _written_like(cells[place], cell, delimiter, line_end if "\n" in record else "\n")
            written[number - 1][:span] = [delimiter.join(cells) + line_end]
    return "".join([*lines[: starts[0]], *(line for number in numbers for line in written[number - 1])])


def _is_bare_tsv(text: str, records: Sequence[Record], edits: Iterable[Mapping[str, str]]) -> bool:
    """Whether tabs alone split the cells, as in research TSVs, where `"` is text. An edit brings no quoting there.

    A TSV with no `"` could be of either kind. It is quoted only if a new cell would otherwise be read as quoted.
    """
    if '"' not in text:
        return not any(cell.startswith('"') for cells in edits for cell in cells.values())
    lines = text.split("\n")
    return all(lines[line - 1].split("\t") == cells for line, cells in records)


def _as_written(record: str, delimiter: str) -> list[str]:
    """Its cells, with their quotes and spaces."""
    sign, spaces = re.escape(delimiter), "" if delimiter == "\t" else " *"
    return re.findall(rf'({spaces}"(?:[^"]|"")*+"|[^{sign}]*){sign}', record + delimiter)


def _written_like(old: str, new: str, delimiter: str, line_end: str) -> str:
    """Quoted if the old cell was, or if it has to be."""
    spaces, new = old[: len(old) - len(old.lstrip(" "))] if delimiter != "\t" else "", with_plain_line_ends(new)
    if old.startswith(f'{spaces}"') or {delimiter, '"', "\n"} & set(new):
        new = '"{}"'.format(new.replace('"', '""').replace("\n", line_end or "\n"))
    return spaces + new


def _line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _cell_text(new: str | list[str]) -> str:
    return new if isinstance(new, str) else json_text(new)


def _json(text: str, table: FileTable, numbers: Sequence[int], changes: Changes) -> str:
    records = [record for _, record in json_rows.objects(table.path, text)]
    keys = {key.strip(): key for record in records for key in record}
    typed = _typed(changes, lambda column: (record[keys[column]] for record in records if keys[column] in record))
    rows: dict[int, Any] = dict.fromkeys(set(range(len(records))).difference(number - 1 for number in numbers))
    for number, cells in typed.items():
        rows[number - 1] = {keys[column]: json_text(new) for column, new in cells.items()}
    first = json.JSONDecoder().raw_decode(text.lstrip())[0]
    if isinstance(first, list):
        return edited(text, {0: rows})
    is_json_lines = json_text(first) == json_text(records[0])  # as text, since NaN does not equal itself
    return edited(text, rows if is_json_lines else {0: _in_layout(first, rows)})


def _in_layout(document: dict[str, Any], rows: Mapping[int, Any]) -> Edits:
    """The edits of rows, as edits of a document that holds them under a key or by column."""
    dropped = {place: None for place, cells in rows.items() if cells is None}
    changed = {place: cells for place, cells in rows.items() if cells}
    if (key := json_rows.rows_key(document)) is None:  # each column is a list or, from pandas, an object
        index = list(dict.fromkeys(name for cells in document.values() if isinstance(cells, dict) for name in cells))
        columns = {
            name: dropped | {p: cells[name] for p, cells in changed.items() if name in cells} for name in document
        }
        return {name: {index[p] if index else p: new for p, new in cells.items()} for name, cells in columns.items()}
    if json_rows.is_split(document):
        places = {str(name): place for place, name in enumerate(document["columns"])}
        by_place = {p: {places[name]: new for name, new in cells.items()} for p, cells in changed.items()}
        return {key: dropped | by_place, "index": dropped}
    return {key: rows}


def _parquet(source: bytes, numbers: Sequence[int], changes: Changes) -> bytes:
    sink = io.BytesIO()
    copy_parquet(io.BytesIO(source), sink, numbers, changes, batch_rows=1 << 16)
    return sink.getvalue()


def copy_parquet(
    source: Any, sink: Any, numbers: Iterable[int], changes: Changes, batch_rows: int = PARQUET_BATCH
) -> None:
    """A batch at a time, so that a file of photos need not fit in memory. The schema keeps its metadata."""
    import pyarrow
    import pyarrow.parquet

    file, kept = pyarrow.parquet.ParquetFile(source), set(numbers)
    schema = file.schema_arrow
    places = {name.strip(): place for place, name in enumerate(schema.names)}
    typed = _typed(changes, lambda column: file.read([schema.names[places[column]]])[0].to_pylist())
    changed = {column for cells in changes.values() for column in cells}
    first = 1
    codec = file.metadata.row_group(0).column(0).compression
    with pyarrow.parquet.ParquetWriter(sink, schema, compression=PARQUET_CODECS.get(codec, codec)) as writer:
        for batch in file.iter_batches(batch_rows):
            rows = range(first, first + len(batch))
            first += len(batch)
            columns = list(batch.columns)
            for column in changed:
                old = zip(rows, columns[places[column]].to_pylist(), strict=True)
                cells = [typed.get(number, {}).get(column, cell) for number, cell in old]
                columns[places[column]] = pyarrow.array(cells, schema.field(places[column]).type)
            batch = pyarrow.record_batch(columns, schema=schema)
            writer.write_batch(batch.filter(pyarrow.array([number in kept for number in rows])))


def _workbook(source: bytes, table: FileTable, numbers: Sequence[int], changes: Changes) -> bytes:
    """A new text becomes a number if its column has that number elsewhere, and its cell would show it the same."""
    from fieldmark.io.tables.workbook import shown, table_sheet
    from fieldmark.io.tables.workbook_copy import copy_workbook

    sheet = table_sheet(table.path, source, partial(_is_header, table))
    places = dict(zip(table.columns, sheet.columns(sheet.header(partial(_is_header, table))), strict=True))

    def value(line: int, column: int, text: str) -> str | float:
        number = sheet.numbers.get((column, text))
        if number is None or isinstance(number, bool):
            return text if number is None else number
        return number if shown(number, sheet.formats.get((line, column), "General")) == text else text

    values = {}
    for number, cells in changes.items():
        line = table.rows[number - 1].line
        values[line] = {places[name]: value(line, places[name], _cell_text(new)) for name, new in cells.items()}
    kept = set(numbers)
    return copy_workbook(source, sheet, values, [row.line for row in table.rows if row.number not in kept])
