"""Telling the layouts of captions apart, and reading folders of photos with their captions."""

import logging
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from fieldmark.io.caption_files.rows import MAX_CHARACTERS, CaptionFile, CaptionRow, KeptRows, PhotoFolder, caption_rows
from fieldmark.io.caption_files.tables import (
    CaptionTable,
    CocoCaptions,
    EmbeddedPhotos,
    coco_document,
    embedded_columns,
)
from fieldmark.io.errors import InputError
from fieldmark.io.files import check_new_folder, existing, new_folder
from fieldmark.io.outputs import real_path
from fieldmark.io.tables.text import content_suffix, read_text

log = logging.getLogger(__name__)

METADATA_NAMES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
CAPTION_SUFFIXES = (".txt", ".caption")  # in order of preference


def read_captions(
    name: str | Path, columns: Mapping[str, str] | None = None, images: str | Path | None = None
) -> CaptionFile:
    """
    Args:
        name: A table, COCO's JSON, Parquet with embedded photos, or a folder.
        columns: The names of the `image` and `caption` columns, where they are not usual.
        images: The folder of the photos, if it is not that of the captions.
    """
    path = existing(name)
    if images and not existing(images).is_dir():
        raise InputError(f"{images} is a file. --images names the folder of the photos.")
    home = path if path.is_dir() else path.parent
    photos = PhotoFolder(existing(images) if images else home)
    captions = _read_folder(path, columns, photos) if path.is_dir() else _read_file(path, columns, photos)

    if not any(row.photo for row in captions.rows):
        advice = f"No photo of {path} was found in {photos.path.absolute()}. Name their folder with --images."
        has_ids = isinstance(captions, CaptionTable) and captions.has_ids
        if has_ids or (isinstance(captions, CocoCaptions) and not photos.photos):
            raise InputError(advice)
        log.warning(advice)  # the rows each get their own error
    return captions


def _read_file(path: Path, columns: Mapping[str, str] | None, photos: PhotoFolder) -> CaptionFile:
    if embedded := embedded_columns(path):
        return EmbeddedPhotos(path, columns, photos, embedded)
    if document := coco_document(path):
        return CocoCaptions(path, document, photos, (columns or {}).get("caption"))
    return CaptionTable(path, columns, photos)


def _read_folder(path: Path, columns: Mapping[str, str] | None, photos: PhotoFolder) -> CaptionFile:
    tables = [path / name for name in METADATA_NAMES if (path / name).is_file()]
    if len(tables) > 1:
        raise InputError(f"{path} has both {tables[0].name} and {tables[1].name}. Name the one that you mean.")
    if tables:
        return MetadataFolder(path, CaptionTable(tables[0], columns, photos))
    if splits := sorted(table.parent for name in METADATA_NAMES for table in path.glob(f"*/{name}")):
        raise InputError(f"{path} has its metadata in subfolders. Name one of them, such as {splits[0]}.")
    return SidecarFolder(path, photos)


def read_caption_text(name: Path) -> str:
    """A whole text file is one caption."""
    path = existing(name)
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a caption.")
    if path.stat().st_size > 8 * MAX_CHARACTERS:
        raise InputError(f"{path} has more than {MAX_CHARACTERS:,} characters. Split it.")
    return read_text(path).strip()


class MetadataFolder(CaptionFile):
    """Hugging Face's ImageFolder. Its kept rows go to a new folder with their photos, or to a table alone."""

    def __init__(self, path: Path, table: CaptionTable) -> None:
        super().__init__(path, table.rows)
        self._table = table

    def check_name(self, out: Path, replaceable: Sequence[str]) -> None:
        if self._is_table(out):
            self._table.check_name(out, replaceable)
        else:
            _check_kept_folder(out, self.path)

    def write_rows(self, out: Path, kept: KeptRows, replaceable: Sequence[str]) -> None:
        if self._is_table(out):
            return self._table.write_rows(out, kept, replaceable)
        with new_folder(out, self.path) as folder:
            self._table.write_rows(folder / self._table.path.name, kept, ())
            for photo in {row.photo for row in self.rows if row.number in kept and row.photo}:
                if self._table.photos.holds(photo):  # any other is named by a path that leads out of the folder
                    _copy(photo, folder / self._table.photos.name_of(photo))

    def _is_table(self, out: Path) -> bool:
        return content_suffix(out) == self._table.path.suffix


class SidecarFolder(CaptionFile):
    """`cat.jpg` has its caption in `cat.txt` or `cat.jpg.txt`, or in a `.caption`. Kept pairs go to a new folder."""

    def __init__(self, path: Path, photos: PhotoFolder) -> None:
        self._texts: list[list[Path]] = []  # of each row, relative to `path`. The first is the caption
        rows = []
        for photo in photos.photos:
            name = photos.name_of(photo)
            if texts := _texts_of(path, name):
                self._texts.append(texts)
                number = len(self._texts)
                try:
                    rows += caption_rows(number, name, photo, read_caption_text(path / texts[0]), {})
                except InputError as error:
                    rows.append(CaptionRow(number, name, photo, "", error=str(error)))
        if not rows:
            raise InputError(f"{path} has no metadata.jsonl or metadata.csv, and no photo with a .txt or .caption.")
        if bare := len(photos.photos) - len(rows):
            log.warning(f"{bare:,} of {len(photos.photos):,} photos have no .txt or .caption, and are left out.")
        super().__init__(path, rows)

    def check_name(self, out: Path, replaceable: Sequence[str]) -> None:
        _check_kept_folder(out, self.path)

    def write_rows(self, out: Path, kept: KeptRows, replaceable: Sequence[str]) -> None:
        with new_folder(out, self.path) as folder:
            folder.mkdir(exist_ok=True)
            uses = Counter(texts[0] for texts in self._texts)
            for number, caption in kept.items():
                row, (text, *others) = self.rows[number - 1], self._texts[number - 1]
                assert row.photo
                _copy(row.photo, folder / row.image)
                for copied in others if caption is not None else (text, *others):
                    _copy(self.path / copied, folder / copied)
                if caption is not None:  # a.jpg and a.png may share a.txt, and the edit is of one of them
                    own = text if uses[text] == 1 else f"{row.image}.txt"
                    (folder / own).write_text(f"{caption}\n", encoding="utf-8")


def _texts_of(folder: Path, photo: str) -> list[Path]:
    """For each suffix that the photo has a text file with, that file."""
    stems = photo, str(Path(photo).with_suffix(""))
    names = ([Path(stem + case) for stem in stems for case in (end, end.upper())] for end in CAPTION_SUFFIXES)
    found = (next((name for name in each if (folder / name).is_file()), None) for each in names)
    return [name for name in found if name]


def _check_kept_folder(out: Path, source: Path) -> None:
    if out.suffix.lower() in (".csv", ".jsonl", ".json", ".txt", ".parquet", ".xlsx"):
        raise InputError(f"{out}: the kept captions are written as {source} is, so name a new folder.")
    check_new_folder(real_path(out), source)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
