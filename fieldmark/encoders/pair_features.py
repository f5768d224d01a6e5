"""From a frozen network's states to a pair's features, in NumPy. `PairEncoder` does the same with gradients."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tokenizers import Encoding

from fieldmark.encoders.network import CHARACTERS_PER_TOKEN, Network, Outputs
from fieldmark.encoders.reading import is_unreadable
from fieldmark.io.files import digest
from fieldmark.text.tidy import tidy_question, tidy_text

if TYPE_CHECKING:  # an export is served without pydantic, which the settings import
    from fieldmark.encoders.settings import EncoderSettings


log = logging.getLogger(__name__)

LEAST_READ = 0.2  # of a text's letters. A name in another script, with its translation, can still be the answer
OUTSIDE = -30.0  # the span logit of a token that is not the answer's; finite, since an answer may have none


class TextPair:
    """What a pair encoder reads."""

    question: str
    answer: str

    @cached_property
    def key(self) -> str:
        """The pair by content alone: the same in any file, at any row."""
        return digest(self.question, self.answer)

    @property
    def by_length(self) -> tuple[int, str]:
        """A sort key that brings pairs of like length together, whatever order they came in."""
        return len(self.question) + len(self.answer), self.key


class PairArrays(NamedTuple):
    features: np.ndarray  # (pairs, dim)
    logit: np.ndarray  # (pairs,): a reranker's own score, or 0 from a plain encoder
    cut: np.ndarray  # (pairs,): whether the text ran past the encoder's length
    unreadable: np.ndarray  # (pairs,): whether the question or the answer `is_unreadable`

    def take(self, rows: np.ndarray) -> "PairArrays":
        return PairArrays(*(part[rows] for part in self))

    @staticmethod
    def cat(parts: Sequence["PairArrays"]) -> "PairArrays":
        return PairArrays(*map(np.concatenate, zip(*parts, strict=True)))

    @staticmethod
    def join(views: Sequence["PairArrays"]) -> "PairArrays":
        """The same pairs as several encoders saw them."""
        features, logits, cut, unreadable = zip(*views, strict=True)
        return PairArrays(np.hstack(features), np.mean(logits, axis=0), np.any(cut, axis=0), np.all(unreadable, axis=0))


EncodePairs = Callable[[Sequence[TextPair]], PairArrays]


def report_cut(cut: np.ndarray) -> None:
    if cut.any():
        log.warning(f"{cut.sum():,} of {len(cut):,} pairs were longer than the encoder's max_length and were cut.")


def texts_of(pairs: Sequence[TextPair], settings: "EncoderSettings", max_length: int) -> tuple[list[str], list[str]]:
    """The questions and the answers, as the tokenizer gets them."""
    limit = max_length * CHARACTERS_PER_TOKEN
    questions, answers = [pair.question[:limit] for pair in pairs], [pair.answer[:limit] for pair in pairs]
    if settings.get("tidy"):
        return list(map(tidy_question, questions)), list(map(tidy_text, answers))
    return questions, answers


def were_cut(pairs: Sequence[TextPair], encodings: Sequence[Encoding], max_length: int) -> list[bool]:
    return [
        bool(encoding.overflowing) or max(len(pair.question), len(pair.answer)) > max_length * CHARACTERS_PER_TOKEN
        for pair, encoding in zip(pairs, encodings, strict=True)
    ]


def were_unreadable(
    questions: Sequence[str], answers: Sequence[str], encodings: Sequence[Encoding], unknown: int | None
) -> list[bool]:
    return [
        any(is_unreadable(text, encoding, unknown, side, LEAST_READ) for side, text in enumerate((question, answer)))
        for question, answer, encoding in zip(questions, answers, encodings, strict=True)
    ]


@dataclass(frozen=True)
class PairFeatures:
    network: Network
    settings: "EncoderSettings"

    def __call__(self, pairs: Sequence[TextPair]) -> PairArrays:
        facts = self.network.facts
        questions, answers = texts_of(pairs, self.settings, facts.max_length)
        encodings = self.network.tokenize(list(zip(questions, answers, strict=True)))
        pooled = self.network.pooled(encodings, range(-min(self.settings["layers"], facts.depth), 0), self._pool)
        cut = were_cut(pairs, encodings, facts.max_length)
        unreadable = were_unreadable(questions, answers, encodings, facts.unknown_token)
        return PairArrays(pooled[:, :-1].copy(), pooled[:, -1].copy(), np.array(cut), np.array(unreadable))

    def _pool(self, outputs: Outputs, batch: list[Encoding]) -> np.ndarray:
        """Each pair's features, and then its logit."""
        parts = [states[:, self.network.facts.class_token] for states in outputs.layers]
        sides = np.array([encoding.sequence_ids for encoding in batch], np.float32)  # NaN for a special token
        last, logits = outputs.layers[-1], outputs.logits
        if self.settings["means"]:
            masks = np.stack([sides == 0, sides == 1], axis=1).astype(np.float32)  # (pairs, 2, tokens)
            parts.append((masks @ last / masks.sum(axis=2, keepdims=True).clip(min=1)).reshape(len(batch), -1))
        if logits is None:
            parts.append(np.zeros(len(batch), np.float32))
        elif self.network.facts.head == "reader":
            parts += self._span(last, logits.mT, sides)
        else:
            parts.append(logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0])
        return np.column_stack(parts)

    def _span(self, last: np.ndarray, logits: np.ndarray, sides: np.ndarray) -> list[np.ndarray]:
        """The expected states of the span's two ends, and the log-odds of a span against the class token's "none"."""
        inside = np.where(sides[:, None] == 1, logits, OUTSIDE)  # (pairs, 2, tokens)
        total = np.logaddexp.reduce(inside, axis=2)
        ends = np.exp(inside - total[..., None]) @ last  # (pairs, 2, hidden)
        return [ends.reshape(len(last), -1), (total - logits[..., self.network.facts.class_token]).mean(axis=1)]
