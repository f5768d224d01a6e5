"""A trained head at inference, from its weights alone. It needs only NumPy, so a run and its export share it."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from lightning_modules.arrays import Arrays
from lightning_modules.backends.pair_arrays import PairArrays
from lightning_modules.evidence.neighbours import unit
from lightning_modules.evidence.vote import Ballots
from lightning_modules.faq.calibration import sigmoid
from lightning_modules.qa.settings import HeadSettings


class Decisions(NamedTuple):
    logit: np.ndarray  # (rows,)
    cell: np.ndarray  # (rows,): 0 for all, without a memory
    ballots: Ballots | None = None  # under the vote

    @property
    def score(self) -> np.ndarray:
        return sigmoid(self.logit.astype(np.float64))


class Scorer(ABC):
    """`weights` are the `state_dict` of the `Head` that `settings` describe. It never changes."""

    def __init__(self, settings: HeadSettings, weights: Arrays) -> None:
        self.settings, self.weights = settings, weights
        self.has_memory = bool(settings["cells"])

    def reading(self, x: np.ndarray, labels: np.ndarray) -> Self:
        """The scorer with these training rows as its evidence, if it decides by any."""
        return self

    @abstractmethod
    def decide(self, embedded: PairArrays) -> Decisions: ...

    @abstractmethod
    def controls(self, embedded: PairArrays) -> dict[str, np.ndarray]:
        """The logits with one part of the head taken away, by the name of that control."""

    def embed(self, encoded: PairArrays) -> PairArrays:
        """The same rows, with the paper's x as their features."""
        if not self.settings["components"]:
            return encoded
        centred = encoded.features - self.weights["projection.mean"]
        return encoded._replace(features=centred @ self.weights["projection.matrix"])

    @property
    def cells(self) -> np.ndarray:
        return self.weights["memory.cells"]

    def address(self, vectors: np.ndarray) -> np.ndarray:
        """A cell or an x, as eq. 1 compares it."""
        return unit(vectors) if self.settings["addressing"] == "cosine" else vectors

    def similarities(self, x: np.ndarray) -> np.ndarray:
        """Their softmax is eq. 1."""
        return self.address(x) @ self.address(self.cells).T / self.settings["temperature"]  # (rows, cells)

    def cell_of(self, x: np.ndarray) -> np.ndarray:
        """Each row's best cell (eq. 2), or 0 for all without a memory."""
        return self.similarities(x).argmax(axis=1) if self.has_memory else np.zeros(len(x), np.int64)
