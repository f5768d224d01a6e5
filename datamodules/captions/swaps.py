"""False captions made by rule, so that a critic meets more wrong words than FOIL's few."""

import random
from collections.abc import Collection, Iterable

from datamodules.captions.chunker import Caption, replaced
from datamodules.captions.things import Things


def swapped(
    caption: Caption, said: Iterable[Caption], things: Things, rng: random.Random, barred: Collection[str] = ()
) -> Caption | None:
    """The caption with one listed noun changed for another of its group that no caption of the photo names."""
    named = {noun.name for other in said for phrase in other for noun in phrase.nouns}
    taken = set(barred).union(*(things.alike.get(name, ()) for name in named))
    options = {
        noun: [name for name in things.names if things.groups[name] == things.groups[noun.name] and name not in taken]
        for phrase in caption
        for noun in phrase.nouns
        if noun.name in things.groups and noun.name not in barred
    }
    if not (nouns := [noun for noun, names in options.items() if names]):
        return None
    noun = rng.choice(nouns)
    return replaced(caption, noun, rng.choice(options[noun]))


def recoloured(caption: Caption, things: Things, rng: random.Random) -> Caption | None:
    """The caption with one colour changed for one that it does not name."""
    colours = [word for phrase in caption for word in phrase.modifiers if word.name in things.colours]
    unused = [name for name in things.main_colours if name not in {things.colours[word.name] for word in colours}]
    return replaced(caption, rng.choice(colours), rng.choice(unused)) if colours and unused else None
