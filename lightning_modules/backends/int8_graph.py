"""A BERT-like encoder as an ONNX graph whose layers multiply in int8. A batch has one length, so there is no mask."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from lightning_modules.backends.graph import RUNTIME, Graph, Value
from lightning_modules.backends.int8 import Linear, channel_scaled, overflow, token_scaled
from lightning_modules.backends.onnx_network import LAYER, LOGITS, OVERFLOW
from lightning_modules.backends.transformer import Transformer

Samples = Mapping[nn.Module, list[Tensor]]


@torch.no_grad()
def int8_graph(transformer: Transformer, calibrate: Callable[[], object]) -> onnx.ModelProto:
    """`calibrate` runs the transformer in float32, with no padding, on the texts that set the scales."""
    body, op = transformer.model.base_model, Graph()
    samples = _inputs_during(calibrate, body.encoder)
    inputs = [name for name in transformer.input_names if name != "attention_mask"]
    states = [_embeddings(op, body, has_types="token_type_ids" in inputs)]
    for layer in body.encoder.layer:
        states.append(_layer(op, states[-1], layer, samples))
    outputs = {f"{LAYER}{number}": x for number, x in enumerate(states)} | {OVERFLOW: overflow(op)}
    if transformer.is_reranker:
        outputs[LOGITS] = _classifier(op, states[-1], transformer.model)
    if transformer.is_reader:
        outputs[LOGITS] = _dense(op, states[-1], transformer.model.qa_outputs)
    return op.model(inputs, outputs)


def _inputs_during(work: Callable[[], object], module: nn.Module) -> Samples:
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


def _embeddings(op: Graph, body: Any, has_types: bool) -> Value:
    tables, axis = body.embeddings, np.array(1)
    if (padding := tables.position_embeddings.padding_idx) is None:
        positions = op("Range", np.array(0), op("Gather", op("Shape", "input_ids"), axis), np.array(1))
    else:  # RoBERTa and its kin number their positions from there
        counts = op("Cast", op("Not", op("Equal", "input_ids", np.array(padding))), to=onnx.TensorProto.INT64)
        positions = op("Add", op("Mul", op("CumSum", counts, axis), counts), np.array(padding))
    types = "token_type_ids" if has_types else np.array(0)
    x = op("Gather", _array(tables.word_embeddings.weight), "input_ids")
    x = op("Add", x, op("Gather", _array(tables.token_type_embeddings.weight), types))
    x = _norm(op, op("Add", x, op("Gather", _array(tables.position_embeddings.weight), positions)), tables.LayerNorm)
    return _dense(op, x, body.embeddings_project) if hasattr(body, "embeddings_project") else x


def _layer(op: Graph, x: Value, layer: Any, samples: Samples) -> Value:
    def linear(*parts: nn.Linear) -> Linear:
        weight, bias = torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
        return Linear(_array(weight), _array(bias), _array(torch.cat(samples[parts[0]])))

    attention, after = layer.attention.self, layer.attention.output
    projected = channel_scaled(op, x, linear(attention.query, attention.key, attention.value))
    query, key, value = op.several(3, "Split", projected, axis=2, num_outputs=3)
    attended = op("MultiHeadAttention", query, key, value, num_heads=attention.num_attention_heads, domain=RUNTIME)
    x = _norm(op, op("Add", channel_scaled(op, attended, linear(after.dense)), x), after.LayerNorm)

    inner = op("Gelu", channel_scaled(op, op("Flatten", x, axis=2), linear(layer.intermediate.dense)))
    change = op("Reshape", token_scaled(op, inner, linear(layer.output.dense)), op("Shape", x))
    return _norm(op, op("Add", change, x), layer.output.LayerNorm)


def _classifier(op: Graph, last: Value, model: Any) -> Value:
    """BERT keeps its pooler in the body, and the others in the classifier."""
    pooler, head = getattr(model.base_model, "pooler", None), model.classifier
    hidden, out = (pooler.dense, head) if pooler else (head.dense, head.out_proj)
    activation = "Gelu" if model.config.model_type == "electra" else "Tanh"
    return _dense(op, op(activation, _dense(op, op("Gather", last, np.array(0), axis=1), hidden)), out)


def _dense(op: Graph, x: Value, linear: nn.Linear) -> Value:
    return op("Add", op("MatMul", x, _array(linear.weight).T), _array(linear.bias))


def _norm(op: Graph, x: Value, norm: nn.LayerNorm) -> Value:
    return op("LayerNormalization", x, _array(norm.weight), _array(norm.bias), epsilon=norm.eps)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
