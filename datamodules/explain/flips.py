"""Hard negatives: a true caption with one colour, size or part changed."""

import random
from collections.abc import Collection, Iterator, Sequence

from datamodules.explain.chunker import AttributeClaim, Phrase, Phrases, claims_in
from datamodules.text.lexicon import Lexicon

TRIES = 20  # for each negative
PART_FLIPS = 0.25  # the fraction of the tries that change the part, and not the attribute


def flipped_captions(
    captions: Sequence[Phrases], lexicon: Lexicon, count: int, seed: int
) -> list[tuple[Phrases, Phrases]]:
    """Up to `count` different (true, flipped) pairs from one photo's captions. None of them mentions a flip."""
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
    """Only to a part that is known to be otherwise: a black bird's throat is black, though nobody says so."""
    for part in sorted({claim.part for claim in mentioned}):
        unmentioned = not any(AttributeClaim(name, part) in mentioned for name in phrase.attributes)
        rivals = [rival for name in phrase.attributes for rival in lexicon.rivals(name)]
        if unmentioned and any(AttributeClaim(rival, part) in mentioned for rival in rivals):
            yield Phrase(" ".join([*phrase.attributes, part]), part, phrase.attributes)
