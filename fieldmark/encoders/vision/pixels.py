"""How a backbone wants its pixels. Its image processor is read and never run, since that crops the photo."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.patches import Look

log = logging.getLogger(__name__)

IMAGENET_MEAN: tuple[float, ...] = (0.485, 0.456, 0.406)
IMAGENET_STD: tuple[float, ...] = (0.229, 0.224, 0.225)
USUAL_SIZE = 224
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")


class Preprocessing(NamedTuple):
    mean: tuple[float, ...]  # of red, green and blue, from 0 to 1
    std: tuple[float, ...]
    size: int  # the side of the square, in pixels


def read_preprocessing(name: str, revision: str, config: Any) -> Preprocessing:
    """`config` is the vision model's own, which fixes a transformer's size."""
    if Path(name).is_dir() and not any((Path(name) / file).exists() for file in PROCESSOR_FILES):
        log.warning(f"{name} has no {PROCESSOR_FILES[0]}, so photos are normalised as for ImageNet.")
        settings = {}
    else:
        settings = pretrained.read_image_processor(name, revision)

    # A CNN takes any size, and the one in its config is often a default that it was not trained at.
    is_transformer = hasattr(config, "num_attention_heads")
    fixed_size = getattr(config, "image_size", None) if is_transformer else None
    crop_size = settings.get("crop_size") if settings.get("do_center_crop", True) else None
    side = _side(fixed_size or crop_size or settings.get("size") or USUAL_SIZE)
    if not settings.get("do_normalize", True):
        return Preprocessing((0.0,), (1.0,), side)
    mean, std = settings.get("image_mean", IMAGENET_MEAN), settings.get("image_std", IMAGENET_STD)
    return Preprocessing(_channels(mean), _channels(std), side)


def _side(size: int | list[int] | dict[str, int]) -> int:
    if isinstance(size, dict):
        return size.get("shortest_edge") or size.get("height", USUAL_SIZE)
    return size if isinstance(size, int) else size[0]


def _channels(value: float | list[float]) -> tuple[float, ...]:
    return (value,) if isinstance(value, int | float) else tuple(value)


def as_pixels(images: Sequence[Image.Image], size: int, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    return torch.from_numpy(np.stack(list(map(Look(size, mean, std).pixels, images))))
