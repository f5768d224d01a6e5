"""A copy of a workbook with some cells changed or some rows deleted.

The XML is edited as text, and all else is copied byte for byte. Saving through openpyxl would lose charts, shapes and
every formula's value, and its `delete_rows` moves the cells but not their links, comments or formulas.
"""

import io
import posixpath
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from html import escape, unescape
from itertools import count
from typing import Any

from openpyxl.formula.translate import Translator
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.utils import column_index_from_string, get_column_letter

from fieldmark.io.tables.sheet import workbook_text
from fieldmark.io.tables.text import CONTENT_TYPES
from fieldmark.io.tables.workbook import Sheet

Match = re.Match[str]


def _element(names: str) -> re.Pattern[str]:
    """Finds whole elements, under any prefix. None of them may hold another."""
    attributes = r"""(?:\s+[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'))*"""
    return re.compile(
        rf"<(?P<tag>(?P<prefix>(?:\w+:)?)(?:{names}))(?P<attributes>{attributes})\s*(?:/>|>(?P<body>.*?)</(?P=tag)>)",
        re.DOTALL,
    )


ROW, CELL, VALUE, FORMULA = map(_element, ("row", "c", "v", "f"))
# That of a cell, a chart, a rule or a name.
ANY_FORMULA = re.compile(r"(<(?:\w+:)?(?:f|formula[12]?|definedName)(?:\s[^>]*)?(?<!/)>)([^<]+)(</[^>]*>)")
ON_CELLS = _element("hyperlink|mergeCell|conditionalFormatting|dataValidation|ignoredError|comment|threadedComment")
LISTS = _element("hyperlinks|mergeCells|dataValidations|ignoredErrors")  # Excel takes an empty one for damage
DRAWN, DRAWN_ROW = _element("twoCellAnchor|oneCellAnchor|shape"), _element("row|Row|Anchor")
SHARED_STRING, LINK, CALCULATION = map(_element, ("si", "Relationship|Override", "calcPr"))
RANGES = re.compile(r"""(<(?!(?:\w+:)?selection)[^<>]*?\s(?:sq)?ref=["']|<xm:sqref>)([^"'<]*)""")
JUMP = re.compile(r'(<(?:\w+:)?hyperlink\s[^<>]*?location=")([^"]*)')  # a link to a cell
RANGE = re.compile(r"(\$?[A-Z]{1,3}\$?)(\d+)(?:(:\$?[A-Z]{1,3}\$?)(\d+))?")
REFERENCE = re.compile(
    rf""""[^"]*"|\[[^\]]*\](?:[\w.]+![\w$:]+)?|(?<![\w.$])(?:('(?:[^']|'')+'|[\w.]+)!)?({RANGE.pattern})(?![\w(!])"""
)


def copy_workbook(
    source: bytes, sheet: Sheet, values: Mapping[int, Mapping[int, Any]], deleted: Sequence[int]
) -> bytes:
    """`values` are by line and column, from 1. `deleted` are lines, in order."""
    archive = zipfile.ZipFile(io.BytesIO(source))
    parts = {name: archive.read(name).decode(errors="surrogateescape") for name in archive.namelist() if _is_xml(name)}
    parts[sheet.part] = _with_values(parts[sheet.part], values)
    if deleted:
        _delete(archive, parts, sheet, Renumbering(sheet.title, deleted))
    _clear_unused_strings(parts)
    unused = _unlink(archive, parts)
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in dict.fromkeys(archive.namelist()):
            if name in parts and name.endswith("/workbook.xml"):  # the values of formulas may be out of date
                parts[name] = CALCULATION.sub(lambda found: _with(found, fullCalcOnLoad="1"), parts[name])
            if name not in unused:
                copy.writestr(
                    name, parts[name].encode(errors="surrogateescape") if name in parts else archive.read(name)
                )
    return sink.getvalue()


class Renumbering:
    """Where the lines of a sheet stand once some are deleted."""

    def __init__(self, title: str, deleted: Sequence[int]) -> None:
        self.title, self.deleted = title, deleted

    def line(self, line: int) -> int:
        """A deleted line gives way to the next."""
        return line - bisect_left(self.deleted, line)

    def is_deleted(self, first: int, last: int) -> bool:
        return bisect_right(self.deleted, last) - bisect_left(self.deleted, first) > last - first

    def is_gone(self, ranges: str) -> bool:
        found = list(RANGE.finditer(ranges))
        return len(found) == len(ranges.split()) > 0 and all(
            self.is_deleted(int(r[2]), int(r[4] or r[2])) for r in found
        )

    def ranges(self, ranges: str) -> str:
        """Of `A2:B9 C4`, those that remain. If none does, they stand for the lines that took their place."""

        def moved(found: Match) -> str:
            first = self.line(int(found[2]))
            return f"{found[1]}{first}" + (
                f"{found[3]}{max(first, self.line(int(found[4]) + 1) - 1)}" if found[3] else ""
            )

        return RANGE.sub(moved, " ".join(each for each in ranges.split() if not self.is_gone(each)) or ranges)

    def formula(self, xml: str, is_on_sheet: bool) -> tuple[str, bool]:
        """The formula's XML text, and whether it names cells that are gone."""
        named = []

        def moved(found: Match) -> str:
            title = found[1] and found[1].removeprefix("'").removesuffix("'").replace("''", "'")
            if not found[2] or not (title.casefold() == self.title.casefold() if title else is_on_sheet):
                return found[0]
            named.append(found[2])
            return found[0].removesuffix(found[2]) + self.ranges(found[2])

        text = REFERENCE.sub(moved, unescape(xml))
        return escape(text, quote=False) if named else xml, any(map(self.is_gone, named))


