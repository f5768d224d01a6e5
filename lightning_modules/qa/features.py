"""The stage that fills the feature cache, shared among the ranks."""

from pathlib import Path
from typing import Any

from lightning import LightningModule

from datamodules.io.files import write_json
from datamodules.qa.datamodule import Batch
from lightning_modules.backends.pair_cache import FrozenEncoder
from lightning_modules.backends.pair_encoder import EncoderSettings, members, pinned


class FillCache(LightningModule):
    """Does nothing for an encoder that will be fine-tuned: its features cannot be computed ahead."""

    def __init__(self, encoder: EncoderSettings) -> None:
        super().__init__()
        self.members = [] if encoder["train_layers"] else members(pinned(encoder))

    def on_predict_start(self) -> None:
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        self.encoders = [FrozenEncoder(settings, self.device) for settings in self.members]
        if self.trainer.is_global_zero:
            for encoder in self.encoders:
                encoder.check_space(data.pairs)
            formats = {encoder.settings["name"]: encoder.number_format for encoder in self.encoders}
            write_json(Path(self.trainer.default_root_dir, "precision.json"), formats)

    def predict_step(self, batch: Batch) -> None:
        for encoder in self.encoders:
            encoder.fill(batch.pairs)
