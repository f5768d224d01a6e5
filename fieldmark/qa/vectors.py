"""Where training gets a row's x: from features that are computed once, or from an encoder that is being fine-tuned."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from fieldmark.encoders.pair_encoder import Encoded, PairEncoder
from fieldmark.io.progress import progress
from fieldmark.qa.batches import SCORING_BATCH, Batch
from fieldmark.qa.head import Head, evaluating
from fieldmark.qa.pairs import Pair


class Vectors(Protocol):
    """`ids` are positions in `pairs`."""

    pairs: list[Pair]
    dim: int  # of the encoder's features

    def encode(self, ids: Tensor) -> Encoded:
        """The encoder's features, before the projection."""

    def embed(self, batch: Batch, head: Head) -> Encoded:
        """A batch's x."""

    def at_inference(self, ids: Tensor, head: Head) -> Encoded:
        """Many rows' x on the CPU, with no dropout and no gradient."""


class FrozenVectors:
    """Every row is projected once, on first need. The projection has been fitted by then."""

    def __init__(self, pairs: list[Pair], encoded: Encoded, device: torch.device) -> None:
        self.pairs, self.encoded, self.device = pairs, encoded, device
        self.dim = encoded.features.shape[1]
        self.projected: Encoded | None = None

    def encode(self, ids: Tensor) -> Encoded:
        self.projected = None
        return self.encoded.take(ids.cpu()).to(self.device)

    def embed(self, batch: Batch, head: Head) -> Encoded:
        return self.at_inference(batch.ids.cpu(), head).to(self.device)

    @torch.inference_mode(False)  # a test may come before a fit
    @torch.no_grad()
    def at_inference(self, ids: Tensor, head: Head) -> Encoded:
        if self.projected is None:
            blocks = (self.encoded.take(rows) for rows in torch.arange(len(self.pairs)).split(SCORING_BATCH))
            self.projected = Encoded.cat([head.embed(block.to(head.weight.device)).to("cpu") for block in blocks])
        return self.projected.take(ids)


class LiveVectors:
    """The vectors of an encoder that is being fine-tuned. They change with every step."""

    def __init__(self, encoder: PairEncoder, pairs: list[Pair]) -> None:
        self.encoder, self.pairs, self.dim = encoder, pairs, encoder.dim

    def encode(self, ids: Tensor) -> Encoded:
        """Dropout stays on. A projection that was fitted without dropout would magnify dropout's noise."""
        return self._encode(ids, "fitting the projection")

    def embed(self, batch: Batch, head: Head) -> Encoded:
        return head.embed(self.encoder(batch.pairs))

    @torch.no_grad()
    def at_inference(self, ids: Tensor, head: Head) -> Encoded:
        with evaluating(self.encoder):
            encoded = self._encode(ids, "encoding the evidence")
        return head.embed(encoded).to("cpu")

    def _encode(self, ids: Tensor, purpose: str) -> Encoded:
        blocks = progress(purpose, None, "batch", iterable=ids.split(SCORING_BATCH))
        return Encoded.cat([self.encoder([self.pairs[i] for i in block.tolist()]) for block in blocks])


def as_vectors(embedded: Encoded) -> np.ndarray:
    """x and the encoder's own logit, as a `Scorer` takes them."""
    return torch.column_stack([embedded.features, embedded.logit]).detach().float().cpu().numpy()
