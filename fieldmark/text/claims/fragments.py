"""Tags and product titles, read as claims. They have no grammar, so a parser would misread them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import NamedTuple

from fieldmark.text.claims.claim import Claim, Sentence, Span, Thing
from fieldmark.text.claims.styles import TITLE_MARK, WORD, pieces
from fieldmark.text.claims.words import PEOPLE, WORDS, colour_of, is_audience, is_idea, is_size, is_style
from fieldmark.text.english import indefinite, is_plural, plural, singular

Tags = Callable[[list[str]], list[str]]  # the part of speech of each word

SEXES = {"girl": "female", "boy": "male"}
ADJECTIVES = ("JJ", "JJR", "JJS", "VBN", "VBD")
LONGEST_BRAND = 2  # words
JOINED = len(" and ")


class Word(NamedTuple):
    text: str  # in lower case
    span: Span  # in the caption


def read_tag(caption: str, span: Span) -> Sentence:
    """One thing, with its colour or its absence. A tag on style or on what cannot be seen is not judged."""
    words, written = _words(caption, span), caption[slice(*span)]
    text = _text(words)
    if found := PEOPLE.fullmatch(text):
        name, number = SEXES[found[2] or found[3]], int(found[1] or 2)
        thing = _thing(name if number == 1 else plural(name), span)
        return Sentence(written, span, thing.indefinite, (Claim("object", thing.name, span, thing),), "tag")
    is_denied = len(words) > 1 and words[0].text == "no"
    words = [word for word in words[is_denied:-1] if not _is_unseen(word.text)] + words[-1:]
    head = next((word for word, following in pairwise(words) if following.text == "of"), words[-1]).text
    if _is_unseen(head) or is_idea(head) or words[0].text in {"by", *WORDS["scenes"]}:
        return unread(caption, span)
    colours = list(takewhile(lambda word: colour_of(word.text) or word.text in WORDS["shades"], words[:-1]))
    if is_denied or not any(colour_of(word.text) for word in colours):
        colours = []
    named = words[len(colours) :]
    thing = _thing(_text(named), span)
    there = Claim("object", thing.name, _span(named), thing)
    if is_denied:
        absence = Claim("negation", f"no {thing.name}", span, thing, denies=(there,))
        return Sentence(written, span, "", (absence,), "tag")
    return Sentence(written, span, _text(words), (*_colours(thing, colours), there), "tag")


def read_title(caption: str, span: Span, tags: Tags) -> Sentence:
    """The product, its colours, and the words before its name. The rest is for buyers, and need not be seen."""
    start, written = span[0], caption[slice(*span)]
    parts = [_words(caption, (start + part.span[0], start + part.span[1])) for part in pieces(written)]
    named = _naming_parts(caption, parts)
    if not (name := [word for part in named for word in _product(part)]):
        return unread(caption, span)
    texts = [word.text for word in name]
    adjectives = ["-" in text or tag in ADJECTIVES for text, tag in zip(texts, tags(texts), strict=True)]
    before = list(_pairs(name[:-1], adjectives))
    is_compound = bool(before) and not adjectives[-2] and (len(before[-1]) == 1 or is_idea(name[-1].text))
    own = name if len(named) > 1 else name[-1 - is_compound :]  # of two parts, either may be the brand
    thing = _thing(_text(own), _span(name))
    claims = [Claim("object", thing.name, _span(own), thing, is_main=True)]
    for words in _pairs(name[: -len(own)], adjectives):
        claims.append(Claim("attribute", f"{_text(words)} {thing.name}", _span(words), thing, _text(words)))
    said = [word for part in parts for word in (_before_preposition(part) if part in named else _variant(part))]
    colours = _last_run(list(_colours(thing, [word for word in said if word not in name])))
    for part in parts:
        if rest := part[max((place + 1 for place, word in enumerate(part) if word in said), default=0) :]:
            is_feature = part in named and rest[0].text == "with"
            claims += [replace(claim, is_main=is_feature) for claim in unread(caption, _span(rest)).claims]
    gist = " ".join([*(claim.predicate for claim in colours[:1]), _text(name)])
    claims = sorted(claims + colours, key=lambda claim: claim.span)
    return Sentence(written, span, gist if thing.plural else indefinite(gist), tuple(claims), "title")


def unread(caption: str, span: Span) -> Sentence:
    """A stretch that is listed, and not judged."""
    text = caption[slice(*span)]
    return Sentence(text, span, "", (Claim("object", " ".join(text.split()), span),))


def _naming_parts(caption: str, parts: Sequence[list[Word]]) -> list[list[Word]]:
    """The first that has a product's words. After a dash or a bar, also the next, unless the first is long."""
    first, *others = [part for part in parts if _product(part)] or [[]]
    if others and len(_product(first)) <= LONGEST_BRAND and len(_product(others[0])) > 1:
        return [first, others[0]] if TITLE_MARK.search(caption, first[-1].span[1], others[0][0].span[0]) else [first]
    return [first]


