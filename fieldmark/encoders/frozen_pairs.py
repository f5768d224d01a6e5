"""Frozen pair encoders, behind the feature store. With a warm cache, their weights are never loaded."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter

import torch
from torch import Tensor

from fieldmark.encoders import int8, precision
from fieldmark.encoders.long_pairs import reading_whole
from fieldmark.encoders.network import OnnxNetwork
from fieldmark.encoders.pair_encoder import Encoded, PairEncoder, number_format, runs_packed, tuned_members
from fieldmark.encoders.pair_features import EncodePairs, PairFeatures, TextPair
from fieldmark.encoders.pretrained import loaded_once
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.encoders.to_onnx import Converted, cached_network, convert
from fieldmark.io.arrays import Arrays
from fieldmark.io.store import FeatureStore
from fieldmark.io.tensors import weights_digest

SHARD = 256  # pairs
PAIR_KEY = attrgetter("key")


def frozen_encoder(
    settings: EncoderSettings, device: torch.device, tuned: Mapping[str, Tensor] | None = None
) -> EncodePairs:
    """int8 runs on ONNX Runtime, as the same graph that an export holds. `tuned` has fine-tuned weights."""
    if number_format(settings, device) != "int8":
        return reading_whole(PairEncoder.frozen(settings, device, tuned).arrays, settings)
    key = graph_key(settings, tuned)
    network = cached_network(key, lambda: converted(in_float32(settings, tuned), "int8"), OnnxNetwork.load)
    precision.announce(settings["name"], device, "int8")
    return reading_whole(PairFeatures(network, settings), settings)


def graph_key(settings: EncoderSettings, tuned: Mapping[str, Tensor] | None) -> object:
    return "pairs", settings, weights_digest(tuned or {})


def in_float32(settings: EncoderSettings, tuned: Mapping[str, Tensor] | None) -> PairEncoder:
    """On the CPU, with its layers as transformers built them, and packed where it can be."""
    encoder = PairEncoder(settings | {"train_layers": 0, "precision": "auto"})
    encoder.load_state_dict(tuned or {}, strict=False)
    return encoder


def converted(encoder: PairEncoder, number_format: str) -> Converted:
    # The first tokens alone are too few to set the last layer's scales.
    calibrate = partial(encoder, int8.calibration_pairs(), every_token=True)
    return convert(encoder.transformer, encoder.max_length, number_format, calibrate, encoder.reads_every_token)


def cached_features(
    settings: EncoderSettings,
    pairs: Sequence[TextPair],
    device: torch.device,
    tuned: Mapping[str, Tensor] | None = None,
) -> Encoded:
    """The pairs' features on the CPU. Any that are missing are computed on `device`. `settings` must be pinned."""
    return Encoded.join([FrozenEncoder(member, device, own)(pairs) for member, own in tuned_members(settings, tuned)])


class FrozenEncoder:
    """One pair encoder behind its feature store. Partners each have their own. `tuned` has fine-tuned weights."""

    def __init__(
        self, settings: EncoderSettings, device: torch.device, tuned: Mapping[str, Tensor] | None = None
    ) -> None:
        self.tuned = tuned
        self.settings = settings
        self.device = device
        self.number_format = number_format(settings, device)
        # The revision stands for the model, so a renamed folder keeps its cache.
        key: dict[str, object] = {"kind": "pairs"} | {name: value for name, value in settings.items() if name != "name"}
        key["precision"] = precision.rounding(self.number_format)
        if self.number_format in ("bfloat16", "float16"):  # packing changes float32 only in the fifth decimal
            key["packed"] = runs_packed(settings, device)
        key |= {"tuned": weights_digest(tuned) if tuned else None, "arrays": Encoded._fields}
        self.store = FeatureStore(key, "pair", SHARD, order=attrgetter("by_length"))

    @loaded_once
    def encoder(self) -> EncodePairs:
        return frozen_encoder(self.settings, self.device, self.tuned)

    def __call__(self, pairs: Sequence[TextPair]) -> Encoded:
        arrays = self.store.map(pairs, PAIR_KEY, self._encode, announce=True)
        return Encoded(*(torch.from_numpy(arrays[name]) for name in Encoded._fields))

    def fill(self, pairs: Sequence[TextPair]) -> None:
        """Encode the pairs that the cache lacks. Each rank calls this with its own share."""
        self.store.fill(pairs, PAIR_KEY, self._encode)

    def missing(self, pairs: Sequence[TextPair]) -> list[TextPair]:
        return self.store.missing(pairs, PAIR_KEY)

    def check_space(self, pairs: Sequence[TextPair]) -> None:
        """For all the ranks' shares together, before they begin."""
        if missing := self.missing(pairs):
            self.store.check_space(len(missing), self._encode(missing[:1]))

    def _encode(self, pairs: Sequence[TextPair]) -> Arrays:
        # The encoder's precision is its own setting and part of the key, whatever the Trainer's is.
        with torch.autocast(self.device.type, enabled=False):
            return self.encoder(pairs)._asdict()
