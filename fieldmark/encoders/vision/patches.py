"""A photo as a grid of patches, and a backbone on ONNX Runtime that gives them. It needs no torch."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from fieldmark.encoders.network import FACTS, GRAPH, OVERFLOW, WEIGHTS, default_threads, open_session, reading_network

PIXELS, PATCHES = "pixels", "patches"  # the graph's input and output
FILES = GRAPH, WEIGHTS, FACTS
LEVELS = 4  # of red, green and blue in a colour's number
SAMPLES = 4  # of a patch's colour, across and down


class Patches(NamedTuple):
    """Row by row, over the whole photo."""

    features: np.ndarray  # (patches, dim), in float16
    colours: np.ndarray  # (patches, SAMPLES²): each a number below LEVELS³


@dataclass(frozen=True)
class Look:
    """How a backbone wants its pixels."""

    size: int  # the side of the square
    mean: Sequence[float]  # of red, green and blue, from 0 to 1
    std: Sequence[float]

    def pixels(self, image: Image.Image) -> np.ndarray:
        """(3, size, size). The photo is squeezed, not cropped, so a fraction of the square is that of the photo."""
        square = np.asarray(image.resize((self.size, self.size), Image.Resampling.BICUBIC), np.float32)
        return ((square / 255 - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)).transpose(2, 0, 1)


class PatchNetwork(ABC):
    """A frozen backbone. Threads can share one."""

    precision: str

    @abstractmethod
    def features(self, images: Sequence[Image.Image]) -> Sequence[np.ndarray]:
        """Each photo's (patches, dim)."""

    def __call__(self, images: Sequence[Image.Image]) -> list[Patches]:
        return [
            Patches(features.astype(np.float16), _colours(image, isqrt(len(features))))
            for image, features in zip(images, self.features(images), strict=True)
        ]


class OnnxPatches(PatchNetwork):
    """One photo is split among the threads. Of several, each thread takes whole ones, which is quicker."""

    def __init__(
        self, graph: bytes, look: Look, precision: str, threads: int | None = None, weights: bytes = b""
    ) -> None:
        self.look, self.precision, self.threads = look, precision, threads or default_threads()
        self._graph, self._weights, self._wide_sums = graph, weights, False
        blank = {PIXELS: np.zeros((1, 3, look.size, look.size), np.float32)}
        if precision == "int8" and self._together.run([OVERFLOW], blank)[0].any():  # as in `OnnxNetwork`
            self._wide_sums = True
            del self._together

    @classmethod
    def load(cls, folder: Path, threads: int | None = None) -> Self:
        with reading_network(folder, FILES) as files:
            facts = json.loads(files[FACTS])
            return cls(files[GRAPH], Look(**facts["look"]), facts["precision"], threads, files[WEIGHTS])

    def features(self, images: Sequence[Image.Image]) -> list[np.ndarray]:
        is_alone = min(self.threads, len(images)) == 1
        session = self._together if is_alone else self._apart

        def encode(image: Image.Image) -> np.ndarray:
            return session.run([PATCHES], {PIXELS: self.look.pixels(image)[None]})[0][0]

        if is_alone:
            return list(map(encode, images))
        with ThreadPoolExecutor(self.threads) as workers:
            return list(workers.map(encode, images))

    @cached_property
    def _together(self) -> Any:
        return open_session(self._graph, self._weights, self._wide_sums, self.threads)

    @cached_property
    def _apart(self) -> Any:
        return open_session(self._graph, self._weights, self._wide_sums)


def _colours(image: Image.Image, side: int) -> np.ndarray:
    levels = np.asarray(image.resize((side * SAMPLES, side * SAMPLES), Image.Resampling.BOX)) // (256 // LEVELS)
    numbers = levels @ np.array([LEVELS**2, LEVELS, 1], np.uint8)
    return numbers.reshape(side, SAMPLES, side, SAMPLES).swapaxes(1, 2).reshape(side**2, -1)
