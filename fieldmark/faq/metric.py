"""From an encoder's features to keys, the points between which the vote measures distance."""

from dataclasses import dataclass

import numpy as np

from fieldmark.evidence.neighbours import unit

EARLY_LAYER_WEIGHT = 0.4  # an early layer's length beside the last one's
PRIOR_ROWS = 20  # pseudo-rows of ordinary text, which steady the centre; a small file's own mean is too noisy


@dataclass(frozen=True)
class Metric:
    centre: np.ndarray  # (layers, hidden)
    matrix: np.ndarray  # (layers * hidden, hidden)

    @classmethod
    def untrained(cls, features: np.ndarray, ordinary: np.ndarray) -> "Metric":
        """The cosine of the last layer, about the mean of `features`.

        Some encoders give any two texts a high cosine. About the mean of `ordinary` text, all have much the same scale.
        """
        _, layers, hidden = features.shape
        prior = PRIOR_ROWS * unit(ordinary).mean(axis=0) if len(ordinary) else 0
        centre = (unit(features).sum(axis=0) + prior) / (len(features) + PRIOR_ROWS)
        return cls(centre, np.eye(layers * hidden, hidden, dtype=np.float32))

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """What the matrix multiplies, as (texts, layers * hidden)."""
        centred = unit(unit(features) - self.centre)
        centred[:, 1:] *= EARLY_LAYER_WEIGHT
        return unit(centred.reshape(len(features), -1))

    def keys(self, features: np.ndarray) -> np.ndarray:
        return unit(self.inputs(features) @ self.matrix)
