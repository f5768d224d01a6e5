"""Equation 6 of "Explain by Evidence": a linear score of a row and its read of the memory."""

from typing import Any

import torch
from torch import Tensor, nn

from fieldmark.encoders.pair_encoder import Encoded
from fieldmark.qa.head import Head, TrainingScores


class PaperHead(Head):
    """A softmax over two classes is the sigmoid of one logit, so the head gives that logit.

    Two options go beyond the paper. With `components`, the cells start at training rows. `shortcut` adds a reranker's
    own score, so that the head learns only a correction to it.
    """

    def __init__(self, shortcut: bool, **settings: Any) -> None:
        super().__init__(**settings)
        self.bias = nn.Parameter(torch.zeros(()))
        self.shortcut = nn.Parameter(torch.tensor(0.3 * shortcut), requires_grad=shortcut)

    def forward(self, x: Tensor, own_logit: Tensor) -> Tensor:
        support = self.memory(x)[0] if self.memory else 0  # eq. 1 to 5
        return (support + x) @ self.weight + self.bias + self.shortcut * own_logit  # eq. 6

    def training_scores(self, embedded: Encoded, questions: Tensor) -> TrainingScores:
        write = self.memory(embedded.features)[1] if self.memory else None
        return TrainingScores(self(embedded.features, embedded.logit), write)

    @torch.no_grad()
    def start(self, sample: Encoded, labels: Tensor) -> None:
        assert self.projection
        self.projection.fit(sample.features)
        if self.memory:
            self.memory.cells[: len(labels)] = self.projection(sample.features[: len(self.memory.cells)])
