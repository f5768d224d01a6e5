"""Photos, however they were saved, as upright RGB."""

import base64
import io
import os
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from fieldmark.io.errors import InputError, PhotoError, first_line
from fieldmark.io.files import content_digest, existing, file_digest

PhotoSource = str | Path | bytes | Image.Image | np.ndarray

MAX_PIXELS = 170_000_000
WORKING_SIDE = 1536  # twice what any encoder here looks at; larger photos are shrunk as they are read
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP", "PPM", "JPEG2000")  # none starts another program
ORIENTATION = 0x0112  # the EXIF tag
TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)


class Photo(NamedTuple):
    image: Image.Image  # upright RGB, at most WORKING_SIDE long
    size: tuple[int, int]  # of the upright original

    def pixels(self, box: list[float]) -> list[float]:
        return in_pixels(box, self.size)

    def fractions(self, box: list[float]) -> list[float]:
        return [edge / side for edge, side in zip(box, self.size * 2, strict=True)]

    def thumbnail(self, side: int = 320, quality: int = 82) -> str:
        """A JPEG in base 64, for pages and pictures."""
        small = self.image.copy()
        small.thumbnail((side, side))
        buffer = io.BytesIO()
        small.save(buffer, "JPEG", quality=quality)
        return base64.b64encode(buffer.getvalue()).decode()


def in_pixels(box: list[float], size: tuple[int, int]) -> list[float]:
    """A box that is given in fractions of the photo."""
    return [round(edge * side, 1) for edge, side in zip(box, size * 2, strict=True)]


def read_photo(source: PhotoSource) -> Photo:
    """A file, its bytes, a Pillow image or an RGB array. Any fault raises PhotoError, so a batch can go on."""
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        with _decoding("The image"):
            return _prepared(source, "The image")
    if not isinstance(source, str | os.PathLike | bytes):
        raise PhotoError(f"A photo is a path, bytes, a Pillow image or an array, not {type(source).__name__}.")
    with _opened(source) as image:
        size = _upright_size(image, _name(source))
        image.draft(None, (WORKING_SIDE, WORKING_SIDE))
        return _prepared(image, _name(source))._replace(size=size)


def check_photos(paths: Sequence[Path]) -> None:
    """Refuse a damaged photo before any work is done. A JPEG is decoded at an eighth of its size."""
    for path in paths:
        with _opened(path) as image:
            _upright_size(image, str(path))
            image.draft(None, (1, 1))
            image.load()


def photo_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        return _upright_size(image, str(path))


def pixel_count(content: bytes) -> int:
    """From the header alone. To learn which way up a PNG is, Pillow would decode it."""
    with _opened(content) as image:
        return image.width * image.height


def photo_key(path: Path | bytes) -> str:
    """A hash of the file's content, so a moved photo keeps its cached features and an edited one does not."""
    if isinstance(path, bytes):
        return content_digest(io.BytesIO(path))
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


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise PhotoError(f"An array of shape {array.shape} is no photo. Give height × width × 1, 3 or 4 channels.")
    if array.dtype.kind == "f" and 0 <= array.min() <= array.max() <= 1:
        array = (array * 255).round().astype(np.uint8)
    if array.dtype != np.uint8:
        raise PhotoError(f"This {array.dtype} array is no photo. Give uint8, or floats from 0 to 1.")
    return Image.fromarray(array)


@contextmanager
def _opened(source: str | Path | bytes) -> Iterator[Image.Image]:
    found = source if isinstance(source, bytes) else _file(source)
    # Given a path, Pillow maps an uncompressed TIFF into memory, and garbles one that is to be turned.
    with _decoding(_name(found)), io.BytesIO(found) if isinstance(found, bytes) else found.open("rb") as file:
        yield Image.open(file, formats=FORMATS)


def _name(source: str | Path | bytes) -> str:
    return "The file" if isinstance(source, bytes) else str(source)


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except PhotoError:
        raise
    except Image.DecompressionBombError:
        raise PhotoError(_too_large(name)) from None
    except UnidentifiedImageError:
        raise PhotoError(f"{name} is not a photo that can be read. Save it as JPEG, PNG or WebP.") from None
    except Exception as error:  # on a damaged file, Pillow's decoders raise errors of every kind
        raise PhotoError(f"{name} cannot be read: {first_line(error)}.") from None


def _orientation(image: Image.Image) -> int:
    """EXIF's number for how the camera was held. Where that cannot be read, the photo is taken as it is stored."""
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    try:
        return int(image.getexif().get(ORIENTATION, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):
        return 1


def _upright_size(image: Image.Image, name: str) -> tuple[int, int]:
    if image.width * image.height > MAX_PIXELS:
        raise PhotoError(_too_large(name))
    if not image.width * image.height:
        raise PhotoError(f"{name} is empty.")
    return (image.height, image.width) if _orientation(image) in SIDEWAYS else image.size


def _prepared(image: Image.Image, name: str) -> Photo:
    size = _upright_size(image, name)
    upright = _rgb(image)
    # ImageOps.exif_transpose would also write every other tag again, and fails on one that a camera mistyped.
    if (turn := TO_UPRIGHT.get(_orientation(image))) is not None:
        upright = upright.transpose(turn)
    upright.info = {}  # or the upright copy would be turned once more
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
