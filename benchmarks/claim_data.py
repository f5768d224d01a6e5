"""The captions that the claim checker is fitted on, and those that it is tested on."""

import csv
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.tables import DATA, RUNS
from fieldmark.captions.claims.pairs import ClaimPair, PairedPhoto, read_pairs
from fieldmark.explain.cub import Cub
from fieldmark.text.claims.words import colour_of

PLAIN_COLOURS = ("black", "white", "brown", "red", "yellow", "green", "blue")
FITTED_BIRDS = 50  # photos
FLIPS = 3  # captions of each
FITTED_STYLES = ("title", "tags", "description")
CHOICE = re.compile(r"\{([^>}]*)>([^}]*)\}")


class Labelled(NamedTuple):
    photo: Path
    caption: str
    is_true: bool
    kind: str


def training_table() -> Path:
    """The dev pairs, and what they lack: things described part by part, other photos than COCO's, and other styles."""
    items = read_pairs(DATA / "claims/pairs_dev.csv") + bird_pairs(training=True, photos=FITTED_BIRDS)
    items += flickr_pairs() + style_pairs(FITTED_STYLES)
    RUNS.mkdir(parents=True, exist_ok=True)
    with (path := RUNS / "claims-train.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ([item.photo.absolute(), *pair] for item in items for pair in item.pairs)
        csv.writer(file).writerows([["image", *ClaimPair._fields], *rows])
    return path


def read_labelled(path: Path) -> list[Labelled]:
    """A table of `image`, `caption`, `true` (1 or 0) and, if it has one, `style`."""
    with path.open(newline="", encoding="utf-8") as file:
        return [
            Labelled(path.parent / row["image"], row["caption"], row["true"] == "1", row.get("style", ""))
            for row in csv.DictReader(file)
        ]


def labelled(items: Sequence[PairedPhoto]) -> list[Labelled]:
    return [
        Labelled(item.photo, caption, is_true, pair.kind)
        for item in items
        for pair in item.pairs
        for caption, is_true in ((pair.true, True), (pair.false, False))
    ]


def flickr(training: bool) -> list[Labelled]:
    """Every other photo, in the order of their names."""
    rows = read_labelled(DATA / "flickr/captions.csv")
    photos = set(sorted({row.photo for row in rows})[not training :: 2])
    return [row for row in rows if row.photo in photos]


def flickr_pairs() -> list[PairedPhoto]:
    captions = defaultdict(lambda: ([], []))
    for row in flickr(training=True):
        captions[row.photo][row.is_true].append(row.caption)
    return [
        PairedPhoto(photo, tuple(ClaimPair("flickr", *pair) for pair in zip(true, cycle(false), strict=False)))
        for photo, (false, true) in captions.items()
    ]


def style_pairs(styles: Sequence[str] = ()) -> list[PairedPhoto]:
    """By default those of every style."""
    written = yaml.safe_load(Path(__file__).with_name("styles.yaml").read_text("utf-8"))
    return [
        PairedPhoto(
            DATA / photo, tuple(ClaimPair(style, CHOICE.sub(r"\1", line), CHOICE.sub(r"\2", line)) for line in lines)
        )
        for style in styles or written
        for photo, lines in written[style].items()
    ]


def bird_pairs(training: bool, photos: int) -> list[PairedPhoto]:
    examples, rng = Cub(DATA / "cub50").examples(training=training), random.Random(0)
    return [flipped(example.photo, example.captions, rng) for example in shuffled(examples)[:photos]]


def flipped(photo: Path, captions: Sequence[str], rng: random.Random) -> PairedPhoto:
    """A few of its captions, each beside the same with one colour changed to one that no caption names."""
    named = set(map(colour_of, re.findall(r"\w+", " ".join(captions).lower())))
    unnamed, made = [colour for colour in PLAIN_COLOURS if colour not in named], []
    for text in rng.sample(list(captions), min(FLIPS, len(captions))):
        places = [word for word in re.finditer(r"\w+", text) if word[0] in PLAIN_COLOURS]
        if unnamed and places:
            word = rng.choice(places)
            made.append(ClaimPair("colour", text, text[: word.start()] + rng.choice(unnamed) + text[word.end() :]))
    return PairedPhoto(photo, tuple(made))


def shuffled(items):
    return random.Random(0).sample(items, len(items))
