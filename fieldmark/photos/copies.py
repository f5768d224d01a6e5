"""Finding copies: photos that were only resized or saved again. Lookalikes are not copies.

Miniatures find the few photos that could be copies. Those are then compared in full, patch by patch, since two pages
of one form differ only in a few small letters.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageFilter

from fieldmark.evidence.vote import BLOCK

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # JPEG keeps brightness far better than colour
NOISE = 1.0  # what saving again does even to a blank miniature, in levels of 255
MAX_DIFFERENCE = 0.06  # between miniatures, in brightness, as a share of their contrast: the root mean square
MAX_COLOUR_DIFFERENCE = 8.0  # likewise, in levels
GRID, MAX_SHIFT = 4, 8.0  # no cell of a grid of that side is brighter in a copy by more levels than this
GROUP = 512  # photos, at most, whose miniatures are all compared, unless they cannot be told apart

SKETCH_SIDE = 96  # pixels; enough to tell which of many pages is the likeliest original
TRIED = 2  # of the likeliest originals
PATCH = 8  # pixels
BLUR = 0.6  # pixels; it evens out JPEG's ringing
PATCH_NOISE, PATCH_SHARE = 8.0, 0.2  # a copy's patch differs by at most these levels plus this share of its contrast


def find_copies(
    miniatures: np.ndarray, keys: Sequence[Hashable], read: Callable[[int], Image.Image]
) -> list[list[int]]:
    """Groups of two or more photos, by their positions. Each is a copy of the first, which has the most pixels.

    Args:
        miniatures: (photos, side, side, 3).
        keys: Equal for identical files, which need no comparing.
        read: Gives the photo at a position.
    """
    identical: dict[Hashable, list[int]] = defaultdict(list)
    for place, key in enumerate(keys):
        identical[key].append(place)
    groups = {places[0]: places for places in identical.values()}
    grey = lru_cache(maxsize=2 * TRIED + 2)(lambda place: read(place).convert("L"))

    original: dict[int, int] = {}
    for place, likeliest in _likeliest_originals(miniatures, np.array(list(groups)), grey).items():
        tried = dict.fromkeys(original.get(other, other) for other in likeliest)
        if (found := next((other for other in tried if is_copy(grey(other), grey(place))), None)) is not None:
            original[place] = found
            groups[found] += groups.pop(place)
    return [group for group in groups.values() if len(group) > 1]


def is_copy(original: Image.Image, copy: Image.Image) -> bool:
    """Whether two grey photos agree in every patch, once they are shrunk to one size in any of the usual ways."""
    size = min(original.width, copy.width), min(original.height, copy.height)
    copy = copy.resize(size)
    if original.size == size:
        return _agree(original, copy)
    whole = 0, 0, *original.size
    unsmoothed = (  # as OpenCV and torch shrink by default
        original.transform(size, Image.Transform.EXTENT, whole, way)
        for way in (Image.Resampling.BILINEAR, Image.Resampling.NEAREST)
    )
    return _agree(original.resize(size), copy) or any(_agree(each, copy) for each in unsmoothed)


def _agree(*images: Image.Image) -> bool:
    first, second = (np.asarray(image.filter(ImageFilter.GaussianBlur(BLUR)), np.float32) for image in images)
    contrast = np.sqrt(np.maximum(*(_patches(each**2) - _patches(each) ** 2 for each in (first, second))).clip(min=0))
    return bool((np.sqrt(_patches((first - second) ** 2)) <= PATCH_NOISE + PATCH_SHARE * contrast).all())


def _patches(pixels: np.ndarray) -> np.ndarray:
    """Each patch's mean."""
    return np.asarray(Image.fromarray(pixels).reduce(PATCH))


def _likeliest_originals(
    miniatures: np.ndarray, places: np.ndarray, grey: Callable[[int], Image.Image]
) -> dict[int, list[int]]:
    """For each photo that has lookalikes, the nearest of those that come before it. The largest photos come first."""

    @cache
    def sketch(place: int) -> tuple[tuple[int, int], np.ndarray]:
        """Its place in that order, and its pixels."""
        image = grey(place)
        small = image.resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BILINEAR)
        return (-image.width * image.height, place), np.asarray(small).ravel()

    side = miniatures.shape[1] // GRID
    cells = miniatures.reshape(-1, GRID, side, GRID, side, 3).mean(axis=(2, 4), dtype=np.float32) @ LUMA
    found: dict[int, dict[int, float]] = defaultdict(dict)
    for group in _groups(cells.reshape(len(cells), -1), places):
        alike = sorted(group[_have_lookalikes(miniatures[group])].tolist(), key=lambda place: sketch(place)[0])
        if not alike:
            continue
        colours = miniatures[alike].astype(np.float32)
        for row, distances in enumerate(_distances(np.stack([sketch(place)[1] for place in alike]))):
            for other in np.argsort(distances[:row], kind="stable")[:TRIED]:
                if np.sqrt(((colours[row] - colours[other]) ** 2).mean()) <= MAX_COLOUR_DIFFERENCE:
                    found[alike[row]][alike[other]] = distances[other]
    in_order = sorted(found, key=lambda place: sketch(place)[0])
    return {place: sorted(found[place], key=found[place].__getitem__)[:TRIED] for place in in_order}


def _groups(cells: np.ndarray, places: np.ndarray) -> Iterator[np.ndarray]:
    """Small groups, with each photo and its copies together in one: a k-d tree whose halves overlap."""
    if len(places) > GROUP:
        brightness = cells[places, cells[places].std(axis=0).argmax()]
        offsets = brightness - np.median(brightness)
        halves = places[offsets <= MAX_SHIFT / 2], places[offsets >= -MAX_SHIFT / 2]
        if sum(len(half) ** 2 for half in halves) < 0.9 * len(places) ** 2:
            for half in halves:
                yield from _groups(cells, half)
            return
    yield places


def _have_lookalikes(miniatures: np.ndarray) -> np.ndarray:
    brightness = (miniatures @ LUMA).reshape(len(miniatures), -1)
    limits = (NOISE + MAX_DIFFERENCE * brightness.std(axis=1)) ** 2
    alike = np.zeros(len(miniatures), bool)
    for row, distances in enumerate(_distances(brightness)):
        near = distances[:row] <= np.maximum(limits[:row], limits[row])
        alike[:row] |= near
        alike[row] = near.any()
    return alike


def _distances(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """For each row, its mean squared difference from every row."""
    centred = pixels - pixels.mean(axis=0, dtype=np.float32)
    squares, size = (centred**2).sum(axis=1), max(1, BLOCK // len(pixels))
    for start in range(0, len(pixels), size):
        rows = slice(start, start + size)
        yield from (squares[rows, None] + squares - 2 * centred[rows] @ centred.T) / pixels.shape[1]
