"""The audit of a labelled file: each row's suspicion, with the reason and the similar rows that disagree."""

from collections.abc import Sequence
from typing import Any

import torch

from datamodules.qa.pairs import Pair
from lightning_modules.backends.pair_encoder import Encoded
from lightning_modules.evidence.neighbours import Index
from lightning_modules.evidence.projection import Projection
from lightning_modules.qa.extensions.conflicts import conflicts
from lightning_modules.qa.extensions.suspicion import COMPONENTS, suspicions

SAMPLE = 2048  # rows that the projection is fitted to
EXPLAINED = 2000  # the most suspect rows get neighbours; for every row it would take quadratic time


def project(encoded: Encoded) -> torch.Tensor:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        sample = encoded.features[torch.randperm(len(encoded.features))[:SAMPLE]]
        return Projection(sample.shape[1], COMPONENTS).fit(sample).forward(encoded.features)


def audit(pairs: Sequence[Pair], encoded: Encoded) -> list[dict[str, Any]]:
    """A record for every row, the most suspect first."""
    by_content = sorted(range(len(pairs)), key=lambda i: (pairs[i].key, pairs[i].label))  # the file's order has no say
    pairs, encoded = [pairs[i] for i in by_content], encoded.take(torch.tensor(by_content))
    x, labels = project(encoded), torch.tensor([pair.label for pair in pairs])
    doubt = suspicions(pairs, x, encoded.logit)
    suggested = torch.where(doubt > 0.5, 1 - labels, labels)
    order = doubt.argsort(descending=True, stable=True)
    worst = order[:EXPLAINED]
    hits = Index(x.numpy(), labels.numpy()).nearest(x[worst].numpy(), 1 - labels[worst].numpy(), k=2)
    disagreeing = {i: [row for row, _ in near] for i, near in zip(worst.tolist(), hits, strict=True)}
    twins: dict[int, list[int]] = {}
    for group in conflicts(pairs):
        marked = [[i for i in group if pairs[i].label == label][:2] for label in (0, 1)]
        twins |= {i: marked[int(not pairs[i].label)] for i in group}

    def record(i: int) -> dict[str, Any]:
        label, doubted = bool(pairs[i].label), int(suggested[i]) != pairs[i].label
        if i in twins:
            reason = f"the same pair is labelled {int(not label)} in row {pairs[twins[i][0]].row}"
        else:
            reason = f"reads like a {'wrong' if label else 'correct'} answer" if doubted else "the label fits"
        return pairs[i].quote() | {
            "suspicion": float(doubt[i]),
            "suggested_label": int(suggested[i]),
            "conflict": i in twins,
            "reason": reason,
            "disagreeing": [pairs[j].quote() for j in twins.get(i) or disagreeing.get(i, [])],
        }

    return [record(i) for i in order.tolist()]
