"""Pairs that are labelled both ways."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from datamodules.qa.pairs import Pair
from datamodules.qa.splits import plain_text


def conflicts(pairs: Sequence[Pair]) -> list[list[int]]:
    """The positions of identical pairs whose labels differ. Case and spacing make no difference."""
    plain, correct = cache(plain_text), np.array([bool(pair.label) for pair in pairs])
    # Copies share this number. It is quick to get, and leaves few answers to be compared word by word.
    rough = np.array([hash(plain(pair.question)) ^ pair.answer.casefold().count("e") for pair in pairs])
    copies = defaultdict(list)
    for position in np.isin(rough, np.intersect1d(rough[correct], rough[~correct])).nonzero()[0].tolist():
        copies[plain(pairs[position].question), plain_text(pairs[position].answer)].append(position)
    return [group for group in copies.values() if len(group) > 1 and len({pairs[i].label for i in group}) > 1]
