"""A pair encoder for inference, on the path that its precision asks for."""

from collections.abc import Mapping

import torch
from torch import Tensor

from lightning_modules.backends import int8, precision
from lightning_modules.backends.graph_cache import cached_network
from lightning_modules.backends.pair_arrays import EncodePairs
from lightning_modules.backends.pair_encoder import EncoderSettings, PairEncoder, number_format
from lightning_modules.backends.pair_features import PairFeatures
from lightning_modules.backends.to_onnx import Converted, convert
from lightning_modules.tensors import weights_digest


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
