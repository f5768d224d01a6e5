"""A user's own encoder, or precomputed vectors, in the place of a pretrained model. It needs only NumPy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldmark.encoders.pair_features import PairArrays, TextPair
from fieldmark.encoders.text_features import Embedded
from fieldmark.io.errors import InputError

# A function from a list of items to their vectors, or a mapping from each item to its vector.
# An item is a text, or for QA a (question, answer) tuple.
OwnEncoder = Callable[[list[Any]], Any] | Mapping[Any, Any]
ITEMS_PER_CALL = 1024


class NoVector(InputError):
    """The model has no way to encode this item."""


@dataclass(frozen=True)
class OwnVectors:
    """`source` is None if the model was loaded without its encoder. `path` is the encoder's dotted path, if any."""

    source: OwnEncoder | None
    path: str = ""

    def vectors(self, items: Sequence[Any]) -> np.ndarray:
        starts = range(0, len(items), ITEMS_PER_CALL)
        return np.concatenate([self._checked(list(items[start : start + ITEMS_PER_CALL])) for start in starts])

    def pairs(self, pairs: Sequence[TextPair]) -> PairArrays:
        features = self.vectors([(pair.question, pair.answer) for pair in pairs])
        return PairArrays(features, np.zeros(len(pairs), np.float32), *np.zeros((2, len(pairs)), bool))

    def __call__(self, texts: Sequence[str]) -> Embedded:
        never = np.zeros(len(texts), bool)
        return Embedded(self.vectors(texts)[:, None], never, never, never, np.zeros(len(texts), np.float32))

    cached = __call__  # Fieldmark cannot tell when a user's code changes, so it caches nothing of it

    def words(self) -> Sequence[str]:
        return ()

    def _checked(self, items: list[Any]) -> np.ndarray:
        if self.source is None:
            mend = (
                f"Pass --trust or trust=True to import {self.path}"
                if self.path
                else "Give it to `fieldmark.load` as own_encoder"
            )
            raise NoVector(f"This model was trained with an encoder of your own. {mend}.")
        if isinstance(self.source, Mapping):
            if absent := [item for item in items if item not in self.source]:
                raise NoVector(f"own_encoder has no vector for {repr(absent[0])[:120]}.")
            found = [self.source[item] for item in items]
        else:
            found = self.source(items)
        try:
            vectors = np.asarray(found.detach().float().cpu() if hasattr(found, "detach") else found, np.float32)
        except (TypeError, ValueError):
            raise InputError("own_encoder must give vectors of numbers, all of one length.") from None
        if vectors.ndim != 2 or len(vectors) != len(items) or not vectors.size:
            raise InputError(
                f"own_encoder gave the shape {vectors.shape} for {len(items)} items. Give a vector for each."
            )
        if not np.isfinite(vectors).all():
            raise InputError("own_encoder gave NaN or an infinite value.")
        return vectors
