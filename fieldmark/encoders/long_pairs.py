"""Reading a pair that is longer than the encoder's window. It needs only NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fieldmark.encoders.pair_features import EncodePairs, PairArrays, TextPair

if TYPE_CHECKING:  # an export is served without pydantic, which the settings import
    from fieldmark.encoders.settings import EncoderSettings

OVERLAP = 100  # characters that each half takes beyond the middle, so that a sentence there stays whole in one
HALVINGS = 8  # a pair has at most 2 ** HALVINGS windows; past that it is cut


@dataclass(frozen=True)
class _Window(TextPair):
    question: str
    answer: str


def reading_whole(encode: EncodePairs, settings: "EncoderSettings") -> EncodePairs:
    """An encoder that is being fine-tuned cuts its pairs, and so does one that is served as it was tuned."""
    return partial(_read, encode, HALVINGS) if settings.get("whole") and not settings["train_layers"] else encode


def _read(encode: EncodePairs, halvings: int, pairs: Sequence[TextPair]) -> PairArrays:
    """A long pair is its better half, by the encoder's own score. With no such score, it is the halves' mean."""
    whole = encode(pairs)
    long = np.flatnonzero(whole.cut)
    if not len(long) or not halvings:
        return whole
    halves = _read(encode, halvings - 1, [half for place in long.tolist() for half in _halves(pairs[place])])
    features, logit, cut, unreadable = (part.reshape(len(long), 2, *part.shape[1:]) for part in halves)
    logit = np.where(unreadable & ~unreadable.all(axis=1, keepdims=True), -np.inf, logit)
    is_best = logit == logit.max(axis=1, keepdims=True)
    whole.features[long] = (features * is_best[..., None]).sum(axis=1) / is_best.sum(axis=1, keepdims=True)
    whole.logit[long], whole.cut[long], whole.unreadable[long] = (
        logit.max(axis=1),
        cut.any(axis=1),
        unreadable.all(axis=1),
    )
    return whole


def _halves(pair: TextPair) -> list[_Window]:
    """The longer of its two texts is halved, at spaces where it has any."""
    text = max(pair.answer, pair.question, key=len)
    start, end = (len(text) // 2 + side * min(OVERLAP, len(text) // 8) for side in (-1, 1))
    start, end = (
        max(text.find(" ", start, len(text) // 2) + 1, start),
        max(text.rfind(" ", len(text) // 2, end), 0) or end,
    )
    if text is pair.answer:
        return [_Window(pair.question, half) for half in (text[:end], text[start:])]
    return [_Window(half, pair.answer) for half in (text[:end], text[start:])]
