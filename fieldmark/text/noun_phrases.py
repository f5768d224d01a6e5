"""Noun phrases of general English: finding them in a caption, correcting a word, and making up a wrong one."""

import random
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from fieldmark.io.caption_files.rows import checked_caption
from fieldmark.io.errors import InputError
from fieldmark.text.english import ONLY_PLURAL, UNCHANGING, UNCOUNTED, article, is_plural, plural, singular
from fieldmark.text.objects import ObjectLexicon
from fieldmark.text.tagger import Tagger, tag

MAX_PHRASES = 500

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
LONE_ADJECTIVE = re.compile(r"(?<=[DANOX])A(?!C?[AN]|GN)")
SENTENCE = re.compile(r"\S.*?(?:[.!?]+[\"”’)]*(?=\s|$)|(?<=\S)(?=[^\S\n]*$))", re.MULTILINE)

SEVERAL = re.compile(
    r"\b(two|three|four|five|six|\d+|several|many|some|few|these|those|of)\s+(\w+\s+)?$", re.IGNORECASE
)
ONE = re.compile(r"\b(an?|one|this|that)\s+(\w+\s+){0,2}$", re.IGNORECASE)
ARTICLE = re.compile(r"\b(an?)(?=\s+$)", re.IGNORECASE)

FROM_SAME_GROUP = 0.7  # the chance that the wrong object is of the right one's kind


class Word(NamedTuple):
    name: str  # in lower case, and singular if a noun; a compound such as `hot dog` is one word
    start: int  # in the caption
    end: int


class NounPhrase(NamedTuple):
    modifiers: tuple[Word, ...]
    nouns: tuple[Word, ...]  # those that a box can confirm; none if the caption denies them
    start: int
    end: int
    denied: bool = False

    @property
    def query(self) -> str:
        return " ".join(word.name for word in self.modifiers + self.nouns)


Caption = tuple[NounPhrase, ...]


def judged(caption: Caption) -> Caption:
    """The phrases that a box can confirm."""
    return tuple(phrase for phrase in caption if phrase.nouns)


def replaced(caption: Caption, word: Word, name: str | None) -> Caption:
    """The caption with another name in place of a word, or with the word held out."""

    def changed(words: tuple[Word, ...]) -> tuple[Word, ...]:
        if name is None:
            return tuple(old for old in words if old != word)
        return tuple(old._replace(name=name) if old == word else old for old in words)

    return tuple(p._replace(modifiers=changed(p.modifiers), nouns=changed(p.nouns)) for p in caption)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in SENTENCE.finditer(text)]


class CaptionChunker:
    """Writes each word as a letter for its part of speech, and finds phrases as patterns of those letters."""

    def __init__(self, lexicon: ObjectLexicon, tagger: Tagger) -> None:
        self.lexicon, self.tagger = lexicon, tagger

    def __call__(self, captions: Sequence[str]) -> list[Caption]:
        tokens = [_tokens(checked_caption(caption)) for caption in captions]
        if self.tagger == "lexicon":
            tags = [[""] * len(words) for words in tokens]
        else:
            tags = tag(self.tagger, [[word.name for word in words] for words in tokens])
        chunked = []
        for own_tokens, own_tags in zip(tokens, tags, strict=True):
            words, letters = self._parts_of_speech(own_tokens, own_tags)
            chunked.append(self._phrases(words, letters))
        return chunked

    def _parts_of_speech(self, tokens: list[Word], tags: list[str]) -> tuple[list[Word], str]:
        """The words with compounds joined, and a letter for each."""
        words: list[Word] = []
        letters: list[str] = []
        for word, found in zip(tokens, tags, strict=True):
            if words and self.lexicon.lemma(compound := f"{words[-1].name} {word.name}") in self.lexicon:
                words[-1] = Word(compound, words[-1].start, word.end)
                letters[-1] = "N"
            else:
                letters.append(self._letter(word, found, words[-2:], letters[-1] if letters else ""))
                words.append(word)
        for match in LONE_ADJECTIVE.finditer("".join(letters)):  # an orange, on its own, is a fruit
            place = match.start()
            if words[place].name in self.lexicon and words[place - 1].name not in ("in", "with"):
                letters[place] = "N"
        return words, "".join(letters)

    def _letter(self, word: Word, found: str, before: list[Word], last_letter: str) -> str:
        """The lexicon overrules the tag that the tagger `found`."""
        lemma = self.lexicon.lemma(word.name)
        letter = WORDS.get(word.name) or TAGS.get(found) or TAGS.get(found[:2], "X")
        if word.name == "camera" and " ".join(other.name for other in before) in TOWARDS:
            return "X"  # the one that took the photo
        if word.name in self.lexicon.colours:
            return "A"
        if lemma in self.lexicon:
            may_be_noun = not found or last_letter in ("D", "A", "O", "") or word.name == lemma
            is_verb = letter == "V" and bool(before) and before[-1].name in ("to", "people", "they")
            return "N" if may_be_noun and not is_verb else letter
        if found == "NNS" and last_letter == "N":
            return "V"  # `a giraffe stands`, which the tagger reads as stands for giraffes
        return letter

    def _phrases(self, words: list[Word], letters: str) -> Caption:
        denied = {place for match in DENIED.finditer(letters) for place in range(*match.span())}
        phrases = []
        for match in NOUN_PHRASE.finditer(letters):
            first, last = match.start(), match.end() - 1
            start, end = words[first].start, words[last].end
            if last in denied:
                phrases.append(NounPhrase((), (), start, end, denied=True))
                continue
            adjectives = [words[i] for i in range(*match.span("modifiers")) if letters[i] != "C"]
            nouns = [words[i]._replace(name=self.lexicon.lemma(words[i].name)) for i in range(*match.span("nouns"))]
            modifiers, objects = self._roles(adjectives, nouns)
            phrases.append(NounPhrase(modifiers, objects, start, end))
        if len(phrases) > MAX_PHRASES:
            raise InputError(f"The caption has more than {MAX_PHRASES} phrases. Split it.")
        return tuple(phrases)

    def _roles(self, adjectives: list[Word], nouns: list[Word]) -> tuple[tuple[Word, ...], tuple[Word, ...]]:
        """Modifiers and objects. Before the last noun only a listed one is an object: not `brick` in `brick house`."""
        *before, head = nouns
        listed = [word for word in before if word.name in self.lexicon]
        is_word = len(head.name) > 2 and head.name[0].isalpha() and not head.name.endswith("ing")
        if head.name not in self.lexicon and (head.name in self.lexicon.unjudged or not is_word):
            return (), tuple(listed)  # the modifiers go unjudged with the noun that they describe
        materials = [word for word in before if word not in listed and word.name not in self.lexicon.unjudged]
        return (*adjectives, *materials), (*listed, head)


