"""What any text encoder is given and gives back. It needs only NumPy."""

import logging
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import PositiveInt
from typing_extensions import TypedDict

log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENOUGH_TO_JUDGE = 24  # bytes; a shorter text may be one rare English word


class TextEncoderSettings(TypedDict):
    """Described in experiments/qa/faq.yaml."""

    name: str
    revision: str | None
    max_length: PositiveInt
    pooling: Literal["auto", "mean", "cls", "max", "lasttoken"]
    early_layers: list[PositiveInt]
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"]


class Embedded(NamedTuple):
    features: np.ndarray  # (texts, layers, hidden): the last layer, then the early ones
    cut: np.ndarray  # (texts,): whether it ran past the encoder's length
    unread: np.ndarray  # (texts,): the share of its letters that lie in words which the vocabulary lacks


Encode = Callable[[Sequence[str]], Embedded]


def warn_about(questions: Sequence[str], embedded: Embedded) -> None:
    """Say if the encoder saw only part of the questions, which are the first texts in `embedded`."""
    cut, unread = embedded.cut[: len(questions)], embedded.unread[: len(questions)]
    if cut.any():
        log.warning(f"{cut.sum():,} of {len(cut):,} questions were longer than the encoder's max_length and were cut.")
    sizes = np.array([len(question.encode(errors="replace")) for question in questions])
    if sizes.sum() >= ENOUGH_TO_JUDGE and (share := np.average(unread, weights=sizes)) > 0.5:
        log.warning(
            f"The encoder's vocabulary lacks the words of {share:.0%} of this text. "
            f"For a language other than English, train with encoder.name={MULTILINGUAL}."
        )
