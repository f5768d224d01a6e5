"""A training row of any task, and what a lesson does to a list of rows."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from fieldmark.io.files import digest

Record = dict[str, Any]  # a result, as `--json` prints it


@dataclass(frozen=True)
class Row:
    """A subclass adds its texts and its `label` as fields.

    Attributes:
        row: Its number among its file's data rows, from 1. Rows that lessons add are numbered on from the last.
        file: The name of its file, if the model has several training files.
        other: The file's other columns. They come back with a result, and are never saved.
        taught: Whether a lesson added it or gave it its label.
        original: The row as the training file has it, if a lesson changed it. Undoing the lesson brings that back.
    """

    TEXTS: ClassVar[tuple[str, ...]]  # the fields that the encoder reads
    NOUN: ClassVar[str]  # what messages call such a row

    row: int
    _: KW_ONLY
    file: str = ""
    other: dict[str, str] = field(default_factory=dict)
    taught: bool = False
    original: Self | None = None

    if TYPE_CHECKING:

        @property
        def label(self) -> Any: ...

    @property
    def texts(self) -> list[str]:
        return [getattr(self, name) for name in self.TEXTS]

    @cached_property
    def identity(self) -> str:
        """What all copies of a row share, whatever their case, spacing and label."""
        return identity_of(self.texts)

    @property
    def place(self) -> str:
        """How a message points to it in its source."""
        return f"row {self.row}"

    def quote(self) -> Record:
        """The fields that every result shows of a row."""
        quoted = {"row": self.row, **dict(zip(self.TEXTS, self.texts, strict=True)), "label": self.label}
        return quoted | {name: value for name in ("file", "taught") if (value := getattr(self, name))}

    def cell(self, column: str) -> Any:
        """What `fieldmark rows` writes of it under that heading."""
        return getattr(self, column)

    def with_other_columns(self, record: Record) -> Record:
        """A result for this row, with the file's other columns. One whose name is taken becomes `input_<name>`."""
        return record | {f"input_{name}" if name in record else name: cell for name, cell in self.other.items()}

    def changed(self, **changes: Any) -> Self:
        """The row after a lesson, which remembers how the training file has it."""
        return replace(self, **changes, original=self.original or (None if self.taught else self))

    def corrected(self, by: Self) -> Self:
        return self.changed(label=by.label, taught=True)

    @classmethod
    def replayed(cls, taught: Sequence[Self], rows: Sequence[Self], answers: Mapping[str, str]) -> Sequence[Self]:
        """A history's rows, as they apply to a file that now has these `rows`. `answers` are the history's."""
        return taught

    def saved(self) -> Record:
        """As JSON, without the fields that have their defaults."""
        values = {own.name: value for own in fields(self) if (value := getattr(self, own.name)) != own.default}
        del values["other"]
        return values | ({"original": self.original.saved()} if self.original else {})

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Self:
        return cls(**{**saved, "original": cls.from_saved(saved["original"])} if "original" in saved else saved)


R = TypeVar("R", bound=Row)


def plain_text(text: str) -> str:
    """What two copies of a text share, whatever their case and spacing."""
    return " ".join(text.casefold().split())


def identity_of(texts: Iterable[str]) -> str:
    return "\n".join(map(plain_text, texts))


def letters_of(row: Row) -> list[str]:
    """Its texts without case, spacing, accents and invisible characters."""
    decomposed = (unicodedata.normalize("NFKD", text).casefold() for text in row.texts)
    return ["".join(char for char in text if unicodedata.category(char)[0] in "LNPS") for text in decomposed]


def seen_in(train: Sequence[Row], rows: Sequence[Row]) -> list[bool]:
    """For each of the rows, whether `train` has it too. A score on such a row would measure nothing."""
    if not rows:
        return []
    first_text = attrgetter(rows[0].TEXTS[0])  # few of those are shared, so few rows need their identity
    asked = set(map(plain_text, set(map(first_text, rows))))
    shared = {text for text in set(map(first_text, train)) if plain_text(text) in asked}
    known = {row.identity for row in train if first_text(row) in shared}
    return [row.identity in known for row in rows]


def rows_digest(rows: Iterable[Row], *names: str) -> str:
    """A hash of these fields of the rows, whatever the file's layout and order."""
    return digest(sorted(tuple(getattr(row, name) for name in names) for row in rows))


def with_taught(rows: Sequence[R], taught: Iterable[R]) -> tuple[list[R], list[R]]:
    """The rows with the labels that were taught last, and the taught rows that are not among them."""
    lessons: dict[str, R] = {}
    for row in taught:
        earlier = lessons.get(row.identity)
        lessons[row.identity] = earlier.corrected(row) if earlier else replace(row, taught=True, other={})
    relabelled = [row.corrected(lessons[row.identity]) if row.identity in lessons else row for row in rows]
    present = {row.identity for row in relabelled if row.taught}
    return relabelled, [row for identity, row in lessons.items() if identity not in present]


def join_files(files: Sequence[tuple[str, Sequence[R]]]) -> list[R]:
    """The rows of several named files. A row that a later file has too is taken from that file alone."""
    if len(files) == 1:
        return list(files[0][1])
    joined: list[R] = []
    for name, rows in files:
        repeated = {row.identity for row in rows}
        joined = [row for row in joined if row.identity not in repeated] + [
            replace(row, file=Path(name).name) for row in rows
        ]
    return joined
