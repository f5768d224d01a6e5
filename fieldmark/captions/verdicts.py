"""A checked caption: the record that `check` returns, and how a person sees it."""

from typing import TYPE_CHECKING, Literal, TypedDict

from fieldmark.report.sections import Mark, Panel
from fieldmark.text.claims.claim import ClaimKind

if TYPE_CHECKING:
    from fieldmark.io.photos import Photo


Verdict = Literal["supported", "doubted", "not judged"]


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


def verdict_line(record: CheckedCaption) -> str:
    if record["score"] is None:
        return "Not judged, since it has no claim that can be checked"
    if record["ok"]:
        return f"Supported ({record['score']:.2f})"
    words = record["wrong_word"]
    for claim in record["claims"]:
        start, end = claim["span"]
        if claim["kind"] == "relation" and claim["verdict"] == "doubted" and record["caption"][start:end] == words:
            words = claim["text"]  # “on” alone would say too little
    return f"Doubted ({record['score']:.2f}), for “{words}”"


def checked_panel(record: CheckedCaption, photo: "Photo", side: int) -> Panel:
    marks = []
    for phrase in record["phrases"]:
        if phrase["score"] is None:
            continue
        box = photo.fractions(phrase["box"]) if phrase["box"] else None
        note = f"→ {phrase['suggestion']}" if phrase["suggestion"] else f"{phrase['score']:.2f}"
        marks.append(Mark(text=phrase["text"], box=box, note=note, wrong=phrase["verdict"] == "doubted"))
    for claim in record["claims"]:
        if claim["kind"] == "relation" and claim["verdict"] == "doubted":  # no noun phrase stands for it
            box = photo.fractions(claim["box"]) if claim["box"] else None
            marks.append(Mark(text=claim["text"], box=box, note=f"{claim['score']:.2f}", wrong=True))
    text = record["caption"] + (f"\n→ {record['correction']}" if record["correction"] else "")
    return Panel(image=photo.thumbnail(side), heading=verdict_line(record), text=text, marks=marks)
