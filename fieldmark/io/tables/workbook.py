"""Excel workbooks, with numbers and dates as their cells show them: 0.25 under the format `0%` is `25%`.

A format has up to three sections for numbers (positive; negative; zero), each made of placeholders and literal text.
"""

import calendar
import io
import operator
import re
import warnings
import zipfile
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import WorkSheetParser

from fieldmark.io.errors import InputError
from fieldmark.io.tables.delimited import HEADER_WITHIN, IsHeader, find_header
from fieldmark.io.tables.limits import check_size, check_unpacked

FormatPart = tuple[str, ...]  # its tokens

TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|AM/PM|General|E[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE)
CONDITION = re.compile(r"\[([<>]=?|=)(-?\d+(?:\.\d+)?)\]")
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
PADDING = {"0": "0", "#": "", "?": " "}  # what each placeholder shows where the number has no digit
# Excel shows these two formats in the computer's own locale. They are read as ISO dates.
SYSTEM_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
DAY_ZERO = datetime(1899, 12, 30)
EVERY_DIGIT = Context(prec=400, rounding=ROUND_HALF_UP)


class Sheet(NamedTuple):
    title: str
    part: str  # its file within the workbook
    rows: dict[int, dict[int, str]]  # the cells that are not blank, by line and column, from 1
    numbers: dict[tuple[int, str], float]  # by its column and its text, what a cell holds that is a number or a boolean
    formats: dict[tuple[int, int], str]  # by line and column, where it is not General

    def header(self, is_header: IsHeader) -> int | None:
        """Its line."""
        first = [(line, list(cells.values())) for line, cells in islice(self.rows.items(), HEADER_WITHIN)]
        place = find_header(first, is_header)
        return None if place is None else first[place][0]

    def columns(self, header: int | None) -> dict[int, str]:
        """Those that hold anything from the header down, each with its name."""
        used = sorted({column for line, cells in self.rows.items() if line >= (header or 0) for column in cells})
        if header is None:
            return {column: str(place) for place, column in enumerate(used, 1)}
        return {column: self.rows[header].get(column, f"column {column}") for column in used}


def table_sheet(path: Path, data: bytes, is_header: IsHeader) -> Sheet:
    """The sheet that has the header, or else the first."""
    sheets = _read_sheets(path, data)
    headed = [sheet for sheet in sheets if sheet.header(is_header) is not None]
    if len(headed) > 1:
        titles = ", ".join(sheet.title for sheet in headed)
        raise InputError(f"{path} has a table on several sheets ({titles}). Save the one you mean alone.")
    if not sheets:
        raise InputError(f"{path} has no data rows.")
    return (headed or sheets)[0]


def _read_sheets(path: Path, data: bytes) -> list[Sheet]:
    try:
        check_unpacked(path, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), len(data))
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book,
        ):
            return [_sheet(path, book, sheet) for sheet in book.worksheets]
    except InputError:
        raise
    except Exception:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{path} is not a readable .xlsx workbook. Save it as .xlsx or CSV.") from None


