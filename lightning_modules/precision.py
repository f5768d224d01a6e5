"""The fast path of a frozen encoder: the quickest number format that its device computes in natively."""

import logging
import os

import torch
from torch import Tensor, nn

from datamodules.errors import InputError, suggest

log = logging.getLogger(__name__)

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
PRECISIONS = ("auto", *DTYPES, "int8")


def resolve(precision: str, device: torch.device, *, int8: bool = False) -> str:
    """The format that `precision` stands for on this device. `int8` says whether `auto` may choose that."""
    if precision not in PRECISIONS:
        raise InputError(f"Unknown precision '{precision}'. {suggest(precision, PRECISIONS)}")
    if precision == "int8" and not _is_x86(device):
        raise InputError("The precision int8 needs an x86 CPU. Use auto.")
    if precision != "auto":
        return precision
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return "bfloat16"
    if _is_x86(device) and os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() != "AVX2":
        cpu = torch.cpu.get_capabilities()
        if cpu["avx512_bf16"]:
            return "bfloat16"
        if int8 and (cpu["avx512_vnni"] or cpu["avx_vnni"]):
            return "int8"
    return "float32"


def _is_x86(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and "avx2" in torch.cpu.get_capabilities()


def announce(model: str, device: torch.device, path: str) -> None:
    advice = "" if path == "float32" else " (the fast path; precision float32 turns it off)"
    log.info(f"Running {model} on {device} in {path}{advice}.")


class Int8Linear(nn.Module):
    """Each token is scaled by its own largest value. torch's dynamic quantisation takes the whole batch's."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight
        # Seven bits: with eight, sums saturate on a CPU without VNNI, and machines would disagree.
        self.scales = weight.abs().amax(dim=1).clamp(min=1e-12) / 63  # (out,)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.levels = torch.ops.onednn.qlinear_prepack((weight / self.scales[:, None]).round().to(torch.int8), None)
        self.bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias

    def forward(self, x: Tensor) -> Tensor:
        scale = x.abs().amax(dim=-1, keepdim=True).clamp_(min=1e-12) / 127  # (tokens, 1)
        levels = torch.addcdiv(x.new_tensor(128.5), x, scale).to(torch.uint8)  # the cast rounds down
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, self.levels, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, product, scale, out=product)


def convert_linears(layers: nn.Module, number_format: str) -> None:
    """Only the matrix products lose precision. What they are added to stays in float32."""
    for parent in list(layers.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Int8Linear(child) if number_format == "int8" else child.to(DTYPES[number_format]))
