"""Hiding a photo's patches: under grey, to measure their effect, or under their surroundings, to remove a mark."""

import numpy as np
from PIL import Image, ImageFilter

from fieldmark.regions.cells import as_square

GREY = (124, 116, 104)  # ImageNet's mean colour


def under_grey(image: Image.Image, mask: np.ndarray) -> Image.Image:
    """`mask` has a truth value for each patch."""
    return Image.composite(Image.new("RGB", image.size, GREY), image, mask_image(as_square(mask), image.size))


def painted_over(image: Image.Image, mask: np.ndarray) -> Image.Image:
    """The patches and those round them take the nearest stretch of the photo. A flat colour would be a mark too."""
    square = np.asarray(mask_image(as_square(mask)).filter(ImageFilter.MaxFilter(3))) > 0
    side = len(square)

    def faults(shift: tuple[int, int]) -> tuple[int, int]:
        """How many patches it would take from beyond the edge or from the mark, and then its length."""
        free = np.pad(~square, side)[side - shift[0] : 2 * side - shift[0], side - shift[1] : 2 * side - shift[1]]
        return int((square & ~free).sum()), abs(sum(shift))

    down, across = min((shift for step in range(1 - side, side) for shift in ((step, 0), (0, step))), key=faults)
    moved = np.roll(np.asarray(image), (down * image.height // side, across * image.width // side), axis=(0, 1))
    return Image.composite(
        Image.fromarray(moved), image, mask_image(square).resize(image.size, Image.Resampling.BILINEAR)
    )


def mask_image(square: np.ndarray, size: tuple[int, int] | None = None) -> Image.Image:
    mask = Image.fromarray(square.astype(np.uint8) * 255)
    return mask.resize(size, Image.Resampling.NEAREST) if size else mask
