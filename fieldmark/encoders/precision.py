"""The fast path of a frozen encoder: the quickest number format that its device computes in natively."""

import logging
import os
from functools import partial
from typing import Any

import torch
from torch import nn

from fieldmark.io.errors import InputError, suggest

log = logging.getLogger(__name__)

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
PRECISIONS = ("auto", *DTYPES, "int8")
NARROWEST_IN_INT8 = 256  # `auto` leaves a narrower model in floats: rounding would cost it more, and save little


def resolve(precision: str, device: torch.device, *, int8: bool = False) -> str:
    """The format that `precision` stands for on this device. `int8` says whether `auto` may choose that."""
    if precision not in PRECISIONS:
        raise InputError(f"Unknown precision '{precision}'. {suggest(precision, PRECISIONS)}")
    if precision == "int8" and not _is_x86(device):
        raise InputError("The precision int8 needs an x86 CPU with AVX2. Use auto.")
    if precision != "auto":
        return precision
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return "bfloat16"
    if _is_x86(device) and int8:
        return "int8"
    return "bfloat16" if _is_x86(device) and _has("avx512_bf16") else "float32"


def resolve_float(precision: str, device: torch.device) -> str:
    """`resolve`, for a model that has no int8 path."""
    if (chosen := resolve(precision, device)) == "int8":
        raise InputError("The precision int8 is for text encoders, the vote of regions and BLIP-VQA. Use auto.")
    return chosen


def rounding(number_format: str) -> str:
    """The format as a cache key. int8 features also depend on how many levels the CPU allows."""
    return f"int8 to {int8_max_level()}" if number_format == "int8" else number_format


def int8_max_level() -> int:
    """The largest level of a weight. Without VNNI, products are summed in 16 bits, where more would saturate."""
    return 127 if _has("avx512_vnni") or _has("avx_vnni") else 63


def _has(instructions: str) -> bool:
    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() == "AVX2"
    return not capped and bool(torch.cpu.get_capabilities().get(instructions))


def _is_x86(device: torch.device) -> bool:
    has_avx2 = bool(torch.cpu.get_capabilities().get("avx2"))
    return device.type == "cpu" and has_avx2 and torch.backends.mkldnn.is_available()


def exempt_from_autocast(module: nn.Module) -> None:
    """From now on `module` computes in its weights' own format, under our autocast or a Trainer's."""
    if next(module.parameters(), None) is not None:
        module.forward = partial(_forward_without_autocast, module)


def _forward_without_autocast(module: nn.Module, x: torch.Tensor, *others: Any, **options: Any) -> Any:
    weight = next(module.parameters())
    with torch.autocast(weight.device.type, enabled=False):
        return type(module).forward(module, x.to(weight.dtype), *others, **options)


def announce(model: str, device: torch.device, path: str) -> None:
    advice = "" if path == "float32" else " (the fast path; precision float32 turns it off)"
    log.info(f"Running {model} on {device} in {path}{advice}.")


def keep_freed_memory() -> None:
    """Make glibc keep freed blocks. Faulting them in again can double an encoder's time.

    Freeing one block of this size raises its mmap threshold. With other allocators this does nothing.
    """
    torch.empty(31 << 20, dtype=torch.uint8)
