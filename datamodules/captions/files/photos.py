"""Finding the photos that a file of captions names. Nothing is ever fetched."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from datamodules.io.class_folders import photos_in
from datamodules.io.errors import InputError

URL = re.compile(r"https?://|s3://|gs://|data:", re.IGNORECASE)
COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?0*(\d+)")


class PhotoFolder:
    """Each lookup gives a path, or the reason why there is none."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def named(self, name: str) -> Path | InputError:
        """A relative path starts here. One written on Windows is understood elsewhere."""
        if not name:
            return InputError("The image cell is empty.")
        if URL.match(name):
            return InputError("The image is a URL, and none is fetched. Download the photos, and name their files.")
        for text in (name, name.replace("\\", "/")):
            with suppress(OSError, ValueError):  # a cell can hold anything
                path = self.path / (Path(text).expanduser() if text.startswith("~/") else text)
                if path.exists():
                    return path
        return InputError(f"{str(self.path / name)[:500]} does not exist.")

    def with_id(self, image_id: str) -> Path | InputError:
        """The id 42 is `42.jpg`, `000000000042.jpg` or `COCO_val2014_000000000042.jpg`, in any subfolder."""
        found = self._by_id.get(_plain_id(image_id), [])
        if not found:
            return InputError(f"{self.path} has no photo with the id {image_id}.")
        if len({path.stat().st_size for path in found}) > 1:
            return InputError(f"Both {found[0]} and {found[-1]} have the id {image_id}. Name one folder with --images.")
        return found[0]

    def holds(self, photo: Path) -> bool:
        return photo.is_relative_to(self.path) and ".." not in photo.relative_to(self.path).parts

    def name_of(self, photo: Path) -> str:
        return photo.relative_to(self.path).as_posix()

    @cached_property
    def photos(self) -> list[Path]:
        return photos_in(self.path)

    @cached_property
    def _by_id(self) -> dict[str, list[Path]]:
        photos = defaultdict(list)
        for path in self.photos:
            photos[_plain_id(path.stem)].append(path)
            photos[path.name].append(path)
        return photos


def _plain_id(text: str) -> str:
    return match[1] if (match := COCO_NAME.fullmatch(text)) else text
