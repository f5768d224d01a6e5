"""From an encoder's features to keys, the points between which the vote measures distance."""

from dataclasses import dataclass

import numpy as np

from fieldmark.evidence.neighbours import unit

EARLY_LAYER_WEIGHT = 0.4  # an early layer's length beside the last one's
PRIOR_ROWS = 20  # pseudo-rows at the origin, which shrink the centre; a small file's own mean is too noisy


@dataclass(frozen=True)
class Metric:
    centre: np.ndarray  # (layers, hidden)
    matrix: np.ndarray  # (layers * hidden, hidden)

    @classmethod
    def untrained(cls, features: np.ndarray) -> "Metric":
        """The cosine of the last layer, about the mean of `features`."""
        _, layers, hidden = features.shape
        centre = unit(features).sum(axis=0) / (len(features) + PRIOR_ROWS)
        return cls(centre, np.eye(layers * hidden, hidden, dtype=np.float32))

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """What the matrix multiplies, as (texts, layers * hidden)."""
        centred = unit(unit(features) - self.centre)
        centred[:, 1:] *= EARLY_LAYER_WEIGHT
        return unit(centred.reshape(len(features), -1))

    def keys(self, features: np.ndarray) -> np.ndarray:
        return unit(self.inputs(features) @ self.matrix)
