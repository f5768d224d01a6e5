"""Regions for a person to look at: a crop of one, and a heat map."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from fieldmark.regions.cells import as_square, box_of
from fieldmark.regions.hiding import mask_image
from fieldmark.regions.predictor import RegionPredictor
from fieldmark.report.pictures import colour, decoded

MARGIN, LEAST_CROP = 1.35, 0.3  # a crop's side, as a multiple of the box's, and as a share of the photo's shorter one
FADED, OUTLINE = 0.35, (255, 214, 0)  # how far what is outside a region fades to white, and the line round it
FOR, AGAINST = (235, 70, 10), (0, 100, 220)  # in a heat map
HEAT_NOTE = "Orange speaks for {own}, and blue for {other}."


def region_crop(image: Image.Image, mask: np.ndarray, side: int) -> Image.Image:
    """A square round the region, in which all else is faded. `mask` has a truth value for each patch."""
    x0, y0, x1, y1 = (edge * length for edge, length in zip(box_of(mask), image.size * 2, strict=True))
    reach = max(MARGIN * max(x1 - x0, y1 - y0), LEAST_CROP * min(image.size))
    width, height = min(reach, image.width), min(reach, image.height)
    left = min(max((x0 + x1 - width) / 2, 0), image.width - width)
    top = min(max((y0 + y1 - height) / 2, 0), image.height - height)
    window = left, top, min(left + width, image.width), min(top + height, image.height)
    size = _fitted((width, height), side)
    inside, crop = (
        mask_image(as_square(mask), image.size).resize(size, Image.Resampling.NEAREST, window),
        image.resize(size, box=window),
    )
    crop = Image.composite(crop, Image.blend(crop, Image.new("RGB", size, "white"), FADED), inside)
    crop.paste(OUTLINE, mask=ImageChops.subtract(inside.filter(ImageFilter.MaxFilter(3)), inside))
    square = Image.new("RGB", (side, side), "white")
    square.paste(crop, (round((side - crop.width) / 2), round((side - crop.height) / 2)))
    return square


def outlined(image: Image.Image, masks: Sequence[np.ndarray], side: int) -> Image.Image:
    """The photo with a line round each region, in the colours that marks have in turn."""
    photo = image.resize(_fitted(image.size, side))
    for number, mask in reversed(list(enumerate(masks))):
        inside = mask_image(as_square(mask), photo.size)
        for fill, width in (("white", 9), (colour(number), 7)):
            photo.paste(fill, mask=ImageChops.subtract(inside, inside.filter(ImageFilter.MinFilter(width))))
    return photo


def voter_crop(model: RegionPredictor, number: int, cell: int | None, side: int) -> Image.Image:
    """A training photo's region of that cell, or the whole photo if it has none."""
    mask = model.photos.grids[number] == cell
    return region_crop(decoded(model.evidence.rows[number].picture), mask if mask.any() else mask | True, side)


def heat_map(image: Image.Image, heat: Sequence[Sequence[float]], side: int) -> Image.Image:
    """The photo in grey, coloured by each patch's lead for the class over the runner-up."""
    small = image.resize(_fitted(image.size, side))
    values = np.array(heat, np.float32) / max(np.abs(heat).max(), 1e-12)
    smooth = np.asarray(Image.fromarray(values).resize(small.size, Image.Resampling.BILINEAR))[:, :, None]
    cover = 0.8 * np.abs(smooth) ** 0.7
    grey = 0.75 * np.asarray(small.convert("L"))[:, :, None] + 40
    return Image.fromarray((grey * (1 - cover) + np.where(smooth > 0, FOR, AGAINST) * cover).astype(np.uint8))


def _fitted(size: tuple[float, float], side: int) -> tuple[int, int]:
    """The size, scaled to that longer side. `ImageOps.contain` would make a very thin photo no pixels wide."""
    width, height = (max(1, round(side * length / max(size))) for length in size)
    return width, height
