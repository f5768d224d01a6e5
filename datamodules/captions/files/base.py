"""What every source of captions gives."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from datamodules.captions.limits import checked_caption
from datamodules.io.errors import InputError

# For each row to keep, by its number: what its caption cell becomes, or None if it stays as it is.
KeptRows = Mapping[int, str | list[str] | None]


@dataclass(frozen=True, slots=True)
class CaptionRow:
    number: int  # among the file's data rows, from 1. The captions of a list in one cell share it
    image: str  # the photo's name, as the file gives it
    photo: Path | None
    caption: str
    extra: dict[str, str] = field(default_factory=dict)  # the other columns
    error: str | None = None  # why it cannot be checked
    in_list: bool = False


def caption_rows(
    number: int, image: str, photo: Path | InputError, cell: object, extra: dict[str, str]
) -> list[CaptionRow]:
    """One for each caption in the `cell`. In place of a `photo`, give the reason why there is none."""
    captions = cell if isinstance(cell, list) and cell else [cell]
    rows = []
    for caption in captions:
        error = None if isinstance(photo, Path) else str(photo)
        try:
            checked_caption(caption)
        except InputError as refusal:
            error = str(refusal)
        text = caption if isinstance(caption, str) else ""
        path = photo if isinstance(photo, Path) else None
        rows.append(CaptionRow(number, image, path, text, extra, error, in_list=captions is cell))
    return rows


class CaptionFile(ABC):
    """A file or a folder of captions, read once."""

    def __init__(self, path: Path, rows: list[CaptionRow]) -> None:
        if not rows:
            raise InputError(f"{path} has no captions.")
        self.path, self.rows = path, rows

    @abstractmethod
    def check_output(self, out: Path) -> None:
        """Refuse a name that `write` could not use, or at which it would destroy something."""

    @abstractmethod
    def write_rows(self, out: Path, kept: KeptRows) -> None:
        """`kept` is in the file's order."""

    def write(self, out: Path, captions: Mapping[int, str]) -> None:
        """Write some of the captions in the format that they came in.

        Args:
            captions: For each one to keep, its place in `rows` and its text, which may have been edited.
        """
        self.check_output(out)
        places = defaultdict(list)
        for place, row in enumerate(self.rows):
            places[row.number].append(place)
        kept: dict[int, str | list[str] | None] = {}
        for number, own in places.items():
            texts = [captions[place] for place in own if place in captions]
            if texts == [self.rows[place].caption for place in own]:
                kept[number] = None
            elif texts:
                kept[number] = texts if self.rows[own[0]].in_list else texts[0]
        self.write_rows(out, kept)
