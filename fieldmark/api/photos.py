"""Finding phrases in a photo, and explaining photos. torch is imported on first use."""

import os
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from datamodules.io.errors import InputError, PhotoError
from fieldmark.config.compose import compose
from lightning_modules.explain.records import Explanation, Grounded
from lightning_modules.sections import Panel

if TYPE_CHECKING:
    from datamodules.io.photos import Photo, Source
    from fieldmark.api.model import Model
    from lightning_modules.backends.scene_cache import CachedEncoder
    from lightning_modules.explain.predictor import ExplanationPredictor

PICTURE_SIDE = 720

_encoder_lock = threading.Lock()  # `lru_cache` alone would let two threads each load their own


class UnreadPhoto(TypedDict):
    image: str | None
    error: str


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
        from fieldmark.report.explanation_panels import grounded_panel

        draw(out, [grounded_panel(photo, PICTURE_SIDE, records)])
    return records


def explain_with(
    model: "ExplanationPredictor", image: "Source", why_not: str | None, out: str | Path | None
) -> Explanation:
    photo = open_photo(image, out)
    explanation = model.explain(photo, why_not)
    explanation["image"] = name_of(image)
    if out:
        from fieldmark.report.explanation_panels import counterfactual_panel, explanation_panel

        own = explanation_panel(photo, PICTURE_SIDE, explanation)
        draw(out, [own, counterfactual_panel(model, explanation["counterfactual"])])
    return explanation


def explain_photos(
    model: "Model", images: Sequence["Source"], *, why_not: str | None = None, out: str | Path | None = None
) -> Iterator[Explanation | UnreadPhoto]:
    """Each photo's explanation, or the reason why it cannot be read. `out` is as for `picture_paths`."""
    for image, picture in zip(images, picture_paths(images, out), strict=True):
        try:
            yield model.explain(image, why_not=why_not, out=picture)
        except PhotoError as error:
            yield UnreadPhoto(image=name_of(image), error=str(error))


def picture_paths(images: Sequence["Source"], out: str | Path | None) -> Sequence[Path | None]:
    """Where each photo's picture goes: `out` names the one picture, or a folder. Photos of one name are numbered."""
    if isinstance(images, str | Path):
        raise InputError("`images` is a list of photos, not one.")
    if not out:
        return [None] * len(images)
    out = Path(out)
    if out.suffix and not out.is_dir():
        if len(images) > 1:
            raise InputError(f"--out {out} is one picture, and there are {len(images)} photos. Name a folder.")
        return [out] * len(images)
    stems = [Path(name_of(image) or "photo").stem for image in images]
    uses = Counter(stem.casefold() for stem in stems)
    names = [f"{stem}-{number}" if uses[stem.casefold()] > 1 else stem for number, stem in enumerate(stems, 1)]
    return [out / f"{name}-explained.png" for name in names]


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
    with _encoder_lock:
        return _encoder(grounder, device, precision, os.environ.get("FIELDMARK_CACHE"))


def open_photo(image: "Source", out: str | Path | None) -> "Photo":
    """Read a photo, first making sure that its picture could be written and would not replace it."""
    from datamodules.io.photos import read_photo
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
