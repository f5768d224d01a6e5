"""From a frozen network's states to a pair's features. `PairEncoder` does the same in torch, where it has gradients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from datamodules.qa.pairs import Pair
from datamodules.qa.tidy import tidy_question, tidy_text
from lightning_modules.backends.network import CHARACTERS_PER_TOKEN, Network, Outputs
from lightning_modules.backends.pair_arrays import PairArrays

if TYPE_CHECKING:
    from tokenizers import Encoding

    from lightning_modules.backends.pair_encoder import EncoderSettings


OUTSIDE = -30.0  # the span logit of a token that is not the answer's; finite, since an answer may have none


def texts_of(pairs: Sequence[Pair], settings: "EncoderSettings", max_length: int) -> tuple[list[str], list[str]]:
    """The questions and the answers, as the tokenizer gets them."""
    limit = max_length * CHARACTERS_PER_TOKEN
    questions, answers = [pair.question[:limit] for pair in pairs], [pair.answer[:limit] for pair in pairs]
    if settings.get("tidy"):
        return list(map(tidy_question, questions)), list(map(tidy_text, answers))
    return questions, answers


def were_cut(pairs: Sequence[Pair], encodings: Sequence["Encoding"], max_length: int) -> list[bool]:
    return [
        bool(encoding.overflowing) or max(len(pair.question), len(pair.answer)) > max_length * CHARACTERS_PER_TOKEN
        for pair, encoding in zip(pairs, encodings, strict=True)
    ]


@dataclass(frozen=True)
class PairFeatures:
    network: Network
    settings: "EncoderSettings"

    def __call__(self, pairs: Sequence[Pair]) -> PairArrays:
        facts = self.network.facts
        encodings = self.network.tokenize(list(zip(*texts_of(pairs, self.settings, facts.max_length), strict=True)))
        pooled = self.network.pooled(encodings, range(-min(self.settings["layers"], facts.depth), 0), self._pool)
        cut = were_cut(pairs, encodings, facts.max_length)
        return PairArrays(pooled[:, :-1].copy(), pooled[:, -1].copy(), np.array(cut))

    def _pool(self, outputs: Outputs, batch: list["Encoding"]) -> np.ndarray:
        """Each pair's features, and then its logit."""
        parts = [states[:, self.network.facts.class_token] for states in outputs.layers]
        sides = np.array([encoding.sequence_ids for encoding in batch], np.float32)  # NaN for a special token
        last, logits = outputs.layers[-1], outputs.logits
        if self.settings["means"]:
            masks = np.stack([sides == 0, sides == 1], axis=1).astype(np.float32)  # (pairs, 2, tokens)
            parts.append((masks @ last / masks.sum(axis=2, keepdims=True).clip(min=1)).reshape(len(batch), -1))
        if logits is None:
            parts.append(np.zeros(len(batch), np.float32))
        elif self.network.facts.head == "reader":
            parts += self._span(last, logits.mT, sides)
        else:
            parts.append(logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0])
        return np.column_stack(parts)

    def _span(self, last: np.ndarray, logits: np.ndarray, sides: np.ndarray) -> list[np.ndarray]:
        """The expected states of the span's two ends, and the log-odds of a span against the class token's "none"."""
        inside = np.where(sides[:, None] == 1, logits, OUTSIDE)  # (pairs, 2, tokens)
        total = np.logaddexp.reduce(inside, axis=2)
        ends = np.exp(inside - total[..., None]) @ last  # (pairs, 2, hidden)
        return [ends.reshape(len(last), -1), (total - logits[..., self.network.facts.class_token]).mean(axis=1)]
