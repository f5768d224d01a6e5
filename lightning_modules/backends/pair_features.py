"""From a frozen network's states to a pair's features. `PairEncoder` does the same in torch, where it has gradients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from datamodules.qa.pairs import Pair
from lightning_modules.backends.network import CHARACTERS_PER_TOKEN, Network, Outputs
from lightning_modules.backends.pair_arrays import PairArrays

if TYPE_CHECKING:
    from tokenizers import Encoding

    from lightning_modules.backends.pair_encoder import EncoderSettings


@dataclass(frozen=True)
class PairFeatures:
    network: Network
    settings: "EncoderSettings"

    def __call__(self, pairs: Sequence[Pair]) -> PairArrays:
        facts = self.network.facts
        limit = facts.max_length * CHARACTERS_PER_TOKEN
        encodings = self.network.tokenize([(pair.question[:limit], pair.answer[:limit]) for pair in pairs])
        cut = [
            bool(encoding.overflowing) or max(len(pair.question), len(pair.answer)) > limit
            for pair, encoding in zip(pairs, encodings, strict=True)
        ]
        pooled = self.network.pooled(encodings, range(-min(self.settings["layers"], facts.depth), 0), self._pool)
        return PairArrays(pooled[:, :-1].copy(), pooled[:, -1].copy(), np.array(cut))

    def _pool(self, outputs: Outputs, batch: list["Encoding"]) -> np.ndarray:
        """Each pair's features, and then its logit."""
        parts = [states[:, self.network.facts.class_token] for states in outputs.layers]
        sides = np.array([encoding.sequence_ids for encoding in batch], np.float32)  # NaN for a special token
        if self.settings["means"]:
            masks = np.stack([sides == 0, sides == 1], axis=1).astype(np.float32)  # (pairs, 2, tokens)
            means = masks @ outputs.layers[-1] / masks.sum(axis=2, keepdims=True).clip(min=1)
            parts.append(means.reshape(len(batch), -1))
        return np.column_stack([*parts, _logit(outputs.logits, len(batch))])


def _logit(logits: np.ndarray | None, pairs: int) -> np.ndarray:
    if logits is None:
        return np.zeros(pairs, np.float32)
    return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]
