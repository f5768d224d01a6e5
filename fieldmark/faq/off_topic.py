"""Built-in, model-written messages on many subjects. They show an encoder's scale, and what should get no answer."""

from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from fieldmark.encoders.own import NoVector
from fieldmark.encoders.text_features import EncodesTexts
from fieldmark.faq.metric import Metric

UNRELATED = 0.35  # a message with a higher cosine to some row, before any training, may be on the FAQ's subject


@cache
def messages(name: str = "off_topic") -> list[str]:
    """The other list is `courtesies`: what people write round a request."""
    return Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()


def ordinary_features(encoder: EncodesTexts, like: np.ndarray) -> np.ndarray:
    """The messages' features, shaped `like` the rows'. There are none if only the user's texts have vectors."""
    try:
        return encoder.cached(messages()).features
    except NoVector:
        return like[:0]


def unrelated(ordinary: np.ndarray, rows: np.ndarray) -> list[str]:
    """Those messages that are off the subject of the `rows`. Both are given by their features."""
    if not len(ordinary):
        return []
    metric = Metric.untrained(ordinary, ordinary)
    return list(compress(messages(), (metric.keys(ordinary) @ metric.keys(rows).T).max(axis=1) < UNRELATED))
