"""From a dev error back to training rows. A tracer sees only the export, so never which labels were planted."""

from functools import cached_property
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from datamodules.io.errors import InputError, suggest
from lightning_modules.evidence.neighbours import BLOCK, Hits, nearest
from lightning_modules.qa.influence import Influence
from lightning_modules.qa.predictor import QAPredictor
from lightning_modules.qa.suspicion import COMPONENTS, judge

Method = Literal["influence", "cell", "neighbours", "random", "random_positive", "same_suspects", "dealt_suspects"]
METHODS: tuple[Method, ...] = get_args(Method)


class Tracer:
    def __init__(self, model: QAPredictor, seed: int = 0) -> None:
        self.model, self.seed = model, seed
        dev = model.dev
        margin = dev.logit * (2 * dev.labels - 1)  # above 0 where the decision is right
        wrong = ((dev.logit > 0) != dev.labels.bool()).nonzero()[:, 0]
        self.errors = wrong[margin[wrong].argsort(stable=True)]  # positions in dev, the surest mistake first
        self.margin = margin[self.errors]

    @cached_property
    def suspicion(self) -> Tensor:
        train = self.model.train
        x = train.x[:, :COMPONENTS] if self.model.head.projection else train.x
        return judge(train.pairs, x, train.shortcut).suspicion.float()

    @cached_property
    def influence(self) -> Influence:
        return Influence(self.model)

    @cached_property
    def _towards_truth(self) -> Tensor:
        """(errors, weights): how each error's margin grows with a label's pull."""
        dev = self.model.dev
        return self.influence.per_pull((Influence.inputs(dev) * (2 * dev.labels[:, None] - 1))[self.errors])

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
                return self._by_influence(k)
            case "cell":  # the paper's section 3.2
                return self.model.index.nearest(x, self.model.dev.cell[self.errors], k)
            case "neighbours":
                return nearest(x, train.x, k)
            case "random" | "random_positive":
                pool = train.labels.nonzero()[:, 0] if method == "random_positive" else torch.arange(len(train.pairs))
                generator = torch.Generator().manual_seed(self.seed)
                drawn = (pool[torch.randperm(len(pool), generator=generator)[:k]].tolist() for _ in range(count))
                return [[(i, 0.0) for i in rows] for rows in drawn]
            case _:  # two controls that never look at the error
                suspects = self.suspicion.argsort(descending=True, stable=True)
                turns = torch.arange(k * count).view(k, count).T if method == "dealt_suspects" else torch.arange(k)
                named = suspects[turns.expand(count, k) % len(suspects)]
                return [list(zip(rows.tolist(), self.suspicion[rows].tolist(), strict=True)) for rows in named]

    def _by_influence(self, k: int) -> list[Hits]:
        """What turning a row's label does for this error and for the others, times the squared doubt in that label.

        The others are weighted by how nearly right they are. Without them, mends for opposite errors cancel out.
        """
        others = (2 * self.margin).softmax(dim=0) @ self._towards_truth
        found: list[Hits] = []
        for block in (self._towards_truth + others).split(max(1, BLOCK // len(self.suspicion))):
            score, at = (block @ self.influence.pulls.T).mul_(self.suspicion.square()).topk(k)
            found += [list(zip(*hits, strict=True)) for hits in zip(at.tolist(), score.tolist(), strict=True)]
        return found

    def trace(self, method: str = "influence", k: int = 3) -> list[dict[str, Any]]:
        """A record for each dev error, the strongest link first.

        A cause's `effect` is the share of the way to the right decision that turning its label goes, to first order.
        An error's `strength` is the share that mending its causes can be expected to go: effects times suspicions.
        """
        train, dev, records = self.model.train, self.model.dev, []
        for i, hits in enumerate(self.causes(method, k)):
            rows, error = [row for row, _ in hits], int(self.errors[i])
            effects = self.influence.pulls[rows] @ self._towards_truth[i] / (-self.margin[i]).clamp(min=1e-6)
            expected = float(effects @ self.suspicion[rows])
            causes = [
                train.pairs[row].quote()
                | {"score": score, "suspicion": float(self.suspicion[row]), "effect": float(effect)}
                for (row, score), effect in zip(hits, effects, strict=True)
            ]
            link = "strong" if expected >= 0.5 else "moderate" if expected >= 0.1 else "weak"
            verdict = {"strength": expected, "link": link, "would_turn": bool(effects.sum() > 1), "causes": causes}
            records.append(dev.pairs[error].quote() | {"score": float(dev.logit[error].double().sigmoid())} | verdict)
        return sorted(records, key=lambda record: -record["strength"])
