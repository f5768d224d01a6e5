"""The stage that fits the classifier."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from datamodules.explain.batches import PhotoLoader, PhotoTensors
from datamodules.explain.examples import Example
from datamodules.photo_data import PhotoBatch
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.extensions.classifier import PhotoClassifier
from lightning_modules.explain.stages.base import DEFAULTS, ExplainStage
from lightning_modules.vision.metrics import Ratio


class FitClassifier(ExplainStage):
    """The classifier has a closed form, so it is fitted as it is built, and `validate` only measures it.

    Args:
        vision: The frozen encoders, as for `Explainer`.
        shrinkage: Of the covariance within a class, towards a sphere: from 0 to 1.
    """

    writes = ("classifier",)

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        shrinkage: Annotated[float, Field(gt=0, le=1)] = DEFAULTS["classifier"]["shrinkage"],
    ) -> None:
        super().__init__(vision)
        self.shrinkage = shrinkage
        self.accuracy = Ratio()

    def input_loader(self) -> PhotoLoader:
        return PhotoLoader(self.features_of, self.data.classes)

    def build(self) -> None:
        load = self.input_loader()
        train, dev = load(self.data.train), load(self.data.dev)
        self.classifier = PhotoClassifier(self.data.classes, train.features.shape[1]).to(self.encoder.device)
        self.classifier.fit(train.features, train.labels, self.shrinkage)
        self.classifier.calibrate(dev.features, dev.labels)

    def validation_step(self, batch: PhotoBatch[Example, PhotoTensors]) -> None:
        right = self.classifier(batch.inputs.features).argmax(dim=1) == batch.inputs.labels
        for photo, is_right in zip(batch.ids, right.tolist(), strict=True):
            self.accuracy.update(photo, is_right)
        self.log("dev/accuracy", self.accuracy, batch_size=len(batch))

    def export(self, folder: Path) -> None:
        self.classifier.save(folder / "export" / "classifier")
