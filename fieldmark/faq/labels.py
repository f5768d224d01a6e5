"""A row's label, which may stand for several labels or for none.

Several are kept as one string, a sorted JSON list. So lessons, sheets and audits treat such a row like any other.
"""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from fieldmark.evidence.rows import plain_text
from fieldmark.io.tables.roles import plain_name

NO_LABEL = "[]"  # of a row whose list is empty. It should get no answer


def joined(labels: Iterable[str]) -> str:
    own = sorted(set(labels))
    return own[0] if len(own) == 1 else json.dumps(own, ensure_ascii=False)


@lru_cache(maxsize=1 << 16)
def members(label: str) -> tuple[str, ...]:
    """The reverse of `joined`."""
    items = listed_in(label)
    return tuple(items) if items is not None and joined(items) == label else (label,)


def listed_in(cell: str) -> list[str] | None:
    """The items of a cell that holds a list, as JSON or Python writes one."""
    if cell.startswith("[") and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(items := parse(cell), list) and all(isinstance(item, str | int) for item in items):
                    return [text for item in items if (text := str(item).encode(errors="replace").decode().strip())]
    return None


def label_in(cell: str, *, is_plural: bool = False) -> str:
    """In a column with a plural name, `a|b`, `a;b` and `a, b` are lists too, and so is an empty cell."""
    if (items := listed_in(cell)) is not None:
        return joined(items)
    return joined(filter(None, map(str.strip, re.split("[|;,]", cell)))) if is_plural else cell


def in_words(label: str) -> str:
    """`CARD_arrival` and `cardArrival` are `card arrival`. Running text stays as it is."""
    names = members(label)
    return ", ".join(n if " " in n else re.sub(r"(?<=[a-z])(?=[A-Z])|[_./-]+", " ", n).lower().strip() for n in names)


def plain_label(label: str) -> str:
    """What two spellings of a label share: `Card arrival` is `card_arrival`."""
    return re.sub(r"(?<=[^\W\d])[_-]+(?=[^\W\d])", " ", plain_text(label))


@dataclass(frozen=True)
class NoAnswerLabels:
    """The labels that mark a row as out of scope. Case and punctuation make no difference."""

    names: tuple[str, ...]

    def __contains__(self, label: object) -> bool:
        return label == NO_LABEL or _is_among(str(label), self.names)


@lru_cache(maxsize=1 << 16)
def _is_among(label: str, names: tuple[str, ...]) -> bool:
    return plain_name(label) in map(plain_name, names)
