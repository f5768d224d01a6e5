"""`ground`: finding phrases in a photo with the pretrained grounder. torch and Pillow are imported on first use."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.photos.calls import PICTURE_SIDE, open_photo, save_picture
from fieldmark.report.sections import Mark, Panel

if TYPE_CHECKING:
    from fieldmark.encoders.vision.scene_encoder import CachedEncoder
    from fieldmark.io.photos import Photo, PhotoSource

_encoder_lock = threading.Lock()  # `lru_cache` alone would let two threads each load their own


class Grounded(TypedDict):
    text: str
    box: list[float]  # x0, y0, x1, y1 in the upright photo's pixels
    score: float


def ground(
    image: "PhotoSource",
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
        save_picture(out, [grounded_panel(photo, PICTURE_SIDE, records)])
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


def grounded_marks(photo: "Photo", phrases: Sequence[Grounded]) -> list[Mark]:
    return [
        Mark(text=each["text"], box=photo.fractions(each["box"]), note=_note(each), wrong=False) for each in phrases
    ]


def grounded_panel(photo: "Photo", side: int, phrases: Sequence[Grounded], heading: str = "", text: str = "") -> Panel:
    return Panel(image=photo.thumbnail(side), heading=heading, text=text, marks=grounded_marks(photo, phrases))


def _note(phrase: Grounded) -> str:
    effect = phrase.get("effect")
    return f"{phrase['score']:.2f}" + ("" if effect is None else f", effect {effect:+.2f}")
