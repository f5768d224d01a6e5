"""COCO's caption annotations: a list of `images`, and one of `annotations` that name them by id."""

import json
import re
from pathlib import Path
from typing import Any

from datamodules.captions.files.base import CaptionFile, CaptionRow, KeptRows, caption_rows
from datamodules.captions.files.photos import PhotoFolder
from datamodules.captions.files.subsets import check_subset_name, json_bytes, write_bytes
from datamodules.io.errors import InputError
from datamodules.io.tables.compressed import content_suffix, unpacked
from datamodules.io.tables.read import as_text
from datamodules.io.tables.text import read_text

ANNOTATIONS = re.compile(rb'"annotations"\s*:\s*\[')


def coco_document(path: Path) -> dict[str, Any] | None:
    """The file's content, if it is laid out as COCO's. Any other file is left to the table reader, unparsed."""
    if content_suffix(path) != ".json" or not ANNOTATIONS.search(unpacked(path).replace(b"\0", b"")):
        return None
    try:
        document = json.loads(read_text(path))
    except ValueError:
        return None
    annotations = document.get("annotations") if isinstance(document, dict) else None
    has_ids = isinstance(annotations, list) and any(isinstance(row, dict) and "image_id" in row for row in annotations)
    return document if has_ids else None


class CocoCaptions(CaptionFile):
    def __init__(self, path: Path, document: dict[str, Any], photos: PhotoFolder, column: str | None = None) -> None:
        self._document, self._photos, self._caption = document, photos, column or "caption"
        annotations = document["annotations"]
        try:
            if not any(self._caption in annotation for annotation in annotations):
                raise InputError(f"The annotations in {path} have no {self._caption}. Use COCO's captions_*.json.")
            self._names = {as_text(image["id"]): image.get("file_name") for image in document.get("images", [])}
            rows = [row for number, one in enumerate(annotations, 1) for row in self._captions_of(number, one)]
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a COCO caption file: an entry is missing or odd ({error}).") from None
        super().__init__(path, rows)

    def check_output(self, out: Path) -> None:
        check_subset_name(self.path, out)

    def write_rows(self, out: Path, kept: KeptRows) -> None:
        """A photo that is left with no caption goes too, since loaders expect each to have one."""
        annotations = []
        for number, caption in kept.items():
            annotation = self._document["annotations"][number - 1]
            annotations.append(annotation if caption is None else annotation | {self._caption: caption})
        document = self._document | {"annotations": annotations}
        if "images" in document:
            used = {as_text(annotation.get("image_id")) for annotation in annotations}
            document["images"] = [image for image in document["images"] if as_text(image["id"]) in used]
        write_bytes(out, json_bytes(document))

    def _captions_of(self, number: int, annotation: dict[str, Any]) -> list[CaptionRow]:
        extra = {key: as_text(value) for key, value in annotation.items() if key != self._caption}
        image_id = extra.get("image_id", "")
        name = as_text(self._names.get(image_id))
        if name:
            photo = self._photos.named(name)
            if not isinstance(photo, Path):  # COCO's photos have two styles of name, and a folder for each split
                elsewhere = self._photos.with_id(Path(name).stem)
                photo = elsewhere if isinstance(elsewhere, Path) else photo
        else:
            photo = self._photos.with_id(image_id)
            name = self._photos.name_of(photo) if isinstance(photo, Path) else image_id
        return caption_rows(number, name, photo, annotation.get(self._caption), extra)
