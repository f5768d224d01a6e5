"""What a checker says of one caption. docs/check.md explains each field. Nothing here imports torch."""

from typing import Literal, TypedDict

Verdict = Literal["supported", "doubted", "not judged"]
ClaimKind = Literal["object", "attribute", "count", "relation", "negation"]


class CheckedPhrase(TypedDict):
    text: str
    span: list[int]  # start and end, in the caption's characters
    box: list[float] | None  # x0, y0, x1, y1 in the upright photo's pixels
    score: float | None
    verdict: Verdict
    wrong_word: str | None
    suggestion: str | None


class CheckedClaim(TypedDict):
    text: str
    kind: ClaimKind
    span: list[int]
    score: float | None
    verdict: Verdict
    box: list[float] | None


class CheckedSentence(TypedDict):
    text: str
    span: list[int]
    score: float | None
    ok: bool | None


class CheckedCaption(TypedDict):
    caption: str
    score: float | None
    ok: bool | None
    wrong_word: str | None
    correction: str | None
    phrases: list[CheckedPhrase]
    claims: list[CheckedClaim]
    sentences: list[CheckedSentence]


class Checked(CheckedCaption):
    image: str | None


class CheckedRow(Checked):
    """A file's other columns come along under their own names."""

    row: int
    error: str | None


def unjudged(caption: str) -> CheckedCaption:
    return CheckedCaption(
        caption=caption, score=None, ok=None, wrong_word=None, correction=None, phrases=[], claims=[], sentences=[]
    )
