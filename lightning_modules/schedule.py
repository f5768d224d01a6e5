"""The one learning-rate schedule."""

import math
from typing import Any

import torch
from lightning import Trainer


def warm_up_then_fall(optimizer: torch.optim.Optimizer, trainer: Trainer) -> Any:
    """What `configure_optimizers` returns: up over the first 5% of the steps, then straight down to 0."""
    steps = trainer.estimated_stepping_batches  # -1 or infinite where training has no set end

    def factor(step: int) -> float:
        return min((step + 1) / max(0.05 * steps, 1), 1 - step / steps) if 0 < steps < math.inf else 1

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
