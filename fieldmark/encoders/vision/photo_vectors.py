"""Photos as the backbone alone sees them, behind the feature store. With a warm cache, no model is loaded."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from fieldmark.encoders import precision, pretrained
from fieldmark.encoders.vision.backbone import Backbone
from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.photos import photo_key, read_photo
from fieldmark.io.progress import progress
from fieldmark.io.store import FeatureStore

MINIATURE_SIDE = 24  # pixels
PHOTOS_PER_BATCH = 8
PHOTOS_PER_SHARD = 128


class PhotoVectors(NamedTuple):
    """The arrays have a row for each photo that could be read, in their order."""

    pooled: np.ndarray  # (photos, 2 * dim): as in `BackboneFeatures`
    miniatures: np.ndarray  # (photos, side, side, 3) in uint8: the whole photo, squeezed
    errors: dict[Path, str]  # of the others


class PhotoEncoder:
    def __init__(self, name: str, revision: str | None, number_format: str, device: torch.device) -> None:
        self.name, self.revision = pretrained.pin(name, revision)
        self.device = device
        self.number_format = precision.resolve(number_format, device)
        if self.number_format == "int8":
            raise InputError("The precision int8 is for QA encoders only. Use auto.")
        self.store = FeatureStore({"kind": "photos", "revision": self.revision, "precision": self.number_format})

    @pretrained.loaded_once
    def backbone(self) -> Backbone:
        backbone = Backbone(self.name, self.revision, precision.DTYPES[self.number_format])
        precision.keep_freed_memory()
        precision.announce(self.name, self.device, self.number_format)
        return pretrained.place(backbone, self.device)

    def cached(self, photos: Sequence[Path]) -> PhotoVectors:
        keys, errors = {}, {}
        for path in photos:
            try:
                keys[path] = photo_key(path)
            except PhotoError as error:
                errors[path] = str(error)
        absent = self.store.missing(list(keys.values()))
        missing = [path for path, key in keys.items() if key in absent]
        with progress("encoding photos", len(missing), "photo") as bar:
            rows: dict[str, Mapping[str, np.ndarray]] = {}
            for start in range(0, len(missing), PHOTOS_PER_BATCH):
                images = {}
                for path in (batch := missing[start : start + PHOTOS_PER_BATCH]):
                    try:
                        images[keys[path]] = read_photo(path).image
                    except PhotoError as error:
                        errors[path] = str(error)
                rows.update(zip(images, self._encode(list(images.values())), strict=True))
                if len(rows) >= PHOTOS_PER_SHARD:
                    self._store(rows)
                bar.update(len(batch))
            self._store(rows)
        readable = [keys[path] for path in photos if path not in errors]
        return PhotoVectors(self.store.read(readable, "pooled"), self.store.read(readable, "miniatures"), errors)

    @torch.no_grad()
    def _encode(self, images: Sequence[Image.Image]) -> list[dict[str, np.ndarray]]:
        features = self.backbone(images)[0] if images else []
        return [
            {"pooled": own.pooled.cpu().numpy(), "miniatures": miniature(image)}
            for own, image in zip(features, images, strict=True)
        ]

    def _store(self, rows: dict[str, Mapping[str, np.ndarray]]) -> None:
        """Write one shard, and empty `rows`."""
        if rows:
            arrays = {name: np.stack([row[name] for row in rows.values()]) for name in ("pooled", "miniatures")}
            self.store.write(list(rows), arrays)
            rows.clear()


def miniature(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((MINIATURE_SIDE, MINIATURE_SIDE), Image.Resampling.BILINEAR))
