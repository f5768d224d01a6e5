"""The stage that fits the classifier."""

from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from datamodules.explain.examples import Example
from datamodules.io.errors import InputError
from datamodules.photo_data import Batch
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.classifier import Classifier, whole
from lightning_modules.vision.metrics import Share
from lightning_modules.vision.stage import SceneStage

Dropout = Annotated[float, Field(ge=0, lt=1)]


class ClassStage(SceneStage):
    """A stage that needs each photo's class and its one feature vector."""

    def __init__(self, vision: VisionSettings) -> None:
        if not vision["backbone"]:
            raise InputError("vision.backbone is needed to classify photos, as in facebook/dinov2-small.")
        super().__init__(vision)
        self.wholes: dict[Path, Tensor] = {}

    def labels(self, examples: list[Example]) -> Tensor:
        return torch.tensor(
            [self.data.classes.index(example.label) for example in examples], device=self.encoder.device
        )

    def photos(self, examples: list[Example]) -> Tensor:
        with torch.inference_mode(False):
            self.wholes |= {e.photo: whole(self.encoder.scene(e.photo)) for e in examples if e.photo not in self.wholes}
        return torch.stack([self.wholes[example.photo] for example in examples])


class FitClassifier(ClassStage):
    def __init__(self, vision: VisionSettings, shrinkage: Annotated[float, Field(gt=0, le=1)]) -> None:
        super().__init__(vision)
        self.shrinkage, self.accuracy = shrinkage, Share()

    def build(self) -> None:
        train, dev = self.data.train, self.data.dev
        self.classifier = Classifier(self.data.classes, self.photos(train[:1]).shape[1]).to(self.encoder.device)
        self.classifier.fit(self.photos(train), self.labels(train), self.shrinkage)
        self.classifier.calibrate(self.photos(dev), self.labels(dev))

    def validation_step(self, batch: Batch[Example]) -> None:
        right = self.classifier(self.photos(batch.items)).argmax(dim=1) == self.labels(batch.items)
        for example, hit in zip(batch.ids, right.tolist(), strict=True):
            self.accuracy.update(example, hit)
        self.log("dev/accuracy", self.accuracy, batch_size=len(right))

    def export(self, folder: Path) -> None:
        self.classifier.save(folder / "classifier")
