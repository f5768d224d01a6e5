"""Tables whose rows name photos."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from datamodules.io.errors import InputError, suggest
from datamodules.io.tables.read import FileTable, Row, match_columns, plain_name, read_table

USUAL_NAMES = {  # in order of preference, as `plain_name` spells them
    "image": ("image", "imagepath", "imagefile", "photo", "picture", "img", "filename", "filepath", "file", "path"),
    "class": ("class", "classname", "label", "species", "category"),
    "caption": ("caption", "alttext", "alt", "description", "sentence", "text"),
}


def read_photo_table(
    name: str | Path,
    roles: Sequence[str],
    columns: Mapping[str, str | None] | None = None,
    optional: Sequence[str] = (),
) -> FileTable:
    """The table, with the columns that play `roles` under those names. `columns` gives names that are not usual.

    A role that is `optional` may have no column, unless `columns` names one.
    """
    named = {role: column for role, column in (columns or {}).items() if column}
    if unknown := sorted(named.keys() - set(roles)):
        raise InputError(f"'{unknown[0]}' is not a kind of column. {suggest(unknown[0], roles)}")
    wanted = {role: [plain_name(named[role])] if role in named else USUAL_NAMES[role] for role in roles}
    table = read_table(name, is_header=lambda cells: len(match_columns(cells, wanted)) >= 2)
    found = match_columns(table.columns, wanted)
    needed = [role for role in roles if role in named or role not in optional]
    if absent := [role for role in needed if role not in found]:
        header = table.columns if table.has_header else list(table.rows[0].cells.values())
        role = next((role for role in needed if role not in match_columns(header, wanted)), absent[0])
        raise InputError(
            f"{table.path} has no {named.get(role, role)} column among: {', '.join(header)[:160]}.\n"
            f"Add a header, or name it: data.columns.{role}=NAME or --columns {role}=NAME."
        )
    others = [column for column in table.columns if column not in found.values() and column not in roles]
    kept = found | {column: column for column in others}
    rows = [replace(row, cells={name: row.cells[column] for name, column in kept.items()}) for row in table.rows]
    return FileTable(table.path, list(kept), rows)


def photo_path(table: FileTable, row: Row) -> Path:
    """A relative path starts at the table's folder. One written on Windows is understood elsewhere."""
    cell = row.cells["image"]
    for text in (cell, cell.replace("\\", "/")):
        path = Path(text).expanduser() if text.startswith("~/") else table.path.parent / text
        with suppress(OSError):  # a cell can hold anything, such as a whole data URL
            if path.exists():
                return path
    return table.path.parent / cell
