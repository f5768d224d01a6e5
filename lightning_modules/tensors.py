"""Tensors in files that hold no code."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, from_numpy

from datamodules.io.errors import InputError, first_line
from datamodules.io.files import atomic, existing
from lightning_modules.arrays import Arrays


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(existing(path))
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {first_line(error)}.") from None


def as_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    """Copies, which later training leaves as they are."""
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: from_numpy(array) for name, array in arrays.items()}


def weights_digest(weights: Mapping[str, Tensor]) -> str:
    summed = hashlib.sha256()
    for name in sorted(weights):
        summed.update(weights[name].numpy().tobytes())
    return summed.hexdigest()[:32]
