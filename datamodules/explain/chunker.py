"""Attribute phrases: `a red and black beak`, and `its wings are speckled`.

Each word gets a letter, from the lexicon or else from the tagger, and the paper's two patterns are regular expressions
over those letters.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from datamodules.text.english import singular
from datamodules.text.lexicon import COLOUR, Lexicon
from datamodules.text.tagger import Tagger, tag

# A attribute, S shade, N part, U another noun, M mark, F filler, X anything else, ? not in the lexicon, and:
GRAMMAR = {
    **{"and": "C", ",": "C", "is": "V", "are": "V", "that": "R", "which": "R", "with": "W", "of": "O", ".": "X"},
    **dict.fromkeys(("a", "an", "the", "its", "their", "his", "her"), "D"),
    **dict.fromkeys(("no", "not", "without"), "Z"),
}
LETTER_OF_TAG = {"JJ": "A", "JJR": "A", "NN": "U", "NNS": "U"}

ATTRIBUTES = r"S*A(?:C{0,2}S*A)*"
PART = r"(?:U?NM?|UM?|M)"
PREDICATE = re.compile(  # the belly and breast (of the bird) (that) are (a) white (with grey)
    rf"(?P<parts>(?:(?<![AM])(?:{PART}C{{1,2}})+)?{PART})(?:O[DX]?N)?R?VD?"
    rf"(?P<attributes>{ATTRIBUTES}(?![SA]*[NUM])(?:W{ATTRIBUTES}(?![CSA]*[NUM]))?)"
)
BEFORE_NOUN = re.compile(  # (long, dark) white belly (and breast)
    rf"(?P<denied>ZD?)?(?P<attributes>{ATTRIBUTES})(?:C?S+)?"
    rf"(?P<parts>{PART}(?:(?:C{{0,2}}N|C{{1,2}}U)M?(?!M?R?VD?[-SA]))*)"
)


class AttributeClaim(NamedTuple):
    """The smallest thing that a phrase says, by its words' main names: `gray bill` is (grey, beak)."""

    attribute: str
    part: str

    def is_colour(self, lexicon: Lexicon) -> bool:
        return lexicon.kinds.get(self.attribute) == COLOUR


class Phrase(NamedTuple):
    """An attribute phrase, A in the paper."""

    text: str
    part: str
    attributes: tuple[str, ...]

    @property
    def claims(self) -> list[AttributeClaim]:
        return [AttributeClaim(attribute, self.part) for attribute in self.attributes]

    def is_about(self, subject: str) -> bool:
        """Whether it describes the subject itself, as `red bird` does, and not one of its parts."""
        return self.text.endswith(f" {subject}")


Phrases = tuple[Phrase, ...]


def claims_in(captions: Sequence[Phrases]) -> set[AttributeClaim]:
    return {claim for caption in captions for phrase in caption for claim in phrase.claims}


def words_of(sentence: str) -> list[str]:
    text = re.sub(r"['’]s\b", "", sentence.lower())
    text = text.replace("&", " and ").rstrip(" .")
    return re.findall(r"[^\W\d_]+|[,.]", text)


class Chunker:
    def __init__(self, lexicon: Lexicon, tagger: Tagger) -> None:
        self.lexicon, self.tagger = lexicon, tagger
        self.letters = (
            dict.fromkeys(lexicon.others, "X")
            | dict.fromkeys(lexicon.fillers, "F")
            | dict.fromkeys(lexicon.shades, "S")
            | dict.fromkeys(lexicon.mark_names, "M")
            | dict.fromkeys(lexicon.attribute_names, "A")
            | dict.fromkeys(lexicon.part_names, "N")
            | GRAMMAR
        )

    def __call__(self, sentences: Sequence[str]) -> list[Phrases]:
        """Each sentence's phrases, in its order."""
        return [self._phrases(words, letters) for words, letters in self.lettered(sentences)]

    def lettered(self, sentences: Sequence[str]) -> list[tuple[list[str], str]]:
        """Each sentence's words less the fillers, with their letters. The tagger sees only those that need it."""
        worded = [self._joined(words_of(sentence)) for sentence in sentences]
        lettered = [[self.letters.get(word, "?") for word in words] for words in worded]
        unknown = [] if self.tagger == "lexicon" else [i for i, letters in enumerate(lettered) if "?" in letters]
        for i, tags in zip(unknown, tag(self.tagger, [worded[i] for i in unknown]), strict=True):
            both = zip(lettered[i], tags, strict=True)
            lettered[i] = [LETTER_OF_TAG.get(found, "X") if letter == "?" else letter for letter, found in both]
        return [
            ([word for word in words if self.letters.get(word) != "F"], "".join(letters).replace("F", ""))
            for words, letters in zip(worded, lettered, strict=True)
        ]

    def _joined(self, words: list[str]) -> list[str]:
        """`eye ring` is one word, if the lexicon has it."""
        joined: list[str] = []
        for word in words:
            if joined and f"{joined[-1]} {word}" in self.letters:
                joined[-1] += f" {word}"
            else:
                joined.append(word)
        return joined

    def _phrases(self, words: list[str], letters: str) -> Phrases:
        matches = list(PREDICATE.finditer(letters))
        for start, end in (match.span("attributes") for match in matches):
            letters = letters[:start] + "-" * (end - start) + letters[end:]  # so that no later noun takes them
        matches += [match for match in BEFORE_NOUN.finditer(letters) if not match["denied"]]
        matches.sort(key=lambda match: match.start("attributes"))
        return tuple(phrase for match in matches for phrase in self._each_part(words, match))

    def _each_part(self, words: list[str], match: re.Match[str]) -> Iterator[Phrase]:
        lexicon = self.lexicon
        described = words[slice(*match.span("attributes"))]
        named = [word for word, letter in zip(described, match["attributes"], strict=True) if letter == "A"]
        attributes = tuple(dict.fromkeys(lexicon.attribute_names.get(word, word) for word in named))
        adjectives = ["and" if word == "with" else word for word in described if word != ","]
        for found in re.compile(PART).finditer(match.string, *match.span("parts")):
            noun = words[slice(*found.span())]
            head = noun[max(found[0].find("N"), 0)]
            part = lexicon.part_names.get(head) or lexicon.mark_names.get(head) or singular(head)
            yield Phrase(" ".join(adjectives + noun), part, attributes)
