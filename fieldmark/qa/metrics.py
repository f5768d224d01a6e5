"""The ranking measures as torchmetrics, for a Trainer on any number of devices."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric, MetricCollection
from torchmetrics.utilities import dim_zero_cat

from fieldmark.qa.measures import MEASURES, Measure, mean_over_questions


class RankingMetric(Metric):
    """A mean over questions, whose rows may arrive in any batch on any rank. A repeated id counts once."""

    higher_is_better = True
    full_state_update = False

    def __init__(self, measure: Measure, **options: Any) -> None:
        super().__init__(**options)
        self.measure = measure
        for name in ("scores", "labels", "questions", "ids"):
            self.add_state(name, [], dist_reduce_fx="cat")

    def update(self, scores: Tensor, labels: Tensor, questions: Tensor, ids: Tensor) -> None:
        for name, values in {"scores": scores.float(), "labels": labels, "questions": questions, "ids": ids}.items():
            getattr(self, name).append(values.detach())

    def compute(self) -> Tensor:
        scores, labels, questions, ids = (dim_zero_cat(getattr(self, name)).cpu() for name in self.metric_state)
        once = np.unique(ids.numpy(), return_index=True)[1]
        mean = mean_over_questions(self.measure, scores[once], labels[once], questions[once])
        return torch.tensor(mean, device=self.device)


def ranking_metrics(prefix: str) -> MetricCollection:
    metrics: dict[str, Any] = {name: RankingMetric(measure) for name, measure in MEASURES.items()}
    return MetricCollection(metrics, prefix=prefix, compute_groups=False)
