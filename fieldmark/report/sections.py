"""What a stage has to show, as plain data. `fieldmark` renders it to HTML and to W&B without knowing the model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

from fieldmark.io.files import read_json, write_json

Cell = str | int | float | None


@dataclass(kw_only=True)
class Section:
    title: str
    note: str = ""
    opening: str = ""  # how good the model is, in plain words; the report and the terminal's summary begin with it
    terms: dict[str, str] = field(default_factory=dict)  # the meanings of those that it uses
    headline: bool = False  # also printed when the run ends
    private: bool = False  # quotes a user's own data, so it is uploaded only on request


@dataclass(kw_only=True)
class Table(Section):
    columns: list[str]
    rows: list[list[Cell]]


@dataclass(kw_only=True)
class Series(Section):
    x: str
    y: str
    lines: dict[str, list[list[Any]]]  # points as [x, y] or [x, y, spread]


@dataclass(kw_only=True)
class Bars(Section):
    x: str
    y: str
    stacks: dict[str, list[float]]  # one value for each bar


@dataclass(kw_only=True)
class Cards(Section):
    """Items that each have a few rows of their own. A card is a dict of `heading`, `text`, `tags` and `rows`."""

    columns: list[str]
    cards: list[dict[str, Any]] = field(default_factory=list)
    shown: int = 8  # the rest are folded away


class Mark(TypedDict):
    text: str
    box: list[float] | None  # x0, y0, x1, y1 in fractions of the photo
    note: str
    wrong: bool


class Panel(TypedDict):
    image: str  # a JPEG in base 64, or nothing
    heading: str
    text: str
    marks: list[Mark]


@dataclass(kw_only=True)
class Gallery(Section):
    """Photos with boxes. The panels of a row stand side by side."""

    rows: list[list[Panel]]


KINDS = {kind.__name__: kind for kind in (Table, Series, Bars, Cards, Gallery)}


def opening_of(sections: Sequence[Section]) -> str:
    return " ".join(section.opening for section in sections if section.opening)


def defining_once(sections: Sequence[Section]) -> list[Section]:
    """The sections, each without the definitions that an earlier one gives."""
    given: set[tuple[str, str]] = set()
    result = []
    for section in sections:
        result.append(replace(section, terms=dict(term for term in section.terms.items() if term not in given)))
        given.update(section.terms.items())
    return result


def write_sections(folder: Path, sections: Sequence[Section]) -> None:
    write_json(folder / "sections.json", [{"kind": type(section).__name__, **asdict(section)} for section in sections])


def read_sections(folder: Path) -> list[Section]:
    path = folder / "sections.json"
    return [KINDS[fields.pop("kind")](**fields) for fields in read_json(path)] if path.exists() else []
