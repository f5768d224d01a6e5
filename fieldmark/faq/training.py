"""Learning an FAQ's metric by neighbourhood components analysis, and its labels' coordinates."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fieldmark.evidence.metric import LEFT_OUT, nca_loss, squared_distances
from fieldmark.faq.coordinates import BUCKETS, Coordinates, Terms, code
from fieldmark.faq.entries import Entry

# In training a weight falls gently from the start, so that a row learns from many others and not from its nearest.
TRAINING_OFFSET, TRAINING_POWER = 2.0, 20.0
COORDINATE_PENALTY, COORDINATE_STEPS = 0.01, 80  # L2, beside the summed loss; iterations of L-BFGS
FEATURES_WEIGHT = 0.5  # a layer's length beside the terms'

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


def fit_coordinates(layers: np.ndarray, texts: Sequence[str], labels: Sequence[Sequence[str]]) -> Coordinates:
    """`layers` are `Metric.layers`, and `labels` has each text's own. It takes seconds, and needs no Trainer."""
    names = sorted({name for own in labels for name in own})
    targets = torch.tensor([[name in own for name in names] for own in labels], dtype=torch.float32)
    terms = Terms.of(texts)
    counts = np.bincount(terms.buckets, minlength=BUCKETS)
    rarity = np.where(counts > 1, 1 + np.log((1 + len(texts)) / (1 + counts)), 0).astype(np.float32)
    used = np.flatnonzero(rarity)
    terms = terms.weighted(rarity)
    places = torch.from_numpy(np.searchsorted(used, terms.buckets).clip(max=len(used) - 1))
    starts = torch.from_numpy(np.searchsorted(terms.texts, np.arange(len(texts))))
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
        inputs, values = torch.tensor(FEATURES_WEIGHT * layers), torch.tensor(terms.values)
        places, starts, targets = places.clone(), starts.clone(), targets.clone()
        sizes = layers.shape[1], len(used), 1
        weights = [torch.zeros(size, len(names), requires_grad=True) for size in sizes]
        optimizer = torch.optim.LBFGS(
            weights, max_iter=COORDINATE_STEPS, history_size=10, line_search_fn="strong_wolfe"
        )

        def closure() -> Tensor:
            optimizer.zero_grad()
            of_terms = F.embedding_bag(places, weights[1], starts, mode="sum", per_sample_weights=values)
            loss = F.binary_cross_entropy_with_logits(
                inputs @ weights[0] + of_terms + weights[2], targets, reduction="sum"
            )
            loss = loss + COORDINATE_PENALTY * (weights[0].square().sum() + weights[1].square().sum()) / 2
            loss.backward()
            return loss

        optimizer.step(closure)
    of_features, of_used, (bias,) = (own.detach().numpy() for own in weights)
    of_terms = np.zeros((BUCKETS, len(names)), np.float32)
    of_terms[used] = of_used
    return Coordinates(np.array(list(map(code, names))), FEATURES_WEIGHT * of_features, of_terms, rarity, bias)
