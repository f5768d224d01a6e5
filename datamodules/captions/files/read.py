"""Telling the layouts of captions apart."""

import logging
from collections.abc import Mapping
from pathlib import Path

from datamodules.captions.files.base import CaptionFile
from datamodules.captions.files.coco import CocoCaptions, coco_document
from datamodules.captions.files.folders import METADATA_NAMES, MetadataFolder, SidecarFolder
from datamodules.captions.files.parquet import EmbeddedPhotos, embedded_columns
from datamodules.captions.files.photos import PhotoFolder
from datamodules.captions.files.table import CaptionTable
from datamodules.io.errors import InputError
from datamodules.io.files import existing

log = logging.getLogger(__name__)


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
        if isinstance(captions, CocoCaptions) or (isinstance(captions, CaptionTable) and captions.has_ids):
            raise InputError(advice)
        log.warning(advice)  # a table's rows each get their own error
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
