"""A metric that is counted over examples that may arrive in any batch on any rank."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat


class Ratio(Metric):
    """The sum of the numerators over the sum of the denominators, or 0 of nothing. A repeated example counts once."""

    higher_is_better = True
    full_state_update = False
    rows: list[Tensor]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.add_state("rows", [], dist_reduce_fx="cat")

    def update(self, example: int, numerator: float, denominator: float = 1) -> None:
        row = [example, numerator, denominator]
        self.rows.append(torch.tensor([row], dtype=torch.float32, device=self.device))

    def compute(self) -> Tensor:
        rows = dim_zero_cat(self.rows).cpu()
        _, first = np.unique(rows[:, 0].numpy(), return_index=True)
        _, numerator, denominator = rows[first].double().sum(dim=0)
        ratio = numerator / denominator if denominator else denominator
        return ratio.float().to(self.device)
