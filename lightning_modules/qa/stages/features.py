"""The stage that fills the feature cache, shared among the ranks."""

from typing import Any

from lightning import LightningModule

from datamodules.qa.datamodule import Batch
from lightning_modules.qa.encoder import EncoderSettings, pinned
from lightning_modules.qa.frozen import FrozenEncoder


class FillCache(LightningModule):
    """Does nothing for an encoder that will be fine-tuned: its features cannot be computed ahead."""

    def __init__(self, encoder: EncoderSettings) -> None:
        super().__init__()
        self.frozen = None if encoder["train_layers"] else FrozenEncoder(pinned(encoder))

    def on_predict_start(self) -> None:
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        if self.frozen and self.trainer.is_global_zero:
            self.frozen.check_space(data.pairs)

    def predict_step(self, batch: Batch) -> None:
        if self.frozen:
            self.frozen.fill(batch.pairs, self.device)
