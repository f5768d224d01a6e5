"""What the explanation model's LightningModules share, and its two small ones: the classifier and the reward model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from fieldmark.datamodules import BaseExplainDataModule
from fieldmark.encoders.vision.scene_encoder import VisionSettings
from fieldmark.explain.batches import CaptionLoader, CaptionTensors, PhotoLoader, PhotoTensors
from fieldmark.explain.examples import Example
from fieldmark.explain.paper_explainer import SentenceClassifier, common_words
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json
from fieldmark.photos.batches import SCORING_BATCH, PhotoBatch, SceneLoader
from fieldmark.photos.classifiers import PhotoClassifier, PhotoVote, photo_features
from fieldmark.photos.metrics import Ratio

from .photo_stage import PhotoStage

DEFAULTS = defaults("explain/_base", "model")
MODEL_CAPTIONS = "model_captions.json"  # the parts that were described, and each photo's captions by its content

Dropout = Annotated[float, Field(ge=0, lt=1)]


class ExplainStage(PhotoStage):
    """A stage that knows each photo by one feature vector."""

    may_read: tuple[str, ...] = ("captions",)
    data: BaseExplainDataModule

    def __init__(self, vision: VisionSettings) -> None:
        vision = DEFAULTS["vision"] | vision
        if not vision["backbone"]:
            raise InputError("vision.backbone is needed to classify photos, as in facebook/dinov2-small.")
        super().__init__(vision)
        self._features: dict[Path, Tensor] = {}

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(data, BaseExplainDataModule) and not data.subject:
            raise InputError("Words need a subject: what the photos show, as in data.subject=flower.")
        if "captions" in self.inputs:
            data.add_captions(**read_json(self.inputs["captions"] / MODEL_CAPTIONS))
        is_trained = stage == "fit" and isinstance(data, BaseExplainDataModule)
        if is_trained and (missing := [example.photo for example in data.train + data.dev if not example.captions]):
            raise InputError(
                f"{len(missing):,} photos have no caption, such as {missing[0]}.\n"
                "`fieldmark run explain/custom` describes them, and saves a table that can be used here."
            )
        super().setup(stage)

    def features_of(self, examples: Sequence[Example]) -> Tensor:
        """The `PhotoFeatureSource` that its DataModule is handed. The vectors are small, so they stay in memory."""
        new = [example for example in examples if example.photo not in self._features]
        load_scenes = SceneLoader(self.encoder)
        with torch.inference_mode(False):  # training may use a vector that validation loaded
            for start in range(0, len(new), SCORING_BATCH):
                group = new[start : start + SCORING_BATCH]
                for example, scene in zip(group, load_scenes(group), strict=True):
                    self._features[example.photo] = photo_features(scene)
        return torch.stack([self._features[example.photo] for example in examples])


class FitClassifier(ExplainStage):
    """The whole photo's vote and the linear head have closed forms, so `validate` only measures them.

    Args:
        vision: The frozen encoders, as for `Explainer`.
        shrinkage: Of the covariance within a class, towards a sphere: from 0 to 1.
        voters: With None, regions decide, and the linear head is their baseline. Otherwise the whole photo does: by a
            vote of so many training photos, or with 0 by the linear head.
    """

    writes = ("classifier",)
    may_read = ()

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        shrinkage: Annotated[float, Field(gt=0, le=1)] = DEFAULTS["classifier"]["shrinkage"],
        voters: NonNegativeInt | None = DEFAULTS["classifier"]["voters"],
    ) -> None:
        super().__init__(vision)
        self.shrinkage, self.voters = shrinkage, voters
        self.accuracy, self.linear_accuracy = Ratio(), Ratio()

    def input_loader(self) -> PhotoLoader:
        return PhotoLoader(self.features_of, self.data.classes)

    def build(self) -> None:
        load = self.input_loader()
        train, dev = load(self.data.train), load(self.data.dev)
        self.classifier = PhotoClassifier(self.data.classes, train.features.shape[1]).to(self.encoder.device)
        self.classifier.fit(train.features, train.labels, self.shrinkage)
        self.classifier.calibrate(dev.features, dev.labels)
        self.vote = None
        if self.voters:
            photos, width = train.features.shape
            self.vote = PhotoVote(self.data.classes, width, photos, self.voters).to(self.encoder.device)
            self.vote.fit(train.features, train.labels, self.shrinkage)
            self.vote.calibrate(dev.features, dev.labels)

    def validation_step(self, batch: PhotoBatch[Example, PhotoTensors]) -> None:
        features, labels = batch.inputs
        linear = self.classifier(features).argmax(dim=1).tolist()
        decided = self.vote.decide(features)[0].tolist() if self.vote else linear
        for photo, label, own, baseline in zip(batch.ids, labels.tolist(), decided, linear, strict=True):
            self.accuracy.update(photo, own == label)
            self.linear_accuracy.update(photo, baseline == label)
        self.log("dev/accuracy", self.accuracy, batch_size=len(batch))
        self.log("dev/linear_accuracy", self.linear_accuracy, batch_size=len(batch))

    def export(self, folder: Path) -> None:
        self.classifier.save(folder / "export" / "classifier")
        if self.vote:
            self.vote.save(folder / "export" / "vote")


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
