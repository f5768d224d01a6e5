"""Writing an encoder for an export. What was written is read back, and must agree with transformers' own code."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fieldmark.encoders import int8
from fieldmark.encoders.frozen_pairs import converted, graph_key, in_float32
from fieldmark.encoders.network import Network, OnnxNetwork
from fieldmark.encoders.pair_encoder import number_format
from fieldmark.encoders.pair_features import PairFeatures, TextPair
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.encoders.text_encoder import TextEncoder
from fieldmark.encoders.text_features import DENSE, TextFeatures
from fieldmark.encoders.to_onnx import save_graph
from fieldmark.io.arrays import write_arrays
from fieldmark.io.errors import InputError, first_line

log = logging.getLogger(__name__)

TOLERANCE = {"float32": 1e-3, "int8": 0.25}  # of an input's error, as a share of its features' length


def write_pair_encoder(settings: EncoderSettings, tuned: Mapping[str, Tensor], folder: Path) -> None:
    exact, pairs = in_float32(settings, tuned), _trial_pairs()
    written = exported_format(number_format(settings, torch.device("cpu")))
    save_graph(graph_key(settings, tuned), written, partial(converted, exact), OnnxNetwork.load, folder)
    expected = np.column_stack(exact.arrays(pairs))

    def features() -> np.ndarray:
        return np.column_stack(PairFeatures(OnnxNetwork.load(folder), settings)(pairs))

    check_written(settings["name"], written, expected, features, "text")


def write_text_encoder(encoder: TextEncoder, folder: Path) -> None:
    exact, texts = encoder.in_float32(), [pair.answer for pair in _trial_pairs()]

    def features(network: Network) -> np.ndarray:
        return TextFeatures(network, encoder.settings, encoder.dense)(texts).features.reshape(len(texts), -1)

    written = exported_format(encoder.number_format)
    save_graph(encoder.graph_key, written, partial(encoder.converted, exact), OnnxNetwork.load, folder)
    check_written(exact.facts.name, written, features(exact), lambda: features(OnnxNetwork.load(folder)), "text")
    if encoder.dense:
        write_arrays(folder / DENSE, encoder.dense)


def exported_format(of_run: str) -> str:
    """ONNX Runtime has no half formats on a CPU."""
    return "int8" if of_run == "int8" else "float32"


def _trial_pairs() -> list[TextPair]:
    """Of many lengths, two of them alike, since a trace can keep the shape of the batch that it was made on."""
    first, *others, longest = int8.calibration_pairs()
    return [first, first, *others[:7], longest]


def check_written(name: str, precision: str, expected: np.ndarray, encode: Callable[[], np.ndarray], of: str) -> None:
    """`encode` gives the features of some trial inputs by the graph that was written. `of` is what one is called."""
    try:
        found = encode()
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        reason = first_line(error.__context__ or error)[:200]
        raise InputError(f"{name} cannot be exported: ONNX Runtime cannot run it. ({reason})") from error
    errors = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    if not errors.max() < TOLERANCE[precision]:
        advice = " Use --precision float32." if precision == "int8" else ""
        raise InputError(f"{name} cannot be exported: as ONNX, its features are off by {errors.max():.1%}.{advice}")
    limit = f"the limit is {TOLERANCE[precision]:.1%}"
    log.info(f"Wrote {name} in {precision}. On a trial {of}, it is within {errors.max():.2%} of torch's; {limit}.")
