"""Noun phrases of general English, with their modifiers and compounds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from datamodules.captions.things import Things
from datamodules.io.errors import InputError
from datamodules.text.tagger import Tagger, tag

MAX_CHARACTERS, MAX_PHRASES = 10_000, 500

TOKEN = re.compile(r"n['’]t\b|['’]s\b|[^\W_]+?(?=n['’]t\b)|[^\W_]+(?:-[^\W_]+)*|[^\w\s]|\n", re.IGNORECASE)
# N noun, A adjective, G participle, D determiner, V verb, C and or a comma, R or, O of, Z negation, E end, X other
WORDS = {
    **dict.fromkeys(("no", "not", "n't", "n’t", "without", "neither", "lacks", "lacking", "missing", "never"), "Z"),
    **dict.fromkeys(("a", "an", "the", "any", "some", "his", "her", "its", "their", "'s", "’s"), "D"),
    **dict.fromkeys(("other", "many", "several", "few", "various", "next", "same", "multiple", "different"), "D"),
    **{"and": "C", ",": "C", "or": "R", "nor": "R", "of": "O"},
    **dict.fromkeys(".!?\n", "E"),
}
TAGS = {"NN": "N", "JJ": "A", "VBN": "G", "VBG": "G", "DT": "D", "CD": "D", "PRP$": "D", "VB": "V"}
TOWARDS = {f"{word} the" for word in ("at", "into", "to", "towards", "toward", "facing", "faces", "for", "from")}
NOUN_PHRASE = re.compile(r"(?P<modifiers>(?:(?:A|(?<=[DA])G)(?:C(?=A))?){0,8})(?P<nouns>N+)")
DENIED = re.compile(r"Z(?:[^NE]{0,5}?N+)(?:(?:C?RD?|C|OD?)A{0,4}N+)*")  # no cars, buses or a sign of life


class Word(NamedTuple):
    name: str  # in lower case, and singular if a noun; a compound such as `hot dog` is one word
    start: int  # in the caption
    end: int


class NounPhrase(NamedTuple):
    modifiers: tuple[Word, ...]
    nouns: tuple[Word, ...]  # those that a box can confirm; none if the caption denies them
    start: int
    end: int

    @property
    def query(self) -> str:
        return " ".join(word.name for word in self.modifiers + self.nouns)


Caption = tuple[NounPhrase, ...]


def judged(caption: Caption) -> Caption:
    return tuple(phrase for phrase in caption if phrase.nouns)


def replaced(caption: Caption, word: Word, name: str | None) -> Caption:
    """The caption with another name in place of a word, or with the word held out."""

    def swap(words: tuple[Word, ...]) -> tuple[Word, ...]:
        return tuple(old._replace(name=name or "") if old == word else old for old in words if name or old != word)

    return tuple(phrase._replace(modifiers=swap(phrase.modifiers), nouns=swap(phrase.nouns)) for phrase in caption)


class CaptionChunker:
    def __init__(self, things: Things, tagger: Tagger) -> None:
        self.things, self.tagger = things, tagger

    def __call__(self, captions: Sequence[str]) -> list[Caption]:
        if any(len(caption) > MAX_CHARACTERS for caption in captions):
            raise InputError(f"The caption has more than {MAX_CHARACTERS:,} characters. Split it.")
        tokens = [[Word(m[0].lower(), *m.span()) for m in TOKEN.finditer(caption)] for caption in captions]
        names = [[word.name for word in words] for words in tokens]
        tags = [[""] * len(words) for words in names] if self.tagger == "lexicon" else tag(self.tagger, names)
        return [self._phrases(*self._lettered(*both)) for both in zip(tokens, tags, strict=True)]

    def _lettered(self, tokens: list[Word], tags: list[str]) -> tuple[list[Word], str]:
        """The words with compounds joined, and a letter for each. The word lists overrule the tagger."""
        things, letters = self.things, ""
        words: list[Word] = []
        for word, found in zip(tokens, tags, strict=True):
            name = things.name(word.name)
            letter = WORDS.get(word.name) or TAGS.get(found) or TAGS.get(found[:2], "X")
            if words and things.name(compound := f"{words[-1].name} {word.name}") in things.alike:
                word, letter, letters = Word(compound, words.pop().start, word.end), "N", letters[:-1]
            elif word.name == "camera" and " ".join(before.name for before in words[-2:]) in TOWARDS:
                letter = "X"  # the one that took the photo
            elif word.name in things.colours:
                letter = "A"
            elif name in things.alike and (not found or letters[-1:] in ("D", "A", "O", "") or word.name == name):
                letter = "V" if letter == "V" and words and words[-1].name in ("to", "people", "they") else "N"
            elif found == "NNS" and letters[-1:] == "N" and name not in things.alike:
                letter = "V"  # `a giraffe stands`, which the tagger reads as stands for giraffes
            words.append(word)
            letters += letter
        for match in re.finditer(r"(?<=[DANOX])A(?!C?[AN]|GN)", letters):  # an orange, on its own, is a fruit
            if words[match.start()].name in things.alike and words[match.start() - 1].name not in ("in", "with"):
                letters = f"{letters[: match.start()]}N{letters[match.end() :]}"
        return words, letters

    def _phrases(self, words: list[Word], letters: str) -> Caption:
        denied = {place for match in DENIED.finditer(letters) for place in range(*match.span())}
        phrases = []
        for match in NOUN_PHRASE.finditer(letters):
            adjectives = [words[i] for i in range(*match.span("modifiers")) if letters[i] != "C"]
            nouns = [word._replace(name=self.things.name(word.name)) for word in words[slice(*match.span("nouns"))]]
            roles = ((), ()) if match.end() - 1 in denied else self._roles(adjectives, nouns)
            span = words[match.start()].start, words[match.end() - 1].end
            phrases.append(NounPhrase(*roles, *span))
        if len(phrases) > MAX_PHRASES:
            raise InputError(f"The caption has more than {MAX_PHRASES} phrases. Split it.")
        return tuple(phrases)

    def _roles(self, adjectives: list[Word], nouns: list[Word]) -> tuple[tuple[Word, ...], tuple[Word, ...]]:
        """Modifiers and things. Before the last noun only a listed one is a thing: `brick` in `brick house` is not."""
        *before, head = nouns
        listed = [word for word in before if word.name in self.things.alike]
        is_word = len(head.name) > 2 and head.name[0].isalpha() and not head.name.endswith("ing")
        if head.name not in self.things.alike and (head.name in self.things.unjudged or not is_word):
            return (), tuple(listed)  # the modifiers go unjudged with the noun that they describe
        materials = [word for word in before if word not in listed and word.name not in self.things.unjudged]
        return (*adjectives, *materials), (*listed, head)
