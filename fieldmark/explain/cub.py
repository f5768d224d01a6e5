"""CUB-200-2011 in its official layout, whole or in part, with Reed et al.'s captions."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from fieldmark.explain.examples import Example, Point
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.tables.text import read_text

FOLDER = "CUB_200_2011"
CAPTION_FOLDERS = ("text_c10", "birds/text", "text")
MIN_CERTAINTY = 3  # certainties: 1 not visible, 2 guessing, 3 probably, 4 definitely

# An attribute label as (attribute, part) in the lexicon's words. Those that fit no phrase are left out.
PARTS = {"primary": "bird", "upper_tail": "tail", "under_tail": "tail", "underparts": "underside", "upperparts": "back"}
OTHER_LABELS = {
    "has_size::very_small": ("small", "bird"),
    "has_size::small": ("small", "bird"),
    "has_size::medium": ("medium", "bird"),
    "has_size::large": ("large", "bird"),
    "has_size::very_large": ("large", "bird"),
    "has_bill_length::longer_than_head": ("long", "beak"),
    "has_bill_length::shorter_than_head": ("short", "beak"),
    "has_bill_shape::curved": ("curved", "beak"),
    "has_bill_shape::hooked": ("curved", "beak"),
    "has_bill_shape::hooked_seabird": ("curved", "beak"),
}

AttributeLabels = dict[tuple[str, str], bool]  # whether each (attribute, part) is present; a missing one is unknown


class Cub:
    def __init__(self, root: Path) -> None:
        """`root` is CUB_200_2011, or the folder that holds it."""
        self.folder = root / FOLDER if (root / FOLDER).is_dir() else root
        if not (self.folder / "images.txt").is_file():
            raise InputError(
                f"{root} does not hold CUB.\nRun `fieldmark data {'cub50' if root.name == 'cub50' else 'cub'}`, "
                "or set the data root: DATA= or FIELDMARK_DATA."
            )
        self.files = dict(self._pairs("images.txt"))  # not a listing: some copies have extra photos

    def examples(self, training: bool, species: int | None = None, *, with_captions: bool = True) -> list[Example]:
        """Of the first so many `species`, or of all."""
        classes = {number: re.sub(r"^\d+\.", "", name).replace("_", " ") for number, name in self._pairs("classes.txt")}
        labels = dict(self._pairs("image_class_labels.txt"))
        in_train = dict(self._pairs("train_test_split.txt"))
        if unknown := [n for n in self.files if n not in in_train or labels.get(n) not in classes]:
            raise InputError(f"{self.folder}: image {unknown[0]} has no class or no split. Is a file cut off?")
        captions, keypoints = self._caption_folder() if with_captions else None, self._keypoints()
        kept = set(list(classes)[:species])
        return [
            Example(
                self.photo(n), classes[labels[n]], _captions(captions / name) if captions else (), keypoints.get(n, {})
            )
            for n, name in self.files.items()
            if (in_train[n] == "1") == training and labels[n] in kept
        ]

    def photo(self, number: str) -> Path:
        return self.folder / "images" / self.files[number]

    def attribute_labels(self, photos: Collection[Path]) -> dict[Path, AttributeLabels]:
        places = (self.folder.parent, self.folder, self.folder / "attributes")
        names = next((path for place in places if (path := place / "attributes.txt").is_file()), None)
        rows = self.folder / "attributes" / "image_attribute_labels.txt"
        if not names or not rows.is_file():
            return {}
        meanings = {number: meaning for number, name in self._pairs(names) if (meaning := _meaning(name))}
        wanted: dict[str, AttributeLabels] = {number: {} for number in self.files if self.photo(number) in photos}
        for image, attribute, present, *more in self._rows(rows, 3):
            if image in wanted and attribute in meanings and (not more or int(more[0]) >= MIN_CERTAINTY):
                labels, meaning = wanted[image], meanings[attribute]
                labels[meaning] = labels.get(meaning, False) or present == "1"
        return {self.photo(number): labels for number, labels in wanted.items()}

    def _caption_folder(self) -> Path:
        for path in (place / name for place in (self.folder.parent, self.folder) for name in CAPTION_FOLDERS):
            if path.is_dir():
                return path
        raise InputError(f"{self.folder} has no captions beside it. `fieldmark data cub` says where to get text_c10.")

    def _keypoints(self) -> dict[str, dict[str, list[Point]]]:
        if not (self.folder / "parts" / "part_locs.txt").is_file():
            return {}
        names = {number: name.split()[-1] for number, name in self._pairs("parts/parts.txt")}  # left eye: eye
        found: dict[str, dict[str, list[Point]]] = defaultdict(dict)
        for image, part, x, y, visible, *_ in self._rows("parts/part_locs.txt", 5):
            if float(visible):
                found[image].setdefault(names[part], []).append((float(x), float(y)))
        for points in found.values():  # CUB has no point for the head
            if head := [point for name in ("crown", "forehead", "eye") for point in points.get(name, [])]:
                points["head"] = [(sum(x for x, _ in head) / len(head), sum(y for _, y in head) / len(head))]
        return found

    def _pairs(self, name: str | Path) -> Iterator[tuple[str, str]]:
        return ((number, " ".join(rest)) for number, *rest in self._rows(name, 2))

    def _rows(self, name: str | Path, fields: int) -> Iterator[list[str]]:
        path = existing(name if isinstance(name, Path) else self.folder / name)
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if 0 < len(row := line.split()) < fields:
                raise InputError(f"{path}, line {number}: {len(row)} fields where {fields} are needed.")
            if row:
                yield row


def _captions(photo: Path) -> tuple[str, ...]:
    path = existing(photo.with_suffix(".txt"))
    lines = read_text(path).replace("\ufffd", " ").split("\n")
    captions = tuple(" ".join(line.split()) for line in lines if line.strip())
    if not captions:
        raise InputError(f"{path} has no caption.")
    return captions


def _meaning(name: str) -> tuple[str, str] | None:
    if match := re.fullmatch(r"has_(\w+)_(?:color|pattern)::(\w+)", name):
        return match[2], PARTS.get(match[1], match[1])
    return OTHER_LABELS.get(name.partition("_(")[0])
