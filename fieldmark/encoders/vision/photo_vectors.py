"""Photos as the backbone alone sees them, behind the feature store. With a warm cache, no model is loaded."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from fieldmark.encoders import precision, pretrained
from fieldmark.encoders.vision.backbone import Backbone
from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import PhotoError
from fieldmark.io.photos import photo_key, read_photo
from fieldmark.io.store import SKIPPED, FeatureStore

MINIATURE_SIDE = 24  # pixels
PHOTOS_PER_BATCH = 8
PHOTOS_PER_SHARD = 64


class PhotoVectors(NamedTuple):
    """The arrays have a row for each photo that could be read, in their order."""

    pooled: np.ndarray  # (photos, 2 * dim): as in `BackboneFeatures`
    miniatures: np.ndarray  # (photos, side, side, 3) in uint8: the whole photo, squeezed
    errors: dict[Path, str]  # why each of the other photos could not be read


class PhotoEncoder:
    def __init__(self, name: str, revision: str | None, number_format: str, device: torch.device) -> None:
        self.name, self.revision = pretrained.pin(name, revision)
        self.device = device
        self.number_format = precision.resolve_float(number_format, device)
        key = {"kind": "photos", "revision": self.revision, "precision": self.number_format}
        self.store = FeatureStore(key, "photo", PHOTOS_PER_SHARD)

    @pretrained.loaded_once
    def backbone(self) -> Backbone:
        backbone = Backbone(self.name, self.revision, precision.DTYPES[self.number_format])
        precision.keep_freed_memory()
        precision.announce(self.name, self.device, self.number_format)
        return pretrained.place(backbone, self.device)

    def cached(self, photos: Sequence[Path]) -> PhotoVectors:
        keys: dict[Path, str] = {}
        errors: dict[Path, str] = {}
        for path in photos:
            try:
                keys[path] = photo_key(path)
            except PhotoError as error:
                errors[path] = str(error)
        found = [path for path in photos if path in keys]
        arrays = self.store.map(found, keys.__getitem__, lambda missing: self._encode(missing, errors))
        unreadable = {keys[path]: path for path in errors if path in keys}
        for path in found:
            if twin := unreadable.get(keys[path]):  # of identical files, only one was tried
                errors[path] = errors[twin].replace(str(twin), str(path))
        return PhotoVectors(arrays["pooled"], arrays["miniatures"], errors)

    @torch.no_grad()
    def _encode(self, photos: Sequence[Path], errors: dict[Path, str]) -> Arrays:
        """A photo that cannot be read is skipped, and added to `errors`."""
        pooled, miniatures = [], []
        for start in range(0, len(photos), PHOTOS_PER_BATCH):
            images = []
            for path in photos[start : start + PHOTOS_PER_BATCH]:
                try:
                    images.append(read_photo(path).image)
                except PhotoError as error:
                    errors[path] = str(error)
            if images:
                pooled += [features.pooled.cpu().numpy() for features in self.backbone(images)[0]]
                miniatures += [miniature(image) for image in images]
        skipped = np.array([path in errors for path in photos])
        return {"pooled": np.array(pooled), "miniatures": np.array(miniatures), SKIPPED: skipped}


def miniature(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((MINIATURE_SIDE, MINIATURE_SIDE), Image.Resampling.BILINEAR))
