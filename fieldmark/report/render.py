"""One HTML file that holds its own pictures, style and script, and may load nothing else."""

import base64
import hashlib
import io
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.files import atomic
from fieldmark.io.tables.sheet import SUFFIXES as SHEET_SUFFIXES
from fieldmark.io.tables.sheet import check_new_sheet
from fieldmark.report.pictures import COLOURS

FOLDER = Path(__file__).parent
PAGE_SUFFIXES = (".html", ".htm")
THUMBNAIL_SIDE = 200  # pixels


class Picture(NamedTuple):
    url: str
    width: int
    height: int


class Thumbnails:
    """Small pictures that a page shows many times and holds once, each as a class of its style sheet."""

    def __init__(self) -> None:
        self.pictures: list[Picture] = []
        self._numbers: dict[Hashable, int | None] = {}

    def add(self, key: Hashable, read: Callable[[], Image.Image]) -> int | None:
        """The picture's number, or None if it cannot be read."""
        if key not in self._numbers:
            try:
                self.pictures.append(embed(read(), THUMBNAIL_SIDE))
                self._numbers[key] = len(self.pictures) - 1
            except PhotoError:
                self._numbers[key] = None
        return self._numbers[key]


def is_page(path: Path) -> bool:
    return path.suffix.lower() in PAGE_SUFFIXES


def check_review_name(path: Path) -> None:
    """Of a page or a sheet. A page holds nobody's work, so it alone may be replaced."""
    if path.is_dir() or not (is_page(path) or path.suffix.lower() in SHEET_SUFFIXES):
        raise InputError(f"{path}: name a file that ends in .html for a page, or in .xlsx or .csv for a sheet.")
    if not is_page(path):
        check_new_sheet(path)


def embed(image: Image.Image, side: int) -> Picture:
    small, buffer = image.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(buffer, "WEBP", quality=70, method=2)
    return Picture(f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}", *small.size)


def write_page(path: Path, template: str, script: str, thumbnails: Sequence[Picture] = (), **values: Any) -> None:
    """`template` and `script` are files in this folder."""
    environment = Environment(
        loader=FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    code = (FOLDER / script).read_text(encoding="utf-8")
    code_hash = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    page = environment.get_template(template).stream(
        script=code, script_hash=code_hash, colours=COLOURS, thumbnails=thumbnails, **values
    )
    with atomic(path) as scratch:
        page.dump(str(scratch), encoding="utf-8", errors="replace")  # a file's name need not be Unicode
