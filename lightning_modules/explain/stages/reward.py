"""The stage that trains the sentence classifier."""

from pathlib import Path

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from datamodules.explain.examples import Example
from datamodules.photo_data import Batch
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.reward import SentenceClassifier
from lightning_modules.explain.stages.classifier import ClassStage
from lightning_modules.explain.words import common_words
from lightning_modules.vision.metrics import Share


class TrainReward(ClassStage):
    def __init__(self, vision: VisionSettings, hidden: PositiveInt, lr: PositiveFloat, decay: NonNegativeFloat) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        self.accuracy = Share()

    def build(self) -> None:
        words = common_words([caption for example in self.data.train for caption in example.captions])
        self.reader = SentenceClassifier(words, len(self.data.classes), self.hparams["hidden"])

    def read(self, examples: list[Example]) -> tuple[Tensor, Tensor]:
        """The logits and the class of every caption."""
        logits = self.reader.read([caption for example in examples for caption in example.captions])
        return logits, self.labels([example for example in examples for _ in example.captions])

    def training_step(self, batch: Batch[Example]) -> Tensor:
        loss = torch.nn.functional.cross_entropy(*self.read(batch.items))
        self.log_losses(batch, loss=loss)
        return loss

    def validation_step(self, batch: Batch[Example]) -> None:
        for number, example in zip(batch.ids, batch.items, strict=True):
            logits, labels = self.read([example])
            self.accuracy.update(number, int((logits.argmax(dim=1) == labels).sum()), len(labels))
        self.log("dev/accuracy", self.accuracy, batch_size=len(batch.items))

    def export(self, folder: Path) -> None:
        self.reader.save(folder / "reward")
