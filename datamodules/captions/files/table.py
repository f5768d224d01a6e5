"""A table of photos and captions. COCO's result files are such tables, with an `image_id` for a photo."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from datamodules.captions.files.base import CaptionFile, CaptionRow, KeptRows, caption_rows
from datamodules.captions.files.photos import PhotoFolder
from datamodules.captions.files.subsets import check_subset_name, write_subset
from datamodules.io.errors import InputError, suggest
from datamodules.io.photo_table import USUAL_NAMES
from datamodules.io.tables.read import Row, Wanted, match_columns, plain_name, read_table

IMAGE_ID = "imageid"
COLUMN_NAMES = {"image": (*USUAL_NAMES["image"], IMAGE_ID), "caption": (*USUAL_NAMES["caption"], "captions")}


class CaptionTable(CaptionFile):
    def __init__(self, path: Path, columns: Mapping[str, str] | None, photos: PhotoFolder) -> None:
        wanted = wanted_columns(columns)
        self._version = file_version(path)
        self._table = read_table(path, is_header=lambda cells: len(match_columns(cells, wanted)) == 2)
        header = self._table.columns if self._table.has_header else list(self._table.rows[0].cells.values())
        found = find_columns(path, header, wanted, columns)
        self._image, self._caption = found["image"], found["caption"]
        self.photos = photos
        self.has_ids = plain_name(self._image) == IMAGE_ID
        super().__init__(path, [caption for row in self._table.rows for caption in self._captions_of(row)])

    def check_output(self, out: Path) -> None:
        check_subset_name(self.path, out)

    def write_rows(self, out: Path, kept: KeptRows) -> None:
        check_unchanged(self.path, self._version)
        write_subset(self._table, self._caption, kept, out)

    def _captions_of(self, row: Row) -> list[CaptionRow]:
        extra = {name: cell for name, cell in row.cells.items() if name != self._caption}
        if self.has_ids:
            photo = self.photos.with_id(extra[self._image])
            image = self.photos.name_of(photo) if isinstance(photo, Path) else extra[self._image]
        else:
            image = extra.pop(self._image)
            photo = self.photos.named(image)
        return caption_rows(row.number, image, photo, _typed(row.cells[self._caption]), extra)


def wanted_columns(columns: Mapping[str, str] | None) -> Wanted:
    """`columns` gives names that are not usual."""
    named = {role: column for role, column in (columns or {}).items() if column}
    if unknown := sorted(named.keys() - COLUMN_NAMES.keys()):
        raise InputError(f"'{unknown[0]}' is not a kind of column. {suggest(unknown[0], COLUMN_NAMES)}")
    return COLUMN_NAMES | {role: [plain_name(column)] for role, column in named.items()}


def find_columns(
    path: Path, header: Sequence[str], wanted: Wanted, columns: Mapping[str, str] | None
) -> dict[str, str]:
    found = match_columns(header, wanted)
    for role in wanted:
        if role not in found:
            raise InputError(
                f"{path} has no {(columns or {}).get(role) or role} column among: {', '.join(header)[:160]}.\n"
                f"Add a header, or name it: --columns {role}=NAME."
            )
    return found


def file_version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def check_unchanged(path: Path, version: tuple[int, int]) -> None:
    """Rows are copied out by their number, which holds only for the file that was read."""
    if file_version(path) != version:
        raise InputError(f"{path} has changed since it was read. Repeat the command; finished rows are not redone.")


def _typed(cell: str) -> object:
    """A table gives a list or an object as JSON. A list of captions is several, and an object is none."""
    if cell.startswith(('["', "[{", '{"', "[[", "[]")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell
