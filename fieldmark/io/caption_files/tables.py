"""Captions in one file: a table, COCO's annotations, or Parquet with the photos inside it."""

import hashlib
import json
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fieldmark.io.caption_files.rows import CaptionFile, CaptionRow, KeptRows, PhotoFolder, caption_rows
from fieldmark.io.errors import InputError, first_line
from fieldmark.io.labelled_photos import USUAL_NAMES
from fieldmark.io.outputs import new_file
from fieldmark.io.progress import progress
from fieldmark.io.store import cache_root
from fieldmark.io.tables import json_rows
from fieldmark.io.tables.json_copy import edited, json_text
from fieldmark.io.tables.limits import check_size
from fieldmark.io.tables.read import PARQUET, PARQUET_BATCH, TableRow, as_text, read_table
from fieldmark.io.tables.roles import Roles, plain_name
from fieldmark.io.tables.text import content_suffix, read_text, unpacked
from fieldmark.io.tables.write import (
    Changes,
    check_copy_name,
    copy_parquet,
    source_text,
    write_bytes,
    write_table,
)

IMAGE_ID = "imageid"
COLUMN_NAMES: dict[str, Sequence[str]] = {
    "image": (*USUAL_NAMES["image"], IMAGE_ID),
    "caption": (*USUAL_NAMES["caption"], "captions"),
}
ANNOTATIONS = re.compile(rb'"annotations"\s*:\s*\[')
PHOTO_COLUMN = re.compile("image|img|photo|picture|jpe?g|png|webp|bytes", re.IGNORECASE)


class CaptionTable(CaptionFile):
    def __init__(self, path: Path, columns: Mapping[str, str] | None, photos: PhotoFolder) -> None:
        self._version = _file_version(path)
        self._table = read_table(path, Roles(COLUMN_NAMES, columns))
        found = self._table.require("image", "caption")
        self._image, self._caption = found["image"], found["caption"]
        self.photos = photos
        self.has_ids = plain_name(self._image) == IMAGE_ID
        super().__init__(path, [caption for row in self._table.rows for caption in self._captions_of(row)])

    def check_name(self, out: Path, replaceable: Sequence[str]) -> None:
        check_copy_name(self.path, out, replaceable)

    def write_rows(self, out: Path, kept: KeptRows, replaceable: Sequence[str]) -> None:
        _check_unchanged(self.path, self._version)
        write_table(self._table, out, keep=kept, changes=_changes(kept, self._caption), replaceable=replaceable)

    def _captions_of(self, row: TableRow) -> list[CaptionRow]:
        extra = {name: cell for name, cell in row.cells.items() if name != self._caption}
        if self.has_ids:
            photo = self.photos.with_id(extra[self._image])
            image = self.photos.name_of(photo) if isinstance(photo, Path) else extra[self._image]
        else:
            image = extra.pop(self._image)
            photo = self.photos.named(image)
        return caption_rows(row.number, image, photo, _typed(row.cells[self._caption]), extra)


def _changes(kept: KeptRows, column: str) -> Changes:
    return {number: {column: caption} for number, caption in kept.items() if caption is not None}


def _file_version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _check_unchanged(path: Path, version: tuple[int, int]) -> None:
    """Kept rows are copied by their number, so the file must still be the one that was read."""
    if _file_version(path) != version:
        raise InputError(f"{path} has changed since it was read. Repeat the command; finished rows are not redone.")


