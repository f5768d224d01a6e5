"""What a LightningModule can offer the runner, and the one learning-rate schedule."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer

from fieldmark.report.sections import Section


class StageModule(LightningModule):
    """An ordinary LightningModule. Under your own Trainer, nothing calls these hooks unless you do.

    Attributes:
        reads: What it needs from earlier stages. Each is a name in one's `writes`, or a stage's own name.
        may_read: The same, of what it can do without.
        writes: The names under which later stages can ask for its folder.
        inputs: For each name in `reads`, that stage's folder. The runner fills it; without one it stays empty.
        summary: Final metrics that no action logs.
    """

    reads: tuple[str, ...] = ()
    may_read: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()

    def __init__(self) -> None:
        super().__init__()
        self.inputs: dict[str, Path] = {}
        self.summary: dict[str, float] = {}

    def provenance(self) -> dict[str, Any]:
        """The pretrained models' revisions. They are saved in run.json, and checked on resume."""
        return {}

    def export(self, folder: Path) -> None:
        """Save the model under `folder/export`. Called on the first rank, after the stage's last action."""

    def write_results(self, folder: Path) -> None:
        """Save the test predictions and each example's score. Called on the first rank, after `export`."""

    def sections(self) -> Sequence[Section]:
        """Its part of the run's report. Called on the first rank, after `write_results`."""
        return []


def warm_up_then_fall(optimizer: torch.optim.Optimizer, trainer: Trainer) -> Any:
    """What `configure_optimizers` returns: up over the first 5% of the steps, then straight down to 0."""
    steps = trainer.estimated_stepping_batches  # -1 or infinite where training has no set end

    def factor(step: int) -> float:
        return min((step + 1) / max(0.05 * steps, 1), 1 - step / steps) if 0 < steps < math.inf else 1

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
