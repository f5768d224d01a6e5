"""Putting other words in a claim's place, with their number, article and capitals."""

import re
from collections.abc import Mapping

from datamodules.claims.claim import Claim
from datamodules.text.english import article, indefinite, is_plural, plural, singular

ARTICLE = re.compile(r"\b(an?)\s+$", re.IGNORECASE)


def inflected(text: str, claim: Claim, words: str) -> str:
    """`words` as they would be written in the claim's place in `text`."""
    if claim.kind == "object" and claim.thing:
        words = plural(words) if claim.thing.plural else singular(words)
    old = text[slice(*claim.span)]
    if text.isupper():
        return words.upper()
    return words[0].upper() + words[1:] if old[0].isupper() and old[1:] == old[1:].lower() else words


def fits(text: str, claim: Claim, words: str) -> bool:
    """Whether the words around it can stay: there is no "a jeans", "a snow" or "two grass"."""
    if claim.kind != "object" or not claim.thing:
        return True
    name = inflected(text, claim, words).lower()
    if claim.thing.plural:
        return is_plural(name) or indefinite(name) != name
    is_counted = bool(re.match(r"(an?|one|another|each)\b", text[slice(*claim.thing.span)], re.IGNORECASE))
    return not is_plural(name) and not (is_counted and indefinite(name) == name)


def rewritten(text: str, claim: Claim, words: str) -> str:
    start, end = claim.span
    new, before = inflected(text, claim, words), text[:start]
    if found := ARTICLE.search(before):
        right = article(new).upper() if text.isupper() else found[1][0] + article(new)[1:]
        before = before[: found.start(1)] + right + before[found.end(1) :]
    return before + new + text[end:]


def corrected(caption: str, changes: Mapping[Claim, str]) -> str:
    for claim in sorted(changes, key=lambda claim: claim.span, reverse=True):
        caption = rewritten(caption, claim, changes[claim])
    return caption
