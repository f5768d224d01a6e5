"""The audit of class folders on flowers20: misfiled photos beside cleanlab on the same features, and duplicates."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.metrics import average_precision_score

from benchmarks.audit import cleanlab_suspicion
from benchmarks.tables import SEEDS, print_table, spread
from datamodules.io.class_folders import photos_in
from datamodules.io.defaults import defaults
from datamodules.io.download import data_root
from datamodules.io.labelled_photos import read_labelled_photos
from datamodules.io.photos import read_photo
from lightning_modules.backends.photo_vectors import PhotoEncoder, PhotoVectors, miniature
from lightning_modules.vision.audit import audit_photos, photo_vectors
from lightning_modules.vision.duplicates import find_copies

PEER_C = (0.1, 10.0, 1000.0)  # cleanlab is credited with whichever of these classifiers does best on each draw
CASES = (("test", 0.1), ("train", 0.1), ("", 0.1), ("test", 0.3))  # a folder within flowers20, and the share moved
COPIES = {"saved again": (1, 75), "half the size": (0.5, 85), "a quarter, low quality": (0.25, 40)}  # scale, quality


def misfile(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """So many photos move, each to any other class."""
    rng, moved = np.random.default_rng(seed), labels.copy()
    for place in rng.choice(len(labels), round(share * len(labels)), replace=False):
        moved[place] = rng.choice(sorted(set(labels) - {labels[place]}))
    return moved


def precisions(vectors: PhotoVectors, labels: np.ndarray, share: float, seed: int) -> list[float]:
    given = misfile(labels, share, seed)
    wrong, numbers = given != labels, np.unique(given, return_inverse=True)[1]
    found = audit_photos(vectors.pooled, vectors.miniatures, list(given))
    peers = (cleanlab_suspicion(photo_vectors(vectors.pooled), numbers, c, seed) for c in PEER_C)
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
    images = (read_photo(path).image for path in photos)
    kinds = np.array(
        [[miniature(image), *(miniature(copied(image, *how)) for how in COPIES.values())] for image in images]
    )
    shares = []
    for kind in range(1, kinds.shape[1]):
        groups = find_copies(np.concatenate([kinds[:, 0], kinds[:, kind]]))
        shares.append(sum(place + len(photos) in group for group in groups for place in group) / len(photos))
    return [f"{len(photos):,}", str(len(find_copies(kinds[:, 0]))), *(f"{share:.3f}" for share in shares)]


def main() -> None:
    root = data_root() / "flowers20"
    encoder = PhotoEncoder(defaults("explain/_base", "model.vision")["backbone"], None, "auto", torch.device("cpu"))
    rows = []
    for folder, share in CASES:
        photos = read_labelled_photos(root / folder)
        vectors, labels = encoder.cached([each.photo for each in photos]), np.array([each.label for each in photos])
        draws = [precisions(vectors, labels, share, seed) for seed in SEEDS]
        rows.append([f"{folder or 'both'} ({len(photos)}), {share:.0%}", *map(spread, zip(*draws, strict=True))])
    columns = ["Folder (photos), moved", "`audit`", "cleanlab", "Chance", "Right suggestion", "Count over moved"]
    print_table("Average precision at finding misfiled photos", columns, rows)

    rows = [[name, *copies_found(photos_in(data_root() / name))] for name in ("flowers20", "cub50")]
    print_table("Duplicates", ["", "Photos", "Groups as published", *COPIES], rows)
