"""False captions made by rule, so that a critic meets more wrong words than FOIL's few."""

import random
from collections.abc import Collection, Iterable

from datamodules.captions.chunker import Caption, NounPhrase, Word, replaced
from datamodules.captions.objects import ObjectLexicon

FROM_SAME_GROUP = 0.7  # the chance that the wrong object is of the right one's kind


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
