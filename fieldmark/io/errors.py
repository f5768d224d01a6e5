"""The exception that means "the user can mend this", and the checks of arguments that raise it."""

import difflib
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any


class InputError(Exception):
    """A bad file, setting or argument. The command line prints it without a traceback."""


class PhotoError(InputError):
    """One photo cannot be read. Work on the others can go on."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid name, or all of them when none is near."""
    names = sorted(set(valid))
    if near := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else ''}." if names else ""


def first_line(error: BaseException) -> str:
    """A library's complaint, cut to fit in a message of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def check_count(value: object, name: str, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` is a whole number from {least}, not {value!r}.")


def checked_text(value: object, name: str, *, may_be_empty: bool = False) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} is {repr(value)[:40]}, not text.")
    if not value.strip() and not may_be_empty:
        raise InputError(f"{name} is empty.")
    return value.strip()


def listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"`{name}` is a list, not one {'text' if isinstance(values, str) else type(values).__name__}.")
    return list(values)
