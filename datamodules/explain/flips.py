"""Hard negatives: a true caption with one colour, size or part changed."""

import random
from collections.abc import Collection, Iterator, Sequence

from datamodules.explain.chunker import Phrase, Phrases, said_in
from datamodules.text.lexicon import Claim, Lexicon

TRIES = 20  # for each negative


def flipped_captions(
    captions: Sequence[Phrases], lexicon: Lexicon, count: int, seed: int
) -> list[tuple[Phrases, Phrases]]:
    """Up to `count` different (true, flipped) pairs from one photo's captions. No flip is said by any of them."""
    rng = random.Random(seed)
    said = said_in(captions)
    usable = [caption for caption in captions if caption]
    pairs: dict[tuple[Phrases, Phrases], None] = {}
    for turn in range(count * TRIES if usable else 0):
        true = usable[turn % len(usable)]
        at = rng.randrange(len(true))
        moved = rng.random() < 0.25
        flips = list(_other_parts(true[at], lexicon, said) if moved else _other_words(true[at], lexicon, said))
        if flips:
            pairs[true, (*true[:at], rng.choice(flips), *true[at + 1 :])] = None
        if len(pairs) == count:
            break
    return list(pairs)


def _other_words(phrase: Phrase, lexicon: Lexicon, said: Collection[Claim]) -> Iterator[Phrase]:
    for old in phrase.attributes:
        for new in lexicon.rivals(old):
            if Claim(new, phrase.part) not in said:
                words = [new if lexicon.attribute_names.get(word) == old else word for word in phrase.text.split()]
                attributes = tuple(new if name == old else name for name in phrase.attributes)
                yield Phrase(" ".join(words), phrase.part, attributes)


def _other_parts(phrase: Phrase, lexicon: Lexicon, said: Collection[Claim]) -> Iterator[Phrase]:
    """Only to a part that is known to be otherwise: a black bird's throat is black, though nobody says so."""
    for part in sorted({claim.part for claim in said}):
        unsaid = not any(Claim(name, part) in said for name in phrase.attributes)
        if unsaid and any(Claim(rival, part) in said for name in phrase.attributes for rival in lexicon.rivals(name)):
            yield Phrase(" ".join([*phrase.attributes, part]), part, phrase.attributes)
