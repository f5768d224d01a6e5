"""Printing results. Users' text stays text: no escape code in it reaches the terminal."""

import json
import re
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fieldmark.report.sections import Cards, Cell, Section, Table, defining_once, opening_of

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """`text` with its control characters spelt out."""
    return CONTROL.sub(lambda match: " " if match[0] == "\t" else ascii(match[0])[1:-1], text)


def format_cell(value: Cell) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def say(text: str = "", *, lead: str = "") -> None:
    """Print one paragraph after `lead`, wrapped under its own start."""
    width = max(60, min(shutil.get_terminal_size((120, 0)).columns, 120))
    words = plain(" ".join(text.split()))
    print(textwrap.fill(words, width, initial_indent=lead, subsequent_indent=" " * len(lead), break_long_words=False))


def print_summary(sections: Sequence[Section]) -> None:
    """Their opening, and then each of them."""
    if opening := opening_of(sections):
        say(opening)
        print()
    for section in defining_once(sections):
        print_section(section)


def print_section(section: Section) -> None:
    """Its note and terms follow it. They lead a long list, which would push them far from their first use."""
    say(section.title)
    if isinstance(section, Cards) and len(section.cards) > section.shown:
        _print_notes(section)
        _print_body(section)
    else:
        _print_body(section)
        _print_notes(section)
    print()


def _print_body(section: Section) -> None:
    if isinstance(section, Table):
        rows: list[Sequence[Cell]] = [section.columns, *section.rows]
        lines = [[plain(" ".join(format_cell(cell).split())) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            print(f"  {'  '.join(cell.ljust(width) for cell, width in zip(line, widths, strict=True))}".rstrip())
    elif isinstance(section, Cards):
        for card in section.cards:
            if card["heading"] != section.title:
                say(card["heading"], lead="  ")
            _print_card(card, section.columns)


def _print_notes(section: Section) -> None:
    if section.note:
        say(section.note, lead="  ")
    for term, meaning in section.terms.items():
        say(f"{term}: {meaning}", lead="  · ")


def _print_card(card: Mapping[str, Any], columns: Sequence[str]) -> None:
    say(card["text"], lead="  → ")
    if card["tags"]:
        say(" · ".join(card["tags"]), lead="    ")
    for row in card["rows"]:
        figures = [
            f"{name} {format_cell(cell)}" for name, cell in zip(columns, row, strict=True) if not isinstance(cell, str)
        ]
        say(f"{', '.join(figures)}: {' → '.join(cell for cell in row if isinstance(cell, str))}", lead="      ")


def print_json(records: Iterable[Mapping[str, Any]]) -> None:
    for record in records:
        print(json.dumps(record), flush=True)
