"""CSV and TSV: finding the delimiter, and whether quotes are syntax or text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.tables.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_at_most

Record = tuple[int, list[str]]  # the line on which it starts, and its cells
IsHeader = Callable[[Sequence[str]], bool]

DELIMITERS = "\t,;|"
HINT = re.compile(r'"?sep=(.)"?\n')  # Excel's own way to name the delimiter
LINE = re.compile(r".*\n|.+")
SAMPLED = 200_000  # characters of a line, in finding the delimiter
HEADER_WITHIN = 30  # records; a title or notes may stand above the header


def records(path: Path, text: str, is_header: IsHeader) -> list[Record]:
    """The records of `text` that are not blank."""
    delimiter = find_delimiter(text, is_header)
    if hint := HINT.match(text):
        text = text[hint.end() - 1 :]  # the line break stays, so that lines keep their numbers
    _check_size(path, text, delimiter)
    return _tab_separated(path, text) if delimiter == "\t" else _quoted(path, text, delimiter)


def find_header(found: Sequence[Record], is_header: IsHeader) -> int | None:
    """Its place among the records. A title such as "Questions" is not taken for it if a fuller header follows."""
    headers = [place for place, (_, cells) in enumerate(found[:HEADER_WITHIN]) if is_header(cells)]
    if len(headers) > 1 and headers[1] < len(found) - 1:
        title, header, row = (sum(map(bool, found[place][1])) for place in (*headers[:2], headers[1] + 1))
        if title == 1 and header > 1 and row > 1:
            return headers[1]
    return headers[0] if headers else None


def find_delimiter(text: str, is_header: IsHeader) -> str:
    """The delimiter that the file names, or reveals a header, or else cuts most lines into equally many cells.

    A table of one column has none, and its commas are text. It gets the tab.
    """
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if hint := HINT.match(text):
        return hint[1]
    lines = [line[0][:SAMPLED].rstrip("\n") for line in islice(LINE.finditer(text), 10 * HEADER_WITHIN)]
    lines = [line for line in lines if line.strip()]
    # Below an open quote, a line such as "Example:" may be part of a cell.
    unquoted = next((place for place, line in enumerate(lines) if line.count('"') % 2), len(lines))

    def fit(delimiter: str) -> tuple[int, int]:
        """Best is a header of several cells, and next one of a single cell."""
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        first = enumerate(rows[:HEADER_WITHIN])
        headers = [len(row) for place, row in first if (len(row) > 1 or place < unquoted) and is_header(row)]
        if not headers:
            return 0, max(widths.values(), default=0)
        width = next((width for width in headers if 2 * widths[width] > len(rows)), headers[0])  # not a title's
        return (2, max(widths.values())) if width > 1 else (1, 0)

    return max(DELIMITERS, key=fit)


def _reader(text: str, delimiter: str) -> Any:
    lines = (line[0] for line in LINE.finditer(text))
    return csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")


def _check_size(path: Path, text: str, delimiter: str) -> None:
    """Count the rows without keeping them. A quoted cell may hold line breaks, so there may be fewer than lines."""
    check_at_most(path, text.count(delimiter), MAX_CELLS, "cells")
    rows = text.count("\n")
    if rows > MAX_ROWS:
        with suppress(csv.Error):
            rows = sum(1 for _ in islice(filter(None, _reader(text, delimiter)), MAX_ROWS + HEADER_WITHIN + 1))
    check_at_most(path, rows - HEADER_WITHIN, MAX_ROWS, "rows")


def _quoted(path: Path, text: str, delimiter: str) -> list[Record]:
    reader = _reader(text, delimiter)
    found = []
    line = 1
    try:
        for cells in reader:
            check_at_most(path, len(cells), MAX_COLUMNS, "columns")
            if "".join(cells).strip():
                found.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f'{path}, line {line}: a quoted cell is not closed where it ends. Write a " inside a cell as "".'
        ) from None
    return found


def _tab_separated(path: Path, text: str) -> list[Record]:
    """Research TSVs hold `"` as plain text, often unbalanced, and spreadsheets quote. A wrong guess merges rows."""
    plain = [(number, line.split("\t")) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    try:
        quoted = _quoted(path, text, "\t")
    except InputError:
        return plain
    # A writer that quotes leaves no bare quote in a cell, and never makes two lines that are each a whole row.
    has_bare_quote = any('"' in cell and not cell.startswith('"') for _, cells in plain for cell in cells)
    needs_quoting = any("\n" in cell or "\t" in cell for _, cells in quoted for cell in cells)
    return plain if _merges_rows(quoted, plain) or (has_bare_quote and not needs_quoting) else quoted


def _merges_rows(quoted: list[Record], plain: list[Record]) -> bool:
    """Whether the records that span several lines are made of lines that are each a whole row."""
    width = max((len(cells) for _, cells in quoted), default=0)
    whole_rows = {line for line, cells in plain if len(cells) == width}
    first_lines = {line for line, cells in quoted if any("\n" in cell for cell in cells)}
    later_lines = {line for line, _ in plain} - {line for line, _ in quoted}
    return width > 1 and bool(later_lines) and first_lines | later_lines <= whole_rows
