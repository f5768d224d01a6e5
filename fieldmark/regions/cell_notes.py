"""What lessons say of cells: which are ignored, and what they are called.

A note is kept among a lesson's answers, with its cell's address. Training again numbers the cells anew, and the
address then finds the same part.
"""

import base64
import json
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from fieldmark.io.files import digest
from fieldmark.regions.cells import Cells

SAME_PART = 0.8  # the cosine above which two trainings' cells are one part

Kind = Literal["ignored", "name"]


class Note(NamedTuple):
    kind: Kind
    value: bool | str
    cell: int | None  # of the model that reads it; None if it has no such part

    @property
    def title(self) -> str:
        return "a cell of an earlier training" if self.cell is None else f"cell {self.cell}"

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else "yes" if self.value else "no"


class CellNotes(NamedTuple):
    ignored: frozenset[int] = frozenset()
    names: Mapping[int, str] = {}

    def plus(self, notes: Iterable[Note]) -> "CellNotes":
        ignored, names = dict.fromkeys(self.ignored, True), dict(self.names)
        for kind, value, cell in notes:
            if cell is not None and kind == "ignored":
                ignored[cell] = bool(value)
            elif cell is not None:
                names[cell] = str(value)
        return CellNotes(frozenset(filter(ignored.get, ignored)), {cell: name for cell, name in names.items() if name})


def as_answers(cells: Cells, kind: Kind, values: Mapping[int, bool | str]) -> dict[str, str]:
    """A later note of one kind on one cell takes an earlier one's place."""
    answers = {}
    for cell, value in values.items():
        address = base64.b64encode(cells.addresses[cells.owners == cell][0].astype("<f4").tobytes()).decode()
        note = {"kind": kind, "value": value, "address": address, "is_mark": cell >= cells.first_mark}
        answers[f"{kind} {digest(address)}"] = json.dumps(note)
    return answers


def read_notes(cells: Cells, answers: Mapping[str, str]) -> list[Note]:
    notes = []
    for saved in map(json.loads, answers.values()):
        address = np.frombuffer(base64.b64decode(saved["address"]), "<f4")
        cosines = cells.addresses @ address if len(address) == len(cells.centre) else np.zeros(len(cells.owners))
        cosines *= (cells.owners >= cells.first_mark) == saved["is_mark"]
        same = int(cells.owners[cosines.argmax()]) if cosines.max() > SAME_PART else None
        notes.append(Note(saved["kind"], saved["value"], same))
    return notes
