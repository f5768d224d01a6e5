"""What the QA, FAQ and audit calls return and `--json` prints. The docs of each say what its fields mean."""

from typing import Literal, NotRequired, TypedDict


class QuotedRow(TypedDict):
    row: int
    question: str
    answer: str
    label: int | None
    mined: NotRequired[bool]
    taught: NotRequired[bool]


class Evidence(QuotedRow):
    similarity: float
    weight: NotRequired[float]  # under the vote
    distance: NotRequired[float]


class Ranked(QuotedRow):
    """A file's other columns come along under their own names."""

    score: float
    rank: int
    cell: int | None
    evidence: list[Evidence]


class Found(Ranked):
    """`score` and `evidence` are those of the match with the bank's rows."""

    answer_row: int
    no_answer: bool
    pair_score: float | None  # the run's own, where it settled a close call


class Cause(QuotedRow):
    score: float
    suspicion: float
    effect: float


class Traced(QuotedRow):
    score: float
    strength: float
    link: Literal["strong", "moderate", "weak"]
    would_turn: bool
    causes: list[Cause]


class Suspect(QuotedRow):
    suspicion: float
    suggested_label: int
    conflict: bool
    reason: str
    disagreeing: list[QuotedRow]


class Taught(TypedDict):
    """The numbers, from 1, of the given rows that had each outcome. One that was there already is in none."""

    added: list[int]
    corrected: list[int]
    forgotten: list[int]


class ChangedDecision(QuotedRow):
    score_before: float
    score: float


class FAQRow(TypedDict):
    row: int
    question: str
    label: str
    taught: NotRequired[bool]


class Voter(FAQRow):
    weight: float
    by_answer: NotRequired[float]  # the part of it that its answer's text or its label's name earned


class RunnerUp(TypedDict):
    label: str
    answer: str
    weight: float


class Asked(TypedDict):
    """A file's other columns come along under their own names."""

    row: int
    question: str
    label: str
    answer: str
    score: float
    no_answer: bool
    weight: float
    runner_up: RunnerUp | None
    cell: int | None
    evidence: list[Voter]
    objection: NotRequired[Voter]


class FAQCause(FAQRow):
    answer: str
    weight: float
    score: float
    suspicion: float
    effect: float


class FAQTraced(FAQRow):
    answer: str
    voted: str
    score: float
    suspicion: float
    strength: float
    link: Literal["strong", "moderate", "weak"]
    would_turn: bool
    causes: list[FAQCause]


class FAQSuspect(FAQRow):
    answer: str
    suspicion: float
    suggested_label: str
    conflict: bool
    overlap: bool
    reason: str
    disagreeing: list[FAQRow]


class ChangedVote(FAQRow):
    voted_before: str
    voted: str