def _sheet(path: Path, book: Any, source: Any) -> Sheet:
    """The parser gives only the cells that are stored. `iter_rows` would fill in all that lie between them."""
    sheet = Sheet(source.title, source._worksheet_path, {}, {}, {})
    dates = {"epoch": book.epoch, "date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
    with source._get_source() as xml:
        for line, cells in WorkSheetParser(xml, source._shared_strings, data_only=True, **dates).parse():
            texts = {}
            for cell in (ReadOnlyCell(source, **cell) for cell in cells if cell["value"] is not None):
                if text := _text(cell):
                    texts[cell.column] = text
                if isinstance(cell.value, int | float):
                    sheet.numbers.setdefault((cell.column, text), cell.value)
                if cell.number_format != "General":
                    sheet.formats[line, cell.column] = cell.number_format
            if texts:
                sheet.rows[line] = texts
                check_size(path, len(sheet.rows))
    return sheet


def _text(cell: Any) -> str:
    if isinstance(cell.value, bool):
        return str(cell.value).lower()
    if isinstance(cell.value, int | float | date | time | timedelta):
        return shown(cell.value, cell.number_format)
    return _unescaped(str(cell.value))


@lru_cache(maxsize=4096)  # so that the cells that share a long text go on sharing it
def _unescaped(text: str) -> str:
    return unescape(text.strip()).strip()


def shown(value: float | date | time | timedelta, number_format: str) -> str:
    sections = _sections(SYSTEM_DATES.get(number_format, number_format))
    text = _number(value, sections) if isinstance(value, int | float) else _moment(value, sections[0])
    return text.strip() or _general(value)  # a format may hide its value, which must not be lost


@lru_cache
def _sections(number_format: str) -> list[FormatPart]:
    sections: list[FormatPart] = [()]
    for token in TOKEN.findall(number_format):
        if token == ";":
            sections.append(())
        else:
            sections[-1] += (token,)
    return [section for section in sections[:3] if "@" not in section] or [()]


def _literal(token: str) -> str:
    """Colours, locales and padding show nothing, but `[$€-407]` shows its currency."""
    if len(token) == 1:
        return token
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return {'"': token[1:-1], "\\": token[1:], "[": "", "_": "", "*": ""}.get(token[0], token)


def _general(value: object) -> str:
    """A spreadsheet keeps 15 digits, so its 0.1 + 0.2 is 0.3."""
    if not isinstance(value, float):
        return str(value)
    return str(int(value)) if value.is_integer() else f"{value:.15g}"


def _number(value: float, sections: list[FormatPart]) -> str:
    section, sign = _section_for(value, sections)
    if "/" in section:  # a fraction
        return _general(value)
    if not PADDING.keys() & section:
        return sign + "".join(_general(abs(value)) if t.lower() == "general" else _literal(t) for t in section)
    number = Decimal(f"{abs(value):.15g}") * 100 ** section.count("%")
    if "E+" in section:
        decimals = section[: section.index("E+")].count("0") - 1
        return f"{value:.{max(decimals, 0)}E}"
    return sign + _digits(number, section)


def _section_for(value: float, sections: list[FormatPart]) -> tuple[FormatPart, str]:
    """The section that shows this value, and the sign to put before it. One for negative numbers has its own."""
    sign = "-" if value < 0 else ""
    conditions = [CONDITION.search("".join(section)) for section in sections]
    if any(conditions):
        for section, condition in zip(sections, conditions, strict=True):
            if not condition or COMPARISONS[condition[1]](value, float(condition[2])):
                return section, sign
        return (), ""
    if value < 0 and len(sections) > 1:
        return sections[1], ""
    if value == 0 and len(sections) > 2:
        return sections[2], ""
    return sections[0], sign


def _digits(number: Decimal, section: FormatPart) -> str:
    """Deal the digits out to the placeholders, outwards from the decimal point."""
    places = [i for i, token in enumerate(section) if token in PADDING]
    point = section.index(".") if "." in section else len(section)
    before = [i for i in places if i < point]
    after = [i for i in places if i > point]
    thousands = section[places[-1] :].count(",")  # each comma after the last placeholder divides by 1,000
    rounded = EVERY_DIGIT.quantize(number / 1000**thousands, Decimal(10) ** -len(after))
    whole, _, fraction = f"{rounded:f}".partition(".")
    whole = whole.lstrip("0")
    fraction = fraction.rstrip("0")

    parts = [PADDING.get(token, "" if token == "," else _literal(token)) for token in section]
    for place, digit in zip(after, fraction, strict=False):
        parts[place] = digit
    if not before:
        parts[point] = whole + "."
    elif "," in section[before[0] : before[-1]] and len(whole) > 3:
        parts[before[0] : before[-1] + 1] = [f"{int(whole):,}"]
    else:
        for place, digit in zip(reversed(before), reversed(whole), strict=False):
            parts[place] = digit
        parts[before[0]] = whole[: -len(before)] + parts[before[0]]
    return "".join(parts)


def _moment(value: date | time | timedelta, section: FormatPart) -> str:
    if isinstance(value, timedelta):
        moment = DAY_ZERO + abs(value)
    elif isinstance(value, time):
        moment = datetime.combine(DAY_ZERO, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = [token.lower() for token in section]
    fields = _fields(moment, twelve_hours="am/pm" in codes)
    timed = [code.strip("[")[0] if code in fields else "" for code in codes]
    decimals = iter(f"{moment.microsecond:06}")

    parts = ["-"] if isinstance(value, timedelta) and value < timedelta() else []
    for i, (token, code) in enumerate(zip(section, codes, strict=True)):
        earlier, later = "".join(timed[:i]), "".join(timed[i + 1 :])
        if code in ("m", "mm") and (earlier.endswith("h") or later.startswith("s")):
            parts.append(f"{moment.minute:0{len(code)}}")
        elif code == "0":
            parts.append(next(decimals, "0"))
        else:
            parts.append(fields.get(code, _literal(token)))
    return "".join(parts)


def _fields(moment: datetime, twelve_hours: bool) -> dict[str, str]:
    """What each code shows. `m` is the month here; beside an hour or a second, it means the minute."""
    seconds = int((moment - DAY_ZERO).total_seconds())
    hour = (moment.hour - 1) % 12 + 1 if twelve_hours else moment.hour
    numbers = {"y": moment.year % 100, "m": moment.month, "d": moment.day, "h": hour, "s": moment.second}
    elapsed = {"h": seconds // 3600, "m": seconds // 60, "s": seconds}
    month, weekday = calendar.month_name[moment.month], calendar.day_name[moment.weekday()]
    return {
        **{code * width: f"{number:0{width}}" for code, number in numbers.items() for width in (1, 2)},
        **{f"[{code * width}]": f"{number:0{width}}" for code, number in elapsed.items() for width in (1, 2)},
        **{"mmm": month[:3], "mmmm": month, "mmmmm": month[0], "ddd": weekday[:3], "dddd": weekday},
        **{"yyyy": str(moment.year), "am/pm": "AM" if moment.hour < 12 else "PM"},
    }
