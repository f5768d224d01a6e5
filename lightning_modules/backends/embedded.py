"""What any text encoder is given and gives back. It needs only NumPy."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from lightning_modules.backends.text_encoder import TextEncoderSettings

log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENOUGH_TO_JUDGE = 24  # bytes; a shorter text may be one rare English word


class Embedded(NamedTuple):
    features: np.ndarray  # (texts, layers, hidden): the last layer, then the early ones
    cut: np.ndarray  # (texts,): whether it ran past the encoder's length
    unread: np.ndarray  # (texts,): the share of its letters that lie in words which the vocabulary lacks


Encode = Callable[[Sequence[str]], Embedded]


class EncodesTexts(Protocol):
    """A run's text encoder, or an export's."""

    @property
    def settings(self) -> "TextEncoderSettings": ...

    def __call__(self, texts: Sequence[str]) -> Embedded: ...

    def cached(self, texts: Sequence[str]) -> Embedded:
        """The same, for texts that will come again."""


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
