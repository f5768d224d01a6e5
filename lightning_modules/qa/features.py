"""The stage that fills the feature cache, shared among the ranks."""

from pathlib import Path
from typing import Any

from datamodules.io.files import write_json
from datamodules.qa.datamodule import Batch
from lightning_modules.backends.pair_cache import FrozenEncoder
from lightning_modules.backends.pair_encoder import EncoderSettings, listed, pinned, tuned_members
from lightning_modules.qa.tuned import load_tuned
from lightning_modules.stage import StageModule


class FillCache(StageModule):
    """Does nothing for an encoder that the ranker will fine-tune: its features cannot be computed ahead.

    Its arguments are `MemoryQA`'s.
    """

    def __init__(self, encoder: EncoderSettings, start_from: str | list[str] | None = None) -> None:
        super().__init__()
        self.settings = None if encoder["train_layers"] else pinned(encoder)
        self.encoders: list[FrozenEncoder] = []
        self.reads = tuple(listed(start_from))

    def on_predict_start(self) -> None:
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        if self.settings:
            members = tuned_members(self.settings, load_tuned(self.reads, self.inputs, self.settings))
            self.encoders = [FrozenEncoder(settings, self.device, tuned) for settings, tuned in members]
        if self.trainer.is_global_zero:
            for encoder in self.encoders:
                encoder.check_space(data.pairs)
            formats = {encoder.settings["name"]: encoder.number_format for encoder in self.encoders}
            write_json(Path(self.trainer.default_root_dir, "precision.json"), formats)

    def predict_step(self, batch: Batch) -> None:
        for encoder in self.encoders:
            encoder.fill(batch.pairs)