def _tokens(caption: str) -> list[Word]:
    return [Word(match[0].lower(), match.start(), match.end()) for match in TOKEN.finditer(caption)]


def inflected(caption: str, word: Word, name: str) -> str:
    """`name` as it would be written in the word's place."""
    before, old, after = caption[: word.start], caption[word.start : word.end], caption[word.end :]
    if word.name in UNCHANGING | UNCOUNTED | ONLY_PLURAL:  # its form does not tell its number
        many = not ONE.search(before) and bool(SEVERAL.search(before) or re.match(r"\s+(are|were)\b", after))
    else:
        many = is_plural(old.lower()) and not (ONE.search(before) and ARTICLE.search(before))
    new = plural(name) if many else singular(name)
    if old.isupper() and caption.isupper():
        return new.upper()
    if new == "tv":
        return "TV"
    starts_sentence = not before.strip() or before.rstrip()[-1] in ".!?"
    capitalised = old[0].isupper() and (starts_sentence or not old.isupper())
    return new[0].upper() + new[1:] if capitalised else new


def rewritten(caption: str, changes: Mapping[Word, str]) -> str:
    """The caption with a new name for each of some words."""
    for word in sorted(changes, key=lambda word: -word.start):
        new = inflected(caption, word, changes[word])
        before = caption[: word.start]
        if found := ARTICLE.search(before):
            right = "a pair of" if new.lower() in ONLY_PLURAL else article(new)
            right = right.upper() if caption.isupper() else found[1][0] + right[1:]
            before = before[: found.start()] + right + before[found.end() :]
        caption = before + new + caption[word.end :]
    return caption


def with_wrong_object(
    caption: Caption,
    true_captions: Iterable[Caption],
    lexicon: ObjectLexicon,
    rng: random.Random,
    barred: Collection[str] = (),
) -> Caption | None:
    """The caption with an object that none of the photo's `true_captions` names, in place of a noun or added.

    A `barred` name is neither put in nor taken out. None if the caption has no listed noun to change.
    """
    nouns = [noun for noun in _nouns(caption) if noun.name in lexicon.groups and noun.name not in barred]
    if not nouns:
        return None
    noun = rng.choice(nouns)
    present = lexicon.with_synonyms(word.name for other in true_captions for word in _nouns(other))
    absent = [name for name in lexicon.names if name not in present and name not in barred]
    same_group = [name for name in absent if lexicon.groups[name] == lexicon.groups[noun.name]]
    name = rng.choice(same_group if same_group and rng.random() < FROM_SAME_GROUP else absent)
    if rng.random() < 0.5:
        return replaced(caption, noun, name)
    return (*caption, NounPhrase(modifiers=(), nouns=(Word(name, -1, -1),), start=-1, end=-1))


def with_wrong_colour(caption: Caption, lexicon: ObjectLexicon, rng: random.Random) -> Caption | None:
    """The caption with one colour changed for one that it does not name."""
    colours = [word for phrase in caption for word in phrase.modifiers if word.name in lexicon.colours]
    named = {lexicon.colours[word.name] for word in colours}
    unused = [name for name in lexicon.main_colours if name not in named]
    if not colours or not unused:
        return None
    return replaced(caption, rng.choice(colours), rng.choice(unused))


def _nouns(caption: Caption) -> list[Word]:
    return [noun for phrase in caption for noun in phrase.nouns]
