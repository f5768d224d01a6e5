"""Which checker judges the captions, and loading it. torch is imported on first use."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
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
    def settings(self) -> Mapping[str, Any]:
        """All that its verdicts depend on, as JSON."""

    def prepare(self) -> None:
        """Load everything now."""

    def check(self, photo: "Photo", captions: Sequence[str], threshold: float) -> list[CheckedCaption]: ...


@dataclass(frozen=True)
class CheckerChoice:
    """The arguments of `check` that choose its checker. They are plain values, so another process can load it too."""

    run: SavedModel | None = None
    verifier: str | None = None
    grounder: str | None = None
    tagger: Tagger = DEFAULT_TAGGER
    precision: str | None = None

    def __post_init__(self) -> None:
        if not self.run:
            check_tagger(self.tagger)
            return
        given = {"verifier": self.verifier, "grounder": self.grounder, "tagger": self.tagger != DEFAULT_TAGGER}
        for name, value in given.items():
            if value:
                raise InputError(f"A run has its own {name}. Leave out --{name}.")

    @property
    def is_quick(self) -> bool:
        """Whether the grounder judges alone, by noun phrases and word lists, with no verifier."""
        if self.run:
            return self.run.kind == "captions"
        return not self.verifier and (bool(self.grounder) or self.tagger == "lexicon")

    def load(self, device: str | None) -> CaptionChecker:
        """Pretrained models stay loaded between calls. A run is read each time, since it may have been replaced."""
        if self.run:
            return load_trained(self.run, device, self.precision)
        with _lock:
            return _pretrained(self, device, os.environ.get("FIELDMARK_CACHE"))


def load_trained(saved: SavedModel, device: str | None, precision: str | None) -> CaptionChecker:
    """The checker of a finished run of foil/critic or claims/fit."""

    from fieldmark.captions.claims.checker import ClaimChecker
    from fieldmark.captions.foil.checker import Checker
    from fieldmark.encoders.pretrained import pick_device

    load = ClaimChecker.load if saved.kind == "claims" else Checker.load
    return load(saved.folder, pick_device(device), precision)


@lru_cache(maxsize=2)
def _pretrained(choice: CheckerChoice, device: str | None, cache: str | None) -> CaptionChecker:
    from fieldmark.captions.claims.checker import ClaimChecker
    from fieldmark.captions.foil.checker import Checker
    from fieldmark.encoders.pretrained import pick_device

    if choice.is_quick:
        return Checker(pretrained_encoder(choice.grounder, device, choice.precision), choice.tagger)
    usual = defaults("claims/fit", "model")
    verifier = choice.verifier or usual["verifier"]
    grounder = choice.grounder or usual["grounder"]
    return ClaimChecker.pretrained(pick_device(device), verifier, grounder, choice.precision, choice.tagger)
