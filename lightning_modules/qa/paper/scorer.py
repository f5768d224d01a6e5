"""The paper's head at inference: equations 1 to 6, with the memory as training left it."""

import numpy as np

from lightning_modules.backends.pair_arrays import PairArrays
from lightning_modules.faq.calibration import sigmoid
from lightning_modules.qa.scorer import Decisions, Scorer


class PaperScorer(Scorer):
    def decide(self, embedded: PairArrays) -> Decisions:
        x = embedded.features
        return Decisions(self._logit(self.inputs(x), embedded.logit), self.cell_of(x))

    def controls(self, embedded: PairArrays) -> dict[str, np.ndarray]:
        return {"memory_off": self._logit(embedded.features, embedded.logit)} if self.has_memory else {}

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """s + x, where s is read from the memory as it would be after that row's write alone."""
        if not self.has_memory:
            return x
        similarities = self.similarities(x)
        attention = np.exp(similarities - similarities.max(axis=1, keepdims=True))
        attention /= attention.sum(axis=1, keepdims=True)  # (rows, cells)  eq. 1
        weight, cell = attention.max(axis=1, keepdims=True), self.cells[similarities.argmax(axis=1)]  # eq. 2
        gate = self.settings["epsilon"] * sigmoid(self._gate(cell) + self._gate(x))  # (rows, 1)  eq. 3
        written = gate * x + (1 - gate) * cell  # eq. 4
        return attention @ self.cells + weight * (written - cell) + x  # eq. 5

    def _gate(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.weights["memory.gate.weight"].T + self.weights["memory.gate.bias"]

    def _logit(self, inputs: np.ndarray, own_logit: np.ndarray) -> np.ndarray:
        logit = inputs @ self.weights["weight"] + self.weights["bias"]  # eq. 6
        return logit + self.weights["shortcut"] * own_logit
