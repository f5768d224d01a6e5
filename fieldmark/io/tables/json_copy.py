"""A copy of JSON text with some values replaced or left out. All else stays letter for letter, so 1.10 is not 1.1."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fieldmark.io.tables.json_rows import BETWEEN_VALUES

COLON = re.compile(r"\s*:\s*")
DECODER = json.JSONDecoder()

# By a key, or by a place in a list: the value's new JSON text, None to leave it out, or the edits inside it.
Edits = Mapping[Any, "str | Edits | None"]


class Member(NamedTuple):
    key: str | int
    start: int  # of its key, if it has one
    value: int
    end: int


def json_text(value: Any) -> str:
    """Letters stay as they are. Half a surrogate pair, which no encoding has, is escaped."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def edited(text: str, edits: Edits, *, has_keys: bool = False) -> str:
    """`text` is values that follow each other: a whole file, or what stands between two brackets."""
    members = list(_members(text, has_keys))
    parts: list[str] = []
    previous_end = members[0].start if members else 0
    head = text[:previous_end]
    for key, start, value, end in members:
        edit, new = edits.get(key, {}), text[value:end]
        if isinstance(edit, str):
            new = edit
        elif edit:
            new = new[0] + edited(new[1:-1], edit, has_keys=new[0] == "{") + new[-1]
        if edit is not None:
            parts.append((text[previous_end:start] if parts else "") + text[start:value] + new)
        previous_end = end
    if has_keys:
        present = {member.key for member in members}
        added = [
            f"{json_text(key)}: {new}" for key, new in edits.items() if key not in present and isinstance(new, str)
        ]
        parts = [", ".join(filter(None, ["".join(parts), *added]))]
    return head + "".join(parts) + text[previous_end:]


def _members(text: str, has_keys: bool) -> Iterator[Member]:
    place = end = 0
    while (gap := BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        key, value = place, gap.end()
        if has_keys:
            key, value = DECODER.raw_decode(text, value)
            value = colon.end() if (colon := COLON.match(text, value)) else value
        end = DECODER.raw_decode(text, value)[1]
        yield Member(key, gap.end(), value, end)
        place += 1
