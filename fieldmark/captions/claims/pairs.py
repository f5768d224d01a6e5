"""Reading tables of a photo, a true caption and a false one, and adding pairs of negations to them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fieldmark.io.caption_files.rows import checked_caption
from fieldmark.io.errors import InputError
from fieldmark.io.labelled_photos import photo_path
from fieldmark.io.tables.read import read_table
from fieldmark.io.tables.roles import Roles
from fieldmark.text.claims.parser import parse

COLUMNS = ("image", "true", "false")
NEGATION = "negation_by_rule"


class ClaimPair(NamedTuple):
    kind: str
    true: str
    false: str


@dataclass(frozen=True)
class PairedPhoto:
    """A photo's pairs stay together, so that it is looked at once."""

    photo: Path
    pairs: tuple[ClaimPair, ...]

    @property
    def content(self) -> Any:
        return self.pairs

    @property
    def captions(self) -> list[str]:
        return list(dict.fromkeys(caption for pair in self.pairs for caption in (pair.true, pair.false)))


def read_pairs(path: Path) -> list[PairedPhoto]:
    """The columns are `image`, `true` and `false`, and `kind` if the figures are to be given by kind."""
    table = read_table(path, Roles({"image": ["image"]}, key="image"))
    if absent := [column for column in COLUMNS if column not in table.columns]:
        raise InputError(f"{table.path} has no column '{absent[0]}'. It needs {', '.join(COLUMNS)}.")
    photos = defaultdict(list)
    for row in table.rows:
        if empty := [column for column in COLUMNS if not row.cells[column].strip()]:
            raise InputError(f"{table.path}, row {row.number}: the cell '{empty[0]}' is empty.")
        pair = ClaimPair(row.cells.get("kind") or "other", row.cells["true"], row.cells["false"])
        checked_caption(max(pair.true, pair.false, key=len))
        photos[photo_path(table, row)].append(pair)
    return [PairedPhoto(photo, tuple(pairs)) for photo, pairs in photos.items()]


def with_negations(photo: PairedPhoto, tagger: str) -> PairedPhoto:
    """Add "There is no X" pairs, which published sets lack. An object that only a false caption names is absent."""
    things = {
        caption: [claim.text for sentence in sentences for claim in sentence.judged if claim.kind == "object"]
        for caption, sentences in zip(photo.captions, parse(photo.captions, tagger), strict=True)
    }
    present = {name for pair in photo.pairs for name in things[pair.true]}
    made = []
    for place, pair in enumerate(photo.pairs):
        true, added = things[pair.true], [name for name in things[pair.false] if name not in present]
        if true and len(added) == 1 and len(things[pair.false]) == len(true) + 1:
            made.append(ClaimPair(NEGATION, f"There is no {added[0]}.", f"There is no {true[place % len(true)]}."))
    return PairedPhoto(photo.photo, (*photo.pairs, *dict.fromkeys(made)))
