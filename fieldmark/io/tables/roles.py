"""Finding the columns that play a task's roles, such as the question or the label, by their names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fieldmark.io.errors import InputError, suggest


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
