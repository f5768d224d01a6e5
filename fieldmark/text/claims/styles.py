"""How a line of a caption is written: as sentences, as a list of tags, or as a product's title."""

import re
from typing import Literal, NamedTuple

from fieldmark.text.claims.claim import Span
from fieldmark.text.claims.words import WORDS, colour_of, is_audience, is_size, is_style, number_of
from fieldmark.text.language import QUOTE

Style = Literal["sentences", "tag", "title", "aside"]  # an aside says nothing of what the photo shows

PIECE_END = re.compile(r"[,;|•#()\[\]{}]|\s[-–—]\s|:[\d.]+(?=\))")  # the last is a prompt's weight
TITLE_MARK = re.compile(r"\||\s[-–—]\s")
WORD = re.compile(r"[^\W_]+(?:['’&./-][^\W_]+)*(?:(?<=s)['’])?")
FILE_OR_LINK = re.compile(r"(https?://|www\.)\S+|\S+\.(jpe?g|png|gif|webp|tiff?|heic|bmp)", re.IGNORECASE)
LONGEST_TAG = 4  # words


class Stretch(NamedTuple):
    style: Style
    span: Span  # in the line


class Piece(NamedTuple):
    """What stands between two commas or the like."""

    span: Span
    words: list[str]  # in lower case

    @property
    def is_prose(self) -> bool:
        return not WORDS["prose"].isdisjoint(self.words)

    @property
    def is_aside(self) -> bool:
        """Such as "highly detailed" or "8k"."""
        return not self.is_prose and (is_style(self.words[-1]) or self.words[0] == "trending")

    @property
    def is_colour(self) -> bool:
        return len(self.words) <= 3 and colour_of(self.words[-1].rpartition("/")[2]) is not None


def stretches(line: str) -> list[Stretch]:
    """A tag is a stretch of its own. A prompt is a sentence with tags after it."""
    whole, parts = (0, len(line)), pieces(line)
    if FILE_OR_LINK.fullmatch(line):
        return [Stretch("aside", whole)]
    if not parts or QUOTE.search(line) or re.search(r"[a-z]{3}[.!?]\s+\w", line):
        return [Stretch("sentences", whole)]
    if _is_title(line, parts):
        return [Stretch("title", whole)]
    first = len(parts)  # the first of the tags with which the line ends
    while first and not parts[first - 1].is_prose and len(parts[first - 1].words) <= LONGEST_TAG:
        first -= 1
    is_marked = "#" in line or any(part.is_aside for part in parts[first:])
    is_list = len(parts) - first >= 3 * max(first, 1) and not parts[0].is_prose
    if not (is_marked or is_list or (first == 0 and len(parts) == 2 and len(parts[1].words) <= 2)):
        return [Stretch("sentences", whole)]
    if parts[0].is_prose:
        before = [Stretch("sentences", (0, parts[first - 1].span[1]))]
    else:
        before = [Stretch("sentences" if _is_long(part) else "tag", part.span) for part in parts[:first]]
    return before + [Stretch("tag", part.span) for part in parts[first:]]


def pieces(line: str) -> list[Piece]:
    edges = [0, *(edge for mark in PIECE_END.finditer(line) for edge in mark.span()), len(line)]
    found = (list(WORD.finditer(line, start, end)) for start, end in zip(edges[::2], edges[1::2], strict=True))
    return [Piece((own[0].start(), own[-1].end()), [word[0].lower() for word in own]) for own in found if own]


def has_capitals(line: str) -> bool:
    """Whether it is in CAPITALS or Title Case."""
    words = re.findall(r"[^\W\d_]{4,}", line)
    return sum(word[0].isupper() for word in words) > 0.7 * len(words)


def _is_long(part: Piece) -> bool:
    return part.is_prose or len(part.words) > LONGEST_TAG


def _is_title(line: str, parts: list[Piece]) -> bool:
    name, words = parts[0].words, [word for part in parts for word in part.words]
    is_counted = name[0] == "no" or (name[0].isalpha() and number_of(name[0]) is not None)
    tells_a_scene = is_counted or not WORDS["scenes"].isdisjoint(name)
    if not WORDS["prose"].difference({"and"}).isdisjoint(name) or tells_a_scene or "#" in line:
        return False
    is_for_sale = TITLE_MARK.search(line) or any(map(is_size, words)) or is_audience(name[0])
    if len(parts) > 2 and not has_capitals(line):
        return len(name) > 1 and bool(is_for_sale)
    has_variant = len(name) > 1 and any(part.is_colour for part in parts[1:])
    return bool(is_for_sale) or has_variant or (has_capitals(line) and len(name) > min(len(parts), 2))
