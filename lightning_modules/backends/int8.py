"""Matrix products in int8, as parts of an ONNX graph.

The usual dynamic quantisation takes its scale from the whole batch, so a pair's score hangs on its neighbours. Here
each scale is either fixed, by a calibration text, or a token's own.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from datamodules.qa.pairs import Pair
from lightning_modules.backends.graph import RUNTIME, Graph, Value
from lightning_modules.backends.precision import int8_max_level

HEADROOM = 1.25  # over the calibration's range; an input beyond that is clipped
SMOOTHING = 0.75  # how much of the unevenness between input channels moves into the weights
CENTRE = np.uint8(128)  # the level that stands for the middle of a channel's range
GELU_FLOOR, GELU_ZERO = -0.171, np.uint8(24)  # the least that GELU gives, and the level that stands for 0
ONE = np.float32(1)


class Linear(NamedTuple):
    weight: np.ndarray  # (out, in)
    bias: np.ndarray  # (out,)
    sample: np.ndarray  # (tokens, in): its inputs on the calibration text


class Rounded(NamedTuple):
    """A weight that is rounded row by row."""

    levels: np.ndarray  # (in, out)
    scales: np.ndarray  # (out,)

    @classmethod
    def of(cls, weight: np.ndarray) -> "Rounded":
        scales = abs(weight).max(axis=1).clip(min=1e-12) / int8_max_level()
        return cls((weight.T / scales).round().astype(np.int8), scales)

    def bias(self, linear: Linear, rounded_sample: np.ndarray) -> np.ndarray:
        """The layer's own, less the mean error that rounding makes on the sample."""
        exact = linear.weight @ linear.sample.mean(axis=0, dtype=np.float64) + linear.bias
        return (exact - rounded_sample.mean(axis=0, dtype=np.float64) @ self.levels * self.scales).astype(np.float32)


def channel_scaled(op: Graph, x: Value, linear: Linear) -> Value:
    """For inputs whose channels keep to their ranges, as after a LayerNorm."""
    low, high = linear.sample.min(axis=0), linear.sample.max(axis=0)
    centre, radius = (high + low) / 2, ((high - low) / 2).clip(min=1e-6)
    step = radius.clip(min=np.quantile(radius, 0.5, method="lower")) ** SMOOTHING
    step *= (radius / step).max() * HEADROOM / 127
    weight = Rounded.of(linear.weight * step)
    bias = weight.bias(linear, ((linear.sample - centre) / step).round())

    levels = op("QuantizeLinear", op("Mul", op("Sub", x, centre), 1 / step), ONE, CENTRE)
    return op("MatMulIntegerToFloat", levels, weight.levels, ONE, weight.scales, CENTRE, "", bias, domain=RUNTIME)


def token_scaled(op: Graph, x: Value, linear: Linear) -> Value:
    """For GELU's output, where a few tokens are ten times as large as the rest. `x` is (tokens, in)."""
    gain, least = np.float32(1 / (255 - int(GELU_ZERO))), np.float32(-GELU_FLOOR / GELU_ZERO)
    steps = (linear.sample.max(axis=1, keepdims=True) * gain).clip(min=least)
    weight = Rounded.of(linear.weight)
    bias = weight.bias(linear, (linear.sample / steps).round() * steps)

    step = op("Max", op("Mul", op("ReduceMax", x, np.array([1]), keepdims=0), gain), least)  # (tokens,)
    levels = op("QuantizeLinear", x, step, op("Expand", GELU_ZERO, op("Shape", step)), axis=0)
    product = op("MatMulIntegerToFloat", levels, weight.levels, ONE, weight.scales, GELU_ZERO, domain=RUNTIME)
    return op("Add", op("Mul", product, op("Unsqueeze", step, np.array([1]))), bias)


def overflow(op: Graph) -> Value:
    """The error in a product of the largest levels. It is 0 on a CPU that can sum them."""
    inputs, weights = np.full((16, 16), 255, np.uint8), np.full((16, 16), int8_max_level(), np.int8)
    product = op("MatMulIntegerToFloat", inputs, weights, ONE, ONE, domain=RUNTIME)
    return op("Sub", product, inputs.astype(np.float32) @ weights)


def calibration_pairs() -> list[Pair]:
    rows = [line.split("\t") for line in Path(__file__).with_name("calibration.tsv").read_text("utf-8").splitlines()]
    rows.append([rows[0][0], " ".join(answer for _, answer in rows)])  # reaches the late positions
    return [Pair(row, question, answer) for row, (question, answer) in enumerate(rows, 1)]
