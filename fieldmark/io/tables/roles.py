"""Finding the columns that play a task's roles, such as the question or the label, and reading a label."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fieldmark.io.errors import InputError, suggest

OPPOSITES = (
    *(("1", "0"), ("true", "false"), ("yes", "no"), ("y", "n"), ("right", "wrong"), ("correct", "incorrect")),
    *(("relevant", "irrelevant"), ("good", "bad"), ("positive", "negative"), ("pos", "neg")),
    *(("accepted", "rejected"), ("pass", "fail"), ("✓", "✗")),
)
LABELS = {word: label for words in OPPOSITES for word, label in zip(words, (1, 0), strict=True)}
ASNQ_LABELS = {"1": 0, "2": 0, "3": 0, "4": 1}
JUDGEMENTS = ("verdict", "judgement", "judgment", "grade", "correctness", "isright", "valid", "isvalid", "accepted")


def plain_name(column: str) -> str:
    """A column's name without case, spaces or punctuation: `Question ID` is `question_id`."""
    return re.sub(r"[\W_]", "", column).casefold()


@dataclass(frozen=True)
class Roles:
    """The columns that a task looks for.

    Attributes:
        usual: For each role, its column's usual names in order of preference, as `plain_name` spells them.
        named: The user's own names for some of the columns. The table must have those.
        remembered: Names that were given for an earlier file. They are tried ahead of the usual ones.
        key: A role whose column alone marks a line as the header. Otherwise two roles' columns do.
    """

    usual: Mapping[str, Sequence[str]]
    named: Mapping[str, Any] | None = None
    remembered: Mapping[str, Any] | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        if unknown := sorted(self.given.keys() - self.usual.keys()):
            raise InputError(f"'{unknown[0]}' is not a kind of column. {suggest(unknown[0], self.usual)}")

    @cached_property
    def given(self) -> dict[str, str]:
        """The roles that the user did name a column for."""
        return {role: str(column) for role, column in (self.named or {}).items() if column}

    def match(self, columns: Sequence[str]) -> dict[str, str]:
        """For each role that has one, its column."""
        free = {plain_name(column): column for column in reversed(columns)}
        found = {}
        for role, names in self._names.items():
            if name := next((name for name in names if name in free), None):
                found[role] = free.pop(name)
        return found

    def is_header(self, cells: Sequence[str]) -> bool:
        found = self.match(cells)
        return len(found) >= 2 or self.key in found

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        taken = set(map(plain_name, self.given.values()))
        names = {}
        for role, usual in self.usual.items():
            first = [plain_name(str(column))] if (column := (self.remembered or {}).get(role)) else []
            free = [name for name in (*first, *usual) if name not in taken]
            names[role] = [plain_name(self.given[role])] if role in self.given else free
        return names

    def require(self, source: object, header: Sequence[str], needed: Sequence[str], advice: str = "") -> dict[str, str]:
        """`match`, for a table that must have the `needed` roles and every column that the user named."""
        found = self.match(header)
        for role, column in self.given.items():
            if role not in found:
                raise InputError(f"{source} has no column '{column}'. {suggest(column, header)[:200]}")
        for role in needed:
            if role not in found:
                raise InputError(
                    f"{source} has no {role} column among: {', '.join(header)[:160]}.\n"
                    f"Add a header, or name it: data.columns.{role}=NAME or --columns {role}=NAME. {advice}".rstrip()
                )
        return found


def parse_label(text: str, labels: Mapping[str, int] = LABELS) -> int | None:
    """0 or 1, or None if `text` is no label. `1.0`, `1,0` and `1E+00` are how programs write 1."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return labels.get(text.casefold().rstrip("."))
    return labels.get(str(int(number))) if number.is_integer() else None


def likely_label(rows: Sequence[Mapping[str, str]]) -> str | None:
    """A column that holds both labels and little else, or that is named like a judgement and has a few values."""
    for column, values in _values(rows).items():
        labels = {parse_label(value) for value in values}
        others = [value for value in values if parse_label(value) is None]
        is_numbered = any(value.isdecimal() for value in others)  # 0, 1, 2, … may count anything
        if labels >= {0, 1} and len(others) <= 1 and not is_numbered:
            return column
        if plain_name(column) in JUDGEMENTS and 2 <= len(values) <= 5:
            return column
    return None


def _values(rows: Sequence[Mapping[str, str]]) -> dict[str, set[str]]:
    """Each column's different values, less the empty one."""
    return {column: {row[column].casefold() for row in rows} - {""} for column in (rows[0] if rows else ())}
