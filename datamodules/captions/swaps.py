"""False captions made by rule, so that a critic meets more wrong words than FOIL's few."""

import random
from collections.abc import Collection, Iterable

from datamodules.captions.chunker import Caption, Word, replaced
from datamodules.captions.things import Things


def swapped(
    caption: Caption, said: Iterable[Caption], things: Things, rng: random.Random, barred: Collection[str] = ()
) -> Caption | None:
    """The caption with a thing that no caption of the photo names, in place of one of its nouns or beside it."""
    named = {noun.name for other in said for phrase in other for noun in phrase.nouns}
    taken = things.covered_by(named).union(barred)
    nouns = [
        noun for phrase in caption for noun in phrase.nouns if noun.name in things.groups and noun.name not in barred
    ]
    if not nouns:
        return None
    noun, free = rng.choice(nouns), [name for name in things.names if name not in taken]
    near = [name for name in free if things.groups[name] == things.groups[noun.name]]
    name = rng.choice(near if near and rng.random() < 0.7 else free)
    if rng.random() < 0.5:
        return replaced(caption, noun, name)
    return (*caption, caption[-1]._replace(modifiers=(), nouns=(Word(name, -1, -1),)))


def recoloured(caption: Caption, things: Things, rng: random.Random) -> Caption | None:
    """The caption with one colour changed for one that it does not name."""
    colours = [word for phrase in caption for word in phrase.modifiers if word.name in things.colours]
    unused = [name for name in things.main_colours if name not in {things.colours[word.name] for word in colours}]
    return replaced(caption, rng.choice(colours), rng.choice(unused)) if colours and unused else None
