"""A BERT-like encoder as an ONNX graph whose layers multiply in int8. A batch has one length, so there is no mask.

The usual dynamic quantisation takes its scale from the whole batch, so a pair's score depends on its batch. Here
each scale is either fixed, by a calibration text, or a token's own.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from fieldmark.encoders.network import LAYER, LOGITS, OVERFLOW
from fieldmark.encoders.pair_features import TextPair
from fieldmark.encoders.precision import int8_max_level
from fieldmark.encoders.transformer import Transformer

OPSET, IR_VERSION = 20, 9
RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators

Value = str  # the name of a node's output; the empty one leaves an optional input out

HEADROOM = 1.25  # over the calibration's range; an input beyond that is clipped
SMOOTHING = 0.75  # how much of the unevenness between input channels moves into the weights
CENTRE = np.uint8(128)  # the level that stands for the middle of a channel's range
GELU_FLOOR, GELU_ZERO = -0.171, np.uint8(24)  # the least that GELU gives, and the level that stands for 0
ONE = np.float32(1)

LayerInputs = Mapping[nn.Module, list[Tensor]]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Value | np.ndarray | np.generic, **attributes: Any) -> Value:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(
        self, count: int, operator: str, *inputs: Value | np.ndarray | np.generic, **attributes: Any
    ) -> list[Value]:
        """The `count` outputs of a new node. An input that is an array becomes a constant."""
        outputs = [f"{operator}_{len(self.nodes)}_{number}" for number in range(count)]
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def _constant(self, array: np.ndarray | np.generic) -> Value:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Mapping[str, Value]) -> onnx.ModelProto:
        """`outputs` are floats, under their public names."""
        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self.nodes + named,
            "encoder",
            inputs,
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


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


def channel_scaled(op: Graph, x: Value, linear: Linear, norm: nn.LayerNorm | None = None) -> Value:
    """For inputs whose channels keep to their ranges, as after a LayerNorm. `x` first goes through any `norm`."""
    low, high = linear.sample.min(axis=0), linear.sample.max(axis=0)
    centre, radius = (high + low) / 2, ((high - low) / 2).clip(min=1e-6)
    step = radius.clip(min=np.quantile(radius, 0.5, method="lower")) ** SMOOTHING
    step *= (radius / step).max() * HEADROOM / 127
    weight = Rounded.of(linear.weight * step)
    bias = weight.bias(linear, ((linear.sample - centre) / step).round())

    if norm:  # its own scale and shift can do the work
        gain, shift = as_array(norm.weight) / step, (as_array(norm.bias) - centre) / step
        scaled = op("LayerNormalization", x, gain, shift, epsilon=norm.eps)
    else:
        scaled = op("Mul", op("Sub", x, centre), 1 / step)
    levels = op("QuantizeLinear", scaled, ONE, CENTRE)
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


@dataclass(frozen=True)
class _CalibrationPair(TextPair):
    question: str
    answer: str


def calibration_pairs() -> list[TextPair]:
    rows = [line.split("\t") for line in Path(__file__).with_name("calibration.tsv").read_text("utf-8").splitlines()]
    rows.append([rows[0][0], " ".join(answer for _, answer in rows)])  # reaches the late positions
    return [_CalibrationPair(question, answer) for question, answer in rows]


@torch.no_grad()
def int8_graph(transformer: Transformer, calibrate: Callable[[], object], every_token: bool) -> onnx.ModelProto:
    """`calibrate` runs the transformer in float32, with no padding, on the texts that set the scales.

    Unless `every_token` is wanted of the last layer, it gives the first token's state alone, at a fraction of the work.
    """
    body, op = transformer.model.base_model, Graph()
    samples = inputs_during(calibrate, body.encoder)
    inputs = [name for name in transformer.input_names if name != "attention_mask"]
    states = [_embeddings(op, body, has_types="token_type_ids" in inputs)]
    for layer in body.encoder.layer:
        states.append(_layer(op, states[-1], layer, samples, every_token or layer is not body.encoder.layer[-1]))
    outputs = {f"{LAYER}{number}": x for number, x in enumerate(states)} | {OVERFLOW: overflow(op)}
    if transformer.is_reranker:
        outputs[LOGITS] = _classifier(op, states[-1], transformer.model)
    if transformer.is_reader:
        outputs[LOGITS] = _dense(op, states[-1], transformer.model.qa_outputs)
    return op.model(
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"]) for name in inputs], outputs
    )


def inputs_during(work: Callable[[], object], module: nn.Module) -> LayerInputs:
    seen = defaultdict(list)
    hooks = [
        part.register_forward_pre_hook(lambda linear, given: seen[linear].append(given[0].flatten(0, -2)))
        for part in module.modules()
        if isinstance(part, nn.Linear)
    ]
    with torch.autocast("cpu", enabled=False):
        work()
    for hook in hooks:
        hook.remove()
    return seen


def joined(parts: Sequence[nn.Linear], samples: LayerInputs) -> Linear:
    """Layers that take the same input, as one."""
    weight, bias = torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
    return Linear(as_array(weight), as_array(bias), as_array(torch.cat(samples[parts[0]])))


def _embeddings(op: Graph, body: Any, has_types: bool) -> Value:
    tables, axis = body.embeddings, np.array(1)
    if (padding := tables.position_embeddings.padding_idx) is None:
        positions = op("Range", np.array(0), op("Gather", op("Shape", "input_ids"), axis), np.array(1))
    else:  # RoBERTa and its kin number their positions from there
        counts = op("Cast", op("Not", op("Equal", "input_ids", np.array(padding))), to=onnx.TensorProto.INT64)
        positions = op("Add", op("Mul", op("CumSum", counts, axis), counts), np.array(padding))
    types = "token_type_ids" if has_types else np.array(0)
    x = op("Gather", as_array(tables.word_embeddings.weight), "input_ids")
    x = op("Add", x, op("Gather", as_array(tables.token_type_embeddings.weight), types))
    x = layer_norm(
        op, op("Add", x, op("Gather", as_array(tables.position_embeddings.weight), positions)), tables.LayerNorm
    )
    return _dense(op, x, body.embeddings_project) if hasattr(body, "embeddings_project") else x


def _layer(op: Graph, x: Value, layer: Any, samples: LayerInputs, every_token: bool) -> Value:
    def linear(*parts: nn.Linear) -> Linear:
        return joined(parts, samples)

    attention, after = layer.attention.self, layer.attention.output
    if every_token:
        projected = channel_scaled(op, x, linear(attention.query, attention.key, attention.value))
        query, key, value = op.several(3, "Split", projected, axis=2, num_outputs=3)
    else:
        projected = channel_scaled(op, x, linear(attention.key, attention.value))
        key, value = op.several(2, "Split", projected, axis=2, num_outputs=2)
        x = op("Gather", x, np.array([0]), axis=1)
        query = channel_scaled(op, x, linear(attention.query))
    attended = op("MultiHeadAttention", query, key, value, num_heads=attention.num_attention_heads, domain=RUNTIME)
    x = layer_norm(op, op("Add", channel_scaled(op, attended, linear(after.dense)), x), after.LayerNorm)

    inner = op("Gelu", channel_scaled(op, op("Flatten", x, axis=2), linear(layer.intermediate.dense)))
    change = op("Reshape", token_scaled(op, inner, linear(layer.output.dense)), op("Shape", x))
    return layer_norm(op, op("Add", change, x), layer.output.LayerNorm)


def _classifier(op: Graph, last: Value, model: Any) -> Value:
    """BERT keeps its pooler in the body, and the others in the classifier."""
    pooler, head = getattr(model.base_model, "pooler", None), model.classifier
    hidden, out = (pooler.dense, head) if pooler else (head.dense, head.out_proj)
    activation = "Gelu" if model.config.model_type == "electra" else "Tanh"
    return _dense(op, op(activation, _dense(op, op("Gather", last, np.array(0), axis=1), hidden)), out)


def _dense(op: Graph, x: Value, linear: nn.Linear) -> Value:
    return op("Add", op("MatMul", x, as_array(linear.weight).T), as_array(linear.bias))


def layer_norm(op: Graph, x: Value, norm: nn.LayerNorm) -> Value:
    return op("LayerNormalization", x, as_array(norm.weight), as_array(norm.bias), epsilon=norm.eps)


def as_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
