"""What a LightningModule can offer the runner, as named methods."""

from pathlib import Path
from typing import Any

from lightning import LightningModule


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
