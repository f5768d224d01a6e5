"""The checker's pretrained models, and their answers behind the feature store."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Literal, NotRequired, cast, get_args

import numpy as np
import torch
from PIL import Image
from typing_extensions import TypedDict

from fieldmark.captions.claims.pairs import PairedPhoto
from fieldmark.captions.claims.questions import Probe, Role
from fieldmark.captions.claims.scorer import Answer, Measured, measure
from fieldmark.encoders import precision, pretrained
from fieldmark.encoders.verifiers.detector import Detector, DetectorView
from fieldmark.encoders.verifiers.loading import load_as, load_verifier
from fieldmark.encoders.verifiers.matcher import Matcher, MatcherView
from fieldmark.encoders.verifiers.ocr import Line, read_writing
from fieldmark.encoders.verifiers.protocol import Verifier, View
from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.photos import photo_key, read_photo
from fieldmark.io.store import FeatureStore
from fieldmark.text.claims.parser import parse

SHARD = 4096  # answers; enough for all those about one photo

ByCaption = dict[str, Measured]  # of one photo


class VerifierSettings(TypedDict):
    """Described in experiments/claims/fit.yaml."""

    verifier: str
    verifier_revision: str | None
    grounder: str
    grounder_revision: str | None
    matcher: NotRequired[str | None]
    matcher_revision: NotRequired[str | None]
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"]


def pin_verifiers(settings: VerifierSettings) -> VerifierSettings:
    """With lasting names and revisions. A detector that is named as the verifier is the grounder too."""
    result = settings.copy()
    result["verifier"], result["verifier_revision"] = pretrained.pin(result["verifier"], result["verifier_revision"])
    if _is_detector(result["verifier"], result["verifier_revision"]):
        result["grounder"], result["grounder_revision"] = result["verifier"], result["verifier_revision"]
    result["grounder"], result["grounder_revision"] = pretrained.pin(result["grounder"], result["grounder_revision"])
    if not _is_detector(result["grounder"], result["grounder_revision"]):
        raise InputError(f"The grounder must be an OWL-ViT model, and {result['grounder']} is none.")
    return result


def pin_matcher(settings: VerifierSettings) -> VerifierSettings:
    """Apart from the others, since only some weights need it, and pinning may reach the hub."""
    result = settings.copy()
    if matcher := result.get("matcher"):
        result["matcher"], result["matcher_revision"] = pinned = pretrained.pin(matcher, result.get("matcher_revision"))
        if pretrained.read_config(*pinned).get("model_type") != "siglip":
            raise InputError(f"The matcher must be a SigLIP model, and {matcher} is none.")
    return result


def _is_detector(name: str, revision: str | None) -> bool:
    return pretrained.read_config(name, revision).get("model_type") == "owlvit"


def _gains_by_int8(settings: VerifierSettings) -> bool:
    config = pretrained.read_config(settings["verifier"], settings["verifier_revision"])
    width = config.get("vision_config", {}).get("hidden_size", 768)
    return config.get("model_type") == "blip" and width >= precision.NARROWEST_IN_INT8


class Verifiers:
    """The verifier, the grounder and any matcher, each loaded on first need. `settings` must be pinned."""

    def __init__(self, settings: VerifierSettings, device: torch.device) -> None:
        self.settings, self.device = settings, device
        self.number_format = precision.resolve(settings["precision"], device, int8=_gains_by_int8(settings))
        self.grounder_alone = settings["verifier"] == settings["grounder"]

    @pretrained.loaded_once
    def verifier(self) -> Verifier:
        name, revision = self.settings["verifier"], str(self.settings["verifier_revision"])
        return self.grounder if self.grounder_alone else load_verifier(name, revision, self.device, self.number_format)

    @pretrained.loaded_once
    def grounder(self) -> Detector:
        name, revision = self.settings["grounder"], str(self.settings["grounder_revision"])
        return cast(Detector, load_verifier(name, revision, self.device, self.number_format))

    @pretrained.loaded_once
    def matcher(self) -> Matcher:
        name, revision = str(self.settings["matcher"]), str(self.settings["matcher_revision"])
        return load_as(Matcher, name, revision, self.device, self.number_format)


class Views:
    """One photo. Each model looks at it when it is first asked, and `image` is called then."""

    def __init__(self, verifiers: Verifiers, image: Callable[[], Image.Image]) -> None:
        self.verifiers, self.image = verifiers, image
        self.answered: dict[Probe, float] = {}

    @cached_property
    def verifier(self) -> View:
        return self.grounder if self.verifiers.grounder_alone else self.verifiers.verifier.look(self.image())

    @cached_property
    def grounder(self) -> DetectorView:
        return self.verifiers.grounder.look(self.image())

    @cached_property
    def matcher(self) -> MatcherView:
        return self.verifiers.matcher.look(self.image())

    @cached_property
    def writing(self) -> list[Line]:
        return read_writing(self.image())

    def log_odds(self, probes: Iterable[Probe]) -> dict[Probe, float]:
        """For each probe, the log-odds of the answers that agree with its claim."""
        probes = list(dict.fromkeys(probes))
        for role in get_args(Role):
            if new := [probe for probe in probes if probe.role == role and probe not in self.answered]:
                chosen = getattr(self, role).choose([probe.question for probe in new])
                self.answered.update((probe, probe.log_odds(row)) for probe, row in zip(new, chosen, strict=True))
        return {probe: self.answered[probe] for probe in probes}


class CachedAnswers:
    """The `InputLoader` that measures the `wanted` features of each photo's captions."""

    def __init__(self, verifiers: Verifiers, tagger: str, wanted: Callable[[str], bool]) -> None:
        self.verifiers, self.tagger, self.wanted = verifiers, tagger, wanted
        revisions = {role: verifiers.settings.get(f"{role}_revision") for role in get_args(Role)}
        rounding = precision.rounding(verifiers.number_format)
        self.stores = {
            role: FeatureStore({"kind": "answers", "revision": revision, "precision": rounding}, "answer", SHARD)
            for role, revision in revisions.items()
        }

    def __call__(self, items: Sequence[PairedPhoto], *, training: bool = False) -> list[ByCaption]:
        return [self._measured(item) for item in items]

    def _measured(self, item: PairedPhoto) -> ByCaption:
        measured = measure(parse(item.captions, self.tagger), self.about(item.photo), self.wanted)
        return dict(zip(item.captions, measured, strict=True))

    def about(self, photo: Path) -> Answer:
        """A function that answers probes about the photo. Each model encodes the photo once at most."""
        return partial(self._log_odds, photo, Views(self.verifiers, cache(lambda: read_photo(photo).image)))

    def _log_odds(self, photo: Path, views: Views, probes: Iterable[Probe]) -> dict[Probe, float]:
        def ask(missing: list[Probe]) -> Arrays:
            with torch.autocast(self.verifiers.device.type, enabled=False):
                return {"log_odds": np.array(list(views.log_odds(missing).values()))}

        keys = {probe: digest(photo_key(photo), probe) for probe in probes}
        odds: dict[Probe, float] = {}
        for role, store in self.stores.items():
            own = sorted((probe for probe in keys if probe.role == role), key=keys.__getitem__)
            odds.update(zip(own, store.map(own, keys.__getitem__, ask)["log_odds"].tolist(), strict=True))
        return odds
