"""Which checker judges the captions, and loading it. torch is imported on first use."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from datamodules.io.errors import InputError
from datamodules.io.files import read_json
from datamodules.text.tagger import Tagger, check_tagger
from fieldmark.api.photos import pretrained_encoder
from fieldmark.config.compose import compose
from fieldmark.run_folder import RunFolder
from lightning_modules.captions.verdicts import CheckedCaption

if TYPE_CHECKING:
    from datamodules.io.photos import Photo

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

    run: str | Path | None = None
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
            return not _has_verifier(RunFolder.open(self.run))
        return not self.verifier and (bool(self.grounder) or self.tagger == "lexicon")

    def load(self, device: str | None) -> CaptionChecker:
        """Pretrained models stay loaded between calls. A run is read each time, since it may have been replaced."""
        if self.run:
            return load_trained(RunFolder.open(self.run), device, self.precision)
        with _lock:
            return _pretrained(self, device, os.environ.get("FIELDMARK_CACHE"))


def load_trained(run: RunFolder, device: str | None, precision: str | None) -> CaptionChecker:
    """The checker of a finished run of foil/critic or claims/fit."""
    from fieldmark.api.model import check_kind, kind_of

    has_verifier = _has_verifier(run)
    if not has_verifier:
        check_kind(run, kind_of(run), "captions")

    from lightning_modules.backends.pretrained import pick_device
    from lightning_modules.captions.checker import Checker
    from lightning_modules.claims.checker import ClaimChecker

    load = ClaimChecker.load if has_verifier else Checker.load
    return load(run.main / "export", pick_device(device), precision)


def _has_verifier(run: RunFolder) -> bool:
    path = run.main / "export" / "model.json"
    return path.exists() and read_json(path).get("kind") == "claims"


@lru_cache(maxsize=2)
def _pretrained(choice: CheckerChoice, device: str | None, cache: str | None) -> CaptionChecker:
    from lightning_modules.backends.pretrained import pick_device
    from lightning_modules.captions.checker import Checker
    from lightning_modules.claims.checker import ClaimChecker

    if choice.is_quick:
        return Checker(pretrained_encoder(choice.grounder, device, choice.precision), choice.tagger)
    defaults = compose("claims/fit")["model"]
    verifier = choice.verifier or defaults["verifier"]
    grounder = choice.grounder or defaults["grounder"]
    return ClaimChecker.pretrained(pick_device(device), verifier, grounder, choice.precision, choice.tagger)
