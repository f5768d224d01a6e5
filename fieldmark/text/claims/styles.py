"""How a line of a caption is written: as sentences, as a list of tags, or as a product's title."""

import re
from itertools import groupby
from typing import Literal, NamedTuple

from fieldmark.text.claims.claim import Span
from fieldmark.text.claims.words import WORDS, colour_of, is_audience, is_size, is_style, number_of
from fieldmark.text.language import QUOTE

Style = Literal["sentences", "tag", "title", "aside"]  # an aside says nothing of what the photo shows

PIECE_END = re.compile(r"[,;|•#()\[\]{}]|\s[-–—]\s|:[\d.]+(?=\))")  # the last is a prompt's weight
TITLE_MARK = re.compile(r"\||\s[-–—]\s")
WORD = re.compile(r"[^\W_]+(?:['’&./-][^\W_]+)*(?:(?<=s)['’])?")
SENTENCES = re.compile(r"(.*[a-z]{3}[.!?])\s+(?=\w)")  # all but the last
# A file's name, a link, a heading, a field with no value, a prompt's negative, and a line with no word.
NO_CAPTION = re.compile(
    r"(https?://|www\.)\S+|\S+\.(jpe?g|png|gif|webp|tiff?|heic|bmp)|#+ .*|\*\*[^*]+\*\*:?|negative( prompt)?:.*"
    r"|[^:.]*:\W*(none|no|0|n/a)\W*|(?!.*[^\W\d_]{2}).*",
    re.IGNORECASE,
)
# A field's name, such as "2. **Setting:** ".
FIELD = re.compile(r"(?:\d+\.)?[^\w\"“']*(\w+( \w+){0,2}|[^:]*\b(description|caption)\b[^:]*)\**:\**(\s+|$)")
INCHES = re.compile(r"\d in\.")
FLAGS = re.compile(r"\s--[a-z]")  # as after a prompt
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
        return not (WORDS["prose"].isdisjoint(self.words) or self.words[0] == "by")

    @property
    def is_tag(self) -> bool:
        return not self.is_prose and (len(self.words) <= LONGEST_TAG or self.words[0] == "by")

    @property
    def is_aside(self) -> bool:
        """Such as "highly detailed" or "8k"."""
        is_part_of_a_sentence = self.words[0] in ("with", "in", "under")  # ", with soft lighting,"
        return self.is_tag and not is_part_of_a_sentence and (is_style(self.words[-1]) or self.words[0] == "trending")

    @property
    def is_colour(self) -> bool:
        return len(self.words) <= 3 and colour_of(self.words[-1].rpartition("/")[2]) is not None


def stretches(line: str) -> list[Stretch]:
    """A tag is a stretch of its own. A field's name and a prompt's flags are asides."""
    if NO_CAPTION.fullmatch(line):
        return [Stretch("aside", (0, len(line)))]
    field, flags = None if QUOTE.search(line) else FIELD.match(line), FLAGS.search(line)
    start = field.end() if field else 0
    text = line[start : flags.start() if flags else None].rstrip()
    found = [Stretch("aside", field.span(1))] if field else []
    found += _moved(_stretches(text), start) if text else []
    return found + ([Stretch("aside", (flags.start() + 1, len(line)))] if flags and flags.start() >= start else [])


def _stretches(line: str) -> list[Stretch]:
    whole, parts = (0, len(line)), pieces(line)
    if not parts or QUOTE.search(line):
        return [Stretch("sentences", whole)]
    if earlier := SENTENCES.match(line):
        last = line[earlier.end() :]
        if not any(part.is_aside for part in pieces(last)):
            return [Stretch("sentences", whole)]
        return [Stretch("sentences", earlier.span(1)), *_moved(_stretches(last), earlier.end())]
    if _is_title(line, parts):
        return [Stretch("title", whole)]
    tags = sum(part.is_tag for part in parts)
    is_marked = bool(re.search(r"#[^\W\d]", line)) or any(part.is_aside for part in parts)
    is_pair = tags == len(parts) == 2 and len(parts[1].words) <= 2
    is_list = not parts[0].is_prose and (is_pair or tags >= 3 * max(len(parts) - tags, 1))
    if not (is_marked or is_list):
        return [Stretch("sentences", whole)]
    found = []
    for is_tag, run in groupby(parts, key=lambda part: part.is_tag):
        spans = [part.span for part in run]
        found += (
            [Stretch("tag", span) for span in spans] if is_tag else [Stretch("sentences", (spans[0][0], spans[-1][1]))]
        )
    return found


def _moved(found: list[Stretch], by: int) -> list[Stretch]:
    return [Stretch(style, (start + by, end + by)) for style, (start, end) in found]


def pieces(line: str) -> list[Piece]:
    edges = [0, *(edge for mark in PIECE_END.finditer(line) for edge in mark.span()), len(line)]
    found = (list(WORD.finditer(line, start, end)) for start, end in zip(edges[::2], edges[1::2], strict=True))
    return [Piece((own[0].start(), own[-1].end()), [word[0].lower() for word in own]) for own in found if own]


def has_capitals(line: str) -> bool:
    """Whether it is in CAPITALS or Title Case."""
    words = re.findall(r"[^\W\d_]{4,}", line)
    return sum(word[0].isupper() for word in words) > 0.7 * len(words)


def _is_title(line: str, parts: list[Piece]) -> bool:
    name, words = parts[0].words, [word for part in parts for word in part.words]
    is_counted = name[0] == "no" or (name[0].isalpha() and number_of(name[0]) is not None)
    tells_a_scene = is_counted or not WORDS["scenes"].isdisjoint(name)
    if not WORDS["prose"].difference({"and"}).isdisjoint(name) or tells_a_scene or re.search("[#_]", line):
        return False
    has_size = any(is_size(word) and not word.isdigit() for word in words) or bool(INCHES.search(line))
    has_buyer = has_size or (is_audience(name[0]) and not name[0].isalpha())  # "kids' ball", and not "kids play ball"
    if len(parts) > 2 and not has_capitals(line):
        return len(name) > 1 and has_buyer
    has_variant = len(name) > 1 and any(part.is_colour for part in parts[1:])
    is_only_a_name = has_capitals(line) and len(name) > min(len(parts), 2) and {"with", "in"}.isdisjoint(name)
    return has_buyer or has_variant or is_only_a_name or bool(TITLE_MARK.search(line))
