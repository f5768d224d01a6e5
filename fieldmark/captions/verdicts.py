"""A checked caption: the record that `check` returns, and how a person sees it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from fieldmark.report.sections import Mark, Panel
from fieldmark.text.claims.claim import ClaimKind
from fieldmark.text.language import is_english, unquoted

if TYPE_CHECKING:
    from fieldmark.io.photos import Photo


Verdict = Literal["supported", "doubted", "not judged"]  # of a claim or a phrase
CaptionVerdict = Literal["supported", "unsure", "doubted", "not judged"]

NOT_ENGLISH = "it is not in English"
NO_CLAIM = "it has no claim that can be checked"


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
    verdict: CaptionVerdict
    score: float | None
    ok: bool | None
    unchecked: str | None  # why the caption, or its main claim, was not judged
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
    kept: bool


class Cuts(NamedTuple):
    """Which rows of a file are `ok`, doubted and kept."""

    threshold: float = 0.5
    drop_below: float | None = None  # in place of the checker's own cut
    only_supported: bool = False


def caption_verdict(score: float | None, threshold: float, cut: float, unchecked: str | None) -> CaptionVerdict:
    """Only a score below both the `threshold` and the `cut` is doubted."""
    if score is None:
        return "not judged"
    if score < min(cut, threshold):
        return "doubted"
    return "unsure" if score < threshold or unchecked else "supported"


def why_unchecked(caption: str, score: float | None, main_claims: Sequence[str]) -> str | None:
    """`main_claims` are the words of those that were not judged."""
    if not all(map(is_english, caption.splitlines())):
        return NOT_ENGLISH if score is None else "a line of it is not in English"
    if score is None:
        return NO_CLAIM
    return f"“{unquoted(main_claims[0])}” was not checked" if main_claims else None


def unjudged(caption: str, unchecked: str | None = None) -> CheckedCaption:
    return CheckedCaption(
        caption=caption,
        verdict="not judged",
        score=None,
        ok=None,
        unchecked=unchecked,
        wrong_word=None,
        correction=None,
        phrases=[],
        claims=[],
        sentences=[],
    )


def verdict_line(record: CheckedCaption) -> str:
    if record["score"] is None:
        return f"Not judged, since {record['unchecked']}"
    verdict = f"{record['verdict'].capitalize()} ({record['score']:.2f})"
    if record["ok"]:
        return f"{verdict}, since {record['unchecked']}" if record["unchecked"] else verdict
    words = record["wrong_word"]
    for claim in record["claims"]:
        start, end = claim["span"]
        if claim["kind"] == "relation" and claim["verdict"] == "doubted" and record["caption"][start:end] == words:
            words = claim["text"]  # “on” alone would say too little
    return f"{verdict}, for “{unquoted(str(words))}”"


def checked_panel(record: CheckedCaption, photo: "Photo", side: int) -> Panel:
    marks = []
    for phrase in record["phrases"]:
        if phrase["score"] is None:
            continue
        box = photo.fractions(phrase["box"]) if phrase["box"] else None
        note = f"→ {phrase['suggestion']}" if phrase["suggestion"] else f"{phrase['score']:.2f}"
        marks.append(Mark(text=phrase["text"], box=box, note=note, wrong=phrase["verdict"] == "doubted"))
    for claim in record["claims"]:
        if claim["kind"] in ("relation", "writing") and claim["verdict"] == "doubted":  # no noun phrase stands for it
            box = photo.fractions(claim["box"]) if claim["box"] else None
            marks.append(Mark(text=claim["text"], box=box, note=f"{claim['score']:.2f}", wrong=True))
    text = record["caption"] + (f"\n→ {record['correction']}" if record["correction"] else "")
    return Panel(image=photo.thumbnail(side), heading=verdict_line(record), text=text, marks=marks)
