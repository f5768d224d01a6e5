"""Pairs together with their vectors."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from datamodules.qa.pairs import Pair, question_numbers
from lightning_modules.backends.pair_encoder import Encoded


@dataclass(frozen=True)
class Rows:
    pairs: list[Pair]
    embedded: Encoded

    @property
    def x(self) -> Tensor:
        return self.embedded.features

    @cached_property
    def labels(self) -> Tensor:
        return torch.tensor([pair.label for pair in self.pairs], dtype=torch.float32)

    @cached_property
    def questions(self) -> Tensor:
        return torch.tensor(question_numbers(self.pairs))

    def take(self, positions: list[int]) -> "Rows":
        return Rows([self.pairs[i] for i in positions], self.embedded.take(torch.tensor(positions, dtype=torch.long)))
