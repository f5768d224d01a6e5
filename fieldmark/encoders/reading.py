"""What an encoder could not read of a text, and what is then said. It needs only NumPy."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from tokenizers import Encoding

from fieldmark.io.errors import InputError

log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
OTHER_ENCODER = f"Another encoder may read it: for most languages, encoder.name={MULTILINGUAL}."
UNREADABLE = f"the encoder cannot read it, since its vocabulary lacks most of the characters. {OTHER_ENCODER}"


def is_unreadable(text: str, encoding: Encoding, unknown: int | None, side: int = 0, least: float = 0.5) -> bool:
    """Whether less than the share `least` of its letters and digits were read. All such texts look alike.

    Unknown symbols, such as emoji, matter only where there is no word beside them. `side` is the text's place in a
    pair. Every vocabulary can spell a text in ASCII.
    """
    if text.isascii():
        return False
    pieces = zip(encoding.sequence_ids, encoding.ids, encoding.offsets, strict=True)
    tokens = [(token, text[start:end]) for own, token, (start, end) in pieces if own == side]
    lost = "".join(piece for token, piece in tokens if token == unknown and not piece.isascii())
    letters, lost_letters = (sum(map(str.isalnum, own)) for own in ("".join(piece for _, piece in tokens), lost))
    return not tokens or (bool(lost) and letters - lost_letters <= least * letters)


def is_foreign(text: str, encoding: Encoding, unknown: int | None) -> bool:
    """Whether over a third of it is in a script of which the vocabulary has single letters at best.

    An English encoder takes Russian or Japanese so. It then finds any two such texts alike.
    """
    if text.isascii():
        return False
    words = defaultdict(list)
    for word, token, (start, end) in zip(encoding.word_ids, encoding.ids, encoding.offsets, strict=True):
        words[word].append((token, start, end))
    foreign = 0
    for pieces in words.values():
        letters = [letter for letter in text[pieces[0][1] : pieces[-1][2]] if letter.isalpha()]
        is_spelt = len(pieces) >= max(3, 0.7 * len(letters)) or any(token == unknown for token, *_ in pieces)
        foreign += is_spelt * sum(not letter.isascii() for letter in letters)
    return 3 * foreign > sum(map(str.isalpha, text[: max(end for _, end in encoding.offsets)]))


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
    """For the rows that a model is made from. A few that cannot be read do little harm, and only get a warning."""
    if not unreadable.any():
        return
    count = f"{unreadable.sum():,} of {len(unreadable):,} {noun}s, such as row {rows[int(unreadable.argmax())]}"
    problem = f"The encoder cannot read {count}: its vocabulary lacks their characters or their script."
    if unreadable.mean() >= 0.5:
        raise InputError(f"{problem}\n{OTHER_ENCODER}")
    log.warning(f"{problem} {OTHER_ENCODER}")
