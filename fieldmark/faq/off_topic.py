"""Built-in, model-written messages on many subjects. They show an encoder's scale, and what should get no answer."""

from functools import cache
from pathlib import Path

import numpy as np

from fieldmark.encoders.own import NoVector
from fieldmark.encoders.text_features import EncodesTexts
from fieldmark.faq.metric import Metric

UNRELATED = 0.35  # a message with a higher cosine to some row, before any training, may be on the FAQ's subject


@cache
def messages() -> list[str]:
    return Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()


def ordinary_features(encoder: EncodesTexts, like: np.ndarray) -> np.ndarray:
    """The messages' features, shaped `like` the rows'. There are none if only the user's texts have vectors."""
    try:
        return encoder.cached(messages()).features
    except NoVector:
        return like[:0]


def unrelated(ordinary: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The features of those messages that are off the subject of the `rows`, which are features too."""
    if not len(ordinary):
        return ordinary
    metric = Metric.untrained(ordinary, ordinary)
    return ordinary[(metric.keys(ordinary) @ metric.keys(rows).T).max(axis=1) < UNRELATED]
