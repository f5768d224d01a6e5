"""The parser's word lists, and the forms of words that claims are put in."""

import re
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from fieldmark.text.english import singular

_LISTS = yaml.safe_load(Path(__file__).with_name("words.yaml").read_text("utf-8"))

COLOURS: dict[str, list[str]] = _LISTS.pop("colours")
NEAR_COLOURS: list[list[str]] = _LISTS.pop("near_colours")
NUMBERS: list[str] = _LISTS.pop("numbers")
NUMBER_WORDS = {word: number for number, word in (*enumerate(NUMBERS), *zip(count(20, 10), _LISTS.pop("tens")))}
MULTIPLES: dict[str, int] = _LISTS.pop("multiples")
WORDS = {name: frozenset(words) for name, words in _LISTS.items()}
PEOPLE = re.compile(r"(\d)\+?(girl|boy)s?|multiple[ _](girl|boy)s")  # in tags, they are of any age


def among(token: Any, *lists: str) -> bool:
    return any(token.lemma_.lower() in WORDS[name] or token.lower_ in WORDS[name] for name in lists)


def is_abstract(noun: Any) -> bool:
    return _is_abstract({noun.lemma_.lower(), noun.lower_})


def is_idea(noun: str) -> bool:
    """Whether a noun, with no sentence round it, names nothing that is in the photo."""
    forms = {noun, singular(noun), noun.rpartition("-")[2]}
    return _is_abstract(forms) or not forms.isdisjoint(WORDS["pictures"])


def _is_abstract(forms: set[str]) -> bool:
    by_ending = any(form.endswith(tuple(WORDS["abstract_endings"])) for form in forms)
    return (by_ending and forms.isdisjoint(WORDS["concrete"])) or bool(forms & (WORDS["abstract"] | WORDS["places"]))


def is_framing(phrase: str) -> bool:
    """Whether a noun phrase only leads to the next: "a photo", "a group", "the background"."""
    head = singular(re.split(r"[\s-]", phrase.lower())[-1])
    return any(head in WORDS[name] for name in ("pictures", "places", "groups", "measures"))


def is_style(word: str) -> bool:
    """Whether it says how the picture was made, or how well: `masterpiece`, `8k`, `35mm`, `1024x768`."""
    return word.rpartition("-")[2] in WORDS["styles"] or bool(re.fullmatch(r"\d+(k|p|mm|x\d+)|f/?\d[\d.]*", word))


def is_size(word: str) -> bool:
    """A size, a unit, or a code with digits: `XL`, `cm`, `3T`, `2-pack`."""
    is_coded = any(map(str.isdigit, word)) and not is_style(word) and not PEOPLE.fullmatch(word)
    return is_coded or word in WORDS["sizes"]


def is_audience(word: str) -> bool:
    """The `women's` of "women's dress"."""
    return re.sub("['’]", "", word) in WORDS["audiences"]


def colour_of(word: str) -> str | None:
    """The plain colour that a word names: `gray` for `silver`."""
    return next((colour for colour, others in COLOURS.items() if word == colour or word in others), None)


def number_of(words: str) -> int | None:
    """The number with which the words end: 24 for `about twenty-four`, and for `two dozen`."""
    number = None
    for word in re.split(r"[\s-]+", words):
        if word in MULTIPLES:
            number = (number or 1) * MULTIPLES[word]
        elif own := int(word) if re.fullmatch(r"[0-9]{1,3}", word) else NUMBER_WORDS.get(word):
            number = own + (number if number and number >= 20 else 0)
        else:
            number = None
    return number


def gerund(verb: str) -> str:
    """`sitting` for `sit`."""
    if verb.endswith("ie"):
        return f"{verb[:-2]}ying"
    if re.search(r".[^eoy]e$", verb):
        return f"{verb[:-1]}ing"
    doubles = re.fullmatch(r"(?:qu|[^aeiou])*[aeiou][^aeiouwxy]", verb)
    return f"{verb}{verb[-1] if doubles else ''}ing"