def _typed(cell: str) -> object:
    """Parse a cell that holds JSON: a list is several captions, and an object is refused as no caption."""
    if cell.startswith(('["', "[{", '{"', "[[", "[]")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def coco_document(path: Path) -> dict[str, Any] | None:
    """The file's content, if it is laid out as COCO's. Any other file is left to the table reader."""
    if content_suffix(path) != ".json" or not ANNOTATIONS.search(unpacked(path).replace(b"\0", b"")):
        return None
    text = read_text(path)
    found = json_rows.values(path, text, 0, len(text))
    document = found[0][1] if len(found) == 1 else None
    annotations = document.get("annotations") if isinstance(document, dict) else None
    has_ids = isinstance(annotations, list) and any(isinstance(row, dict) and "image_id" in row for row in annotations)
    return document if has_ids else None


class CocoCaptions(CaptionFile):
    def __init__(self, path: Path, document: dict[str, Any], photos: PhotoFolder, column: str | None = None) -> None:
        self._document, self._photos, self._caption = document, photos, column or "caption"
        self._version, annotations = _file_version(path), document["annotations"]
        check_size(path, len(annotations))
        try:
            if not any(self._caption in annotation for annotation in annotations):
                raise InputError(f"The annotations in {path} have no {self._caption}. Use COCO's captions_*.json.")
            self._names = _names_by_id(path, document.get("images", []))
            self._moved = _moved_photos(photos, set(self._names.values()))
            rows = [row for number, one in enumerate(annotations, 1) for row in self._captions_of(number, one)]
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a COCO caption file: an entry is missing or odd ({error}).") from None
        super().__init__(path, rows)

    def check_name(self, out: Path, replaceable: Sequence[str]) -> None:
        check_copy_name(self.path, out, replaceable)

    def write_rows(self, out: Path, kept: KeptRows, replaceable: Sequence[str]) -> None:
        """A photo that is left with no caption goes too, since loaders expect each to have one."""
        _check_unchanged(self.path, self._version)
        annotations = self._document["annotations"]
        rows: dict[int, Any] = {place: None for place in range(len(annotations)) if place + 1 not in kept}
        rows |= {number - 1: {self._caption: json_text(new)} for number, new in kept.items() if new is not None}
        used = {as_text(annotations[number - 1].get("image_id")) for number in kept}
        bare = [
            place for place, image in enumerate(self._document.get("images", [])) if as_text(image["id"]) not in used
        ]
        text, encode = source_text(self.path, unpacked(self.path))
        write_bytes(out, encode(edited(text, {0: {"annotations": rows, "images": dict.fromkeys(bare)}})), replaceable)

    def _captions_of(self, number: int, annotation: dict[str, Any]) -> list[CaptionRow]:
        extra = {key: as_text(value) for key, value in annotation.items() if key != self._caption}
        image_id = extra.get("image_id", "")
        name = self._names.get(image_id)
        if name:
            photo = self._photos.named(name)
            photo = photo if isinstance(photo, Path) else self._moved.get(name, photo)
        else:
            photo = self._photos.with_id(image_id)
            name = self._photos.name_of(photo) if isinstance(photo, Path) else image_id
        return caption_rows(number, name, photo, annotation.get(self._caption), extra)


def _names_by_id(path: Path, images: list[dict[str, Any]]) -> dict[str, str]:
    names: dict[str, str] = {}
    for image in images:
        key, name = as_text(image["id"]), as_text(image.get("file_name"))
        if names.setdefault(key, name) != name:
            raise InputError(f"{path}: both {names[key][:200]} and {name[:200]} have the id {key}. Give each its own.")
    return names


def _moved_photos(photos: PhotoFolder, names: set[str]) -> dict[str, Path]:
    """The photos that are not where their names say. One that two names would lead to stands in for neither."""
    named = {name: photos.named(name) for name in names if name}
    moved = {name: photos.moved(name) for name, photo in named.items() if not isinstance(photo, Path)}
    uses = Counter([*named.values(), *moved.values()])
    return {name: photo for name, photo in moved.items() if photo and uses[photo] == 1}


def embedded_columns(path: Path) -> list[str]:
    """The columns that hold bytes other than text. A damaged file has none, and the table reader reports it."""
    with path.open("rb") as file:
        if file.read(4) != PARQUET:
            return []

    import pyarrow
    import pyarrow.parquet

    try:
        batch = next(pyarrow.parquet.ParquetFile(path).iter_batches(32), None)
    except (pyarrow.ArrowException, OSError):
        return []
    if batch is None:
        return []
    found = []
    for field, column in zip(batch.schema, batch.columns, strict=True):
        is_image_feature = pyarrow.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0
        if is_image_feature or any(map(_holds_binary, column.to_pylist())):
            found.append(field.name)
    return found


class EmbeddedPhotos(CaptionFile):
    """The photos are unpacked into the cache's folder, and removed with this object."""

    def __init__(self, path: Path, columns: Mapping[str, str] | None, photos: PhotoFolder, embedded: list[str]) -> None:
        import pyarrow
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(path)
        names = file.schema_arrow.names
        check_size(path, file.metadata.num_rows, len(names))
        usual = COLUMN_NAMES | {"image": [plain_name(_photo_column(names, embedded))]}
        found = Roles(usual, columns).require(path, names, ("image", "caption"))
        self._image, self._caption = found["image"], found["caption"]
        self._file_name = Roles(COLUMN_NAMES).match([name for name in names if name not in embedded]).get("image", "")
        self._photos, self._version = photos, _file_version(path)
        cache_root().mkdir(parents=True, exist_ok=True)
        self._scratch = Path(tempfile.mkdtemp(prefix="unpacked-", dir=cache_root()))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)

        read = [name for name in names if name == self._image or name not in embedded]
        records = (record for batch in file.iter_batches(PARQUET_BATCH, columns=read) for record in batch.to_pylist())
        rows = []
        try:
            for number, record in enumerate(progress("unpacking", file.metadata.num_rows, "row", iterable=records), 1):
                rows += self._captions_of(number, record)
        except (pyarrow.ArrowException, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not a readable Parquet file: {first_line(error)}") from None
        super().__init__(path, rows)

    def check_name(self, out: Path, replaceable: Sequence[str]) -> None:
        check_copy_name(self.path, out, replaceable)
        if out.suffix.lower() != self.path.suffix.lower():
            raise InputError(f"{out}: photos gain nothing from compression. End the name in {self.path.suffix}.")

    def write_rows(self, out: Path, kept: KeptRows, replaceable: Sequence[str]) -> None:
        _check_unchanged(self.path, self._version)
        with new_file(out, *replaceable) as scratch:
            copy_parquet(self.path, scratch, kept, _changes(kept, self._caption.strip()))

    def _captions_of(self, number: int, record: dict[str, Any]) -> list[CaptionRow]:
        cell, caption = record.pop(self._image), record.pop(self._caption, None)
        if isinstance(cell, dict):
            data, name = cell.get("bytes"), cell.get("path") or ""
        else:
            data, name = (cell, "") if isinstance(cell, bytes) else (None, as_text(cell))
        photo: Path | InputError
        if data:
            name = name or as_text(record.get(self._file_name)) or f"photo {number}"
            photo = self._scratch / hashlib.sha256(data).hexdigest()  # so that the rows of one photo share it
            if not photo.exists():
                photo.write_bytes(data)
        else:
            photo = self._photos.named(name)
        if caption is None or isinstance(caption, bytes):
            caption = as_text(caption)
        return caption_rows(number, name, photo, caption, {key: as_text(value) for key, value in record.items()})


def _photo_column(names: list[str], embedded: list[str]) -> str:
    """The column of the photos. A column of bytes may instead be a mask or an embedding."""
    if usual := Roles(COLUMN_NAMES).match(embedded).get("image"):
        return usual
    likely = [name for name in embedded if PHOTO_COLUMN.search(name)]
    return likely[0] if likely else Roles(COLUMN_NAMES).match(names).get("image", embedded[0])


def _holds_binary(value: object) -> bool:
    """Some databases export text as bytes. Every image format has a zero byte near its start, and text has none."""
    if isinstance(value, dict):
        return any(map(_holds_binary, value.values()))
    if isinstance(value, list):
        return any(map(_holds_binary, value))
    return isinstance(value, bytes) and b"\0" in value[:1024]
