"""Finding copies of a photo that was resized or saved again, by their pixels. Lookalikes are not copies."""

import numpy as np

from fieldmark.evidence.vote import BLOCK

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # JPEG keeps brightness far better than colour
NOISE = 1.0  # what saving again does even to a blank photo, in levels of 255
MAX_DIFFERENCE = 0.06  # in brightness, as a share of the photo's contrast: the root mean square
MAX_PEAK = 0.4  # the same at any one pixel, so that two small things on one backdrop differ
MAX_COLOUR_DIFFERENCE = 8.0  # in levels: the root mean square


def find_copies(miniatures: np.ndarray) -> list[list[int]]:
    """Groups of two or more rows of (photos, side, side, 3). Each row is a copy of the first in its group."""
    brightness = (miniatures @ LUMA).reshape(len(miniatures), -1)
    contrast = brightness.std(axis=1)
    brightness -= brightness.mean(axis=0)
    squares = (brightness**2).mean(axis=1)

    groups, is_free = [], np.ones(len(miniatures), bool)
    block = max(1, BLOCK // len(miniatures))
    for start in range(0, len(miniatures), block):
        rows = slice(start, start + block)
        distances = squares[rows, None] + squares - 2 * (brightness[rows] @ brightness.T) / brightness.shape[1]
        is_near = distances <= (NOISE + MAX_DIFFERENCE * contrast[rows, None]) ** 2
        for row, near in enumerate(is_near, start):
            if not is_free[row]:
                continue
            is_free[row] = False
            others = np.flatnonzero(near & is_free)
            peaks = np.abs(brightness[others] - brightness[row]).max(axis=1)
            colours = np.sqrt(((miniatures[others].astype(np.float32) - miniatures[row]) ** 2).mean(axis=(1, 2, 3)))
            is_copy = (peaks <= NOISE + MAX_PEAK * contrast[row]) & (colours <= MAX_COLOUR_DIFFERENCE)
            if copies := others[is_copy].tolist():
                is_free[copies] = False
                groups.append([row, *copies])
    return groups