def _is_xml(name: str) -> bool:
    return name.lower().endswith((".xml", ".rels", ".vml"))


def _is_sheet(xml: str) -> bool:
    return bool(re.search(r"<(\w+:)?worksheet\b", xml[:500]))


def _attribute(element: Match, name: str) -> str:
    found = re.search(rf"""\s{name}\s*=\s*(["'])(.*?)\1""", element["attributes"])
    return found[2] if found else ""


def _with(element: Match, body: str | None = None, **attributes: object) -> str:
    """The element with another body, or with some attributes set. One that is set to None is taken away."""
    text = element["attributes"]
    for name, value in attributes.items():
        text = ("" if value is None else f' {name}="{value}"') + re.sub(rf"""\s{name}\s*=\s*(["']).*?\1""", "", text)
    body = element["body"] if body is None else body
    return f"<{element['tag']}{text}>{body}</{element['tag']}>" if body else f"<{element['tag']}{text}/>"


def _each_row(xml: str, change: Callable[[Match, int], str]) -> str:
    """A row or a cell that does not say where it stands follows the one before it."""
    line = 0

    def row(found: Match) -> str:
        nonlocal line
        line = int(float(_attribute(found, "r") or line + 1))
        return change(found, line)

    end = xml.rfind("sheetData>")  # past it, a `row` is that of a drawing
    return ROW.sub(row, xml[:end]) + xml[end:]


def _cells(row: Match) -> dict[int, Match]:
    cells, column = {}, 0
    for cell in CELL.finditer(row["body"] or ""):
        letters = _attribute(cell, "r").rstrip("0123456789")
        column = column_index_from_string(letters) if letters else column + 1
        cells[column] = cell
    return cells


def _with_values(xml: str, values: Mapping[int, Mapping[int, Any]]) -> str:
    def row(found: Match, line: int) -> str:
        if line not in values:
            return found[0]
        old = _cells(found)
        cells = {column: _with(cell, r=f"{get_column_letter(column)}{line}") for column, cell in old.items()}
        for column, value in values[line].items():
            style = _attribute(old[column], "s") if column in old else _attribute(found, "s")
            cells[column] = _cell(found["prefix"], f"{get_column_letter(column)}{line}", style, value)
        return _with(found, "".join(cells[column] for column in sorted(cells)), spans=None)

    return _each_row(_unshared(xml), row)


def _cell(prefix: str, name: str, style: str, value: Any) -> str:
    if value == "":
        kind, body = "n", ""
    elif isinstance(value, str):  # text, even if it begins with =
        text = escape(workbook_text(value), quote=False)
        kind, body = "inlineStr", f'<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>'
    else:
        kind, body = "b" if isinstance(value, bool) else "n", f"<{prefix}v>{value + 0}</{prefix}v>"
    return f'<{prefix}c r="{name}" s="{style or 0}" t="{kind}">{body}</{prefix}c>'


def _unshared(xml: str) -> str:
    """A formula that was filled down is stored in its first cell alone, and that cell may be the one to go."""
    if not re.search(r"""t=["']shared""", xml):
        return xml
    firsts: dict[str, Translator] = {}

    def cell(found: Match) -> str:
        formula = FORMULA.search(found["body"] or "")
        if not formula or _attribute(formula, "t") != "shared":
            return found[0]
        name, group = _attribute(found, "r"), _attribute(formula, "si")
        if formula["body"]:
            firsts[group] = Translator(f"={unescape(formula['body'])}", name)
        text = escape(firsts[group].translate_formula(name)[1:], quote=False)
        return found[0].replace(formula[0], _with(formula, text, t=None, si=None, ref=None))

    return CELL.sub(cell, xml)


