"""Finding phrases in a photo, and what the calls on photos share. torch is imported on first use."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.photos import Photo
from fieldmark.report.sections import Mark, Panel

if TYPE_CHECKING:
    from fieldmark.encoders.vision.scene_encoder import CachedEncoder
    from fieldmark.io.photos import Source


PICTURE_SIDE = 720

_encoder_lock = threading.Lock()  # `lru_cache` alone would let two threads each load their own


class Grounded(TypedDict):
    text: str
    box: list[float]  # x0, y0, x1, y1 in the upright photo's pixels
    score: float


def ground(
    image: "Source",
    phrases: Sequence[str],
    *,
    out: str | Path | None = None,
    grounder: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> list[Grounded]:
    """The best box for each phrase. Every phrase gets one; a low `score` says that it is not there."""
    if isinstance(phrases, str) or not phrases or not all(phrase.strip() for phrase in phrases):
        raise InputError("Give a list of phrases, none of them empty.")
    photo = open_photo(image, out)
    encoder = pretrained_encoder(grounder, device, precision)
    (scene,) = encoder.encode([photo.image])
    found = scene.ground(encoder.embed([phrase.strip().lower() for phrase in phrases]))
    records = [
        Grounded(text=text, box=photo.pixels(box), score=score)
        for text, box, score in zip(phrases, found.boxes.tolist(), found.scores.sigmoid().tolist(), strict=True)
    ]
    if out:
        draw(out, [grounded_panel(photo, PICTURE_SIDE, records)])
    return records


@lru_cache(maxsize=2)
def _encoder(grounder: str | None, device: str | None, precision: str | None, cache: str | None) -> "CachedEncoder":
    from fieldmark.encoders.pretrained import pick_device
    from fieldmark.encoders.vision.scene_encoder import CachedEncoder, pin_vision

    settings = defaults("foil/critic", "model.vision")
    settings |= {"grounder": grounder or settings["grounder"], "precision": precision or settings["precision"]}
    return CachedEncoder(pin_vision(settings), pick_device(device))


def pretrained_encoder(
    grounder: str | None = None, device: str | None = None, precision: str | None = None
) -> "CachedEncoder":
    """The grounder of foil/critic, kept loaded between calls."""
    with _encoder_lock:
        return _encoder(grounder, device, precision, os.environ.get("FIELDMARK_CACHE"))


def open_photo(image: "Source", out: str | Path | None) -> "Photo":
    """Read a photo, first making sure that its picture could be written and would not replace it."""
    from fieldmark.io.photos import read_photo
    from fieldmark.report.pictures import check_picture_name

    if out:
        check_picture_name(Path(out))
        name = name_of(image)
        if name and Path(out).resolve() == Path(name).expanduser().resolve():
            raise InputError(f"{out} is the photo itself. Choose another name for its picture.")
    return read_photo(image)


def name_of(image: "Source") -> str | None:
    return str(image) if isinstance(image, str | Path) else None


def draw(out: str | Path | None, panels: Sequence[Panel]) -> None:
    if out:
        from fieldmark.report.pictures import save_panels

        save_panels(Path(out), panels)


def grounded_marks(photo: Photo, phrases: Sequence[Grounded]) -> list[Mark]:
    return [
        Mark(text=each["text"], box=photo.fractions(each["box"]), note=_note(each), wrong=False) for each in phrases
    ]


def grounded_panel(photo: Photo, side: int, phrases: Sequence[Grounded], heading: str = "", text: str = "") -> Panel:
    return Panel(image=photo.thumbnail(side), heading=heading, text=text, marks=grounded_marks(photo, phrases))


def _note(phrase: Grounded) -> str:
    effect = phrase.get("effect")
    return f"{phrase['score']:.2f}" + ("" if effect is None else f", effect {effect:+.2f}")
