"""The scene encoder behind the feature store. With a warm cache, no photo is opened and no model is loaded."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from datamodules.io.errors import PhotoError
from datamodules.io.files import digest
from datamodules.io.photos import photo_key, read_photo
from datamodules.io.progress import progress
from datamodules.io.store import FeatureStore
from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_encoder import SceneEncoder, VisionSettings

PHRASES_PER_SHARD = 2048


class CachedEncoder(SceneEncoder):
    def __init__(self, settings: VisionSettings, device: torch.device) -> None:
        """Revisions stand for the models, so a renamed folder keeps its cache."""
        super().__init__(settings, device)
        key = {name: value for name, value in settings.items() if name not in ("grounder", "backbone")}
        key["precision"] = self.number_format
        self.photo_store = FeatureStore({"kind": "scenes"} | key)
        self.phrase_store = FeatureStore(
            {"kind": "phrases"} | {name: key[name] for name in ("grounder_revision", "precision")}
        )

    def missing(self, photos: Iterable[Path]) -> dict[str, Path]:
        keyed = {photo_key(path): path for path in photos}
        absent = self.photo_store.missing(list(keyed))
        return {key: path for key, path in keyed.items() if key in absent}

    def check_space(self, photos: Iterable[Path]) -> None:
        """The first photo that can be read is stored now, and gives the size of them all."""
        missing = self.missing(photos)
        for key, path in missing.items():
            with suppress(PhotoError):
                self.fill([path])
                size = sum(array.nbytes for array in self.photo_store.row(key).values())
                self.photo_store.check_space(len(missing), size)
                break

    def fill(self, photos: Iterable[Path]) -> None:
        """Store one shard: those of `photos` that are missing."""
        if missing := self.missing(photos):
            images = [read_photo(path).image for path in missing.values()]
            rows = [scene.arrays() for scene in self.encode(images)]
            self.photo_store.write(list(missing), {name: np.stack([row[name] for row in rows]) for name in rows[0]})

    def scene(self, photo: Path) -> Scene:
        self.fill([photo])
        return Scene.from_arrays(self.photo_store.row(photo_key(photo)), self.device)

    def cache_phrases(self, phrases: Sequence[str]) -> None:
        """Have these phrases ready for `embed`, and keep them for later runs."""
        keyed = {digest(phrase): phrase for phrase in phrases if phrase not in self.kept}
        absent = sorted(self.phrase_store.missing(list(keyed)), key=lambda key: (len(keyed[key]), key))
        with progress("encoding phrases", len(absent), "phrase") as bar:
            for start in range(0, len(absent), PHRASES_PER_SHARD):
                keys = absent[start : start + PHRASES_PER_SHARD]
                vectors = self.embed([keyed[key] for key in keys])
                self.phrase_store.write(keys, {"vectors": vectors.cpu().numpy()})
                bar.update(len(keys))
        vectors = torch.tensor(self.phrase_store.read(list(keyed), "vectors"), device=self.device)
        self.kept.update(zip(keyed.values(), vectors, strict=True))
