"""Checking what a caller passes, before any model loads. Files are checked by their readers, to the same limits."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from datamodules.io.errors import InputError
from datamodules.qa.pairs import Pair, check_lengths, parse_label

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


def candidate_pairs(question: str, answers: Iterable[str]) -> list[Pair]:
    question = checked_text(question, "The question")
    pairs = [
        Pair(row, question, checked_text(answer, f"Answer {row}", may_be_empty=True))
        for row, answer in enumerate(listed(answers, "answers"), 1)
    ]
    check_lengths(pairs, "The answers")
    return pairs


def question_pairs(questions: Iterable[str]) -> list[Pair]:
    """The answers are left empty."""
    pairs = [
        Pair(row, checked_text(question, f"Question {row}"), "")
        for row, question in enumerate(listed(questions, "questions"), 1)
    ]
    check_lengths(pairs, "The questions")
    return pairs


def labelled_pairs(rows: Iterable[Labelled]) -> list[Pair]:
    """A row may lack its label."""
    pairs = []
    for number, row in enumerate(listed(rows, "rows"), 1):
        if isinstance(row, list | tuple) and len(row) in (2, 3):
            row = dict(zip(("question", "answer", "label"), row, strict=False))
        if not isinstance(row, Mapping):
            raise InputError(f"Row {number} should be a dict or a tuple of question, answer and label.")
        question, answer = (checked_text(row.get(key), f"Row {number}'s {key}") for key in ("question", "answer"))
        label = parse_label(str(row.get("label")))
        if label is None and row.get("label") is not None:
            raise InputError(f"Row {number}'s label is {repr(row['label'])[:40]}, not 0 or 1.")
        pairs.append(Pair(number, question, answer, label))
    check_lengths(pairs, "The rows")
    return pairs


def listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"`{name}` is a list, not one {'text' if isinstance(values, str) else type(values).__name__}.")
    return list(values)
