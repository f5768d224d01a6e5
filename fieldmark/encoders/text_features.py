"""From a frozen network's states to a text's features. It needs only NumPy."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from tokenizers import Encoding

from fieldmark.encoders.network import CHARACTERS_PER_TOKEN, Network, Outputs
from fieldmark.io.errors import InputError

if TYPE_CHECKING:  # an export is served without pydantic, which the settings import
    from fieldmark.encoders.settings import TextEncoderSettings


log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENOUGH_TO_JUDGE = 24  # bytes; a shorter text may be one rare English word
ONE_LANGUAGE = 100_000  # a larger vocabulary is multilingual, and splits the words of every language
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {  # over the tokens, by sentence-transformers' names
    "mean": lambda states: states.mean(axis=1),
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "lasttoken": lambda states: states[:, -1],
}


class Embedded(NamedTuple):
    features: np.ndarray  # (texts, layers, hidden): the last layer, then the early ones
    cut: np.ndarray  # (texts,): whether it ran past the encoder's length
    unread: np.ndarray  # (texts,): the share of its letters that lie in words which the vocabulary lacks


Encode = Callable[[Sequence[str]], Embedded]


class EncodesTexts(Protocol):
    """A run's text encoder, or an export's."""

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


@dataclass(frozen=True)
class TextFeatures:
    """The pooled last layer and the mean of some early ones, which still know the words."""

    network: Network
    settings: "TextEncoderSettings"

    def __call__(self, texts: Sequence[str]) -> Embedded:
        facts = self.network.facts
        limit = facts.max_length * CHARACTERS_PER_TOKEN
        encodings = self.network.tokenize([text[:limit] for text in texts])
        early = [layer for layer in self.settings["early_layers"] if layer < facts.depth]
        features = self.network.pooled(encodings, [-1, *early], self._pool)
        if not np.isfinite(features).all():
            raise InputError(f"{facts.name} overflows in {facts.precision}. Use the precision float32.")
        encoded = list(zip(texts, encodings, strict=True))
        return Embedded(
            features,
            np.array([bool(encoding.overflowing) or len(text) > limit for text, encoding in encoded]),
            np.array([_unread_share(text, encoding, facts.unknown_token) for text, encoding in encoded], np.float32)
            * (facts.vocabulary < ONE_LANGUAGE),
        )

    cached = __call__  # an export writes nothing, so that it can be served from a read-only disk

    def _pool(self, outputs: Outputs, _: object) -> np.ndarray:
        last, *early = outputs.layers
        return np.stack([POOLINGS[self.settings["pooling"]](last), *map(POOLINGS["mean"], early)], axis=1)


def _unread_share(text: str, encoding: Encoding, unknown: int | None) -> float:
    """How much of a text lies in words that the vocabulary lacks, and so spells out in pieces or skips."""
    words = defaultdict(list)
    for word, token, (start, end) in zip(encoding.word_ids, encoding.ids, encoding.offsets, strict=True):
        if text[start:end].isalpha():
            words[word].append((token, text[start:end]))
    read = unread = 0
    for (token, first), *rest in words.values():
        letters = len(first) + sum(len(piece) for _, piece in rest)
        if rest or token == unknown or (letters == 1 and not first.isascii()):
            unread += letters
        else:
            read += letters
    return unread / max(read + unread, 1)
