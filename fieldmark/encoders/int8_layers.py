"""A torch model's large layers in int8, for the verifiers of `check`.

The same code then runs them on a CPU and on a GPU, beam search included. Each token has a scale of its own, so nothing
is calibrated, converted or cached.
"""

import ctypes
import mmap
import sys
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from fieldmark.encoders.precision import int8_max_level

CENTRE = 128  # the level that stands for 0
OFFSET = torch.tensor(CENTRE + 0.5)  # a cast rounds down
ROWS = 16  # inputs are padded to a multiple of this, since oneDNN keeps half a megabyte for each shape that it meets
ROUGH = 0.2  # a row's step, as a share of its mean weight
VOCABULARY = 10_000  # a layer with this many rows has one for each token


class Int8Linear(nn.Module):
    """Without VNNI a weight has seven bits, too few for a row with an outlier. Such a row's error gets a row more."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        levels, steps = _rounded_weight(weight)
        self.rough = torch.zeros(0, dtype=torch.long)
        if int8_max_level() < CENTRE - 1:
            self.rough = rough = (steps > ROUGH * weight.abs().mean(dim=1)).nonzero()[:, 0]
            more_levels, more_steps = _rounded_weight(weight[rough] - levels[rough] * steps[rough, None])
            levels, steps = torch.cat([levels, more_levels]), torch.cat([steps, more_steps])
        self.levels = torch.ops.onednn.qlinear_prepack(levels, None)
        self.scales = steps / (CENTRE - 1)
        self.zeros = torch.zeros(len(self.scales), dtype=torch.long)
        self.shift = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach().clone()

    def forward(self, x: Tensor) -> Tensor:
        levels, largest = _rounded(x)
        product = torch.ops.onednn.qlinear_pointwise.default(
            levels, 1.0, CENTRE, self.levels, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )[: len(largest)]
        if len(self.rough):
            product = product[:, : len(self.shift)].index_add(1, self.rough, product[:, len(self.shift) :])
        return torch.addcmul(self.shift, product, largest, out=product).view(*x.shape[:-1], -1)


class HalfEmbedding(nn.Module):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.table = embedding.weight.detach().half()

    def forward(self, ids: Tensor) -> Tensor:
        return self.table[ids].float()


def round_layers(model: nn.Module) -> None:
    """Replace the transformer layers' products and the vocabulary's tables. `model` is on the CPU, in float32."""
    sharing = defaultdict(list)
    for name, layer in model.named_modules():
        is_large = isinstance(layer, nn.Linear | nn.Embedding) and len(layer.weight) >= VOCABULARY
        if is_large or (isinstance(layer, nn.Linear) and ".layer" in name):
            sharing[layer.weight.data_ptr()].append(name)
    for names in sharing.values():
        layers: list[Any] = [model.get_submodule(name) for name in names]
        for name, layer in zip(names, layers, strict=True):
            model.set_submodule(name, HalfEmbedding(layer) if isinstance(layer, nn.Embedding) else Int8Linear(layer))
        _release(layers[0].weight)


def _rounded_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's levels and its step."""
    steps = weight.abs().amax(dim=1).clamp(min=1e-12) / int8_max_level()
    return (weight / steps[:, None]).round_().to(torch.int8), steps


def _rounded(x: Any) -> tuple[Tensor, Tensor]:
    """Each token's levels and its largest size. They are kept with `x`, since several layers take the same input."""
    if not hasattr(x, "rounded"):
        rows = x.flatten(0, -2)
        largest = rows.amax(dim=1, keepdim=True).maximum(rows.amin(dim=1, keepdim=True).neg_())
        levels = torch.empty(len(rows) + -len(rows) % ROWS, rows.shape[1], dtype=torch.uint8)
        levels[: len(rows)] = torch.addcmul(OFFSET, rows, largest.reciprocal(), value=CENTRE - 1)
        x.rounded = levels, largest
    return x.rounded


def _release(weight: Tensor) -> None:
    """Give back the pages of a weight that is no longer used. Mapped from a file, they stay until all of it goes."""
    start = weight.data_ptr() + -weight.data_ptr() % mmap.PAGESIZE
    length = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and length > 0 and weight.is_contiguous():
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)
