"""Small trained networks that save themselves as JSON and safetensors."""

import inspect
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from datamodules.errors import InputError, first_line
from datamodules.files import atomic, existing, read_json, write_json


class Part(nn.Module):
    """Its constructor takes plain values, and hands them on: `super().__init__(locals())`."""

    def __init__(self, given: dict[str, Any]) -> None:
        super().__init__()
        self.arguments = {name: given[name] for name in inspect.signature(type(self)).parameters}

    def save(self, stem: Path) -> None:
        write_json(stem.with_suffix(".json"), self.arguments)
        write_tensors(stem.with_suffix(".safetensors"), self.state_dict())

    @classmethod
    def load(cls, stem: Path, device: torch.device) -> Self:
        try:
            with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                part = cls(**read_json(stem.with_suffix(".json")))
                part.load_state_dict(read_tensors(stem.with_suffix(".safetensors")))
                return part.to(device).eval().requires_grad_(False)
        except (TypeError, RuntimeError) as error:
            raise InputError(f"{stem}.json does not fit its weights: {first_line(error)}") from None


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(existing(path))
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {first_line(error)}.") from None