def _delete(archive: zipfile.ZipFile, parts: dict[str, str], sheet: Sheet, new: Renumbering) -> None:
    def row(found: Match, line: int) -> str:
        if new.is_deleted(line, line):
            return ""
        cells = [_with(cell, r=f"{get_column_letter(x)}{new.line(line)}") for x, cell in _cells(found).items()]
        return _with(found, "".join(cells), r=new.line(line))

    def on_cells(found: Match) -> str:
        return "" if new.is_gone(_attribute(found, "(?:sq)?ref")) else found[0]

    parts[sheet.part] = _each_row(parts[sheet.part], row)
    for name in {sheet.part, *_linked(archive, sheet.part).values()} & parts.keys():
        xml = LISTS.sub(_without_count, ON_CELLS.sub(on_cells, parts[name]))
        xml = RANGES.sub(lambda found: found[1] + new.ranges(found[2]), xml)
        parts[name] = DRAWN.sub(lambda found: _drawn(found, new), xml)
    for name, xml in parts.items():
        parts[name] = _with_formulas(xml, new, is_on_sheet=name == sheet.part)


def _without_count(found: Match) -> str:
    return _with(found, count=None) if (found["body"] or "").strip() else ""


def _drawn(found: Match, new: Renumbering) -> str:
    """A picture, a chart or a comment's box moves with its row. A comment, or a picture in one row, goes with it."""
    rows = [int(row["body"]) + 1 for row in DRAWN_ROW.finditer(found[0]) if row["body"].strip().isdecimal()]
    if not rows:
        return found[0]
    first = rows[0]
    is_of_row = found["tag"].endswith("shape") or (re.search(r"<(\w+:)?pic\b", found[0]) and rows[-1] <= first + 1)
    if is_of_row and new.is_deleted(first, first):
        return ""

    def moved(row: Match) -> str:
        numbers = [int(number) for number in row["body"].split(",")]
        for place in (2, 6) if len(numbers) == 8 else (0,):  # a comment's box has two corners, each of four numbers
            numbers[place] = max(0, numbers[place] - first + new.line(first))
        return _with(row, ", ".join(map(str, numbers)))

    return DRAWN_ROW.sub(moved, found[0])


def _with_formulas(xml: str, new: Renumbering, *, is_on_sheet: bool) -> str:
    """A cell's formula that names a deleted row gives way to its value."""
    xml = _unshared(xml) if _is_sheet(xml) and "!" in xml else xml
    cells_end = xml.rfind("sheetData>")

    def formula(found: Match) -> str:
        text, is_broken = new.formula(found[2], is_on_sheet)
        return "" if is_broken and found.start() < cells_end else found[1] + text + found[3]

    xml = JUMP.sub(lambda found: found[1] + new.formula(found[2], is_on_sheet)[0], xml)
    return ANY_FORMULA.sub(formula, xml)


def _linked(archive: zipfile.ZipFile, name: str) -> dict[str, str]:
    """The parts that this one names, by the ids of its links."""
    links = get_dependents(archive, get_rels_path(name)) if get_rels_path(name) in archive.NameToInfo else []
    return {link.Id: link.target for link in links}


def _clear_unused_strings(parts: dict[str, str]) -> None:
    """Cells keep their text in one shared list, where that of a deleted row could still be read."""
    cells = (cell for xml in parts.values() if _is_sheet(xml) for cell in CELL.finditer(xml))
    values = (VALUE.search(cell["body"] or "") for cell in cells if _attribute(cell, "t") == "s")
    used = {int(value["body"]) for value in values if value and value["body"]}
    places = count()
    for name in parts:
        if name.lower().endswith("sharedstrings.xml"):
            parts[name] = SHARED_STRING.sub(
                lambda found: found[0] if next(places) in used else _with(found, f"<{found['prefix']}t/>"), parts[name]
            )


def _unlink(archive: zipfile.ZipFile, parts: dict[str, str]) -> set[str]:
    """Take out the addresses and pictures that nothing shows any more, and return the parts that go with them.

    The order of calculation goes too. It lists cells by name, and Excel makes it anew.
    """
    unused = {name for name in parts if name.endswith("calcChain.xml")}
    used = set()
    for name, xml in parts.items():
        if get_rels_path(name) not in parts:
            continue
        targets, ids = _linked(archive, name), set(re.findall(r""":(?:id|embed|link|relid)=["']([^"']*)""", xml))
        dropped = set()
        for link in LINK.finditer(parts[get_rels_path(name)]):
            key, kind = _attribute(link, "Id"), posixpath.basename(_attribute(link, "Type"))
            is_drawn = kind == "hyperlink" or (kind == "image" and "/drawings/" in name)
            if kind == "calcChain" or (is_drawn and key not in ids):
                dropped.add(link[0])
                unused |= {targets[key]} if kind == "image" else set()
            else:
                used.add(targets.get(key))
        parts[get_rels_path(name)] = _without(LINK, parts[get_rels_path(name)], dropped)
    unused -= used
    types = parts[CONTENT_TYPES]
    dropped = {found[0] for found in LINK.finditer(types) if _attribute(found, "PartName")[1:] in unused}
    parts[CONTENT_TYPES] = _without(LINK, types, dropped)
    return unused


def _without(kind: re.Pattern[str], xml: str, elements: set[str]) -> str:
    return kind.sub(lambda found: "" if found[0] in elements else found[0], xml)
