"""Attribute phrases, such as `a red and black beak`: finding them, changing one word, and drafting their lexicon.

Each word gets a letter, from the lexicon or else from the tagger, and the paper's two patterns are regular expressions
over those letters.
"""

import random
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from fieldmark.text.english import singular
from fieldmark.text.lexicon import COLOUR, Lexicon
from fieldmark.text.tagger import Tagger, tag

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

# For drafting a lexicon. Without a tagger a new word is `?`, and only its place says that it is a part.
PART_TAGS = re.compile(r"(?<=A)[U?]|[U?](?=R?VD?S*A)")
ADJECTIVE = re.compile(r"A(?=[CSA]{0,8}[NUM])")

TRIES = 20  # for each flipped caption
PART_FLIPS = 0.25  # the fraction of the tries that change the part, and not the attribute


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
    """Finds the attribute phrases of sentences."""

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


def flipped_captions(
    captions: Sequence[Phrases], lexicon: Lexicon, count: int, seed: int
) -> list[tuple[Phrases, Phrases]]:
    """Up to `count` different (true, flipped) pairs from one photo's captions. No caption makes a flipped claim."""
    rng = random.Random(seed)
    mentioned = claims_in(captions)
    usable = [caption for caption in captions if caption]
    pairs: dict[tuple[Phrases, Phrases], None] = {}
    for turn in range(count * TRIES if usable else 0):
        true = usable[turn % len(usable)]
        at = rng.randrange(len(true))
        flip = _other_parts if rng.random() < PART_FLIPS else _other_words
        flips = list(flip(true[at], lexicon, mentioned))
        if flips:
            pairs[true, (*true[:at], rng.choice(flips), *true[at + 1 :])] = None
        if len(pairs) == count:
            break
    return list(pairs)


def _other_words(phrase: Phrase, lexicon: Lexicon, mentioned: Collection[AttributeClaim]) -> Iterator[Phrase]:
    for old in phrase.attributes:
        for new in lexicon.rivals(old):
            if AttributeClaim(new, phrase.part) not in mentioned:
                words = [new if lexicon.attribute_names.get(word) == old else word for word in phrase.text.split()]
                attributes = tuple(new if name == old else name for name in phrase.attributes)
                yield Phrase(" ".join(words), phrase.part, attributes)


def _other_parts(phrase: Phrase, lexicon: Lexicon, mentioned: Collection[AttributeClaim]) -> Iterator[Phrase]:
    """Move the attributes only to a part that a caption describes otherwise. An unmentioned part may have them."""
    for part in sorted({claim.part for claim in mentioned}):
        unmentioned = not any(AttributeClaim(name, part) in mentioned for name in phrase.attributes)
        rivals = [rival for name in phrase.attributes for rival in lexicon.rivals(name)]
        if unmentioned and any(AttributeClaim(rival, part) in mentioned for rival in rivals):
            yield Phrase(" ".join([*phrase.attributes, part]), part, phrase.attributes)


def draft_lexicon(base: Lexicon, captions: Sequence[str], tagger: Tagger) -> Lexicon:
    """`base`, with the parts and the adjectives that the captions use more than once."""
    chunker = Chunker(base, tagger)
    sentences = chunker.lettered(captions)

    def new(pattern: re.Pattern[str]) -> list[str]:
        return [
            words[match.start()]
            for words, letters in sentences
            for match in pattern.finditer(letters)
            if words[match.start()] not in chunker.letters
        ]

    parts, adjectives = Counter(map(singular, new(PART_TAGS))), Counter(new(ADJECTIVE))
    return base.plus(
        {
            "parts": {word: [] for word, count in parts.most_common() if count > max(1, adjectives[word])},
            "attributes": {
                "other": {word: [] for word, count in adjectives.most_common() if count > max(1, parts[word])}
            },
        }
    )
