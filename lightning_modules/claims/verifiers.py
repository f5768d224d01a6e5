"""The checker's two pretrained models: a verifier that answers questions, and a grounder that finds things."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Literal, cast

import torch
from PIL import Image
from typing_extensions import TypedDict

from datamodules.io.errors import InputError
from lightning_modules.backends import precision, pretrained
from lightning_modules.backends.detector import Detector, DetectorView
from lightning_modules.backends.verifier import Verifier, View, load_verifier
from lightning_modules.claims.questions import Probe


class VerifierSettings(TypedDict):
    """Described in experiments/claims/fit.yaml."""

    verifier: str
    verifier_revision: str | None
    grounder: str
    grounder_revision: str | None
    precision: Literal["auto", "float32", "bfloat16", "float16"]


def pinned(settings: VerifierSettings) -> VerifierSettings:
    """With lasting names and revisions. A detector that is named as the verifier is the grounder too."""
    result = settings.copy()
    result["verifier"], result["verifier_revision"] = pretrained.pin(result["verifier"], result["verifier_revision"])
    if _is_detector(result["verifier"], result["verifier_revision"]):
        result["grounder"], result["grounder_revision"] = result["verifier"], result["verifier_revision"]
    result["grounder"], result["grounder_revision"] = pretrained.pin(result["grounder"], result["grounder_revision"])
    if not _is_detector(result["grounder"], result["grounder_revision"]):
        raise InputError(f"The grounder must be an OWL-ViT model, and {result['grounder']} is none.")
    return result


def _is_detector(name: str, revision: str | None) -> bool:
    return pretrained.read_config(name, revision).get("model_type") == "owlvit"


class Verifiers:
    """Each is loaded on first need. `settings` are `pinned`."""

    def __init__(self, settings: VerifierSettings, device: torch.device) -> None:
        self.settings, self.device = settings, device
        self.number_format = precision.resolve(settings["precision"], device)
        self.grounder_alone = settings["verifier"] == settings["grounder"]

    @pretrained.loaded_once
    def verifier(self) -> Verifier:
        name, revision = self.settings["verifier"], str(self.settings["verifier_revision"])
        return self.grounder if self.grounder_alone else load_verifier(name, revision, self.device, self.number_format)

    @pretrained.loaded_once
    def grounder(self) -> Detector:
        name, revision = self.settings["grounder"], str(self.settings["grounder_revision"])
        return cast(Detector, load_verifier(name, revision, self.device, self.number_format))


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

    def log_odds(self, probes: Iterable[Probe]) -> dict[Probe, float]:
        """Of the answers that agree with each probe's claim."""
        probes = list(dict.fromkeys(probes))
        for role in ("verifier", "grounder"):
            if new := [probe for probe in probes if probe.role == role and probe not in self.answered]:
                chosen = getattr(self, role).choose([probe.question for probe in new])
                self.answered.update((probe, probe.log_odds(row)) for probe, row in zip(new, chosen, strict=True))
        return {probe: self.answered[probe] for probe in probes}
