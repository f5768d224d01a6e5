"""CSV and TSV: finding the delimiter, and whether quotes are syntax or text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from fieldmark.io.errors import InputError

Record = tuple[int, list[str]]  # the line on which it starts, and its cells
IsHeader = Callable[[Sequence[str]], bool]

DELIMITERS = "\t,;|"
HINT = re.compile(r'"?sep=(.)"?\n')  # Excel's own way to name the delimiter
HEADER_WITHIN = 30  # records; a title or notes may stand above the header


def records(path: Path, text: str, is_header: IsHeader) -> list[Record]:
    """The records of `text` that are not blank."""
    delimiter = find_delimiter(text, is_header)
    if hint := HINT.match(text):
        text = text[hint.end() - 1 :]  # the line break stays, so that lines keep their numbers
    return _tab_separated(path, text) if delimiter == "\t" else _quoted(path, text, delimiter)


def find_delimiter(text: str, is_header: IsHeader) -> str:
    """The delimiter that the file names, or reveals a header, or else cuts most lines into equally many cells."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if hint := HINT.match(text):
        return hint[1]
    lines = [line for line in text.split("\n", 10 * HEADER_WITHIN)[: 10 * HEADER_WITHIN] if line.strip()]

    def fit(delimiter: str) -> tuple[bool, int]:
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return any(map(is_header, rows[:HEADER_WITHIN])), max(widths.values(), default=0)

    return max(DELIMITERS, key=fit)


def _quoted(path: Path, text: str, delimiter: str) -> list[Record]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    found = []
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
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
    return bool(later_lines) and first_lines | later_lines <= whole_rows
