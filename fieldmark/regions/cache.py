"""Training and test photos behind the feature store. With a warm cache, no photo is opened and no model is loaded."""

import base64
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from operator import attrgetter

import numpy as np
import torch

from fieldmark.encoders.vision.patch_encoder import PatchEncoder
from fieldmark.encoders.vision.patches import Patches
from fieldmark.io.arrays import Arrays
from fieldmark.io.files import digest
from fieldmark.io.photos import read_photo
from fieldmark.io.store import FeatureStore
from fieldmark.regions.cells import Cells, Regions
from fieldmark.regions.hiding import painted_over
from fieldmark.regions.rows import PICTURE_SIDE, PhotoRow, picture_of

PHOTOS_PER_SHARD = 32
PICTURE_BYTES = PICTURE_SIDE**2 * 3 // 4  # more than a JPEG of noise takes. The store's rows have one length
KEY = attrgetter("key")


class CachedPatches:
    def __init__(self, encoder: PatchEncoder) -> None:
        self.encoder = encoder
        self.store = FeatureStore(encoder.key, "photo", PHOTOS_PER_SHARD)
        self.unmarked = FeatureStore(encoder.key | {"marks": "painted over"}, "photo")

    def fill(self, rows: Sequence[PhotoRow]) -> None:
        """Encode the photos that the cache lacks. Each rank calls this with its own share."""
        self.store.fill(rows, KEY, self._encode)

    def features(self, rows: Sequence[PhotoRow]) -> np.ndarray:
        """(photos, patches, dim), in float16."""
        return self.store.map(rows, KEY, self._encode)["features"]

    def read(self, rows: Sequence[PhotoRow]) -> Iterator[tuple[PhotoRow, Patches]]:
        """Each row, with its size and its picture. Only a few photos' patches are in memory at once."""
        for start in range(0, len(rows), PHOTOS_PER_SHARD):
            some = rows[start : start + PHOTOS_PER_SHARD]
            arrays = self.store.map(some, KEY, self._encode)
            for place, row in enumerate(some):
                picture = base64.b64encode(arrays["pictures"][place].tobytes().rstrip(b"\0")).decode()
                whole = row if row.picture else replace(row, size=arrays["sizes"][place].tolist(), picture=picture)
                yield whole, Patches(arrays["features"][place], arrays["colours"][place])

    def regions(self, row: PhotoRow, patches: Patches, cells: Cells) -> Regions:
        def without(mask: np.ndarray) -> Patches:
            def encode(_: object) -> Arrays:
                return {
                    name: own[None] for name, own in self.encoder([painted_over(row.read(), mask)])[0]._asdict().items()
                }

            arrays = self.unmarked.map([row], lambda _: digest(row.key, np.flatnonzero(mask).tolist()), encode)
            return Patches(arrays["features"][0], arrays["colours"][0])

        return cells.regions(patches, without)

    def _encode(self, rows: Sequence[PhotoRow]) -> Arrays:
        with ThreadPoolExecutor(torch.get_num_threads()) as workers:
            photos = list(workers.map(lambda row: read_photo(row.read() if row.picture else row.image), rows))
            pictures = [base64.b64decode(picture) for picture in workers.map(picture_of, photos)]
        features, colours = map(np.stack, zip(*self.encoder([photo.image for photo in photos]), strict=True))
        padded = np.array(pictures, f"S{PICTURE_BYTES}").view(np.uint8).reshape(len(rows), -1)
        sizes = np.array([row.size or photo.size for row, photo in zip(rows, photos, strict=True)])
        return {"features": features, "colours": colours, "pictures": padded, "sizes": sizes}
