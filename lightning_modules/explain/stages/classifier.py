"""The stage that fits the classifier."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt

from datamodules.explain.batches import PhotoLoader, PhotoTensors
from datamodules.explain.examples import Example
from datamodules.photo_data import PhotoBatch
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.extensions.classifier import PhotoClassifier
from lightning_modules.explain.extensions.photo_vote import PhotoVote
from lightning_modules.explain.stages.base import DEFAULTS, ExplainStage
from lightning_modules.vision.metrics import Ratio


class FitClassifier(ExplainStage):
    """The vote's metric and the linear head have closed forms, so `validate` only measures them.

    Args:
        vision: The frozen encoders, as for `Explainer`.
        shrinkage: Of the covariance within a class, towards a sphere: from 0 to 1.
        voters: The training photos that vote. With 0, as in a config from before the vote, the linear head decides.
    """

    writes = ("classifier",)
    may_read = ()

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        shrinkage: Annotated[float, Field(gt=0, le=1)] = DEFAULTS["classifier"]["shrinkage"],
        voters: NonNegativeInt = 0,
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
