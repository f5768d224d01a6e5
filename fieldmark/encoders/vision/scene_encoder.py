"""Photos to scenes and phrases to vectors, by frozen models. With a warm cache, no model is loaded."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
from PIL import Image
from pydantic import Field
from torch import Tensor
from typing_extensions import TypedDict

from fieldmark.encoders import precision, pretrained
from fieldmark.encoders.vision.backbone import Backbone
from fieldmark.encoders.vision.grounder import Grounder, OwlViT
from fieldmark.encoders.vision.scene import Scene
from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.files import digest
from fieldmark.io.photos import photo_key, read_photo
from fieldmark.io.store import FeatureStore

MAX_RECENT_PHRASES = 100_000
PHOTOS_PER_SHARD = 8
PHRASES_PER_SHARD = 2048


class VisionSettings(TypedDict):
    """The frozen vision models. The defaults are in experiments/explain/_base.yaml and foil/critic.yaml.

    Attributes:
        grounder: An OWL-ViT, by its Hugging Face name or as a folder.
        grounder_revision: A commit, tag or branch.
        backbone: A vision model, likewise. Checking captions needs none.
        backbone_revision: A commit, tag or branch.
        focus: The share of a photo, round its subject, in which the grounder proposes regions.
        precision: The number format of both, whatever the Trainer's is.
    """

    grounder: str
    grounder_revision: str | None
    backbone: str | None
    backbone_revision: str | None
    focus: Annotated[float, Field(gt=0, le=1)]
    precision: Literal["auto", "float32", "bfloat16", "float16"]


def pin_vision(settings: VisionSettings) -> VisionSettings:
    result = settings | {"focus": float(settings["focus"])}
    result["grounder"], result["grounder_revision"] = pretrained.pin(
        settings["grounder"], settings["grounder_revision"]
    )
    if backbone := settings["backbone"]:
        result["backbone"], result["backbone_revision"] = pretrained.pin(backbone, settings["backbone_revision"])
    elif settings["focus"] < 1:
        raise InputError("vision.focus below 1 needs a backbone to find the subject. Set vision.focus=1.")
    return result


class SceneEncoder:
    """The grounder and the backbone, each loaded on first need. Threads can share it. `settings` must be pinned."""

    def __init__(self, settings: VisionSettings, device: torch.device) -> None:
        self.settings = settings
        self.device = device
        self.number_format = precision.resolve_float(settings["precision"], device)
        self.dtype = precision.DTYPES[self.number_format]
        precision.keep_freed_memory()
        self.kept: dict[str, Tensor] = {}  # the vectors of phrases that will be needed again and again
        self._recent: dict[str, Tensor] = {}

    @pretrained.loaded_once
    def grounder(self) -> Grounder:
        name = self.settings["grounder"]
        grounder = OwlViT(name, str(self.settings["grounder_revision"]), self.dtype)
        precision.announce(name, self.device, self.number_format)
        return pretrained.place(grounder, self.device)

    @pretrained.loaded_once
    def backbone(self) -> Backbone | None:
        name = self.settings["backbone"]
        if not name:
            return None
        return pretrained.place(Backbone(name, str(self.settings["backbone_revision"]), self.dtype), self.device)

    def encode(self, images: Sequence[Image.Image]) -> list[Scene]:
        with self._frozen():
            features, salience = self.backbone(images) if self.backbone else ([None] * len(images), None)
            regions = self.grounder.propose(images, salience, self.settings["focus"])
        scenes = [Scene(*parts) for parts in zip(regions, features, strict=True)]
        # Rounded as the feature store rounds them, so that a photo scores the same in a run and after it.
        return [Scene.from_arrays(scene.arrays(), self.device) for scene in scenes]

    def encode_again(self, scene: Scene, images: Sequence[Image.Image]) -> list[Scene]:
        """For altered copies of the scene's photo. Only the pooled features of its window change."""
        assert self.backbone and scene.backbone
        with self._frozen():
            crops = self.backbone.pool_windows(images, scene.backbone.window)
        photo, _ = scene.backbone.pooled.chunk(2)
        return [scene._replace(backbone=scene.backbone._replace(pooled=torch.cat([photo, crop]))) for crop in crops]

    def embed(self, phrases: Sequence[str]) -> Tensor:
        """(phrases, dim). There must be at least one."""
        if len(self._recent) > MAX_RECENT_PHRASES:
            self._recent = {}  # replaced and never emptied, since another thread may be reading it
        recent = self._recent
        new = [phrase for phrase in dict.fromkeys(phrases) if phrase not in self.kept and phrase not in recent]
        if new:
            with self._frozen():
                recent.update(zip(new, self.grounder.embed(new), strict=True))
        return torch.stack([self.kept[phrase] if phrase in self.kept else recent[phrase] for phrase in phrases])

    @contextmanager
    def _frozen(self) -> Iterator[None]:
        """Without the Trainer's autocast, and outside inference mode so that training can use the results."""
        with torch.inference_mode(False), torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            yield


class CachedEncoder(SceneEncoder):
    """A `SceneEncoder` behind the feature store, for photos that are files."""

    def __init__(self, settings: VisionSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        # Revisions stand for the models, so a renamed folder keeps its cache.
        key = {name: value for name, value in settings.items() if name not in ("grounder", "backbone")}
        key["precision"] = self.number_format
        self.photo_store = FeatureStore({"kind": "scenes"} | key, "photo", PHOTOS_PER_SHARD)
        of_phrases = {"kind": "phrases"} | {name: key[name] for name in ("grounder_revision", "precision")}
        self.phrase_store = FeatureStore(of_phrases, "phrase", PHRASES_PER_SHARD, order=_by_length)

    def scene(self, photo: Path) -> Scene:
        arrays = self.photo_store.map([photo], photo_key, self._encode_files)
        return Scene.from_arrays({name: array[0] for name, array in arrays.items()}, self.device)

    def fill(self, photos: Iterable[Path]) -> None:
        """Encode the photos that the cache lacks. Each rank calls this with its own share."""
        self.photo_store.fill(photos, photo_key, self._encode_files)

    def check_space(self, photos: Iterable[Path]) -> None:
        """For a whole job, before it begins. The first readable photo is stored now, and gives the size of each."""
        missing = self.photo_store.missing(photos, photo_key)
        for photo in missing:
            with suppress(PhotoError):
                self.photo_store.check_space(len(missing), self.photo_store.map([photo], photo_key, self._encode_files))
                break

    def cache_phrases(self, phrases: Sequence[str]) -> None:
        """Have these phrases ready for `embed`, and keep them for later runs."""
        new = [phrase for phrase in dict.fromkeys(phrases) if phrase not in self.kept]
        arrays = self.phrase_store.map(new, digest, lambda missing: {"vectors": self.embed(missing).cpu().numpy()})
        self.kept.update(zip(new, torch.tensor(arrays["vectors"], device=self.device), strict=True))

    def _encode_files(self, photos: Sequence[Path]) -> Arrays:
        rows = [scene.arrays() for scene in self.encode([read_photo(photo).image for photo in photos])]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def _by_length(phrase: str) -> tuple[int, str]:
    return len(phrase), digest(phrase)
