"""Checking what a caller passes, before any model loads."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from fieldmark.io.errors import InputError

Labelled = Mapping[str, Any] | Sequence[Any]  # question, answer and label, by name or in that order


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
