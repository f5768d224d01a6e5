"""DINOv2 as an ONNX graph whose layers multiply in int8. It takes one photo, so no result depends on a batch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image, ImageOps
from torch import nn

from fieldmark.encoders import int8
from fieldmark.encoders.int8 import RUNTIME, Graph, LayerInputs, Linear, Value, as_array
from fieldmark.encoders.network import OVERFLOW
from fieldmark.encoders.vision.patches import PATCHES, PIXELS, Look
from fieldmark.io.defaults import PACKAGE


def can_convert(config: dict[str, Any]) -> bool:
    is_plain = config.get("hidden_act") == "gelu" and config.get("qkv_bias", True) and not config.get("use_swiglu_ffn")
    return config.get("model_type") == "dinov2" and is_plain


def calibration_photos() -> Iterator[Image.Image]:
    """They set the scales: a photo whole and close up, in other colours and in grey, and a flat and a noisy one."""
    with Image.open(PACKAGE / "samples" / "coffee.jpg") as file:
        photo = file.convert("RGB")
    width, height = photo.size
    yield photo
    yield Image.merge("RGB", photo.split()[::-1]).crop((width // 4, height // 4, 3 * width // 4, 3 * height // 4))
    yield ImageOps.expand(ImageOps.invert(photo).rotate(90), width // 2, "white")
    yield photo.crop((0, height // 2, width // 3, height)).convert("L").convert("RGB")
    yield Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8))


@torch.no_grad()
def int8_graph(model: Any, look: Look) -> onnx.ModelProto:
    """`model` is on the CPU, in float32."""
    pixels = torch.from_numpy(np.stack([look.pixels(photo) for photo in calibration_photos()]))
    samples, op = int8.inputs_during(lambda: model(pixel_values=pixels), model.encoder), Graph()
    x = _embeddings(op, model.embeddings, look.size)
    for layer in model.encoder.layer:
        x = _layer(op, x, layer, samples)
    patches = op("Slice", int8.layer_norm(op, x, model.layernorm), np.array([1]), np.array([2**31]), np.array([1]))
    given = onnx.helper.make_tensor_value_info(PIXELS, onnx.TensorProto.FLOAT, [1, 3, look.size, look.size])
    return op.model([given], {PATCHES: patches, OVERFLOW: int8.overflow(op)})


def _embeddings(op: Graph, embeddings: Any, size: int) -> Value:
    """The class token and the patches, with their positions at this size."""
    projection = embeddings.patch_embeddings.projection
    patch, side = projection.stride[0], size // projection.stride[0]
    constant = as_array(embeddings(torch.zeros(1, 3, size, size)))  # what does not depend on the pixels
    squares = op("Transpose", op("Reshape", PIXELS, np.array([3, side, patch, side, patch])), perm=[1, 3, 0, 2, 4])
    rows = op("Reshape", squares, np.array([1, side**2, -1]))
    patches = op("Add", op("MatMul", rows, as_array(projection.weight.flatten(1)).T.copy()), constant[:, 1:])
    return op("Concat", constant[:, :1], patches, axis=1)


def _layer(op: Graph, x: Value, layer: Any, samples: LayerInputs) -> Value:
    def linear(*parts: nn.Linear, scale: Any = None) -> Linear:
        """A layer's output is scaled channel by channel, which its weights can do."""
        joined = int8.joined(parts, samples)
        gain = np.ones_like(joined.bias) if scale is None else as_array(scale.lambda1)
        return joined._replace(weight=joined.weight * gain[:, None], bias=joined.bias * gain)

    attention, mlp = layer.attention, layer.mlp
    projected = int8.channel_scaled(op, x, linear(attention.q_proj, attention.k_proj, attention.v_proj), layer.norm1)
    query, key, value = op.several(3, "Split", projected, axis=2, num_outputs=3)
    heads = attention.config.num_attention_heads
    attended = op("MultiHeadAttention", query, key, value, num_heads=heads, domain=RUNTIME)
    x = op("Add", int8.channel_scaled(op, attended, linear(attention.o_proj, scale=layer.layer_scale1)), x)

    inner = op("Gelu", int8.channel_scaled(op, op("Flatten", x, axis=2), linear(mlp.fc1), layer.norm2))
    return op("Add", int8.token_scaled(op, inner, linear(mlp.fc2, scale=layer.layer_scale2)), x)
