"""JSON and JSON Lines, in the layouts that people and pandas write."""

import json
import re
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.tables.limits import (
    MAX_NESTING,
    MAX_OBJECTS,
    MAX_ROWS,
    check_at_most,
    check_nesting,
    check_size,
    too_deep,
)

START = re.compile(r'\s*(\[\s*)?\{\s*"')
BETWEEN_VALUES = re.compile(r"[\s,]*")
USUAL_KEYS = ("data", "rows", "records", "items", "intents", "articles")


def objects(path: Path, text: str) -> list[tuple[int, Any]]:
    """Each record with its line, from JSON Lines, a list, a list under one key, or an object of columns."""
    text = text.rstrip()
    check_size(path, text.count("\n{"))  # JSON Lines with too many rows need not be parsed
    if text.lstrip().startswith("["):
        if not text.endswith("]"):
            raise InputError(f"{path}: the JSON list is not closed. Is the file cut off?")
        return values(path, text, text.index("[") + 1, len(text) - 1)
    found = values(path, text, 0, len(text))
    if len(found) == 1 and isinstance(found[0][1], dict):
        rows = _unwrap(path, found[0][1])
        check_size(path, len(rows))
        return list(enumerate(rows, 1))
    return found


def values(path: Path, text: str, position: int, end: int) -> list[tuple[int, Any]]:
    """The values that follow each other between two positions, each with the line on which it starts."""
    check_at_most(path, text.count("{") + text.count("["), MAX_OBJECTS, "lists and objects")
    decoder = json.JSONDecoder()
    found = []
    line, last_start = 1, 0
    while (gap := BETWEEN_VALUES.match(text, position)) and gap.end() < end:
        start = gap.end()
        line += text.count("\n", last_start, start)
        last_start = start
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
        except ValueError:
            raise InputError(f"{path}, line {line}: a number has too many digits. Put it in quotes.") from None
        except RecursionError:
            raise too_deep(f"{path}, line {line}") from None
        if text.count("[", start, position) + text.count("{", start, position) > MAX_NESTING:
            check_nesting(f"{path}, line {line}", value)
        found.append((line, value))
        check_at_most(path, len(found), MAX_ROWS, "rows")
    return found


def rows_key(document: dict[str, Any]) -> str | None:
    """The key under which a document has its list of rows, if it has one."""
    keys = document if len(document) == 1 else USUAL_KEYS
    lists = [key for key in keys if isinstance(document.get(key), list)]
    return next((key for key in lists if key != "intents" or all(isinstance(own, dict) for own in document[key])), None)


def is_split(document: dict[str, Any]) -> bool:
    """Whether it has pandas' "split" layout, where each row is a list and the names stand apart."""
    rows = document[rows_key(document) or ""]
    return isinstance(document.get("columns"), list) and all(isinstance(row, list) for row in rows)


def _unwrap(path: Path, document: dict[str, Any]) -> list[Any]:
    if (key := rows_key(document)) is not None:
        rows, names = document[key], document.get("columns", [])
        return [dict(zip(map(str, names), row, strict=False)) for row in rows] if is_split(document) else rows
    fields = list(document.values())
    if all(isinstance(field, list) for field in fields) and len({len(field) for field in fields}) == 1:
        check_size(path, len(fields[0]), len(fields))
        return [dict(zip(document, cells, strict=True)) for cells in zip(*fields, strict=True)]
    if fields and all(isinstance(field, dict) for field in fields):  # pandas' default layout
        index = dict.fromkeys(key for field in fields for key in field)
        check_size(path, len(index), len(fields), stored=sum(map(len, fields)))
        return [{name: field.get(key) for name, field in document.items()} for key in index]
    return [document]
