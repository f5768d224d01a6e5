"""Photos, however they were saved, as upright RGB."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from datamodules.io.errors import InputError, PhotoError, first_line
from datamodules.io.files import existing, file_digest

Source = str | Path | Image.Image

MAX_PIXELS = 170_000_000
WORKING_SIDE = 1536  # twice what any encoder here looks at; larger photos are shrunk as they are read
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP", "PPM", "JPEG2000")  # none starts another program
ORIENTATION = 0x0112


class Photo(NamedTuple):
    image: Image.Image  # upright RGB, at most WORKING_SIDE long
    size: tuple[int, int]  # of the upright original

    def pixels(self, box: list[float]) -> list[float]:
        return in_pixels(box, self.size)

    def fractions(self, box: list[float]) -> list[float]:
        return [edge / side for edge, side in zip(box, self.size * 2, strict=True)]

    def thumbnail(self, side: int = 320) -> str:
        """A JPEG in base 64, for pages and pictures."""
        buffer, small = io.BytesIO(), self.image.copy()
        small.thumbnail((side, side))
        small.save(buffer, "JPEG", quality=82)
        return base64.b64encode(buffer.getvalue()).decode()


def in_pixels(box: list[float], size: tuple[int, int]) -> list[float]:
    """A box that is given in fractions of the photo."""
    return [round(edge * side, 1) for edge, side in zip(box, size * 2, strict=True)]


def read_photo(source: Source) -> Photo:
    if isinstance(source, Image.Image):
        return _prepared(source, "The image")
    with _opened(source) as image:
        size = _upright_size(image, str(source))
        image.draft(None, (WORKING_SIDE, WORKING_SIDE))
        return _prepared(image, str(source))._replace(size=size)


def photo_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        return _upright_size(image, str(path))


def photo_key(path: Path) -> str:
    """Stands for the file's content, so a moved photo keeps its cached features and an edited one does not."""
    status = _file(path).stat()
    return _digest(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1 << 18)
def _digest(path: Path, *_: int) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise PhotoError(f"{path} cannot be read: {error.strerror}.") from None


def _file(name: str | Path) -> Path:
    try:
        path = existing(name)
    except (InputError, OSError, ValueError, RuntimeError) as error:
        raise PhotoError(first_line(error)[:500]) from None
    if not path.is_file():
        raise PhotoError(f"{path} is a folder, not a photo.")
    return path


@contextmanager
def _opened(name: str | Path) -> Iterator[Image.Image]:
    path = _file(name)
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, and garbles one that is to be turned.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            yield Image.open(file, formats=FORMATS)
    except Image.DecompressionBombError:
        raise PhotoError(_too_large(str(path))) from None
    except UnidentifiedImageError:
        raise PhotoError(f"{path} is not a photo that can be read. Save it as JPEG, PNG or WebP.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise PhotoError(f"{path} cannot be read: {first_line(error)}.") from None


def _upright_size(image: Image.Image, name: str) -> tuple[int, int]:
    if image.width * image.height > MAX_PIXELS:
        raise PhotoError(_too_large(name))
    if not image.width * image.height:
        raise PhotoError(f"{name} is empty.")
    turned = image.format != "TIFF" and image.getexif().get(ORIENTATION) in (5, 6, 7, 8)  # Pillow turns a TIFF itself
    return (image.height, image.width) if turned else image.size


def _prepared(image: Image.Image, name: str) -> Photo:
    size, upright = _upright_size(image, name), _rgb(ImageOps.exif_transpose(image))
    upright.thumbnail((WORKING_SIDE, WORKING_SIDE))
    return Photo(upright, size)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white
        values = np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(min=0)
        ranges = (1, 255, 65535) if image.mode == "F" else (255, 4095, 65535)
        top = next((top for top in ranges if values.max() <= top), values.max())
        image = Image.fromarray((values * (255 / top)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _too_large(name: str) -> str:
    return f"{name} has more than {MAX_PIXELS // 10**6} megapixels. Make it smaller."
