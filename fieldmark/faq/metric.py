"""From an encoder's features to keys, the points between which the vote measures distance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldmark.evidence.neighbours import unit
from fieldmark.faq.coordinates import Coordinates
from fieldmark.io.arrays import Arrays, under

EARLY_LAYER_WEIGHT = 0.4  # an early layer's length beside the last one's
PRIOR_ROWS = 20  # pseudo-rows of ordinary text, which steady the centre; a small file's own mean is too noisy


@dataclass(frozen=True)
class Metric:
    centre: np.ndarray  # (layers, hidden)
    matrix: np.ndarray  # (layers * hidden, hidden)
    coordinates: Coordinates | None = None  # a key ends in these

    @classmethod
    def read(cls, weights: Arrays) -> "Metric":
        learnt = under("coordinates.", weights)
        return cls(weights["centre"], weights["matrix"], Coordinates(**learnt) if learnt else None)

    @property
    def weights(self) -> Arrays:
        learnt = vars(self.coordinates) if self.coordinates else {}
        return {"centre": self.centre, "matrix": self.matrix} | {f"coordinates.{k}": own for k, own in learnt.items()}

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

    def layers(self, features: np.ndarray) -> np.ndarray:
        """What the coordinates read. Every layer counts alike there."""
        return unit(unit(features) - self.centre).reshape(len(features), -1)

    def keys(self, features: np.ndarray, texts: Sequence[str] = ()) -> np.ndarray:
        """Only the coordinates need the `texts`."""
        keys = unit(self.inputs(features) @ self.matrix)
        return np.hstack([keys, self.coordinates(self.layers(features), texts)]) if self.coordinates else keys
