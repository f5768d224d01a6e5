"""Putting another word into a caption, with its number, article and capitals."""

import re
from collections.abc import Mapping

from datamodules.captions.chunker import Word
from datamodules.text.english import ONLY_PLURAL, UNCHANGING, UNCOUNTED, article, is_plural, plural, singular

SEVERAL = re.compile(
    r"\b(two|three|four|five|six|\d+|several|many|some|few|these|those|of)\s+(\w+\s+)?$", re.IGNORECASE
)
ONE = re.compile(r"\b(an?|one|this|that)\s+(\w+\s+){0,2}$", re.IGNORECASE)
ARTICLE = re.compile(r"\b(an?)(?=\s+$)", re.IGNORECASE)


def inflected(caption: str, word: Word, name: str) -> str:
    """`name` as it would be written in the word's place."""
    before, old, after = caption[: word.start], caption[word.start : word.end], caption[word.end :]
    if word.name in UNCHANGING | UNCOUNTED | ONLY_PLURAL:  # its form does not tell its number
        many = not ONE.search(before) and bool(SEVERAL.search(before) or re.match(r"\s+(are|were)\b", after))
    else:
        many = is_plural(old.lower()) and not (ONE.search(before) and ARTICLE.search(before))
    new = plural(name) if many else singular(name)
    if old.isupper() and caption.isupper():
        return new.upper()
    if new == "tv":
        return "TV"
    starts_sentence = not before.strip() or before.rstrip()[-1] in ".!?"
    capitalised = old[0].isupper() and (starts_sentence or not old.isupper())
    return new[0].upper() + new[1:] if capitalised else new


def rewritten(caption: str, changes: Mapping[Word, str]) -> str:
    """The caption with a new name for each of some words."""
    for word in sorted(changes, key=lambda word: -word.start):
        new = inflected(caption, word, changes[word])
        before = caption[: word.start]
        if found := ARTICLE.search(before):
            right = "a pair of" if new.lower() in ONLY_PLURAL else article(new)
            right = right.upper() if caption.isupper() else found[1][0] + right[1:]
            before = before[: found.start()] + right + before[found.end() :]
        caption = before + new + caption[word.end :]
    return caption
