"""How large a table may be. Each limit is checked before the memory is spent, so a refusal is quick."""

from typing import Any

from fieldmark.io.errors import InputError

MAX_ROWS = 2_000_000
MAX_COLUMNS = 16_384  # as in Excel
MAX_CELLS = 50_000_000
MAX_LINES = 20_000_000  # of any text file
MAX_OBJECTS = 10_000_000  # and lists, in a JSON file
MAX_NESTING = 100  # lists and objects inside each other
# A row holds a cell for every column, though JSON and workbooks store only those that are filled.
MAX_CELLS_IF_SPARSE, SPARSE = 2_000_000, 50  # sparse: fewer than one cell in so many is stored
MAX_UNPACKED_BYTES = 2 * 10**9
MAX_BYTES_IF_INFLATED, INFLATED = 200 * 10**6, 100  # inflated: over so many times its packed size


def check_at_most(source: object, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{source} has more than {limit:,} {what}. Split it.")


def check_size(source: object, rows: int, columns: int = 1, stored: int | None = None) -> None:
    """`stored` is how many of the cells the file holds, if it may leave some out."""
    check_at_most(source, rows, MAX_ROWS, "rows")
    check_at_most(source, columns, MAX_COLUMNS, "columns")
    if stored is not None and rows * columns > max(MAX_CELLS_IF_SPARSE, SPARSE * stored):
        raise InputError(
            f"{source} has {rows:,} rows and {columns:,} columns, and nearly all its cells are empty. "
            "Give the rows the same columns."
        )
    check_at_most(source, rows * columns, MAX_CELLS, "cells")


def check_unpacked(source: object, size: int, packed: int) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(MAX_BYTES_IF_INFLATED, INFLATED * packed))
    if size > limit:
        raise InputError(f"{source} unpacks to more than {limit // 10**6:,} MB. Split it.")


def check_nesting(source: object, value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, list | dict)
        ]
        if not containers:
            return
        level = [inner for container in containers for inner in container]
    raise too_deep(source)


def too_deep(source: object) -> InputError:
    return InputError(f"{source}: lists or objects are nested more than {MAX_NESTING} deep.")
