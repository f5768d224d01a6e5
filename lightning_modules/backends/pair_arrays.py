"""What any pair encoder gives back at inference. It needs only NumPy."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from datamodules.qa.pairs import Pair

log = logging.getLogger(__name__)


class PairArrays(NamedTuple):
    features: np.ndarray  # (pairs, dim)
    logit: np.ndarray  # (pairs,): a reranker's own score, or 0 from a plain encoder
    cut: np.ndarray  # (pairs,): whether the text ran past the encoder's length

    def take(self, rows: np.ndarray) -> "PairArrays":
        return PairArrays(*(part[rows] for part in self))

    @staticmethod
    def cat(parts: Sequence["PairArrays"]) -> "PairArrays":
        return PairArrays(*map(np.concatenate, zip(*parts, strict=True)))

    @staticmethod
    def join(views: Sequence["PairArrays"]) -> "PairArrays":
        """The same pairs as several encoders saw them."""
        features, logits, cut = zip(*views, strict=True)
        return PairArrays(np.hstack(features), np.mean(logits, axis=0), np.any(cut, axis=0))


EncodePairs = Callable[[Sequence[Pair]], PairArrays]


def report_cut(cut: np.ndarray) -> None:
    if cut.any():
        log.warning(f"{cut.sum():,} of {len(cut):,} pairs were longer than the encoder's max_length and were cut.")
