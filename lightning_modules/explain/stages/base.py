"""What the explanation model's LightningModules share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from datamodules.explain.datamodule import BaseExplainDataModule
from datamodules.explain.examples import Example
from datamodules.io.defaults import defaults
from datamodules.io.errors import InputError
from datamodules.io.files import read_json
from datamodules.photo_data import SCORING_BATCH, SceneLoader
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.features import photo_features
from lightning_modules.vision.stage import PhotoStage

DEFAULTS = defaults("explain/_base", "model")
MODEL_CAPTIONS = "model_captions.json"  # the parts that were described, and each photo's captions by its content
RENAMED_WEIGHTS = {"reader": "reward_model", "explainer": "generator"}  # from checkpoints of format 1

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

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        renamed = {}
        for key, value in state_dict.items():
            network, _, rest = key.partition(".")
            renamed[f"{RENAMED_WEIGHTS.get(network, network)}.{rest}"] = value
        return super().load_state_dict(renamed, strict, assign)
