"""The parser's word lists, and the forms of words that claims are put in."""

import re
from pathlib import Path
from typing import Any

import yaml

_LISTS = yaml.safe_load(Path(__file__).with_name("words.yaml").read_text("utf-8"))

COLOURS: dict[str, list[str]] = _LISTS.pop("colours")
NEAR_COLOURS: list[list[str]] = _LISTS.pop("near_colours")
NUMBERS: list[str] = _LISTS.pop("numbers")
WORDS = {name: frozenset(words) for name, words in _LISTS.items()}


def among(token: Any, *lists: str) -> bool:
    return any(token.lemma_.lower() in WORDS[name] or token.lower_ in WORDS[name] for name in lists)


def is_abstract(noun: Any) -> bool:
    by_ending = noun.lemma_.lower().endswith(tuple(WORDS["abstract_endings"])) and not among(noun, "concrete")
    return by_ending or among(noun, "abstract", "places")


def colour_of(word: str) -> str | None:
    """The plain colour that a word names: `gray` for `silver`."""
    return next((colour for colour, others in COLOURS.items() if word == colour or word in others), None)


def number_of(word: str) -> int | None:
    return int(word) if re.fullmatch(r"[0-9]{1,2}", word) else NUMBERS.index(word) if word in NUMBERS else None


def gerund(verb: str) -> str:
    """`sitting` for `sit`."""
    if verb.endswith("ie"):
        return f"{verb[:-2]}ying"
    if re.search(r".[^eoy]e$", verb):
        return f"{verb[:-1]}ing"
    doubles = re.fullmatch(r"(?:qu|[^aeiou])*[aeiou][^aeiouwxy]", verb)
    return f"{verb}{verb[-1] if doubles else ''}ing"
