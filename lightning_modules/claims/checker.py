"""Checking captions claim by claim."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, cast

import torch

from datamodules.claims.claim import Claim
from datamodules.claims.parser import check_parser, parse
from datamodules.io.files import read_json
from datamodules.io.photos import Photo
from datamodules.text.english import singular
from lightning_modules.captions.verdicts import CheckedCaption
from lightning_modules.claims.corrections import Corrector
from lightning_modules.claims.judgement import Judgement, judge
from lightning_modules.claims.records import caption_record
from lightning_modules.claims.scorer import Weights
from lightning_modules.claims.verifiers import Verifiers, VerifierSettings, Views, pinned

log = logging.getLogger(__name__)

BUILT_IN = Path(__file__).with_name("model.json")  # the export of experiments/claims/fit.yaml


class ClaimChecker:
    """Nothing loads until it is needed, or until `prepare`.

    Args:
        verifiers: The pretrained models.
        weights: Of the features that `scorer.measure` gives.
        tagger: spaCy's pipeline, which parses the captions.
    """

    def __init__(self, verifiers: Verifiers, weights: Weights, tagger: str = "en_core_web_sm") -> None:
        check_parser(tagger)
        self.verifiers, self.weights, self.tagger = verifiers, weights, tagger

    @classmethod
    def pretrained(
        cls,
        device: torch.device,
        verifier: str | None = None,
        grounder: str | None = None,
        precision: str | None = None,
        tagger: str = "en_core_web_sm",
    ) -> Self:
        """With the built-in weights. They were fitted for the default models, and serve others less well."""
        check_parser(tagger)
        saved = read_json(BUILT_IN)
        models = saved["models"] | {"precision": precision or "auto"}
        for role, name in (("verifier", verifier), ("grounder", grounder)):
            models |= {role: name or models[role], f"{role}_revision": None}
        verifiers = Verifiers(pinned(models), device)
        if verifier not in (None, saved["models"]["verifier"]) and not verifiers.grounder_alone:
            log.info(f"Scores are calibrated for {saved['models']['verifier']}. For {verifier}, run claims/fit.")
        return cls(verifiers, saved["grounder_weights" if verifiers.grounder_alone else "weights"], tagger)

    @classmethod
    def load(cls, folder: Path, device: torch.device, precision: str | None = None) -> Self:
        """From the export of a run of claims/fit."""
        saved = read_json(folder / "model.json")
        models = cast(VerifierSettings, saved["models"] | ({"precision": precision} if precision else {}))
        return cls(Verifiers(pinned(models), device), saved["weights"], saved["tagger"])

    @property
    def settings(self) -> dict[str, Any]:
        """All that a result depends on, as JSON."""
        models = dict(self.verifiers.settings) | {"precision": self.verifiers.number_format}
        return {"kind": "claims", "models": models, "tagger": self.tagger, "weights": dict(self.weights)}

    def prepare(self) -> None:
        """Load everything now."""
        parse(["a test"], self.tagger)
        _ = self.verifiers.verifier, self.verifiers.grounder

    def check(
        self, photo: Photo, captions: Sequence[str], threshold: float = 0.5, correct: bool = True
    ) -> list[CheckedCaption]:
        """A record for each caption, as docs/check.md describes it. Give all of a photo's captions in one call."""
        with torch.no_grad(), torch.autocast(self.verifiers.device.type, enabled=False):
            views, records = Views(self.verifiers, lambda: photo.image), []
            for caption, judgements in zip(captions, self.judge(views, captions), strict=True):
                changes = self._changes(views, caption, judgements, threshold) if correct else {}
                boxes = _boxes(views, photo, judgements, changes)
                records.append(caption_record(caption, judgements, threshold, changes, boxes))
        return records

    def judge(self, views: Views, captions: Sequence[str]) -> list[list[Judgement]]:
        """Each caption's sentences. All their questions go to the verifiers together."""
        parsed = parse(captions, self.tagger)
        judged = iter(judge([each for sentences in parsed for each in sentences], views.log_odds, self.weights))
        return [[next(judged) for _ in sentences] for sentences in parsed]

    def _changes(
        self, views: Views, caption: str, judgements: Sequence[Judgement], threshold: float
    ) -> dict[Claim, str]:
        """New words for the most doubted claim of each failed sentence, where some verify."""
        corrector, changes = Corrector(views, self.weights, self.tagger), {}
        for judgement in judgements:
            for claim in judgement.doubted(threshold)[:1]:
                if words := corrector.correct(caption, judgement.sentence, claim, threshold):
                    changes[claim] = words
        return changes


def _boxes(
    views: Views, photo: Photo, judgements: Sequence[Judgement], changes: Mapping[Claim, str]
) -> dict[Claim, list[float]]:
    """Where each claim's thing is. A wrong thing that can be corrected gets the box of the right one."""
    claims = [claim for judgement in judgements for claim in judgement.doubts]
    sought = {claim: singular(claim.thing.name) for claim in claims if claim.thing}
    sought |= {claim: words for claim, words in changes.items() if claim.kind == "object"}
    found = views.grounder.locate(list(sought.values())) if sought else []
    return {claim: photo.pixels(box) for claim, box in zip(sought, found, strict=True)}
