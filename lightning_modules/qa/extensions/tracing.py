"""From a dev error back to training rows. A tracer sees only the export, so never which labels were planted."""

from functools import cached_property
from typing import Literal, get_args

import torch
from torch import Tensor

from datamodules.io.errors import InputError, suggest
from lightning_modules.evidence.neighbours import Hits, nearest
from lightning_modules.qa.extensions.effects import MODERATE, STRONG, Effects, PaperEffects, VoteEffects, strength
from lightning_modules.qa.extensions.suspicion import COMPONENTS, suspicions
from lightning_modules.qa.paper.head import PaperHead
from lightning_modules.qa.predictor import QAPredictor, Record

TracerName = Literal["influence", "cell", "neighbours", "random", "random_positive", "same_suspects", "dealt_suspects"]
METHODS: tuple[TracerName, ...] = get_args(TracerName)


class Tracer:
    def __init__(self, model: QAPredictor, seed: int = 0) -> None:
        self.model, self.seed = model, seed
        logit, labels = model.dev_decisions.logit, model.dev.labels
        wrong = ((logit > 0) != labels.bool()).nonzero()[:, 0]
        self.errors = wrong[(-logit[wrong].abs()).argsort(stable=True)]  # positions in dev, the surest mistake first

    @cached_property
    def suspicion(self) -> Tensor:
        """For each training row, the probability that its label is wrong."""
        train, head = self.model.train, self.model.head
        x = train.x[:, :COMPONENTS] if head.projection else train.x
        ignores_logit = isinstance(head, PaperHead) and not head.shortcut
        return suspicions(train.pairs, x, train.embedded.logit * (not ignores_logit)).float()

    @cached_property
    def effects(self) -> Effects:
        kind = PaperEffects if isinstance(self.model.head, PaperHead) else VoteEffects
        return kind(self.model, self.errors)

    def causes(self, method: str, k: int) -> list[Hits]:
        """For each error, the `k` training positions that `method` blames most, each with its score."""
        train, count = self.model.train, len(self.errors)
        x, k = self.model.dev.x[self.errors], min(k, len(train.pairs))
        if method not in METHODS:
            raise InputError(f"Unknown tracer '{method}'. {suggest(method, METHODS)}")
        if not count:
            return []
        match method:
            case "influence":
                return self.effects.blame(self.suspicion, k)
            case "cell":  # the paper's section 3.2
                return self.model.index.nearest(x, self.model.dev_decisions.cell[self.errors], k)
            case "neighbours":
                return nearest(x, train.x, k)
            case "random" | "random_positive":
                pool = train.labels.nonzero()[:, 0] if method == "random_positive" else torch.arange(len(train.pairs))
                rng = torch.Generator().manual_seed(self.seed)
                drawn = (pool[torch.randperm(len(pool), generator=rng)[:k]].tolist() for _ in range(count))
                return [[(i, 0.0) for i in rows] for rows in drawn]
            case _:  # two controls that never look at the error
                suspects = self.suspicion.argsort(descending=True, stable=True)
                turns = torch.arange(k * count).view(k, count).T if method == "dealt_suspects" else torch.arange(k)
                named = suspects[turns.expand(count, k) % len(suspects)]
                return [list(zip(rows.tolist(), self.suspicion[rows].tolist(), strict=True)) for rows in named]

    def trace(self, method: str = "influence", k: int = 3) -> list[Record]:
        """A record for each dev error, the strongest link first."""
        records = [self._record(error, hits) for error, hits in enumerate(self.causes(method, k))]
        return sorted(records, key=lambda record: -record["strength"])

    def _record(self, error: int, hits: Hits) -> Record:
        rows, position = [row for row, _ in hits], int(self.errors[error])
        effects, would_turn = self.effects.of(error, rows)
        doubts = self.suspicion[rows]
        expected = strength(effects, doubts)
        causes = [
            self.model.train.pairs[row].quote() | {"score": score, "suspicion": suspicion, "effect": effect}
            for (row, score), suspicion, effect in zip(hits, doubts.tolist(), effects.tolist(), strict=True)
        ]
        return self.model.dev.pairs[position].quote() | {
            "score": float(self.model.dev_decisions.score[position]),
            "strength": expected,
            "link": "strong" if expected >= STRONG else "moderate" if expected >= MODERATE else "weak",
            "would_turn": would_turn,
            "causes": causes,
        }
