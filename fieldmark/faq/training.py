"""Learning an FAQ's metric by neighbourhood components analysis: its batches and its loss."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fieldmark.evidence.metric import LEFT_OUT, nca_loss, squared_distances
from fieldmark.faq.entries import Entry

# In training a weight falls gently from the start, so that a row learns from many others and not from its nearest.
TRAINING_OFFSET, TRAINING_POWER = 2.0, 20.0

# A loss takes the squared distances from the asked rows to a batch's rows, and whether each pair shares a label.
# Both are (asked, rows).
MetricLoss = Callable[[Tensor, Tensor], Tensor]


class PassageBatch(NamedTuple):
    ids: Tensor  # (batch,): positions in `FAQDataModule.passages`
    labels: Tensor  # (batch,)
    present: Tensor  # (1 + trials, batch): whether each is in the whole file, which all are, and in each trial's part
    trains: Tensor  # (batch,): whether its label has several questions, which is what a metric can learn from


class Questions:
    """A batch for `predict`. It is no list, so that Lightning does not walk through the entries."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = list(entries)


def default_loss(squared: Tensor, same_label: Tensor) -> Tensor:
    return nca_loss(squared + TRAINING_OFFSET, same_label, TRAINING_POWER)


def batch_loss(keys: Tensor, batch: PassageBatch, present: Tensor, loss: MetricLoss) -> Tensor:
    """The rows that are `present` vote on each other."""
    keys, labels = keys[present], batch.labels[present]
    itself = torch.eye(len(keys), dtype=torch.bool, device=keys.device)
    same_label = (labels[:, None] == labels) & ~itself  # (rows, rows)
    asked = batch.trains[present] & same_label.any(dim=1)
    if not asked.any():
        return 0 * keys.sum()
    return loss(squared_distances(keys[asked], keys).masked_fill(itself[asked], LEFT_OUT), same_label[asked])
