"""Pairs together with their vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldmark.encoders.pair_features import PairArrays
from fieldmark.qa.pairs import Pair, question_numbers


@dataclass(frozen=True)
class Rows:
    pairs: list[Pair]
    embedded: PairArrays

    @property
    def x(self) -> np.ndarray:
        return self.embedded.features

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([pair.label for pair in self.pairs], np.int64)

    @cached_property
    def questions(self) -> np.ndarray:
        return np.array(question_numbers(self.pairs), np.int64)

    def take(self, positions: list[int]) -> "Rows":
        return Rows([self.pairs[i] for i in positions], self.embedded.take(np.array(positions, np.int64)))
