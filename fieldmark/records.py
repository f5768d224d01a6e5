"""What the API returns and `--json` prints. docs/qa.md says what each field means."""

from typing import Literal, TypedDict


class Row(TypedDict):
    row: int
    question: str
    answer: str
    label: int | None


class Evidence(Row):
    similarity: float


class Ranked(Row):
    """A file's other columns come along under their own names."""

    score: float
    rank: int
    cell: int | None
    evidence: list[Evidence]


class Cause(Row):
    score: float
    suspicion: float
    effect: float


class Traced(Row):
    score: float
    strength: float
    link: Literal["strong", "moderate", "weak"]
    would_turn: bool
    causes: list[Cause]


class Suspect(Row):
    suspicion: float
    suggested_label: int
    conflict: bool
    reason: str
    disagreeing: list[Row]
