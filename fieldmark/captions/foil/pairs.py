"""FOIL-COCO's files and SugarCrepe's, as pairs of a true and a false caption."""

import difflib
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.tables.text import read_text
from fieldmark.text.noun_phrases import Caption, Word


class CaptionPair(NamedTuple):
    true: str
    foil: str
    foil_word: str = ""
    target_word: str = ""  # what the foil word stands in place of
    part: str = "foil"  # or the name of a part of SugarCrepe

    @property
    def wrong_span(self) -> tuple[int, int] | None:
        """Where the foil word is. It may occur twice, and the captions may differ in more than that word."""
        if not self.foil_word:
            return None
        pattern = rf"\b{re.escape(self.foil_word)}(e?s)?\b"
        found = [match.span() for match in re.finditer(pattern, self.foil, re.IGNORECASE)]
        changed = _changed_spans(self.true, self.foil)
        both = [span for span in found if any(span[0] < end and start < span[1] for start, end in changed)]
        return next(iter(both or found or changed), None)


class ChunkedPair(NamedTuple):
    text: CaptionPair
    true: Caption
    foil: Caption

    @property
    def wrong(self) -> Word | None:
        """The foil word, or the compound that it is in. None if the chunker missed it, which fails the tasks."""
        start, end = self.text.wrong_span or (0, 0)
        words = (word for phrase in self.foil for word in phrase.nouns + phrase.modifiers)
        return next((word for word in words if word.start < end and start < word.end), None)


@dataclass(frozen=True)
class PhotoPairs:
    """A photo's pairs stay together, so that it is read once."""

    photo: Path
    pairs: tuple[CaptionPair, ...]

    @property
    def content(self) -> Any:
        return self.pairs


def read_foil(path: Path, images: Path) -> list[PhotoPairs]:
    """An original shares its `id` with its foils, of which it can have several."""
    if not path.exists():
        raise InputError(
            f"{path} does not exist.\n"
            "Use foil/official after `fieldmark data foil`, or set the data root: DATA= or FIELDMARK_DATA."
        )
    document = _json(path)
    photos = defaultdict(list)
    try:
        rows = document["annotations"]
        files = {image["id"]: image["file_name"] for image in document.get("images", [])}
        originals = {(row["image_id"], row["id"]): row["caption"].strip() for row in rows if not row["foil"]}
        for row in rows:
            if not row["foil"]:
                continue
            true = originals.get((row["image_id"], row["id"]))
            if true is None:
                raise InputError(f"{path}: the foil with id {row['id']} has no original caption.")
            name = files.get(row["image_id"]) or f"{row['image_id']:012}.jpg"
            photos[name].append(CaptionPair(true, row["caption"].strip(), row["foil_word"], row["target_word"]))
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path} is not a FOIL file: an entry is missing or odd ({error}).") from None
    return [PhotoPairs(_photo(images, name), tuple(pairs)) for name, pairs in photos.items()]


def read_sugarcrepe(folder: Path, images: Path) -> list[PhotoPairs]:
    photos = defaultdict(list)
    for path in sorted(existing(folder).glob("*.json")):
        try:
            for row in _json(path).values():
                photos[row["filename"]].append(CaptionPair(row["caption"], row["negative_caption"], part=path.stem))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a SugarCrepe file: an entry is missing or odd ({error}).") from None
    return [PhotoPairs(_photo(images, name), tuple(pairs)) for name, pairs in photos.items()]


def _changed_spans(true: str, foil: str) -> list[tuple[int, int]]:
    """Where `foil` has words that `true` lacks."""
    true_words = re.findall(r"\w+", true.lower())
    foil_words = list(re.finditer(r"\w+", foil.lower()))
    matcher = difflib.SequenceMatcher(None, true_words, [word[0] for word in foil_words], autojunk=False)
    edits = [(start, end) for kind, _, _, start, end in matcher.get_opcodes() if kind != "equal"]
    return [word.span() for start, end in edits for word in foil_words[start:end]]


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
