"""A photo with its class and captions: reading and splitting such examples, and noticing data that would mislead."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.labelled_photos import photo_path, read_class_folders, read_photo_table
from fieldmark.io.photos import photo_key
from fieldmark.io.tables.sheet import unguard, write_sheet
from fieldmark.io.tables.text import read_text
from fieldmark.text.attribute_phrases import Chunker, Phrases, words_of

Point = tuple[float, float]

ROLES = ("image", "class", "caption")
SOURCE, MODEL_LABELLED = "source", "model-labelled"  # the column, and its value, that mark a model's caption

FEW_TEST_PHOTOS = 30
REPEATED = 0.7  # the share of photos whose captions are their class's commonest
MIN_CLASS = 3  # captioned photos, below which a class says nothing of variety


@dataclass(frozen=True)
class Example:
    photo: Path
    label: str
    captions: tuple[str, ...]
    keypoints: Mapping[str, Sequence[Point]] = field(default_factory=dict)  # in pixels; only measuring reads them
    model_labelled: bool = False  # whether a model wrote its captions

    @property
    def content(self) -> Any:
        return self.label, self.captions


def is_model_labelled(examples: Sequence[Example]) -> bool:
    """Whether a model wrote the captions of most of them."""
    return 2 * sum(example.model_labelled for example in examples) > len(examples)


def chunk_captions(examples: Sequence[Example], chunker: Chunker) -> list[list[Phrases]]:
    """For each example, the phrases of each caption. They are chunked in one call, which the tagger is faster at."""
    chunked = iter(chunker([caption for example in examples for caption in example.captions]))
    return [[next(chunked) for _ in example.captions] for example in examples]


def hold_out(examples: Sequence[Example], names: Sequence[str], fraction: float) -> dict[str, list[Example]]:
    """`train`, and a `fraction` of each class for each of `names`. Content decides, so seeds and row orders agree."""
    classes = defaultdict(list)
    for example in sorted(examples, key=lambda example: photo_key(example.photo)):
        classes[example.label].append(example)
    splits: dict[str, list[Example]] = {name: [] for name in ("train", *names)}
    for _, members in sorted(classes.items()):
        size = max(1, int(fraction * len(members))) if len(members) > len(names) else 0
        for name in names:
            splits[name] += members[:size]
            members = members[size:]
        splits["train"] += members
    return splits


def read_examples(path: Path, columns: Mapping[str, str | None] | None = None) -> list[Example]:
    """One for each different photo, with all of its captions. It may have none."""
    return _from_folders(path) if path.is_dir() else _from_table(path, columns)


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    rows = [
        [str(example.photo.absolute()), example.label, caption, MODEL_LABELLED if example.model_labelled else ""]
        for example in sorted(examples, key=lambda example: (example.label, example.photo))
        for caption in example.captions or [""]
    ]
    path.unlink(missing_ok=True)
    write_sheet(path, [*ROLES, SOURCE], rows)


def _from_folders(folder: Path) -> list[Example]:
    """Each line of a .txt file beside a photo is a caption of it."""
    found: dict[str, Example] = {}
    for photo, label in read_class_folders(folder):
        beside = photo.with_suffix(".txt")
        lines = read_text(beside).splitlines() if beside.is_file() else []
        known = found.setdefault(photo_key(photo), Example(photo, label, tuple(filter(None, map(str.strip, lines)))))
        if known.label != label:
            raise InputError(f"{photo} and {known.photo} are one photo in two classes. `fieldmark audit` lists such.")
    return list(found.values())


def _from_table(path: Path, columns: Mapping[str, str | None] | None) -> list[Example]:
    table = read_photo_table(path, ROLES, columns, optional=["caption"])
    found: dict[str, Example] = {}
    for row in table.rows:
        if empty := [role for role in ("image", "class") if not row.cells[role]]:
            raise table.error(row, f"the {empty[0]} is empty.")
        photo, label, caption = photo_path(table, row), row.cells["class"], row.cells.get("caption")
        if SOURCE in row.cells:  # as `write_examples` saved it
            label = unguard(label)
        try:
            key = photo_key(photo)
        except InputError as error:
            raise table.error(row, str(error)) from None
        known = found.setdefault(key, Example(photo, label, ()))
        if known.label != label:
            raise table.error(row, f"this photo is a '{label}' here and a '{known.label}' in an earlier row.")
        if caption:
            by_model = known.model_labelled or row.cells.get(SOURCE) == MODEL_LABELLED
            found[key] = replace(known, captions=(*known.captions, caption), model_labelled=by_model)
    return list(found.values())


def weaknesses(train: Sequence[Example], test: Sequence[Example]) -> Iterator[str]:
    yield from repeated_captions(train)
    if len(test) < FEW_TEST_PHOTOS:
        yield f"The test split has only {len(test)} photos, so one photo moves a score by {1 / len(test):.2f}."


def repeated_captions(examples: Sequence[Example]) -> Iterator[str]:
    classes: dict[str, Counter[frozenset[tuple[str, ...]]]] = defaultdict(Counter)
    for example in examples:
        if example.captions:
            classes[example.label][frozenset(tuple(words_of(caption)) for caption in example.captions)] += 1
    counted = [counts for counts in classes.values() if counts.total() >= MIN_CLASS]
    photos, repeats = sum(counts.total() for counts in counted), sum(max(counts.values()) for counts in counted)
    if counted and repeats > REPEATED * photos:
        yield (
            f"Captions hardly vary within a class: {repeats:,} of {photos:,} training photos have their class's "
            "commonest. CNP and CS will then be high whether or not the photo is looked at."
        )
