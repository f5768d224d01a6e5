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
from lightning_modules.backends.precision import int8_reach

HEADROOM = 1.25  # over the calibration's range; an input beyond that is clipped
SMOOTHING = 0.75  # how much of the unevenness between input channels moves into the weights
GELU_FLOOR, GELU_ZERO = -0.171, 24  # the least that GELU gives, and the level that stands for 0


class Product(nn.Module):
    """Unsigned bytes times a weight that is rounded row by row."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.scales = weight.abs().amax(dim=1).clamp(min=1e-12) / int8_reach()
        levels = (weight / self.scales[:, None]).round()
        self.packed, self.zeros = torch.ops.onednn.qlinear_prepack(levels.char(), None), self.scales.long().zero_()

    def forward(self, levels: Tensor, zero: int, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
        levels = levels.short().byte()  # rounds down; two casts are quicker than one
        then: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
        return torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, zero, self.packed, self.scales, self.zeros, bias, 1.0, 0, torch.float32, *then
        )


class ChannelScaled(nn.Module):
    """For inputs whose channels keep to their ranges, as after a LayerNorm. `seen` is (tokens, in)."""

    def __init__(self, linear: nn.Linear, seen: Tensor, gelu: bool = False) -> None:
        super().__init__()
        low, high = seen.aminmax(dim=0)
        centre, reach = (high + low) / 2, ((high - low) / 2).clamp(min=1e-6)
        step = reach.clamp(min=reach.median()) ** SMOOTHING
        step *= (reach / step).max() * HEADROOM / 127
        self.gain, self.offset, self.gelu = 1 / step, 128.5 - centre / step, gelu
        self.product = Product(linear.weight * step)
        self.bias = linear(seen).mean(dim=0) - self.product(self._levels(seen), 128).mean(dim=0)

    def _levels(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.offset, x, self.gain).clamp_(0, 255)

    def forward(self, x: Tensor) -> Tensor:
        return self.product(self._levels(x), 128, self.bias, self.gelu)


class TokenScaled(nn.Module):
    """For GELU's output, where a few tokens are ten times as large as the rest. It overwrites its input."""

    def __init__(self, linear: nn.Linear, seen: Tensor) -> None:
        super().__init__()
        self.product, self.bias = Product(linear.weight), torch.zeros(linear.out_features)
        self.bias = linear(seen).mean(dim=0) - self(seen.clone()).mean(dim=0)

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

    def seen(linear: nn.Linear) -> tuple[nn.Linear, Tensor]:
        return linear, torch.cat(inputs[linear])

    layer: Any
    for layer in layers:
        layer.attention.self.fused = ChannelScaled(*seen(layer.attention.self.fused))
        layer.attention.output.dense = ChannelScaled(*seen(layer.attention.output.dense))
        layer.intermediate = ChannelScaled(*seen(layer.intermediate.dense), gelu=True)
        layer.output.dense = TokenScaled(*seen(layer.output.dense))
