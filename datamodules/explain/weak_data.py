"""Data that can be trained on, but whose scores would mislead."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from datamodules.explain.chunker import words_of
from datamodules.explain.examples import Example

FEW_TEST_PHOTOS = 30
REPEATED = 0.7  # the share of photos whose captions are their class's commonest
MIN_CLASS = 3  # captioned photos, below which a class says nothing of variety


def weaknesses(train: Sequence[Example], test: Sequence[Example]) -> Iterator[str]:
    yield from repeated_captions(train)
    if len(test) < FEW_TEST_PHOTOS:
        yield f"The test split has only {len(test)} photos, so one photo moves a score by {1 / len(test):.2f}."


def repeated_captions(examples: Sequence[Example]) -> Iterator[str]:
    classes: dict[str, Counter[frozenset[tuple[str, ...]]]] = defaultdict(Counter)
    for example in examples:
        if example.captions:
            classes[example.label][frozenset(tuple(words_of(caption)) for caption in example.captions)] += 1
    counted = [counts for counts in classes.values() if counts.total() >= MIN_CLASS]
    photos, repeats = sum(counts.total() for counts in counted), sum(max(counts.values()) for counts in counted)
    if counted and repeats > REPEATED * photos:
        yield (
            f"Captions hardly vary within a class: {repeats:,} of {photos:,} training photos have their class's "
            "commonest. CNP and CS will then be high whether or not the photo is looked at."
        )
