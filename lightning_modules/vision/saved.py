"""Small trained networks that save themselves as JSON and safetensors."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from datamodules.io.errors import InputError, first_line
from datamodules.io.files import read_json, write_json
from lightning_modules.tensors import read_tensors, write_tensors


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
