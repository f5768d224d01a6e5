"""Finding phrases in a photo, and explaining one. torch is imported on first use."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from datamodules.io.errors import InputError
from fieldmark.api.records import Explanation, Grounded
from fieldmark.config.compose import compose
from lightning_modules.sections import Mark, Panel

if TYPE_CHECKING:
    from datamodules.io.photos import Photo, Source
    from lightning_modules.backends.scene_cache import CachedEncoder
    from lightning_modules.explain.predictor import ExplanationPredictor

PICTURE_SIDE = 720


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
    photo, encoder = open_photo(image, out), pretrained_encoder(grounder, device, precision)
    found = encoder.see([photo.image])[0].ground(encoder.embed([phrase.strip().lower() for phrase in phrases]))
    records = [
        Grounded(text=text, box=photo.pixels(box), score=score)
        for text, box, score in zip(phrases, found.boxes.tolist(), found.scores.sigmoid().tolist(), strict=True)
    ]
    draw(out, [panel(photo, "", "", [mark(photo, **record) for record in records])] if out else [])
    return records


def explain_with(
    model: "ExplanationPredictor", image: "Source", why_not: str | None, out: str | Path | None
) -> Explanation:
    photo = open_photo(image, out)
    record = cast(Explanation, {"image": name_of(image)} | model.explain(photo, why_not))
    if out:
        heading = record["class"] + (f"? Doubtful: {'; '.join(record['doubts'])}" if record["doubtful"] else "")
        own = panel(photo, heading, record["sentence"], [mark(photo, **phrase) for phrase in record["phrases"]])
        draw(out, [own, model.neighbour_panel(dict(record["counterfactual"]))])
    return record


@lru_cache(maxsize=2)
def _encoder(grounder: str | None, device: str | None, precision: str | None, cache: str | None) -> "CachedEncoder":
    from lightning_modules.backends.pretrained import pick_device
    from lightning_modules.backends.scene_cache import CachedEncoder
    from lightning_modules.backends.scene_encoder import pinned

    settings = compose("foil/critic")["model"]["vision"]
    settings |= {"grounder": grounder or settings["grounder"], "precision": precision or settings["precision"]}
    return CachedEncoder(pinned(settings), pick_device(device))


def pretrained_encoder(
    grounder: str | None = None, device: str | None = None, precision: str | None = None
) -> "CachedEncoder":
    """The grounder of foil/critic, kept loaded between calls."""
    return _encoder(grounder, device, precision, os.environ.get("FIELDMARK_CACHE"))


def open_photo(image: "Source", out: str | Path | None) -> "Photo":
    """Read a photo, first making sure that its picture could be written and would not replace it."""
    from datamodules.io.photos import read_photo
    from fieldmark.report.pictures import check_picture_name

    if out:
        check_picture_name(Path(out))
        if (name := name_of(image)) and Path(out).resolve() == Path(name).expanduser().resolve():
            raise InputError(f"{out} is the photo itself. Choose another name for its picture.")
    return read_photo(image)


def name_of(image: "Source") -> str | None:
    return str(image) if isinstance(image, str | Path) else None


def mark(photo: "Photo", text: str, box: list[float] | None, score: float | None, wrong: bool = False) -> Mark:
    note = "" if score is None else f"{score:.2f}"
    return Mark(text=text, box=photo.fractions(box) if box else None, note=note, wrong=wrong)


def panel(photo: "Photo", heading: str, text: str, marks: list[Mark]) -> Panel:
    return Panel(image=photo.thumbnail(PICTURE_SIDE), heading=heading, text=text, marks=marks)


def draw(out: str | Path | None, panels: Sequence[Panel]) -> None:
    if out:
        from fieldmark.report.pictures import save_panels

        save_panels(Path(out), panels)
