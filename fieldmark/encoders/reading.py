"""What an encoder could not read of a text, and what is then said. It needs only NumPy."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from tokenizers import Encoding

from fieldmark.io.errors import InputError

log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
OTHER_ENCODER = f"For other languages, and for emoji, train with encoder.name={MULTILINGUAL}."
UNREADABLE = f"the encoder cannot read it, since its vocabulary lacks most of the characters. {OTHER_ENCODER}"


def is_unreadable(text: str, encoding: Encoding, unknown: int | None, side: int = 0) -> bool:
    """Whether most of its characters became the unknown token, or none became a token. All such texts look alike.

    `side` is the text's place in a pair. Every vocabulary can spell a text in ASCII.
    """
    if text.isascii():
        return False
    read = lost = 0
    for own, token, (start, end) in zip(encoding.sequence_ids, encoding.ids, encoding.offsets, strict=True):
        if own == side:
            is_lost = token == unknown and not text[start:end].isascii()
            read, lost = read + (end - start) * (not is_lost), lost + (end - start) * is_lost
    return lost >= read


def spelt_out_share(text: str, encoding: Encoding) -> float:
    """How much of a text lies in words that the vocabulary lacks, and so spells out in pieces."""
    words = defaultdict(list)
    for word, (start, end) in zip(encoding.word_ids, encoding.offsets, strict=True):
        if text[start:end].isalpha():
            words[word].append(text[start:end])
    letters = spelt_out = 0
    for first, *rest in words.values():
        letters += (own := len(first) + sum(map(len, rest)))
        spelt_out += own * (bool(rest) or (own == 1 and not first.isascii()))
    return spelt_out / max(letters, 1)


def check_readable(unreadable: np.ndarray, rows: Sequence[int], noun: str) -> None:
    """For the rows that a model is made from. A few that cannot be read do no harm, since no text is taken for them."""
    if not unreadable.any():
        return
    count = f"{unreadable.sum():,} of {len(unreadable):,} {noun}s, such as row {rows[int(unreadable.argmax())]}"
    problem = f"The encoder cannot read {count}: its vocabulary lacks most of their characters."
    if unreadable.mean() >= 0.5:
        raise InputError(f"{problem}\n{OTHER_ENCODER}")
    log.warning(f"{problem} {OTHER_ENCODER}")
