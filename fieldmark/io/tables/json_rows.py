"""JSON and JSON Lines, in the layouts that people and pandas write."""

import json
import re
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError

START = re.compile(r'\s*(\[\s*)?\{\s*"')
BETWEEN_VALUES = re.compile(r"[\s,]*")
USUAL_KEYS = ("data", "rows", "records", "items")


def objects(path: Path, text: str) -> list[tuple[int, Any]]:
    """Each record with its line, from JSON Lines, a list, a list under one key, or an object of columns."""
    text = text.rstrip()
    if text.lstrip().startswith("["):
        if not text.endswith("]"):
            raise InputError(f"{path}: the JSON list is not closed. Is the file cut off?")
        return _values(path, text, text.index("[") + 1, len(text) - 1)
    values = _values(path, text, 0, len(text))
    if len(values) == 1 and isinstance(values[0][1], dict):
        return list(enumerate(_unwrap(values[0][1]), 1))
    return values


def _values(path: Path, text: str, position: int, end: int) -> list[tuple[int, Any]]:
    """The values that follow each other between two positions, each with the line on which it starts."""
    decoder = json.JSONDecoder()
    values = []
    line, last_start = 1, 0
    while (gap := BETWEEN_VALUES.match(text, position)) and gap.end() < end:
        start = gap.end()
        line += text.count("\n", last_start, start)
        last_start = start
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
        values.append((line, value))
    return values


def rows_key(document: dict[str, Any]) -> str | None:
    """The key under which a document has its list of rows, if it has one."""
    keys = document if len(document) == 1 else USUAL_KEYS
    return next((key for key in keys if isinstance(document.get(key), list)), None)


def _unwrap(document: dict[str, Any]) -> list[Any]:
    if (key := rows_key(document)) is not None:
        rows, names = document[key], document.get("columns")  # pandas' "split" layout has the names apart
        return [dict(zip(names, row, strict=False)) for row in rows] if isinstance(names, list) else rows
    fields = list(document.values())
    if all(isinstance(field, list) for field in fields) and len({len(field) for field in fields}) == 1:
        return [dict(zip(document, cells, strict=True)) for cells in zip(*fields, strict=True)]
    if fields and all(isinstance(field, dict) for field in fields):  # pandas' default layout
        index = dict.fromkeys(key for field in fields for key in field)
        return [{name: field.get(key) for name, field in document.items()} for key in index]
    return [document]
