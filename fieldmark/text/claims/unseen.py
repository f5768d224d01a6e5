"""The stretches of a parsed sentence that the verifier is not asked about: quotes, guesses, and a chart's content."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from fieldmark.text.claims.tree import Token, is_verb, subject_of
from fieldmark.text.claims.words import among
from fieldmark.text.language import QUOTE

IN_CAPITALS = re.compile(r"(?:(?<=says )|(?<=reads )|(?<=saying )|(?<=reading ))[A-Z]{2,}( [A-Z]+)*\b")


def quotes(words: Any) -> Iterator[list[Token]]:
    """With their marks. A whole sentence in quotes is no writing in the photo."""
    for found in (*QUOTE.finditer(words.text), *IN_CAPITALS.finditer(words.text)):
        quoted = words.char_span(*found.span(), alignment_mode="expand")
        if quoted is not None and len(quoted) < len(words) - 1:
            yield list(quoted)


def lead_in(quote: list[Token]) -> list[Token]:
    """The words that only announce it: "with the heading", "that says"."""
    before = reversed(quote[0].doc[quote[0].sent.start : quote[0].i])
    return list(takewhile(lambda word: among(word, "writing") or word.tag_ in ("DT", "IN", "WDT", ":", ","), before))


def is_writing(quote: list[Token]) -> bool:
    """Whether it is in the photo: `a sign that says "…"`, `a sign with "…"`, `"…" written on it`, `a "…" sign`."""
    sentence, announcing = quote[0].sent, lead_in(quote)
    start, end = quote[0].i - len(announcing), quote[-1].i + 1
    beside = [*quote[0].doc[end : min(end + 3, sentence.end)]]
    if start > sentence.start and all(word.lower_ in ("with", ":") for word in announcing):
        beside.append(quote[0].doc[start - 1])
    is_announced = any(among(word, "writing") and not _is_speaking(word) for word in announcing)
    return is_announced or any(among(word, "writing", "written_on") and word.lemma_ != "say" for word in beside)


def guesses(words: Any, quoted: Sequence[list[Token]]) -> Iterator[list[Token]]:
    """Those that guess or conclude: "possibly on their way home", "suggesting a party"."""
    taken = {word for quote in quoted for word in quote}
    for word in words:
        head = None
        if among(word, "hedges") and word.pos_ in ("ADV", "AUX", "ADJ"):
            head = word.head
        elif is_verb(word) and (among(word, "concluding") or _is_purpose(word)):
            head = word
        if head is not None and word not in taken:
            yield (guess := list(word.doc[word.i - _is_purpose(word) : max(head.right_edge.i, word.i) + 1]))
            taken.update(guess)


def charted(chart: Token, words: Any) -> list[Token]:
    """What the chart is said to be of, or to do. "With four blue bars" is seen like anything else."""
    after = list(chart.doc[chart.i + 1 : words.end - words[-1].is_punct])
    starts = (word for word in after if word.pos_ in ("VERB", "AUX") or word.lower_ in ("of", "for", "about", ":", ","))
    return after[after.index(first) :] if (first := next(starts, None)) is not None else []


def _is_speaking(verb: Token) -> bool:
    """A sign says what is written on it, and a named person or a "she" does not."""
    subject = subject_of(verb) if verb.lemma_ == "say" else None
    return subject is not None and (subject.pos_ == "PROPN" or subject.lower_ in ("he", "she") or verb.tag_ == "VBD")


def _is_purpose(verb: Token) -> bool:
    """As in "stops to think about it"."""
    return verb.dep_ == "advcl" and verb.i > 0 and verb.nbor(-1).tag_ == "TO"
