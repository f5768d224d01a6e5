"""A training photo as a row of evidence, and reading the photos of a lesson."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from fieldmark.evidence.rows import Record, Row
from fieldmark.io.errors import InputError, PhotoError, listed
from fieldmark.io.files import existing
from fieldmark.io.labelled_photos import PHOTO_SUFFIXES, USUAL_NAMES, photo_path, photos_in, read_labelled_photos
from fieldmark.io.photos import Photo, photo_key, read_photo
from fieldmark.io.tables.read import TableSource, read_table
from fieldmark.io.tables.roles import Roles, parse_label
from fieldmark.photos.corrections import CORRECTED, LEAVE_OUT, REVIEWED
from fieldmark.report.pictures import decoded

PICTURE_SIDE, PICTURE_QUALITY = 256, 75


@dataclass(frozen=True)
class PhotoRow(Row):
    """Copies of a file are one row, wherever they are.

    Attributes:
        key: The file's `photo_key`.
        label: Its class.
        image: Where the file was when it was read.
        size: Of the upright photo, in pixels.
        picture: A small JPEG in base 64, so that a voter can be shown without its file. Test photos have none.
    """

    TEXTS = ("key",)
    NOUN = "photo"

    key: str
    label: str = ""
    image: str = ""
    size: Sequence[int] = ()
    picture: str = ""

    @property
    def place(self) -> str:
        return str(Path(*Path(self.image).parts[-2:]))

    def quote(self) -> Record:
        return {"row": self.row, "image": self.image, "label": self.label} | ({"taught": True} if self.taught else {})

    def read(self) -> Image.Image:
        """The photo itself, or its small picture if the file has gone or changed."""
        if self.picture and not _has_key(Path(self.image), self.key):
            return decoded(self.picture)
        return read_photo(self.image).image


def picture_of(photo: Photo) -> str:
    return photo.thumbnail(PICTURE_SIDE, PICTURE_QUALITY)


def taught_photos(source: TableSource, columns: Mapping[str, Any] | None) -> list[PhotoRow]:
    """From class folders, a table of image and class, or the corrected rows of an audit's sheet."""
    if is_photo(source):
        raise InputError(f"{source} is one photo, with no class. Give a folder that has a folder for each class.")
    if _is_folder(source):
        found = [each for each in read_labelled_photos(str(source), least=1) if each.split != "test"]
        named = [(number, each.photo, each.label) for number, each in enumerate(found, 1)]
    else:
        named = _from_table(source, columns, labelled=True)
    rows: dict[str, PhotoRow] = {}
    for number, path, label in named:
        photo = read_photo(path)
        row = PhotoRow(number, photo_key(path), label, str(path.absolute()), photo.size, picture_of(photo))
        if (first := rows.setdefault(row.key, row)).label != label:
            raise InputError(f"{first.image} and {row.image} are one photo in two classes. Keep one.")
    return list(rows.values())


def forgotten_photos(
    source: TableSource, columns: Mapping[str, Any] | None, known: Sequence[PhotoRow]
) -> list[PhotoRow]:
    """From a photo, a folder of them, a table, or the rows that an audit's sheet leaves out.

    A file or folder that was deleted or edited since is found among the `known` rows by its path.
    """
    keys, by_path = {row.key for row in known}, {Path(row.image).resolve(): row.key for row in known}
    given = Path(source).expanduser() if isinstance(source, str | Path) else None
    inside = [path for path in by_path if given and path.is_relative_to(given.resolve())]
    if given and (inside or is_photo(given) or _is_folder(given)):
        paths = [*(photos_in(given) if given.is_dir() else [given] * is_photo(given)), *inside]
        named = [(number, path, "") for number, path in enumerate(paths, 1)]
    else:
        named = _from_table(source, columns, labelled=False)
    if not named:
        raise InputError(f"{source} has no photos to forget.")
    rows = []
    for number, path, _ in named:
        key = photo_key(path) if path.is_file() or path.resolve() not in by_path else None
        rows.append(PhotoRow(number, str(key if key in keys else by_path.get(path.resolve(), key)), image=str(path)))
    return rows


def _from_table(
    source: TableSource, columns: Mapping[str, Any] | None, *, labelled: bool
) -> list[tuple[int, Path, str]]:
    is_file = isinstance(source, str | Path)
    if not is_file and not hasattr(source, "columns"):  # paths are not text, and a path alone is a row
        source = [_as_text((row,) if isinstance(row, str | Path) else row) for row in listed(source, "rows")]
    usual: dict[str, Sequence[str]] = {role: USUAL_NAMES[role] for role in ("image", "class")}
    table = read_table(source, Roles({**usual, **REVIEWED} if is_file else usual, columns))
    found, rows = table.found, table.rows
    if labelled and CORRECTED in found:
        found, rows = found | {"class": found[CORRECTED]}, [row for row in rows if row.cells[found[CORRECTED]]]
    elif not labelled and LEAVE_OUT in found:
        rows = [row for row in rows if parse_label(row.cells[found[LEAVE_OUT]]) == 1]
    roles = ("image", "class") if labelled else ("image",)
    table.require(*(role for role in roles if role not in found))
    named = []
    for row in rows:
        if empty := [role for role in roles if not row.cells[found[role]]]:
            raise table.error(row, f"the {empty[0]} is empty.")
        path = photo_path(table, row, found["image"])
        if not path.exists() and Path(row.cells[found["image"]]).is_file():  # as an audit's sheet names it
            path = Path(row.cells[found["image"]])
        named.append((row.number, path, row.cells[found["class"]] if labelled else ""))
    return named


def _as_text(row: Any) -> Any:
    def cell(value: object) -> object:
        if isinstance(value, Image.Image):
            raise InputError("A photo is taught by its file. Save the image, and give its path.")
        return str(value) if isinstance(value, Path) else value

    if isinstance(row, Mapping):
        return {name: cell(value) for name, value in row.items()}
    return tuple(map(cell, row)) if isinstance(row, tuple | list) else row


def _is_folder(source: TableSource) -> bool:
    return isinstance(source, str | Path) and not is_photo(source) and existing(source).is_dir()


def is_photo(source: TableSource) -> bool:
    return (
        isinstance(source, str | Path) and Path(source).suffix.lower() in PHOTO_SUFFIXES and not Path(source).is_dir()
    )


def _has_key(path: Path, key: str) -> bool:
    with suppress(PhotoError):
        return photo_key(path) == key
    return False
