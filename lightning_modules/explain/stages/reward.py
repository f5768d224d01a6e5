"""The stage that trains the reward model: a classifier of sentences."""

from pathlib import Path

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from datamodules.explain.batches import CaptionLoader, CaptionTensors
from datamodules.explain.examples import Example
from datamodules.explain.vocabulary import common_words
from datamodules.photo_data import PhotoBatch
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.paper.reward import SentenceClassifier
from lightning_modules.explain.stages.base import DEFAULTS, ExplainStage
from lightning_modules.vision.metrics import Ratio


class TrainReward(ExplainStage):
    """Learns each caption's class from its words alone.

    Args:
        vision: The frozen encoders, as for `Explainer`. They are only recorded.
        hidden: The number of filters.
        lr: AdamW's peak learning rate.
        decay: AdamW's weight decay.
    """

    writes = ("reward",)

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        hidden: PositiveInt = DEFAULTS["reward"]["hidden"],
        lr: PositiveFloat = DEFAULTS["reward"]["lr"],
        decay: NonNegativeFloat = DEFAULTS["reward"]["decay"],
    ) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        self.accuracy = Ratio()

    def build(self) -> None:
        words = common_words(self.data.train_captions)
        self.reward_model = SentenceClassifier(words, len(self.data.classes), self.hparams["hidden"])

    def input_loader(self) -> CaptionLoader:
        return CaptionLoader(self.reward_model.vocabulary, self.data.classes)

    def training_step(self, batch: PhotoBatch[Example, CaptionTensors]) -> Tensor:
        loss = self.reward_model.loss(batch.inputs.words, batch.inputs.labels)
        self.log_losses(batch, loss=loss)
        return loss

    def validation_step(self, batch: PhotoBatch[Example, CaptionTensors]) -> None:
        captions = batch.inputs
        right = self.reward_model(captions.words).argmax(dim=1) == captions.labels
        for photo, own in zip(batch.ids, right.split(captions.per_photo.tolist()), strict=True):
            self.accuracy.update(photo, int(own.sum()), len(own))
        self.log("dev/accuracy", self.accuracy, batch_size=len(batch))

    def export(self, folder: Path) -> None:
        self.reward_model.save(folder / "export" / "reward")
