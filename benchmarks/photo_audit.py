"""The audit of photos on flowers20 and cub50: misfiled ones beside cleanlab on the same features, and duplicates."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fieldmark.datamodules.explain import CubDataModule
from PIL import Image
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize

from benchmarks.audit import cleanlab_suspicion
from benchmarks.tables import DATA, SEEDS, print_table, spread
from fieldmark.encoders.vision.backbone import PhotoEncoder, PhotoVectors, miniature
from fieldmark.io.defaults import defaults
from fieldmark.io.labelled_photos import photos_in, read_labelled_photos
from fieldmark.io.photos import read_photo
from fieldmark.photos.audit import combined_features, copies_among, judge_photos
from fieldmark.photos.copies import find_copies
from fieldmark.runs.config.compose import compose

MOVED = 0.1
PEER_C = (0.1, 10.0, 1000.0)  # cleanlab is credited with whichever of these classifiers does best on each draw
COPIES = {"saved again": (1, 75), "half the size": (0.5, 85), "a quarter, low quality": (0.25, 40)}  # scale, quality


def misfile(labels: np.ndarray, share: float, seed: int, nearest: dict[str, str] | None = None) -> np.ndarray:
    """So many photos move, each to any other class or to the `nearest` one."""
    rng, moved = np.random.default_rng(seed), labels.copy()
    for place in rng.choice(len(labels), round(share * len(labels)), replace=False):
        moved[place] = nearest[labels[place]] if nearest else rng.choice(sorted(set(labels) - {labels[place]}))
    return moved


def nearest_classes(vectors: PhotoVectors, labels: np.ndarray) -> dict[str, str]:
    """For each class, the one whose mean is most like its own: where a person would misfile its photos."""
    names, features = np.unique(labels), combined_features(vectors.pooled)
    means = normalize(np.stack([features[labels == name].mean(axis=0) for name in names]))
    return dict(zip(names, names[(means @ means.T - 2 * np.eye(len(names))).argmax(axis=1)], strict=True))


def encoded(photos: Sequence[Any]) -> tuple[PhotoVectors, np.ndarray]:
    encoder = PhotoEncoder(defaults("explain/_base", "model.vision")["backbone"], None, "auto", torch.device("cpu"))
    return encoder.cached([each.photo for each in photos]), np.array([each.label for each in photos])


def birds() -> tuple[PhotoVectors, np.ndarray]:
    return encoded(CubDataModule(compose("cub/explain")["data"]["root"]).test)


def flowers() -> tuple[PhotoVectors, np.ndarray]:
    return encoded(read_labelled_photos(DATA / "flowers20/test"))


def precisions(vectors: PhotoVectors, labels: np.ndarray, given: np.ndarray, seed: int) -> list[float]:
    wrong, numbers = given != labels, np.unique(given, return_inverse=True)[1]
    found = judge_photos(vectors.pooled, [], list(given))
    peers = (cleanlab_suspicion(combined_features(vectors.pooled), numbers, c, seed) for c in PEER_C)
    return [
        average_precision_score(wrong, found.suspicion),
        max(average_precision_score(wrong, suspicion) for suspicion in peers),
        wrong.mean(),
        (found.suggested == labels)[wrong].mean(),
        found.suspicion.sum() / wrong.sum(),
    ]


def copied(image: Image.Image, scale: float, quality: int) -> Image.Image:
    buffer = io.BytesIO()
    image.resize((round(image.width * scale), round(image.height * scale))).save(buffer, "JPEG", quality=quality)
    return Image.open(buffer)


def copies_found(photos: Sequence[Path]) -> list[str]:
    """The groups among the photos as they are, and the share of each kind of copy that is grouped with its photo."""
    originals, shares = np.stack([miniature(read_photo(path).image) for path in photos]), []
    for how in COPIES.values():

        def read(place: int, how: tuple[float, int] = how) -> Image.Image:
            image = read_photo(photos[place % len(photos)]).image
            return image if place < len(photos) else copied(image, *how)

        places = range(2 * len(photos))
        miniatures = np.concatenate([originals, [miniature(read(place)) for place in places[len(photos) :]]])
        groups = find_copies(miniatures, places, read)
        shares.append(sum(place + len(photos) in group for group in groups for place in group) / len(photos))
    return [f"{len(photos):,}", str(len(copies_among(photos, originals))), *(f"{share:.3f}" for share in shares)]


def misfiled() -> None:
    rows = []
    for name, read in {"flowers20": flowers, "cub50": birds}.items():
        vectors, labels = read()
        for where, nearest in {"any class": None, "the most similar": nearest_classes(vectors, labels)}.items():
            draws = [precisions(vectors, labels, misfile(labels, MOVED, seed, nearest), seed) for seed in SEEDS]
            rows.append([f"{name} ({len(labels):,}), to {where}", *map(spread, zip(*draws, strict=True))])
    columns = [f"Test photos, {MOVED:.0%} moved", "`audit`", "cleanlab", "Chance", "Right", "Count over moved"]
    print_table("Average precision at finding misfiled photos", columns, rows)


def main() -> None:
    misfiled()
    rows = [[name, *copies_found(photos_in(DATA / name))] for name in ("flowers20", "cub50")]
    print_table("Duplicates", ["", "Photos", "Groups as published", *COPIES], rows)
