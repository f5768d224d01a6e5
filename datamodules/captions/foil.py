"""FOIL-COCO's files and SugarCrepe's, as pairs of a true and a false caption."""

import difflib
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from datamodules.io.errors import InputError
from datamodules.io.files import existing
from datamodules.io.tables.text import read_text


class Pair(NamedTuple):
    true: str
    foil: str
    foil_word: str = ""
    target_word: str = ""  # what the foil word stands in place of
    part: str = "foil"  # or the name of a part of SugarCrepe

    @property
    def wrong_span(self) -> tuple[int, int] | None:
        """Where the foil word is. It may occur twice, and the captions may differ in more than that word."""
        found = [m.span() for m in re.finditer(rf"\b{re.escape(self.foil_word)}(e?s)?\b", self.foil, re.IGNORECASE)]
        true, foil = (list(re.finditer(r"\w+", text.lower())) for text in (self.true, self.foil))
        edits = difflib.SequenceMatcher(None, [m[0] for m in true], [m[0] for m in foil], autojunk=False).get_opcodes()
        changed = [m.span() for kind, _, _, start, end in edits if kind != "equal" for m in foil[start:end]]
        both = [span for span in found if any(span[0] < end and start < span[1] for start, end in changed)]
        return next(iter(both or found or changed), None) if self.foil_word else None


@dataclass(frozen=True)
class Pairs:
    """A photo's pairs stay together, so that it is read once."""

    photo: Path
    pairs: tuple[Pair, ...]

    @property
    def content(self) -> Any:
        return self.pairs


def read_foil(path: Path, images: Path) -> list[Pairs]:
    """An original shares its `id` with its foils, of which it can have several."""
    if not path.exists():
        raise InputError(
            f"{path} does not exist.\n"
            "Use foil/official after `fieldmark data foil`, or set the data root: DATA= or FIELDMARK_DATA."
        )
    document, photos = _json(path), defaultdict(list)
    try:
        rows = document["annotations"]
        files = {image["id"]: image["file_name"] for image in document.get("images", [])}
        originals = {(row["image_id"], row["id"]): row["caption"].strip() for row in rows if not row["foil"]}
        for row in rows:
            if row["foil"]:
                if (true := originals.get((row["image_id"], row["id"]))) is None:
                    raise InputError(f"{path}: the foil with id {row['id']} has no original caption.")
                photos[row["image_id"]].append(Pair(true, row["caption"].strip(), row["foil_word"], row["target_word"]))
        return [Pairs(_photo(images, files.get(n) or f"{n:012}.jpg"), tuple(pairs)) for n, pairs in photos.items()]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path} is not a FOIL file: an entry is missing or odd ({error}).") from None


def read_sugarcrepe(folder: Path, images: Path) -> list[Pairs]:
    photos = defaultdict(list)
    for path in sorted(existing(folder).glob("*.json")):
        try:
            for row in _json(path).values():
                photos[row["filename"]].append(Pair(row["caption"], row["negative_caption"], part=path.stem))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a SugarCrepe file: an entry is missing or odd ({error}).") from None
    return [Pairs(_photo(images, name), tuple(pairs)) for name, pairs in photos.items()]


def _photo(images: Path, name: str) -> Path:
    """COCO's photos have two styles of name, and lie in a folder for each split or all in one."""
    number = name.rpartition("_")[2]
    places = [name, number]
    for split in ("train2014", "val2014"):
        places += [f"{split}/COCO_{split}_{number}", f"COCO_{split}_{number}"]
    return next((path for place in places if (path := images / place).exists()), images / name)


def _json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
