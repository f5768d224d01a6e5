"""What a caption says, in pieces that can each be true or false, and putting other words in one's place."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fieldmark.text.english import article, indefinite, is_plural, plural, singular

ClaimKind = Literal["object", "attribute", "count", "relation", "negation", "writing"]
Span = tuple[int, int]  # [start, end) in the caption

MANY = 10  # this many or more cannot be told apart

ARTICLE = re.compile(r"\b(an?)\s+$", re.IGNORECASE)


class Thing(NamedTuple):
    """A noun phrase, such as `two red tennis rackets`."""

    name: str  # `tennis rackets`
    indefinite: str  # `tennis rackets`, `a dog`, `snow`
    plural: bool
    span: Span
    owner: "Thing | None" = None  # what has it: the `bird` of "a bird with a red crown"


@dataclass(frozen=True)
class Claim:
    """One thing that a sentence says.

    Attributes:
        text: The claim in a few words: `pink frisbee`, `man holding a frisbee`.
        span: The words that are wrong if it is false: `pink`, `holds`.
        thing: What it is about. None if the verifier cannot see it, and so is not asked.
        predicate: What it says of the thing: `pink`, `holding a frisbee`, `two`. For writing, the quoted words.
        others: The other things that it names. It cannot be true without them.
        counts: The numbers that make a count true, up to `MANY`.
        denies: For a negation, the claims that are not all true.
        is_main: Whether the caption stands or falls with it: its subject, quoted writing, a chart's content, or a
            number above `MANY`.
    """

    kind: ClaimKind
    text: str
    span: Span
    thing: Thing | None = None
    predicate: str = ""
    others: tuple[Thing, ...] = ()
    counts: tuple[int, ...] = ()
    denies: tuple["Claim", ...] = ()
    is_main: bool = False


@dataclass(frozen=True)
class Sentence:
    """`gist` is what it says can be seen: its text without framing, guesses and negations. It may be empty."""

    text: str
    span: Span
    gist: str
    claims: tuple[Claim, ...]
    style: Literal["sentence", "tag", "title"] = "sentence"

    @property
    def judged(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.thing]


def inflected_for(text: str, claim: Claim, words: str) -> str:
    """`words` as they would be written in the claim's place in `text`."""
    if claim.kind == "object" and claim.thing:
        words = plural(words) if claim.thing.plural else singular(words)
    old = text[slice(*claim.span)]
    if text.isupper():
        return words.upper()
    return words[0].upper() + words[1:] if old[0].isupper() and (old.istitle() or old[1:] == old[1:].lower()) else words


def fits(text: str, claim: Claim, words: str) -> bool:
    """Whether the words around it can stay: there is no "a jeans", "a snow" or "two grass"."""
    if claim.kind != "object" or not claim.thing:
        return True
    name = inflected_for(text, claim, words).lower()
    if claim.thing.plural:
        return is_plural(name) or indefinite(name) != name
    is_counted = bool(re.match(r"(an?|one|another|each)\b", text[slice(*claim.thing.span)], re.IGNORECASE))
    return not is_plural(name) and not (is_counted and indefinite(name) == name)


def with_words(text: str, claim: Claim, words: str) -> str:
    """The text with `words` in the claim's place, and the article before them mended."""
    start, end = claim.span
    new, before = inflected_for(text, claim, words), text[:start]
    if found := ARTICLE.search(before):
        right = article(new).upper() if text.isupper() else found[1][0] + article(new)[1:]
        before = before[: found.start(1)] + right + before[found.end(1) :]
    return before + new + text[end:]


def corrected(caption: str, changes: Mapping[Claim, str]) -> str:
    for claim in sorted(changes, key=lambda claim: claim.span, reverse=True):
        caption = with_words(caption, claim, changes[claim])
    return caption
