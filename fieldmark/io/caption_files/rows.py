"""What every source of captions gives, and how it finds its photos. Nothing is ever fetched."""

import filecmp
import logging
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from fieldmark.io.errors import InputError
from fieldmark.io.labelled_photos import photos_in

log = logging.getLogger(__name__)

MAX_CHARACTERS = 10_000

# For each row to keep, by its number: what its caption cell becomes, or None if it stays as it is.
KeptRows = Mapping[int, str | list[str] | None]

URL = re.compile(r"https?://|s3://|gs://|data:", re.IGNORECASE)
COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?0*(\d+)")
COCO_STEM = re.compile(r"(?:COCO_[a-z]+\d{4}_)?\d{12}")


def checked_caption(caption: object, limit: int = MAX_CHARACTERS) -> str:
    """The caption, if it is text of at most `limit` characters."""
    if not isinstance(caption, str):
        raise InputError(f"The caption must be text, not {'None' if caption is None else type(caption).__name__}.")
    if len(caption) > limit:
        raise InputError(f"The caption has more than {limit:,} characters. Split it.")
    if "\0" in caption or caption.encode(errors="replace").decode() != caption:
        raise InputError("The caption has bytes that are not text. Save it as UTF-8.")
    return caption


@dataclass(frozen=True, slots=True)
class CaptionRow:
    number: int  # among the file's data rows, from 1. The captions of a list in one cell share it
    image: str  # the photo's name, as the file gives it
    photo: Path | None
    caption: str
    extra: dict[str, str] = field(default_factory=dict)  # the other columns
    error: str | None = None  # why it cannot be checked
    in_list: bool = False


def caption_rows(
    number: int, image: str, photo: Path | InputError, cell: object, extra: dict[str, str]
) -> list[CaptionRow]:
    """One for each caption in the `cell`. In place of a `photo`, give the reason why there is none."""
    captions = cell if isinstance(cell, list) and cell else [cell]
    rows = []
    for caption in captions:
        error = None if isinstance(photo, Path) else str(photo)
        try:
            checked_caption(caption)
        except InputError as refusal:
            error = str(refusal)
        text = caption if isinstance(caption, str) else ""
        path = photo if isinstance(photo, Path) else None
        rows.append(CaptionRow(number, image, path, text, extra, error, in_list=captions is cell))
    return rows


class CaptionFile(ABC):
    """A file or a folder of captions, read once."""

    def __init__(self, path: Path, rows: list[CaptionRow]) -> None:
        if not rows:
            raise InputError(f"{path} has no captions.")
        self.path, self.rows = path, rows

    @abstractmethod
    def check_name(self, out: Path, replaceable: Sequence[str]) -> None:
        """`check_output`, given the kinds of file that `out` may already hold."""

    @abstractmethod
    def write_rows(self, out: Path, kept: KeptRows, replaceable: Sequence[str]) -> None:
        """`kept` is in the file's order."""

    def check_output(self, out: Path) -> None:
        """Refuse a name that `write` could not use, or at which it would destroy something."""
        self.check_name(out, self._replaceable(reviewed=False))

    def write(self, out: Path, captions: Mapping[int, str], *, reviewed: bool = False) -> None:
        """Write some of the captions in the format that they came in. With none to keep, nothing is written.

        Args:
            captions: For each one to keep, its place in `rows` and its text, which may have been edited.
            reviewed: Whether a person chose them.
        """
        self.check_name(out, self._replaceable(reviewed=reviewed))
        if not captions:
            log.warning(f"No caption is kept, so {out} is {'left as it was' if out.exists() else 'not written'}.")
            return
        places = defaultdict(list)
        for place, row in enumerate(self.rows):
            places[row.number].append(place)
        kept: dict[int, str | list[str] | None] = {}
        for number, own in places.items():
            texts = [captions[place] for place in own if place in captions]
            if texts == [self.rows[place].caption for place in own]:
                kept[number] = None
            elif texts:
                kept[number] = texts if self.rows[own[0]].in_list else texts[0]
        self.write_rows(out, kept, self._replaceable(reviewed=reviewed))

    def _replaceable(self, *, reviewed: bool) -> list[str]:
        """Only rows of the same input are replaced, and a person's choice never gives way to the model's."""
        return [f"{kind} of {self.path.resolve()}" for kind in (("reviewed", "passed") if reviewed else ("passed",))]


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
        if other := _another_photo(found):
            return InputError(f"Both {found[0]} and {other} have the id {image_id}. Name one folder with --images.")
        return found[0]

    def moved(self, name: str) -> Path | None:
        """The photo of that name in a subfolder, or without some of its folders, or in COCO's other style of name."""
        parts = PurePosixPath(name.replace("\\", "/")).parts
        if not parts:
            return None
        stem = PurePosixPath(parts[-1]).stem
        if COCO_STEM.fullmatch(stem):
            found = [path for path in self._by_id.get(_plain_id(stem), []) if COCO_STEM.fullmatch(path.stem)]
        else:
            own = {path: path.relative_to(self.path).parts for path in self._by_id.get(parts[-1], [])}
            found = [path for path, has in own.items() if has[-len(parts) :] == parts or parts[-len(has) :] == has]
        return found[0] if found and not _another_photo(found) else None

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


def _another_photo(found: Sequence[Path]) -> Path | None:
    """One that is no copy of the first."""
    return next((path for path in found[1:] if not filecmp.cmp(found[0], path, shallow=False)), None)


def _plain_id(text: str) -> str:
    return match[1] if (match := COCO_NAME.fullmatch(text)) else text
