"""Which checker judges the captions, and loading it. torch is imported on first use."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from fieldmark.captions.verdicts import CheckedCaption
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.saved import SavedModel
from fieldmark.photos.grounding import pretrained_encoder
from fieldmark.text.tagger import Tagger, check_tagger

if TYPE_CHECKING:
    from fieldmark.io.photos import Photo


DEFAULT_TAGGER: Tagger = "en_core_web_sm"

_lock = threading.Lock()  # `lru_cache` alone would let two threads each load their own


class CaptionChecker(Protocol):
    @property
    def cut(self) -> float:
        """A caption that scores below this is doubted. Few true ones do."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """All that its verdicts depend on, as JSON."""

    def prepare(self, photos: Iterable[Path] = (), boxes: bool = True) -> None:
        """Load the models now, and check that the cache has room for whatever it will keep of these photos."""

    def check(
        self, photo: "Photo | Path", captions: Sequence[str], threshold: float, boxes: bool = True
    ) -> list[CheckedCaption]:
        """Without `boxes`, a checker that would need another model for them gives none."""


@dataclass(frozen=True)
class CheckerChoice:
    """The arguments of `check` that choose its checker. They are plain values, so another process can load it too."""

    run: SavedModel | None = None
    quick: bool = False
    verifier: str | None = None
    grounder: str | None = None
    tagger: Tagger = DEFAULT_TAGGER
    precision: str | None = None
    matcher: str | None = None

    def __post_init__(self) -> None:
        if self.run:
            given = {name: getattr(self, name) for name in ("verifier", "grounder", "matcher")}
            given["tagger"] = self.tagger != DEFAULT_TAGGER
            for name, value in ({"quick": self.quick} | given).items():
                if value:
                    raise InputError(f"A run has its own {name if name in given else 'checker'}. Leave out --{name}.")
            return
        for name in ("verifier", "matcher"):
            if self.quick and getattr(self, name):
                raise InputError(f"--quick asks no {name}. Leave out --quick or --{name}.")
        if self.tagger == "lexicon" and not self.quick:
            raise InputError("--tagger lexicon cannot parse a caption into claims. Add --quick, or leave out --tagger.")
        check_tagger(self.tagger)

    def load(self, device: str | None) -> CaptionChecker:
        """Pretrained models stay loaded between calls. A run is loaded each time, since it may have been replaced."""
        if self.run:
            return load_trained(self.run, device, self.precision)
        with _lock:
            return _pretrained(self, device, os.environ.get("FIELDMARK_CACHE"))


def load_trained(saved: SavedModel, device: str | None, precision: str | None) -> CaptionChecker:
    """The checker that foil/critic or claims/fit trained."""
    from fieldmark.captions.claims.checker import ClaimChecker
    from fieldmark.captions.foil.checker import QuickChecker, warn_unless_served
    from fieldmark.encoders.pretrained import pick_device

    if saved.kind == "claims":
        return ClaimChecker.load(saved, pick_device(device), precision)
    warn_unless_served(saved.settings["method"])
    return QuickChecker.load(saved, pick_device(device), precision)


@lru_cache(maxsize=2)
def _pretrained(choice: CheckerChoice, device: str | None, cache: str | None) -> CaptionChecker:
    """`cache` is an argument so that another FIELDMARK_CACHE gets another checker."""
    from fieldmark.captions.claims.checker import ClaimChecker
    from fieldmark.captions.foil.checker import QuickChecker
    from fieldmark.encoders.pretrained import pick_device

    if choice.quick:
        return QuickChecker(pretrained_encoder(choice.grounder, device, choice.precision), choice.tagger)
    usual = defaults("claims/fit", "model")
    verifier = choice.verifier or usual["verifier"]
    grounder = choice.grounder or usual["grounder"]
    matcher = choice.matcher or usual["matcher"]
    return ClaimChecker.pretrained(pick_device(device), verifier, grounder, choice.precision, choice.tagger, matcher)
