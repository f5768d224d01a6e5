"""Tensors in files that hold no code."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from datamodules.io.errors import InputError, first_line
from datamodules.io.files import atomic, existing


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(existing(path))
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {first_line(error)}.") from None
