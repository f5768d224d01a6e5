"""Small trained networks that save themselves as JSON and safetensors."""

import inspect
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from datamodules.io.errors import InputError, first_line
from datamodules.io.files import read_json, write_json
from lightning_modules.tensors import read_tensors, write_tensors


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
