"""Panels to one picture: each phrase and its box in one colour."""

import base64
import io
from collections.abc import Iterator, Sequence
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps

from fieldmark.io.errors import InputError
from fieldmark.io.outputs import check_new_file, new_file
from fieldmark.io.photos import Photo
from fieldmark.report.sections import Panel

COLOURS = ("#0072b2", "#d55e00", "#008a63", "#b8458f", "#8a6d00", "#5b4bc4", "#c1272d", "#3d6b7a")
SUFFIXES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
WIDTH, HEIGHT, GAP, LINE = 560, 460, 20, 25
TILE = 173  # the side of a photo in a strip; six fit under two panels
INK = "#1d2329"


class Strip(NamedTuple):
    """Small photos in rows, under the panels."""

    heading: str
    photos: Sequence[tuple[str, str]]  # each a JPEG in base 64, and its label


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a picture's name ends in .png, .jpg or .webp.")
    check_new_file(path, "picture")


def save_panels(path: Path, panels: Sequence[Panel], strips: Sequence[Strip] = ()) -> None:
    check_picture_name(path)
    picture = reduce(_with_strip, strips, draw_panels(panels))
    with new_file(path, "picture") as scratch:
        picture.save(scratch, SUFFIXES[path.suffix.lower()], quality=90)


def draw_panels(panels: Sequence[Panel]) -> Image.Image:
    photos = [_boxed(panel) for panel in panels]
    captions = [_caption(panel) for panel in panels]
    top = GAP + max(photo.height for photo in photos) + GAP // 2
    width = GAP + len(panels) * (WIDTH + GAP)
    height = top + max(caption.height for caption in captions) + GAP // 2
    picture = Image.new("RGB", (width, height), "white")
    for column, (photo, caption) in enumerate(zip(photos, captions, strict=True)):
        left = GAP + column * (WIDTH + GAP)
        picture.paste(photo, (left, GAP))
        picture.paste(caption, (left, top))
    return picture


def _with_strip(above: Image.Image, strip: Strip) -> Image.Image:
    columns, row_height = (above.width - GAP) // (TILE + GAP), TILE + 2 * LINE + GAP // 2
    bold = _font("DejaVuSans-Bold.ttf")
    heading = list(_wrap(strip.heading, bold, above.width - 2 * GAP))
    rows, top = -(-len(strip.photos) // columns), above.height + len(heading) * LINE + GAP // 2
    picture = Image.new("RGB", (above.width, top + rows * row_height), "white")
    picture.paste(above)
    pen, plain = ImageDraw.Draw(picture), _font("DejaVuSans.ttf")
    for row, line in enumerate(heading):
        pen.text((GAP, above.height + row * LINE), line, INK, bold)
    for place, (photo, label) in enumerate(strip.photos):
        x, y = GAP + place % columns * (TILE + GAP), top + place // columns * row_height
        picture.paste(ImageOps.fit(decoded(photo), (TILE, TILE)), (x, y))
        for row, line in enumerate(list(_wrap(label, plain, TILE))[:2]):
            pen.text((x, y + TILE + 4 + row * LINE), line, INK, plain)
    return picture


def encoded(image: Image.Image) -> str:
    """A JPEG in base 64."""
    return Photo(image, image.size).thumbnail(max(image.size))


def decoded(jpeg: str) -> Image.Image:
    """From base 64."""
    return Image.open(io.BytesIO(base64.b64decode(jpeg)), formats=["JPEG"]).convert("RGB")


def _boxed(panel: Panel) -> Image.Image:
    photo = decoded(panel["image"])
    scale = min(WIDTH / photo.width, HEIGHT / photo.height)
    size = max(1, round(photo.width * scale)), max(1, round(photo.height * scale))
    photo = photo.resize(size, Image.Resampling.LANCZOS)
    pen = ImageDraw.Draw(photo)
    boxes = [mark["box"] for mark in panel["marks"]]
    for number, mark in enumerate(panel["marks"]):
        if box := mark["box"]:
            grow = 4 * boxes[:number].count(box)  # so that two phrases on one part both show
            x0, y0, x1, y1 = (edge * (side - 1) for edge, side in zip(box, photo.size * 2, strict=True))
            pen.rectangle((x0 - grow - 1, y0 - grow - 1, x1 + grow + 1, y1 + grow + 1), outline="white", width=5)
            pen.rectangle((x0 - grow, y0 - grow, x1 + grow, y1 + grow), outline=colour(number), width=3)
    return photo


def _caption(panel: Panel) -> Image.Image:
    plain, bold = _font("DejaVuSans.ttf"), _font("DejaVuSans-Bold.ttf")
    lines = [(line, bold) for line in _wrap(panel["heading"], bold)]
    lines += [(line, plain) for line in _wrap(panel["text"], plain)]
    image = Image.new("RGB", (WIDTH, (len(lines) + 2 * len(panel["marks"]) + 2) * LINE), "white")
    pen = ImageDraw.Draw(image)
    for row, (line, font) in enumerate(lines):
        pen.text((0, row * LINE), line, INK, font)
    x, y = 0.0, len(lines) * LINE + 6
    for number, mark in enumerate(panel["marks"]):
        label = " ".join(f"{mark['text']} {mark['note']}".split())
        width = plain.getlength(label) + 16
        if x and x + width > WIDTH:
            x, y = 0, y + LINE + 6
        pen.rounded_rectangle((x, y, x + width, y + LINE), 5, colour(number))
        pen.text((x + 8, y + 2), label, "white", plain)
        if mark["wrong"]:
            pen.line((x + 8, y + 13, x + 8 + plain.getlength(mark["text"]), y + 13), "white", 2)
        x += width + 6
    return image.crop((0, 0, WIDTH, y + LINE + 6))


def _wrap(text: str, font: ImageFont.FreeTypeFont, width: int = WIDTH) -> Iterator[str]:
    for paragraph in text.splitlines():
        line = ""
        for word in paragraph.split():
            if line and font.getlength(f"{line} {word}") > width:
                yield line
                line = ""
            line = f"{line} {word}".strip()
        yield line


def _font(name: str) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which covers more letters than Pillow's own."""
    matplotlib = find_spec("matplotlib")
    if not (matplotlib and matplotlib.origin):
        raise ModuleNotFoundError("A picture's font is matplotlib's.", name="matplotlib")
    return ImageFont.truetype(Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf" / name, 17)
