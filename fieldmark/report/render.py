"""The one renderer of pages. A page is one HTML file that holds its pictures, style and script, and loads nothing."""

import base64
import hashlib
import io
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.files import atomic
from fieldmark.io.outputs import check_page
from fieldmark.io.tables.sheet import SUFFIXES as SHEET_SUFFIXES
from fieldmark.io.tables.sheet import check_new_sheet
from fieldmark.report.pictures import COLOURS

SHARED = Path(__file__).parent  # has the base template, the macros and the style
FILTERS = SHARED / "filters.js"  # the script of a page that uses the macro `filters`
KEPT_WORK = SHARED / "kept_work.js"  # goes before the script of a page on which a person makes decisions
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
    """Refuse a name that is neither a page's nor a new sheet's. An existing sheet may hold a person's review."""
    if path.is_dir() or not (is_page(path) or path.suffix.lower() in SHEET_SUFFIXES):
        raise InputError(f"{path}: name a file that ends in .html for a page, or in .xlsx or .csv for a sheet.")
    (check_page if is_page(path) else check_new_sheet)(path)


def embed(image: Image.Image, side: int, quality: int = 70) -> Picture:
    small, buffer = image.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(buffer, "WEBP", quality=quality, method=2)
    return Picture(f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}", *small.size)


def render(
    path: Path, template: Path, scripts: Sequence[Path] = (), thumbnails: Sequence[Picture] = (), **values: Any
) -> None:
    """Write a page. Its `template` extends base.html.j2, which needs a `title`, and may include files beside it."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # which a server of exports may lack

    environment = Environment(
        loader=FileSystemLoader([template.parent, SHARED]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    code = "\n".join(script.read_text(encoding="utf-8") for script in scripts)
    code_hash = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    page = environment.get_template(template.name).stream(
        script=code, script_hash=code_hash, colours=COLOURS, thumbnails=thumbnails, **values
    )
    with atomic(path) as scratch:
        page.dump(str(scratch), encoding="utf-8", errors="replace")  # a file's name need not be Unicode
