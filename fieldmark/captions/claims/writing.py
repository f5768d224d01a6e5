"""Whether the words that a caption quotes are among those read in the photo."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from fieldmark.encoders.verifiers.ocr import Line
from fieldmark.text.claims.claim import Claim

ALIKE = 85  # in percent: one letter in seven may be misread
NEAR = 65  # a word that is this like one that was read may be there
FEW = 1 / 3  # of a quote's letters. Short words turn up in any text
LEGIBLE = 3  # letters; with fewer, nothing was read
FOUND, ABSENT = 0.98, 0.02  # the claim's score


class Finding(NamedTuple):
    score: float
    box: list[float] | None  # of the line that is most like the quote


def find_writing(claim: Claim, lines: Sequence[Line]) -> Finding | None:
    """None if that cannot be told: only some of the words were read, or nothing was, or the quote may be a name."""
    words, read = _words(claim.predicate), ["".join(_words(line.text)) for line in lines]
    found = [word for word in words if _is_in(word, "".join(read))]
    if words and found == words:
        best = max(range(len(lines)), key=lambda place: fuzz.ratio("".join(words), read[place]))
        return Finding(FOUND, lines[best].box)
    seen = [word for line in lines for word in _words(line.text)]
    near = [word for word in words if word in found or any(fuzz.ratio(word, other) >= NEAR for other in seen)]
    is_readable = claim.is_main and "".join(words).isascii() and max(map(len, read), default=0) >= LEGIBLE
    return Finding(ABSENT, None) if is_readable and sum(map(len, near)) < FEW * sum(map(len, words)) else None


def _is_in(word: str, text: str) -> bool:
    """A number must be exact."""
    return word in text or (word.isalpha() and len(text) >= len(word) and fuzz.partial_ratio(word, text) >= ALIKE)


def _words(text: str) -> list[str]:
    """In lower case and without accents, which are often misread."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(letter))
    return re.findall(r"[^\W_]+", "".join(letters))
