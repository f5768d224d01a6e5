"""Where training gets the paper's x of a row: from the feature cache, or from an encoder that is being fine-tuned."""

from typing import Protocol

import torch
from torch import Tensor

from fieldmark.encoders.frozen_pairs import cached_features
from fieldmark.encoders.pair_encoder import Encoded, PairEncoder
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.evidence.memory import gather
from fieldmark.io.progress import progress
from fieldmark.qa.batches import SCORING_BATCH, Batch
from fieldmark.qa.head import Head
from fieldmark.qa.pairs import Pair


class Vectors(Protocol):
    """`ids` are positions in `pairs`."""

    pairs: list[Pair]
    dim: int  # of the encoder's features

    def encode(self, ids: Tensor) -> Encoded:
        """The encoder's features, to fit the projection to."""

    def embed(self, batch: Batch, head: Head) -> Encoded:
        """A batch's x."""

    def settled(self, ids: Tensor, head: Head) -> Tensor:
        """Many rows' x as inference would see it now: no dropout, and no gradient. Every rank must call it."""


class CachedVectors:
    """A frozen encoder's. Every row is projected once, on first need, by when the projection has been fitted."""

    def __init__(
        self, settings: EncoderSettings, pairs: list[Pair], device: torch.device, tuned: dict[str, Tensor]
    ) -> None:
        self.pairs, self.device = pairs, device
        self.encoded = cached_features(settings, pairs, device, tuned)
        self.dim = self.encoded.features.shape[1]
        self.projected: Encoded | None = None

    def encode(self, ids: Tensor) -> Encoded:
        self.projected = None
        return self.encoded.take(ids).to(self.device)

    def embed(self, batch: Batch, head: Head) -> Encoded:
        return self._projected(head).take(batch.ids.cpu()).to(self.device)

    def settled(self, ids: Tensor, head: Head) -> Tensor:
        return self._projected(head).features[ids].to(self.device)

    @torch.inference_mode(False)  # a test may come before a fit
    @torch.no_grad()
    def _projected(self, head: Head) -> Encoded:
        if self.projected is None:
            blocks = torch.arange(len(self.pairs)).split(SCORING_BATCH)
            self.projected = Encoded.cat(
                [head.embed(self.encoded.take(ids).to(self.device)).to("cpu") for ids in blocks]
            )
        return self.projected


class LiveVectors:
    """A fine-tuned encoder's, which change with every step."""

    def __init__(self, encoder: PairEncoder, pairs: list[Pair]) -> None:
        self.encoder, self.pairs, self.dim = encoder, pairs, encoder.dim

    def encode(self, ids: Tensor) -> Encoded:
        """Dropout stays on, or the projection would magnify its noise in quiet directions."""
        return self._encode(ids, "fitting the projection")

    def embed(self, batch: Batch, head: Head) -> Encoded:
        return head.embed(self.encoder(batch.pairs))

    @torch.no_grad()
    def settled(self, ids: Tensor, head: Head) -> Tensor:
        is_shared = torch.distributed.is_initialized()
        ranks, rank = (torch.distributed.get_world_size(), torch.distributed.get_rank()) if is_shared else (1, 0)
        was_training = self.encoder.model.training
        self.encoder.model.eval()
        own = self._encode(ids.tensor_split(ranks)[rank], "encoding the evidence")
        self.encoder.model.train(was_training)
        return gather(head.embed(own).features)

    def _encode(self, ids: Tensor, purpose: str) -> Encoded:
        blocks = progress(purpose, None, "batch", iterable=ids.split(SCORING_BATCH))
        return Encoded.cat([self.encoder([self.pairs[i] for i in block.tolist()]) for block in blocks])
