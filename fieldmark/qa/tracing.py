"""From a dev error back to training rows. A tracer sees only the export, so never which labels were planted."""

from functools import cached_property
from typing import Literal, get_args

import numpy as np
import torch

from fieldmark.evidence.neighbours import Hits, nearest
from fieldmark.io.errors import InputError, suggest
from fieldmark.qa.audit import COMPONENTS, suspicions
from fieldmark.qa.effects import MODERATE, STRONG, Effects, PaperEffects, VoteEffects, strength
from fieldmark.qa.predictor import QAPredictor, Record
from fieldmark.qa.scorers import PaperScorer

TracerName = Literal["influence", "cell", "neighbours", "random", "random_positive", "same_suspects", "dealt_suspects"]
METHODS: tuple[TracerName, ...] = get_args(TracerName)


class Tracer:
    def __init__(self, model: QAPredictor, seed: int = 0) -> None:
        self.model, self.seed = model, seed
        logit, labels = model.dev_decisions.logit, model.dev.labels
        wrong = np.flatnonzero((logit > 0) != labels)
        self.errors = wrong[np.argsort(-abs(logit[wrong]), stable=True)]  # positions in dev, the surest mistake first

    @cached_property
    def suspicion(self) -> np.ndarray:
        """For each training row, the probability that its label is wrong."""
        train, scorer = self.model.train, self.model.scorer
        x = train.x[:, :COMPONENTS] if scorer.settings["components"] else train.x
        ignores_logit = isinstance(scorer, PaperScorer) and not scorer.weights["shortcut"]
        logit = train.embedded.logit * (not ignores_logit)
        return suspicions(train.pairs, torch.from_numpy(x), torch.from_numpy(logit)).float().numpy()

    @cached_property
    def effects(self) -> Effects:
        kind = PaperEffects if isinstance(self.model.scorer, PaperScorer) else VoteEffects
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
                pool = np.flatnonzero(train.labels) if method == "random_positive" else np.arange(len(train.pairs))
                rng = torch.Generator().manual_seed(self.seed)
                drawn = (pool[torch.randperm(len(pool), generator=rng)[:k].numpy()].tolist() for _ in range(count))
                return [[(i, 0.0) for i in rows] for rows in drawn]
            case _:  # two controls that never look at the error
                suspects = np.argsort(-self.suspicion, stable=True)
                turns = np.arange(k * count).reshape(k, count).T if method == "dealt_suspects" else np.arange(k)
                named = suspects[np.broadcast_to(turns, (count, k)) % len(suspects)]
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
