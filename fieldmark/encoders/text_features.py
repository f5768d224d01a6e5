"""From a frozen network's states to a text's features. It needs only NumPy."""

import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from tokenizers import Encoding

from fieldmark.encoders.network import CHARACTERS_PER_TOKEN, Network, Outputs
from fieldmark.encoders.reading import OTHER_ENCODER, check_readable, is_foreign, is_unreadable, spelt_out_share
from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import InputError

if TYPE_CHECKING:  # an export is served without pydantic, which the settings import
    from fieldmark.encoders.settings import TextEncoderSettings


log = logging.getLogger(__name__)

DENSE = "dense.safetensors"  # in an export, beside the network
ENOUGH_TO_JUDGE = 24  # bytes; a shorter text may be one rare English word
ONE_LANGUAGE = 100_000  # a larger vocabulary is multilingual, and splits the words of every language
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {  # over the tokens, by sentence-transformers' names
    "mean": lambda states: states.mean(axis=1),
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "lasttoken": lambda states: states[:, -1],
}
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {  # of a dense layer, by torch's names
    "Identity": np.asarray,
    "Tanh": np.tanh,
    "ReLU": lambda vectors: vectors.clip(min=0),
}


class Embedded(NamedTuple):
    features: np.ndarray  # (texts, layers, hidden): the last layer, then the early ones
    cut: np.ndarray  # (texts,): whether it ran past the encoder's length
    unreadable: np.ndarray  # (texts,): see `is_unreadable`
    foreign: np.ndarray  # (texts,): see `is_foreign`
    spelt_out: np.ndarray  # (texts,): see `spelt_out_share`


Encode = Callable[[Sequence[str]], Embedded]


class EncodesTexts(Protocol):
    """A run's text encoder, or an export's."""

    def __call__(self, texts: Sequence[str]) -> Embedded: ...

    def cached(self, texts: Sequence[str]) -> Embedded:
        """The same, for texts that will come again."""

    def words(self) -> Sequence[str]:
        """As `Network.words`."""


def check_questions(questions: Sequence[str], rows: Sequence[int], embedded: Embedded) -> None:
    """For the questions that a model is made from, which are the first texts in `embedded`."""
    check_readable((embedded.unreadable | embedded.foreign)[: len(questions)], rows, "question")
    warn_about(questions, embedded)


def is_in_its_language(embedded: Embedded) -> bool:
    return bool(embedded.spelt_out.mean() <= 0.5)


def is_in_another_language(questions: Sequence[str], embedded: Embedded) -> bool:
    """Whether a tenth of the questions are in another script, or a third have mostly words that are spelt out.

    Emoji are in no language.
    """
    has_letters = np.array([any(map(str.isalpha, question)) for question in questions])
    other_script = (embedded.foreign | embedded.unreadable) & has_letters
    return bool(other_script.mean() >= 0.1 or (embedded.spelt_out > 0.5).mean() >= 1 / 3)


def warn_about(questions: Sequence[str], embedded: Embedded) -> None:
    """Say if the encoder saw only part of the questions, which are the first texts in `embedded`."""
    cut, spelt_out = embedded.cut[: len(questions)], embedded.spelt_out[: len(questions)]
    if cut.any():
        log.warning(f"{cut.sum():,} of {len(cut):,} questions were longer than the encoder's max_length and were cut.")
    sizes = np.array([len(question.encode(errors="replace")) for question in questions])
    if sizes.sum() >= ENOUGH_TO_JUDGE and (share := np.average(spelt_out, weights=sizes)) > 0.5:
        log.warning(f"The encoder's vocabulary lacks the words of {share:.0%} of this text. {OTHER_ENCODER}")


@dataclass(frozen=True)
class TextFeatures:
    """The model's own vector of a text, and the means of some early layers, which still know the words.

    `dense` has the weights of the settings' dense layers.
    """

    network: Network
    settings: "TextEncoderSettings"
    dense: Arrays

    def __call__(self, texts: Sequence[str]) -> Embedded:
        facts, prompt = self.network.facts, self.settings.get("prompt", "")
        is_whole = self.settings.get("whole", False)
        limit = sys.maxsize if is_whole else facts.max_length * CHARACTERS_PER_TOKEN
        clipped = [text[:limit].lower() if self.settings.get("lowercase") else text[:limit] for text in texts]
        alone = self.network.tokenize(clipped)
        encodings = self.network.tokenize([prompt + text for text in clipped]) if prompt else alone
        early = [layer for layer in self.settings["early_layers"] if layer < facts.depth]
        windows = [[own, *own.overflowing] if is_whole else [own] for own in encodings]
        features = _joined(self.network.pooled(list(chain(*windows)), [-1, *early], self._pool), windows)
        if not np.isfinite(features).all():
            raise InputError(f"{facts.name} overflows in {facts.precision}. Use the precision float32.")
        read, has_one_language = list(zip(clipped, alone, strict=True)), facts.vocabulary < ONE_LANGUAGE
        return Embedded(
            features,
            np.array(
                [
                    not is_whole and (bool(own.overflowing) or len(text) > limit)
                    for text, own in zip(texts, encodings, strict=True)
                ]
            ),
            np.array([is_unreadable(text, own, facts.unknown_token) for text, own in read]),
            np.array([is_foreign(text, own, facts.unknown_token) for text, own in read]) & has_one_language,
            np.array([spelt_out_share(*own) for own in read], np.float32) * has_one_language,
        )

    def words(self) -> Sequence[str]:
        return self.network.words

    cached = __call__  # an export writes nothing, so that it can be served from a read-only disk

    @cached_property
    def _skipped(self) -> int:
        """The leading tokens that are not pooled: the prompt's, with any special ones before them."""
        if not self.settings.get("skips_prompt"):
            return 0
        (encoding,) = self.network.tokenize([self.settings["prompt"]])
        return len(encoding) - encoding.special_tokens_mask[-1]

    def _pool(self, outputs: Outputs, _: object) -> np.ndarray:
        last, *early = (states[:, min(self._skipped, states.shape[1] - 1) :] for states in outputs.layers)
        vector = POOLINGS[self.settings["pooling"]](last)
        for number, layer in enumerate(self.settings.get("dense", [])):
            vector = vector @ self.dense[f"{number}.weight"].T + self.dense.get(f"{number}.bias", 0)
            vector = ACTIVATIONS[layer["activation"]](vector)
        parts = [vector, *map(POOLINGS["mean"], early)]
        features = np.zeros((len(vector), len(parts), max(part.shape[1] for part in parts)), np.float32)
        for place, part in enumerate(parts):  # a dense layer may change the width
            features[:, place, : part.shape[1]] = part
        return features


def _joined(features: np.ndarray, windows: Sequence[Sequence[Encoding]]) -> np.ndarray:
    """Each text's mean over its windows. A message says most at its start, so the nth window counts 1/n."""
    if len(features) == len(windows):
        return features
    parts = np.split(features, np.cumsum([len(own) for own in windows])[:-1])
    weights = ([len(window) / place for place, window in enumerate(own, 1)] for own in windows)
    means = [np.average(part, 0, own) if own[1:] else part[0] for part, own in zip(parts, weights, strict=True)]
    return np.array(means, np.float32)
