"""A learnt coordinate for each label, as the QA vote has one for "correct". It reads a text's words too.

A message with several labels, or a long one, is near other rows for many reasons. Along a label's coordinate it is
near only those that have the same reason to carry that label.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

BUCKETS = 2**14  # words and pairs of words are hashed, so that a model holds none of them as text
OPENING = 32  # a long text's first words count again, as other terms
SCALE = 1 / 8  # a key's coordinate for each unit of log-odds; the rest of the key has length 1
TOKEN = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+|\?")


class Terms(NamedTuple):
    """A sparse matrix of (texts, BUCKETS)."""

    texts: np.ndarray
    buckets: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Terms":
        found = [np.unique(_buckets(text), return_counts=True) for text in texts]
        buckets, counts = map(np.concatenate, zip(*found, strict=True))
        return cls(np.repeat(np.arange(len(texts)), [len(own) for own, _ in found]), buckets, 1 + np.log(counts))

    def weighted(self, rarity: np.ndarray) -> "Terms":
        """By TF-IDF, with each text of length 1."""
        values = self.values * rarity[self.buckets]
        lengths = np.sqrt(np.bincount(self.texts, values**2)).clip(min=1e-12)
        return self._replace(values=(values / lengths[self.texts]).astype(np.float32))


@dataclass(frozen=True)
class Coordinates:
    """A logistic regression for each label."""

    labels: np.ndarray  # (labels,): each one's `code`
    of_features: np.ndarray  # (layers * hidden, labels)
    of_terms: np.ndarray  # (BUCKETS, labels)
    rarity: np.ndarray  # (BUCKETS,): the inverse document frequency
    bias: np.ndarray  # (labels,)

    def __call__(self, inputs: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        terms, logits = Terms.of(texts).weighted(self.rarity), inputs @ self.of_features + self.bias
        starts = np.searchsorted(terms.texts, np.arange(len(texts) + 1))
        for own, (start, end) in zip(logits, pairwise(starts), strict=True):
            own += terms.values[start:end] @ self.of_terms[terms.buckets[start:end]]
        return (SCALE * logits).astype(np.float32)

    def place_of(self, label: str) -> int | None:
        """None for a label that was taught after training."""
        return next(iter(np.flatnonzero(self.labels == code(label)).tolist()), None)


def code(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _buckets(text: str) -> np.ndarray:
    words = TOKEN.findall(text.lower())
    terms = ["", *words, *map(" ".join, pairwise(words))]
    if len(words) > OPENING:
        terms += [f"^{term}" for term in (*words[:OPENING], *map(" ".join, pairwise(words[:OPENING])))]
    return np.array([code(term) for term in terms]) % BUCKETS
