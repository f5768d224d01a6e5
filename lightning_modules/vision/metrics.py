"""Shares of things that were right, counted over examples that may arrive in any batch on any rank."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat


class Share(Metric):
    """The sum of `hits` over the sum of `totals`, or 0 of nothing. A repeated id counts once."""

    higher_is_better = True
    full_state_update = False
    rows: list[Tensor]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.add_state("rows", [], dist_reduce_fx="cat")

    def update(self, example: int, hits: float, total: float = 1) -> None:
        self.rows.append(torch.tensor([[example, hits, total]], dtype=torch.float32, device=self.device))

    def compute(self) -> Tensor:
        rows = dim_zero_cat(self.rows).cpu()
        _, hits, total = rows[np.unique(rows[:, 0].numpy(), return_index=True)[1]].double().sum(dim=0)
        return (hits / total if total else total).float().to(self.device)
