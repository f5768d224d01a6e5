"""A frozen encoder behind the feature store. With a warm cache, its weights are never loaded."""

from collections.abc import Sequence
from functools import cached_property

import torch

from datamodules.progress import progress
from datamodules.qa.pairs import Pair
from datamodules.store import FeatureStore
from lightning_modules.qa.encoder import Encoded, EncoderSettings, PairEncoder

SHARD = 256  # pairs; the most work that a crash can lose


class FrozenEncoder:
    def __init__(self, settings: EncoderSettings) -> None:
        """`settings` are `pinned`. The revision stands for the model, so a renamed folder keeps its cache."""
        self.settings = settings
        self.store = FeatureStore({"kind": "qa"} | {key: value for key, value in settings.items() if key != "name"})

    @cached_property
    def encoder(self) -> PairEncoder:
        with torch.random.fork_rng(devices=[]):  # loading draws random numbers, and happens only on a cold cache
            return PairEncoder(self.settings)

    def missing(self, pairs: Sequence[Pair]) -> list[Pair]:
        absent = self.store.missing([pair.key for pair in pairs])
        return list({pair.key: pair for pair in pairs if pair.key in absent}.values())

    def check_space(self, pairs: Sequence[Pair]) -> None:
        if missing := self.missing(pairs):
            self.store.check_space(len(missing), 4 * self.encoder.dim)

    def fill(self, pairs: Sequence[Pair], device: torch.device) -> None:
        """Store one shard: those of `pairs` that are missing."""
        if missing := self.missing(pairs):
            # The encoder's precision is its own setting and part of the key, whatever the Trainer's is.
            with torch.no_grad(), torch.autocast(device.type, enabled=False):
                encoded = self.encoder.to(device)(missing).to("cpu")
            arrays = {name: part.numpy() for name, part in encoded._asdict().items()}
            self.store.write([pair.key for pair in missing], arrays)

    def __call__(self, pairs: Sequence[Pair], device: torch.device) -> Encoded:
        """The pairs' features on the CPU. Any that are missing are computed on `device`."""
        self.check_space(pairs)
        missing = sorted(self.missing(pairs), key=lambda pair: pair.by_length)
        with progress("encoding", len(missing), "pair") as bar:
            for start in range(0, len(missing), SHARD):
                self.fill(shard := missing[start : start + SHARD], device)
                bar.update(len(shard))
        keys = [pair.key for pair in pairs]
        return Encoded(*(torch.from_numpy(self.store.read(keys, name)) for name in Encoded._fields))
