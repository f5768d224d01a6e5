"""A BERT-like encoder's matrix products in int8, on an x86 CPU.

torch's dynamic quantisation takes its scale from the whole batch, so a pair's score hangs on its neighbours. Here each
scale is either fixed, by a calibration text, or a token's own.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from datamodules.qa.pairs import Pair
from lightning_modules.backends.precision import int8_max_level

HEADROOM = 1.25  # over the calibration's range; an input beyond that is clipped
SMOOTHING = 0.75  # how much of the unevenness between input channels moves into the weights
GELU_FLOOR, GELU_ZERO = -0.171, 24  # the least that GELU gives, and the level that stands for 0


class Product(nn.Module):
    """Unsigned bytes times a weight that is rounded row by row."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.scales = weight.abs().amax(dim=1).clamp(min=1e-12) / int8_max_level()
        levels = (weight / self.scales[:, None]).round()
        self.packed = torch.ops.onednn.qlinear_prepack(levels.char(), None)
        self.zeros = torch.zeros_like(self.scales, dtype=torch.long)

    def forward(self, levels: Tensor, zero: int, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
        levels = levels.short().byte()  # rounds down; two casts are quicker than one
        activation: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
        return torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, zero, self.packed, self.scales, self.zeros, bias, 1.0, 0, torch.float32, *activation
        )


class ChannelScaled(nn.Module):
    """For inputs whose channels keep to their ranges, as after a LayerNorm. `sample` is (tokens, in)."""

    def __init__(self, linear: nn.Linear, sample: Tensor, gelu: bool = False) -> None:
        super().__init__()
        low, high = sample.aminmax(dim=0)
        centre = (high + low) / 2
        radius = ((high - low) / 2).clamp(min=1e-6)
        step = radius.clamp(min=radius.median()) ** SMOOTHING
        step *= (radius / step).max() * HEADROOM / 127
        self.gain = 1 / step
        self.offset = 128.5 - centre / step
        self.gelu = gelu
        self.product = Product(linear.weight * step)
        self.bias = linear(sample).mean(dim=0) - self.product(self._levels(sample), 128).mean(dim=0)

    def _levels(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.offset, x, self.gain).clamp_(0, 255)

    def forward(self, x: Tensor) -> Tensor:
        return self.product(self._levels(x), 128, self.bias, self.gelu)


class TokenScaled(nn.Module):
    """For GELU's output, where a few tokens are ten times as large as the rest. It overwrites its input."""

    def __init__(self, linear: nn.Linear, sample: Tensor) -> None:
        super().__init__()
        self.product = Product(linear.weight)
        self.bias = torch.zeros(linear.out_features)  # until the next line has measured the rounding's own
        self.bias = linear(sample).mean(dim=0) - self(sample.clone()).mean(dim=0)

    def forward(self, x: Tensor) -> Tensor:
        step = (x.amax(dim=1, keepdim=True) / (255 - GELU_ZERO)).clamp_(min=-GELU_FLOOR / GELU_ZERO)  # (tokens, 1)
        product = self.product(x.mul_(1 / step).add_(GELU_ZERO + 0.5), GELU_ZERO)
        return torch.addcmul(self.bias, product, step, out=product)


def calibration_pairs() -> list[Pair]:
    rows = [line.split("\t") for line in Path(__file__).with_name("calibration.tsv").read_text("utf-8").splitlines()]
    rows.append([rows[0][0], " ".join(answer for _, answer in rows)])  # reaches the late positions
    return [Pair(row, question, answer) for row, (question, answer) in enumerate(rows, 1)]


@torch.no_grad()
def quantise(layers: nn.ModuleList, encode: Callable[[Sequence[Pair]], Any]) -> None:
    """`encode` runs the `layers`, whose projections are already fused."""
    inputs: dict[nn.Module, list[Tensor]] = {part: [] for part in layers.modules() if isinstance(part, nn.Linear)}
    for linear in inputs:  # each is replaced below, hook and all
        linear.register_forward_hook(lambda linear, given, _: inputs[linear].append(given[0]))
    encode(calibration_pairs())

    def with_inputs(linear: nn.Linear) -> tuple[nn.Linear, Tensor]:
        return linear, torch.cat(inputs[linear])

    layer: Any
    for layer in layers:
        layer.attention.self.fused = ChannelScaled(*with_inputs(layer.attention.self.fused))
        layer.attention.output.dense = ChannelScaled(*with_inputs(layer.attention.output.dense))
        layer.intermediate = ChannelScaled(*with_inputs(layer.intermediate.dense), gelu=True)
        layer.output.dense = TokenScaled(*with_inputs(layer.output.dense))
