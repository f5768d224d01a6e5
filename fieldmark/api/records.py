"""What the API returns and `--json` prints. Each model's page in docs/ says what each field means."""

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


class Grounded(TypedDict):
    text: str
    box: list[float]  # x0, y0, x1, y1 in the upright photo's pixels
    score: float


class Nearest(TypedDict):
    number: int
    name: str


Counterfactual = TypedDict(
    "Counterfactual",
    {
        "class": str,
        "phrase": str | None,
        "box": list[float] | None,
        "sentence": str,
        "conditional": str | None,
        "nearest": Nearest,
    },
)

Explanation = TypedDict(
    "Explanation",
    {
        "image": str | None,
        "class": str,
        "probability": float,
        "doubtful": bool,
        "doubts": list[str],
        "sentence": str,
        "mended": bool,
        "phrases": list[Grounded],
        "counterfactual": Counterfactual,
    },
)


class CheckedPhrase(TypedDict):
    text: str
    span: list[int]
    box: list[float] | None
    score: float | None
    verdict: Literal["supported", "doubted", "not judged"]
    wrong_word: str | None
    suggestion: str | None


class Checked(TypedDict):
    image: str | None
    caption: str
    score: float | None
    ok: bool | None
    wrong_word: str | None
    correction: str | None
    phrases: list[CheckedPhrase]


class CheckedRow(Checked):
    """A file's other columns come along under their own names."""

    row: int
    error: str | None
