"""What `ground`, `check` and `explain` share: reading the photo of a call, and writing its picture.

Pillow is imported on first use.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fieldmark.io.errors import InputError
from fieldmark.report.sections import Panel

if TYPE_CHECKING:
    from fieldmark.io.photos import Photo, PhotoSource

PICTURE_SIDE = 720  # pixels


def name_of(image: "PhotoSource") -> str | None:
    return str(image) if isinstance(image, str | Path) else None


def open_photo(image: "PhotoSource", out: str | Path | None) -> "Photo":
    """Read a photo, after checking that `out` is a picture's name and would not replace the photo."""
    from fieldmark.io.photos import read_photo
    from fieldmark.report.pictures import check_picture_name

    if out:
        name = name_of(image)
        if name and Path(out).resolve() == Path(name).expanduser().resolve():
            raise InputError(f"{out} is the photo itself. Choose another name for its picture.")
        check_picture_name(Path(out))
    return read_photo(image)


def save_picture(out: str | Path, panels: Sequence[Panel]) -> None:
    from fieldmark.report.pictures import save_panels

    save_panels(Path(out), panels)
