"""Tensors and small networks, in files that hold no code."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, from_numpy, nn

from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import InputError, first_line
from fieldmark.io.files import atomic, existing, read_json, write_json


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return {name: mapped.clone() for name, mapped in load_file(existing(path)).items()}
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


class SavedNetwork(nn.Module):
    """A subclass's constructor takes JSON values, and hands them all on by name, so that `load` can call it again."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.arguments = arguments

    def save(self, stem: Path) -> None:
        write_json(stem.with_suffix(".json"), self.arguments)
        write_tensors(stem.with_suffix(".safetensors"), self.state_dict())

    @classmethod
    def load(cls, stem: Path, device: torch.device) -> Self:
        try:
            with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                network = cls(**read_json(stem.with_suffix(".json")))
                network.load_state_dict(read_tensors(stem.with_suffix(".safetensors")))
                return network.to(device).eval().requires_grad_(False)
        except (TypeError, RuntimeError) as error:
            raise InputError(f"{stem}.json does not fit its weights: {first_line(error)}") from None
