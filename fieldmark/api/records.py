"""What the QA calls return and `--json` prints. docs/qa.md says what each field means."""

from typing import Literal, NotRequired, TypedDict


class Row(TypedDict):
    row: int
    question: str
    answer: str
    label: int | None
    mined: NotRequired[bool]
    taught: NotRequired[bool]


class Evidence(Row):
    similarity: float
    weight: NotRequired[float]  # under the vote
    distance: NotRequired[float]


class Ranked(Row):
    """A file's other columns come along under their own names."""

    score: float
    rank: int
    cell: int | None
    evidence: list[Evidence]


class Found(Ranked):
    answer_row: int
    no_answer: bool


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


class Taught(TypedDict):
    """The numbers, from 1, of the given rows that had each outcome. One that was there already is in none."""

    added: list[int]
    corrected: list[int]
    forgotten: list[int]


class ChangedDecision(Row):
    score_before: float
    score: float
