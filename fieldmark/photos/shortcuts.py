"""A likely shortcut, as runs and audits list it. fieldmark/regions/shortcuts.py finds them."""

from collections.abc import Sequence

from typing_extensions import TypedDict

from fieldmark.report.sections import Cell, Section, Table

# `box` is the cell's usual place, in fractions of the photo.
Shortcut = TypedDict("Shortcut", {"cell": int, "class": str, "box": list[float], "reason": str})


def shortcut_sections(shortcuts: Sequence[Shortcut], advice: str, *, private: bool) -> list[Section]:
    """`advice` says what to do about them."""
    if not shortcuts:
        return []
    rows: list[list[Cell]] = [
        [each["cell"], each["class"], place_of(each["box"]), each["reason"]] for each in shortcuts
    ]
    columns = ["cell", "class", "where", "why"]
    return [Table(title="Likely shortcuts", note=advice, columns=columns, rows=rows, headline=True, private=private)]


def place_of(box: Sequence[float]) -> str:
    """A box in fractions of the photo, in words."""
    x0, y0, x1, y1 = box
    if (x1 - x0) * (y1 - y0) > 0.5:
        return "all over"
    down, across = ("top", "", "bottom")[int(1.5 * (y0 + y1))], ("left", "", "right")[int(1.5 * (x0 + x1))]
    return f"{down} {across}".strip() or "middle"
