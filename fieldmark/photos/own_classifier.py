"""A user's classifier: any function from photos to probabilities, whose classes are matched with a model's by name."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from fieldmark.io.errors import InputError
from fieldmark.io.labelled_photos import class_named

# For each photo, a row with a probability for each of the run's classes, or a mapping from names to probabilities.
Probabilities = Callable[[list[Image.Image]], Any]

TINY = 1e-30  # stands for a probability of 0


class OwnClassifier:
    def __init__(self, probabilities: Probabilities, classes: Sequence[str]) -> None:
        self.probabilities, self.classes = probabilities, classes
        self.is_multi_label = getattr(probabilities, "is_multi_label", False)

    def log_odds(self, name: str, images: Sequence[Image.Image]) -> np.ndarray:
        """Of that class, in each photo."""
        return log_odds_of(np.array([found.get(name, 0.0) for found in self(list(images))]))

    def __call__(self, images: list[Image.Image]) -> list[dict[str, float]]:
        """Each photo's probabilities, under the run's own name for each class that it has."""
        output = self.probabilities(images)
        rows = output.tolist() if hasattr(output, "tolist") else output
        if not isinstance(rows, Sequence) or len(rows) != len(images):
            raise InputError("A classifier takes a list of photos, and gives one row of probabilities for each.")
        return [self._named(row) for row in rows]

    def _named(self, row: Any) -> dict[str, float]:
        try:
            names = list(map(str, row)) if isinstance(row, Mapping) else self.classes
            values = np.array([float(value) for value in (row.values() if isinstance(row, Mapping) else row)])
        except (TypeError, ValueError):
            raise InputError("A classifier's row is a list of probabilities, or a dict of them by class.") from None
        if len(values) != len(names):
            raise InputError(
                f"The classifier gave {len(values)} probabilities, and the run has {len(names)} classes.\n"
                "Give them in the order of `model.classes`, or as a dict by class."
            )
        if not ((values >= 0).all() and (self.is_multi_label or 0 < values.sum() < 1.01)):
            raise InputError("The classifier must give probabilities, which sum to 1. Apply a softmax to logits.")
        found: dict[str, float] = {}
        known = _known_as(frozenset(names), tuple(self.classes))
        for name, value in zip(map(known.__getitem__, names), values.tolist(), strict=True):
            found[name] = (max if self.is_multi_label else sum)([found.get(name, 0.0), value])
        return found


@lru_cache(maxsize=1)
def _known_as(names: frozenset[str], classes: tuple[str, ...]) -> dict[str, str]:
    """The run's class for each name, where it has one. ImageNet's labels list synonyms: `albatross, mollymawk`."""

    def known(name: str) -> str:
        meant = (class_named(spelling, classes) for spelling in (name, *name.split(",")))
        return next(filter(None, meant), name.partition(",")[0])

    return {name: known(name) for name in names}


def log_odds_of(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(min=TINY)) - np.log((1 - probabilities).clip(min=np.finfo(np.float32).eps))
