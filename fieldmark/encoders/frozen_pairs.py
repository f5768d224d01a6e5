"""Frozen pair encoders, behind the feature store. With a warm cache, their weights are never loaded."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from fieldmark.encoders import int8, precision
from fieldmark.encoders.pair_encoder import Encoded, PairEncoder, number_format, runs_packed, tuned_members
from fieldmark.encoders.pair_features import EncodePairs, PairFeatures, TextPair
from fieldmark.encoders.precision import int8_max_level
from fieldmark.encoders.pretrained import loaded_once
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.encoders.to_onnx import Converted, cached_network, convert
from fieldmark.io.progress import progress
from fieldmark.io.store import FeatureStore
from fieldmark.io.tensors import weights_digest

OPTIONS = ("spans", "tidy")  # while they are off, the caches from before them still serve
SHARD = 256  # pairs; the most work that a crash can lose


def frozen_encoder(
    settings: EncoderSettings, device: torch.device, tuned: Mapping[str, Tensor] | None = None
) -> EncodePairs:
    """int8 runs on ONNX Runtime, as the very graph that an export holds. `tuned` has fine-tuned weights."""
    if number_format(settings, device) != "int8":
        return PairEncoder.frozen(settings, device, tuned).arrays
    key = "pairs", settings, weights_digest(tuned or {})
    network = cached_network(key, lambda: converted(in_float32(settings, tuned), "int8"))
    precision.announce(settings["name"], device, "int8")
    return PairFeatures(network, settings)


def in_float32(settings: EncoderSettings, tuned: Mapping[str, Tensor] | None) -> PairEncoder:
    """On the CPU, with its layers as transformers built them, and packed where it can be."""
    encoder = PairEncoder(settings | {"train_layers": 0, "precision": "auto"})
    encoder.load_state_dict(tuned or {}, strict=False)
    return encoder


def converted(encoder: PairEncoder, number_format: str) -> Converted:
    return convert(encoder.transformer, encoder.max_length, number_format, lambda: encoder(int8.calibration_pairs()))


def cached_features(
    settings: EncoderSettings,
    pairs: Sequence[TextPair],
    device: torch.device,
    tuned: Mapping[str, Tensor] | None = None,
) -> Encoded:
    """The pairs' features on the CPU. Any that are missing are computed on `device`. `settings` are `pinned`."""
    return Encoded.join([FrozenEncoder(member, device, own)(pairs) for member, own in tuned_members(settings, tuned)])


class FrozenEncoder:
    """One encoder, with a store of its own whatever its partner is. `tuned` has its fine-tuned weights."""

    def __init__(
        self, settings: EncoderSettings, device: torch.device, tuned: Mapping[str, Tensor] | None = None
    ) -> None:
        self.tuned = tuned
        self.settings = settings
        self.device = device
        self.number_format = number_format(settings, device)
        # The revision stands for the model, so a renamed folder keeps its cache.
        key = {name: value for name, value in settings.items() if name != "name"}
        key = {name: value for name, value in key.items() if value or name not in OPTIONS}
        key |= {"tuned": weights_digest(tuned)} if tuned else {}
        self.store = FeatureStore({"kind": "qa"} | key | {"precision": self._arithmetic()})

    def _arithmetic(self) -> str:
        """The cache key's name for how the features are rounded. Packing changes float32 in the fifth decimal only."""
        if self.number_format == "float32":
            return "float32"
        if self.number_format == "int8":
            return f"int8 to {int8_max_level()}"
        is_packed = runs_packed(self.settings, self.device)
        if is_packed and self.number_format == "bfloat16":
            return "bfloat16"
        return f"{'packed' if is_packed else 'padded'} {self.number_format}"

    @loaded_once
    def encoder(self) -> EncodePairs:
        return frozen_encoder(self.settings, self.device, self.tuned)

    def missing(self, pairs: Sequence[TextPair]) -> list[TextPair]:
        absent = self.store.missing([pair.key for pair in pairs])
        return list({pair.key: pair for pair in pairs if pair.key in absent}.values())

    def check_space(self, pairs: Sequence[TextPair]) -> None:
        if missing := self.missing(pairs):
            self.store.check_space(len(missing), self.encoder(missing[:1]).features.nbytes)

    def fill(self, pairs: Sequence[TextPair]) -> None:
        """Store one shard: those of `pairs` that are missing."""
        if missing := self.missing(pairs):
            # The encoder's precision is its own setting and part of the key, whatever the Trainer's is.
            with torch.autocast(self.device.type, enabled=False):
                encoded = self.encoder(missing)
            self.store.write([pair.key for pair in missing], encoded._asdict())

    def __call__(self, pairs: Sequence[TextPair]) -> Encoded:
        self.check_space(pairs)
        missing = sorted(self.missing(pairs), key=lambda pair: pair.by_length)
        with progress("encoding", len(missing), "pair") as bar:
            for start in range(0, len(missing), SHARD):
                shard = missing[start : start + SHARD]
                self.fill(shard)
                bar.update(len(shard))
        keys = [pair.key for pair in pairs]
        return Encoded(*(torch.from_numpy(self.store.read(keys, name)) for name in Encoded._fields))
