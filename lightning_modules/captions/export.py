"""The model.json of a trained caption model. Its critics lie beside it, each under its method's name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypedDict

from datamodules.captions.objects import ObjectLists
from datamodules.io.files import read_json
from datamodules.text.tagger import Tagger, check_tagger
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.captions.scorer import Method


class CaptionModelSettings(TypedDict):
    kind: Literal["captions"]
    vision: VisionSettings
    tagger: Tagger
    weights: dict[str, float]  # of each of the `MEASURES`
    things: ObjectLists
    targets: list[str]  # the words among which FOIL's correction task chooses
    calibrations: dict[Method, Sequence[float]]  # scale and shift


def read_settings(folder: Path) -> CaptionModelSettings:
    settings: CaptionModelSettings = read_json(folder / "model.json")
    check_tagger(settings["tagger"])
    return settings
