"""Captions for photos that have none: the verifier names the subject's parts, and then the colour of each."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fieldmark.captions.claims.questions import COLOUR_WORDS
from fieldmark.encoders.verifiers.protocol import Question, View
from fieldmark.explain.mending import compose
from fieldmark.text.attribute_phrases import Phrase
from fieldmark.text.english import indefinite, is_plural, singular
from fieldmark.text.lexicon import Lexicon
from fieldmark.text.tagger import Tagger, tag

COLOURS_ASKED = 2  # of each photo's subject, to learn which parts have them
ANSWERS = 6  # taken from each open question
MAX_PARTS = 6
MIN_SHARE = 0.03  # of all answers' probability, for a part to be proposed
NOT_PARTS = frozenset({"middle", "inside", "outside", "left", "right", "front", "all", "none", "everything"})
MAX_SAMENESS = 0.9  # the share of photos in which a proposed part may have one colour, or that of the subject
PHRASES_PER_CAPTION = 3


def colour_question(part: str, subject: str) -> Question:
    whose = "" if part == subject else f" of the {subject}"
    return Question(f"what color {'are' if is_plural(part) else 'is'} the {part}{whose}?", COLOUR_WORDS)


def presence_question(part: str, subject: str) -> Question:
    return Question(f"does the {subject} have {indefinite(part)}?", thing=part)


def propose_parts(views: Iterable[View], lexicon: Lexicon, tagger: Tagger) -> list[str]:
    """The commonest answers to "what part of the flower is red?", each in the number in which it was given most."""
    answers: dict[str, float] = Counter()  # type: ignore[assignment]
    for view in views:
        (colours,) = view.choose([colour_question(lexicon.subject, lexicon.subject)])
        for colour in colours.topk(COLOURS_ASKED).indices.tolist():
            question = f"what part of the {lexicon.subject} is {COLOUR_WORDS[colour]}?"
            for answer, log_probability in view.answer([question], ANSWERS)[0].items():
                answers[answer] += math.exp(log_probability)

    wordings: dict[str, list[str]] = {}
    for noun in _part_names(sorted(answers, key=lambda answer: -answers[answer]), lexicon, tagger):
        wordings.setdefault(lexicon.part_names.get(noun, singular(noun)), []).append(noun)
    shares = {nouns[0]: sum(answers[noun] for noun in nouns) for nouns in wordings.values()}
    common = [noun for noun, share in shares.items() if share >= MIN_SHARE * sum(shares.values())]
    return sorted(common, key=lambda noun: -shares[noun])[:MAX_PARTS]


def telling_parts(parts: Sequence[str], colours: np.ndarray) -> list[str]:
    """Those worth naming. `parts` begins with the subject itself, and `colours` is (photos, parts, colours).

    A stem that is always green tells no classes apart, and the verifier says so even where none can be seen. So only
    parts whose colour varies are kept, but at least two. The subject is left out if a part repeats it, as petals do.
    """
    whole, *others = colours.argmax(axis=2).T
    answers = dict(zip(parts[1:], others, strict=True))
    sameness = {part: np.bincount(own).max() / len(own) for part, own in answers.items()}
    limit = max(MAX_SAMENESS, sorted(sameness.values())[1])
    kept = [part for part in answers if sameness[part] <= limit]
    is_repeated = any((answers[part] == whole).mean() > MAX_SAMENESS for part in kept)
    return kept if is_repeated else [parts[0], *kept]


def write_captions(colours: Mapping[str, Sequence[float]], lexicon: Lexicon, sure: float) -> list[str]:
    """From each part's probabilities of `COLOUR_WORDS`.

    The subject comes first, if it is among them. The first two are named, and any other that is `sure`.
    """
    found = []
    for part, probabilities in colours.items():
        by_name: dict[str, float] = Counter()  # type: ignore[assignment]
        for word, probability in zip(COLOUR_WORDS, probabilities, strict=True):
            by_name[lexicon.attribute_names.get(word, word)] += probability
        colour = max(by_name, key=by_name.__getitem__)
        found.append((by_name[colour], Phrase(f"{colour} {part}", part, (colour,))))
    ranked = sorted(found, key=lambda each: (each[1].part != lexicon.subject, -each[0]))
    phrases = [phrase for place, (probability, phrase) in enumerate(ranked) if place < 2 or probability >= sure]
    count = math.ceil(len(phrases) / PHRASES_PER_CAPTION)
    return [compose(tuple(phrases[start::count]), lexicon.subject) for start in range(count)]


def _part_names(answers: Sequence[str], lexicon: Lexicon, tagger: Tagger) -> list[str]:
    """Those that are one noun, and name neither the subject nor a place on it."""
    unwanted = {*NOT_PARTS, *lexicon.others, *lexicon.marks, *lexicon.attribute_names, *lexicon.whole, lexicon.subject}
    words = [answer for answer in answers if answer.isalpha() and unwanted.isdisjoint({answer, singular(answer)})]
    if tagger == "lexicon":
        return words
    tags = tag(tagger, [["the", word, "of", "the", lexicon.subject] for word in words])
    return [word for word, found in zip(words, tags, strict=True) if found[1].startswith("NN")]
