"""Parquet with the photos inside it, as Hugging Face's data sets have them."""

import hashlib
import re
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datamodules.captions.files.base import CaptionFile, CaptionRow, KeptRows, caption_rows
from datamodules.captions.files.photos import PhotoFolder
from datamodules.captions.files.subsets import PARQUET_BATCH, check_subset_name, copy_parquet
from datamodules.captions.files.table import COLUMN_NAMES, check_unchanged, file_version, find_columns, wanted_columns
from datamodules.io.errors import InputError, first_line
from datamodules.io.files import atomic
from datamodules.io.progress import progress
from datamodules.io.tables.read import PARQUET, as_text, match_columns, plain_name

PHOTO_COLUMN = re.compile("image|img|photo|picture|jpe?g|png|webp|bytes", re.IGNORECASE)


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

        from datamodules.io.store import cache_root

        file = pyarrow.parquet.ParquetFile(path)
        names = file.schema_arrow.names
        wanted = dict(wanted_columns(columns))
        if not (columns or {}).get("image"):
            wanted["image"] = [plain_name(_photo_column(names, embedded))]
        found = find_columns(path, names, wanted, columns)
        self._image, self._caption = found["image"], found["caption"]
        self._file_name = match_columns([name for name in names if name not in embedded], COLUMN_NAMES).get("image", "")
        self._photos, self._version = photos, file_version(path)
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

    def check_output(self, out: Path) -> None:
        check_subset_name(self.path, out)
        if out.suffix.lower() != self.path.suffix.lower():
            raise InputError(f"{out}: photos gain nothing from compression. End the name in {self.path.suffix}.")

    def write_rows(self, out: Path, kept: KeptRows) -> None:
        check_unchanged(self.path, self._version)
        with atomic(out) as scratch:
            copy_parquet(self.path, self._caption.strip(), kept, scratch)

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
    """Bytes may also be a mask or an embedding, beside a column that names the photo's file."""
    if usual := match_columns(embedded, COLUMN_NAMES).get("image"):
        return usual
    likely = [name for name in embedded if PHOTO_COLUMN.search(name)]
    return likely[0] if likely else match_columns(names, COLUMN_NAMES).get("image", embedded[0])


def _holds_binary(value: object) -> bool:
    """Some databases export text as bytes. Every image format has a zero byte near its start, and text has none."""
    if isinstance(value, dict):
        return any(map(_holds_binary, value.values()))
    if isinstance(value, list):
        return any(map(_holds_binary, value))
    return isinstance(value, bytes) and b"\0" in value[:1024]