def _product(part: Sequence[Word]) -> list[Word]:
    """The words that say what is sold. The colours of "green tea" and "hand cream" are among them."""
    words = [word for word in _before_preposition(part) if not (_is_unseen(word.text) or is_audience(word.text))]
    kinds = {word for word, following in pairwise(words) if singular(following.text) in WORDS["named_by_colour"]}
    kinds |= {word for word in words[1:] if word.text in WORDS["coloured_things"]}
    colours = [_span(said) for said in _with_shades([word for word in words if word not in kinds])]
    return [word for word in words if word.text != "and" and not any(_within(word, span) for span in colours)]


def _before_preposition(part: Sequence[Word]) -> list[Word]:
    """All of "Top in Grey" and "30 in. Range", and the first word of "Top with Pockets" and "Top for Men"."""
    for place, word in enumerate(part):
        if word.text == "in" and ((place and part[place - 1].text[-1].isdigit()) or colour_of(part[-1].text)):
            continue
        if word.text in ("with", "for", "in", "by"):
            return [each for each in part[:place] if each.text != "in"]
    return [word for word in part if word.text != "in"]


def _variant(part: list[Word]) -> list[Word]:
    """The part, if it gives a colour: "Dusty Pink", "Dark Blue Denim"."""
    return part if any(colour_of(word.text) for word in (*part[:2], part[-1])) else []


def _last_run(colours: list[Claim]) -> list[Claim]:
    """Those that stand together, as in "Blue and White". An earlier one may be part of a brand."""
    gaps = [place for place in range(1, len(colours)) if colours[place].span[0] - colours[place - 1].span[1] > JOINED]
    return colours[max(gaps, default=0) :]


def _pairs(words: Sequence[Word], adjectives: Sequence[bool]) -> Iterator[list[Word]]:
    """One or two words at a time, so that "long sleeve" and "polka dot" stay together."""
    pair: list[Word] = []
    for word, is_adjective in zip(words, adjectives, strict=False):
        if len(pair) == 2 or (pair and (is_adjective or word.span[0] - pair[0].span[1] > 1)):
            yield pair
            pair = []
        pair.append(word)
    if pair:
        yield pair


def _colours(thing: Thing, words: Sequence[Word]) -> Iterator[Claim]:
    for said in _with_shades(words):
        yield Claim("attribute", f"{_text(said)} {thing.name}", _span(said), thing, _text(said))


def _with_shades(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Each colour, with any shade before it: "dark green"."""
    for place, word in enumerate(words):
        if colour_of(word.text):
            yield words[place - (place > 0 and words[place - 1].text in WORDS["shades"]) : place + 1]


def _is_unseen(word: str) -> bool:
    return is_style(word) or is_size(word) or word in WORDS["opinions"] or word in WORDS["selling"]


def _thing(name: str, span: Span) -> Thing:
    return Thing(name, indefinite(name), is_plural(name), span)


def _words(caption: str, span: Span) -> list[Word]:
    """A slash parts the colours of "Black/White"."""
    found = [each.span() for each in WORD.finditer(caption, *span)]
    spans = [each.span() for whole in found for each in re.compile(r"[^/]+").finditer(caption, *whole)]
    return [Word(caption[slice(*each)].lower(), each) for each in spans]


def _within(word: Word, span: Span) -> bool:
    return span[0] <= word.span[0] < span[1]


def _text(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)


def _span(words: Sequence[Word]) -> Span:
    return words[0].span[0], words[-1].span[1]
