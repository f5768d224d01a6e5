"""Mending typing errors towards the words of a model's own rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

WORD = re.compile(r"(?<![\w@/#])[^\W\d_]+(?:['’][^\W\d_]+)?(?![\w@/])")  # and no part of a code or an address
LENGTHS = range(3, 25)  # of the words that are mended
# A negation must not be mended into another word, as `wont` would be into `want`.
NEGATIONS = (
    "do",
    "does",
    "did",
    "is",
    "are",
    "was",
    "were",
    "has",
    "have",
    "had",
    "wo",
    "ca",
    "could",
    "would",
    "should",
)
SHORT_FORMS = {f"{verb}nt": f"{verb}n't" for verb in NEGATIONS} | {"dnt": "don't", "plz": "please", "pls": "please"}
ENGLISH = 50_000  # words; a larger vocabulary is multilingual, and has a near word for anything
TWO_EDITS = 7  # letters; a shorter word is mended by one edit only


class _Usage(NamedTuple):
    words: Counter[str]
    pairs: set[tuple[str, str]]  # of neighbours; a text begins and ends with ""

    def plus(self, texts: Iterable[str]) -> "_Usage":
        words, pairs = self.words.copy(), self.pairs.copy()
        for text in texts:
            words.update(own := list(map(_plain, WORD.findall(text))))
            pairs.update(pairwise(["", *own, ""]))
        return _Usage(words, pairs)


class _Vocabulary:
    def __init__(self, words: Callable[[], Sequence[str]]) -> None:
        self._words = words

    @cached_property
    def is_known(self) -> set[str]:
        return set(self._words())

    @cached_property
    def by_initial(self) -> dict[str, list[str]]:
        """The encoder's words that a typo may be mended into. It must have their first letter."""
        words = self._words() if len(self.is_known) < ENGLISH else []
        return {initial: list(own) for initial, own in groupby(sorted(words, key=itemgetter(0)), itemgetter(0))}


class Speller:
    """A word is mended if neither the rows nor the encoder have it, or if the rows' word fits both its neighbours.

    Args:
        texts: The rows.
        vocabulary: Gives the encoder's words, the commonest first. It is called on first need.
        more: A few further texts, which count as rows.
        earlier: A speller with the same vocabulary. If its rows begin these, they are not read again.
    """

    def __init__(
        self,
        texts: Sequence[str],
        vocabulary: Callable[[], Sequence[str]],
        more: Iterable[str] = (),
        earlier: "Speller | None" = None,
    ) -> None:
        self._vocabulary: _Vocabulary = earlier._vocabulary if earlier else _Vocabulary(vocabulary)
        self._texts: list[str] = list(texts)
        if earlier and self._texts[: len(earlier._texts)] == earlier._texts:
            self._usage: _Usage = earlier._usage.plus(texts[len(earlier._texts) :])
        else:
            self._usage = _Usage(Counter(), set()).plus(texts)
        words, self._pairs = self._usage.plus(more)
        self._own = [word for word, _ in words.most_common()]
        self._is_own = set(self._own)

    def __call__(self, text: str) -> str:
        found = list(WORD.finditer(text))
        words = ["", *(_plain(match[0]) for match in found), ""]
        pieces, end = [], 0
        for match, before, word, after in zip(found, words, words[1:], words[2:], strict=False):
            is_name = bool(before) and match[0].istitle()
            if word not in self._is_own and (
                mended := SHORT_FORMS.get(word) or self._mended(before, word, after, is_name)
            ):
                pieces += [text[end : match.start()], mended]
                end = match.end()
        return "".join([*pieces, text[end:]])

    def _mended(self, before: str, word: str, after: str, is_name: bool) -> str | None:
        def fit(other: str) -> int:
            return ((before, other) in self._pairs) + ((other, after) in self._pairs)

        if len(word) not in LENGTHS or word == word.upper() or "'" in word:  # a script with no case has no spaces
            return None
        near = _within(word, self._own, 1)
        if not self._vocabulary.is_known.isdisjoint(_stems(word)):
            slips = [
                other for other in near if fit(other) == 2 and (len(other) != len(word) or set(other) == set(word))
            ]
            return next(iter(slips), None)
        if not is_name:
            near = (
                near
                or _within(word, self._vocabulary.by_initial.get(word[0], []), 1)
                or _within(word, self._own, 1 + (len(word) >= TWO_EDITS))
            )
        return max(near, key=fit, default=None)


def _plain(word: str) -> str:
    return word.lower().replace("’", "'")


def _stems(word: str) -> set[str]:
    """The word, and what it may be a form of: `clone` of `cloned`, or `block` of `unblocked`."""
    forms = {
        word,
        *(word.removesuffix(ending) + e for ending in ("ed", "ing") for e in ("", "e") if word.endswith(ending)),
    }
    forms |= {word.removesuffix("s")} if not word.endswith("ss") else set()
    return {own for form in forms for own in (form, form.removeprefix("un")) if len(own) > 3 or own == word}


def _within(word: str, words: Sequence[str], edits: int) -> list[str]:
    """In the order of `words`. Swapping two neighbouring letters is one edit."""
    from rapidfuzz import distance, process

    found = process.extract(word, words, scorer=distance.OSA.distance, score_cutoff=edits, limit=None)
    return [other for other, _, _ in found]
