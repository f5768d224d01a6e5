"""Equation 6 of "Explain by Evidence": a linear score of a row and its read of the memory."""

from typing import NamedTuple, Unpack

import torch
from torch import Tensor, nn

from fieldmark.encoders.pair_encoder import Encoded
from fieldmark.evidence.memory import Write
from fieldmark.qa.head import Head, ranking_loss
from fieldmark.qa.settings import MemorySettings


class Scored(NamedTuple):
    logit: Tensor  # (batch,)
    write: Write | None


class PaperHead(Head):
    """A softmax over two classes is the sigmoid of one logit, so the head gives that logit.

    Two options go beyond the paper. With `components`, the cells start at training rows. `shortcut` adds a reranker's
    own score, so that the head learns only a correction to it.
    """

    def __init__(self, shortcut: bool, **settings: Unpack[MemorySettings]) -> None:
        super().__init__(**settings)
        self.bias = nn.Parameter(torch.zeros(()))
        self.shortcut = nn.Parameter(torch.tensor(0.3 * shortcut), requires_grad=shortcut)

    def forward(self, embedded: Encoded) -> Scored:
        with self.in_float32():
            x = embedded.features
            support, write = self.memory(x) if self.memory else (0, None)  # eq. 1 to 5
            logit = (support + x) @ self.weight + self.bias  # eq. 6
            return Scored(logit + self.shortcut * embedded.logit, write)

    @property
    def needs_start(self) -> bool:
        return self.projection is not None and not self.projection.matrix.any()

    @torch.no_grad()
    def start(self, sample: Encoded, labels: Tensor) -> None:
        assert self.projection
        self.projection.fit(sample.features)
        if self.memory:
            self.memory.cells[: len(labels)] = self.projection(sample.features[: len(self.memory.cells)])

    def loss(
        self, embedded: Encoded, labels: Tensor, questions: Tensor, listwise: float
    ) -> tuple[Tensor, Write | None]:
        logit, write = self(embedded)
        return ranking_loss(logit, labels, questions, listwise), write
