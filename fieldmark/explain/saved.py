"""The folder that holds a run's words.

model.json         the settings, the thresholds, and the grounder's usual queries
NETWORK.json, NETWORK.safetensors
index.safetensors  those queries' vectors

Where the whole photo decides, that is the whole model. The index then has the training photos' features too,
neighbours.json has each one's explanation, and neighbours/ its thumbnail.
"""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from pydantic import ValidationError

from fieldmark.encoders.vision.scene_encoder import SceneEncoder, pin_vision
from fieldmark.explain.analysis import PhotoAnalyser
from fieldmark.explain.counterfactuals import ExplainedPhoto, PhotoIndex
from fieldmark.explain.settings import ExplanationNetworks, ExplanationSettings, ExplanationThresholds
from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic, existing, read_json, write_json
from fieldmark.io.photos import read_photo
from fieldmark.io.saved import SETTINGS, SavedModel, write_settings
from fieldmark.io.tensors import read_tensors, write_tensors

INDEX_FEATURES = "wholes"  # their name in index.safetensors


def write_export(
    folder: Path, analyser: PhotoAnalyser, index: PhotoIndex, thresholds: ExplanationThresholds, photos: Sequence[Path]
) -> None:
    """`photos` has the file of each of the index's photos."""
    for number, photo in enumerate(photos):
        with atomic(_thumbnail_path(folder, number)) as scratch:
            scratch.write_bytes(base64.b64decode(read_photo(photo).thumbnail()))
    write_json(folder / "neighbours.json", index.photos)
    write_words(folder, analyser, thresholds, {INDEX_FEATURES: index.features})


def write_words(
    folder: Path, analyser: PhotoAnalyser, thresholds: ExplanationThresholds, index: Mapping[str, torch.Tensor] = {}
) -> None:
    analyser.networks.save(folder)
    # With these vectors at hand, most photos are explained without the grounder's text encoder.
    queries = list(dict.fromkeys([analyser.settings.lexicon.subject, *analyser.claim_queries()]))
    tensors = {**index, "queries": analyser.encoder.embed(queries)}
    write_tensors(folder / "index.safetensors", tensors)
    write_settings(folder, "explain", analyser.settings.model_dump() | thresholds.model_dump() | {"queries": queries})


def read_export(
    saved: SavedModel, device: torch.device, precision: str | None, encoder: SceneEncoder | None
) -> tuple[PhotoAnalyser, PhotoIndex, ExplanationThresholds]:
    analyser, thresholds = read_words(saved, device, precision, encoder)
    photos = [ExplainedPhoto.from_json(photo) for photo in read_json(saved.folder / "neighbours.json")]
    features = read_tensors(saved.folder / "index.safetensors")[INDEX_FEATURES]
    return analyser, PhotoIndex(photos, features.to(device)), thresholds


def read_words(
    saved: SavedModel, device: torch.device, precision: str | None, encoder: SceneEncoder | None
) -> tuple[PhotoAnalyser, ExplanationThresholds]:
    """`precision` replaces the run's. Without an `encoder`, one is made from the saved settings."""
    folder, fields = saved.folder, saved.settings
    try:
        settings = ExplanationSettings.model_validate(fields)
        thresholds = ExplanationThresholds.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        raise InputError(f"{folder / SETTINGS} is damaged: {field}: {problem['msg']}.") from None
    if precision:
        settings = settings.model_copy(update={"vision": fields["vision"] | {"precision": precision}})

    encoder = encoder or SceneEncoder(pin_vision(settings.vision), device)
    analyser = PhotoAnalyser(ExplanationNetworks.load(folder, device), settings, encoder)
    tensors = read_tensors(folder / "index.safetensors")
    encoder.kept.update(zip(fields["queries"], tensors["queries"].to(device), strict=True))
    return analyser, thresholds


def read_thumbnail(folder: Path, number: int) -> str:
    """Of one of the index's photos: a JPEG in base 64."""
    return base64.b64encode(existing(_thumbnail_path(folder, number)).read_bytes()).decode()


def _thumbnail_path(folder: Path, number: int) -> Path:
    return folder / "neighbours" / f"{number}.jpg"
