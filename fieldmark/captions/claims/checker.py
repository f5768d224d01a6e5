"""Checking captions claim by claim."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch

from fieldmark.captions.claims.corrector import Corrector, Doubt
from fieldmark.captions.claims.records import caption_record
from fieldmark.captions.claims.scorer import WHOLE_DECIDES, Judgement, Weights, judge
from fieldmark.captions.claims.verifiers import Verifiers, VerifierSettings, Views, pin_matcher, pin_verifiers
from fieldmark.captions.claims.weights import BUILT_IN_WEIGHTS, needs_matcher, weights_for
from fieldmark.captions.claims.writing import find_writing
from fieldmark.captions.verdicts import CheckedCaption
from fieldmark.io.files import read_json
from fieldmark.io.photos import Photo, read_photo
from fieldmark.io.saved import SavedModel
from fieldmark.text.claims.claim import Claim
from fieldmark.text.claims.parser import check_parser, parse
from fieldmark.text.english import singular

CUT = 0.13  # for fitted weights. In cross-validation on dev, 2.5% of true captions scored below it
UNFITTED_CUT = 0.05  # a verifier's own probabilities are more extreme

Judged = Mapping[str, Sequence[Judgement]]  # each caption's sentences


class ClaimChecker:
    """Puts each claim to the verifier. Nothing loads until it is needed, or until `prepare`.

    Args:
        verifiers: The pretrained models.
        weights: Of the features that `scorer.measure` gives.
        tagger: spaCy's pipeline, which parses the captions.
    """

    def __init__(self, verifiers: Verifiers, weights: Weights, tagger: str = "en_core_web_sm") -> None:
        check_parser(tagger)
        self.verifiers, self.weights, self.tagger = verifiers, weights, tagger
        self.cut = UNFITTED_CUT if WHOLE_DECIDES in weights else CUT

    @classmethod
    def from_models(
        cls, models: VerifierSettings, device: torch.device, weights: Weights | None = None, tagger: str | None = None
    ) -> Self:
        """By default with the weights for that verifier, and the tagger of the built-in ones."""
        models = pin_verifiers(models)
        weights = weights_for(models) if weights is None else weights
        models = pin_matcher(models) if needs_matcher(weights) else models | {"matcher": None, "matcher_revision": None}
        return cls(Verifiers(models, device), weights, tagger or read_json(BUILT_IN_WEIGHTS)["tagger"])

    @classmethod
    def pretrained(
        cls,
        device: torch.device,
        verifier: str | None = None,
        grounder: str | None = None,
        precision: str | None = None,
        tagger: str | None = None,
        matcher: str | None = None,
    ) -> Self:
        """With no run: the default models, or those that are named."""
        models = read_json(BUILT_IN_WEIGHTS)["models"] | {"precision": precision or "auto"}
        for role, name in (("verifier", verifier), ("grounder", grounder), ("matcher", matcher)):
            models |= {role: name or models[role], f"{role}_revision": None}
        return cls.from_models(models, device, tagger=tagger)

    @classmethod
    def load(cls, saved: SavedModel, device: torch.device, precision: str | None = None) -> Self:
        """The model of a run of claims/fit. `precision` replaces the run's."""
        models = saved.settings["models"] | ({"precision": precision} if precision else {})
        return cls.from_models(models, device, saved.settings["weights"], saved.settings["tagger"])

    @property
    def settings(self) -> dict[str, Any]:
        """All that a result depends on, as JSON."""
        models = dict(self.verifiers.settings) | {"precision": self.verifiers.number_format}
        return {"kind": "claims", "models": models, "tagger": self.tagger, "weights": dict(self.weights)}

    def prepare(self, photos: Iterable[Path] = (), boxes: bool = True) -> None:
        """Load the models now. Nothing of the photos is cached."""
        parse(["a test"], self.tagger)
        for role, is_needed in {"verifier": True, "matcher": needs_matcher(self.weights), "grounder": boxes}.items():
            if is_needed:
                getattr(self.verifiers, role)

    def check(
        self,
        photo: Photo | Path,
        captions: Sequence[str],
        threshold: float = 0.5,
        boxes: bool = True,
        correct: bool = True,
    ) -> list[CheckedCaption]:
        """A record for each caption, as docs/reference/check.md describes it. Give a photo's captions in one call."""
        photo = read_photo(photo) if isinstance(photo, Path) else photo
        with torch.no_grad(), torch.autocast(self.verifiers.device.type, enabled=False):
            views = Views(self.verifiers, lambda: photo.image)
            judged = dict(zip(captions, self.judge(views, captions), strict=True))
            changes = self._changes(views, judged if correct else {}, threshold)
            found = _boxes(views, photo, judged, changes) if boxes else defaultdict(dict)
        return [
            caption_record(each, judged[each], threshold, self.cut, changes[each], found[each]) for each in captions
        ]

    def judge(self, views: Views, captions: Sequence[str]) -> list[list[Judgement]]:
        """Each caption's sentences, with the writing that they quote."""
        judged = judge(parse(captions, self.tagger), views.log_odds, self.weights)
        return [[_with_writing(views, judgement) for judgement in caption] for caption in judged]

    def _changes(self, views: Views, judged: Judged, threshold: float) -> dict[str, dict[Claim, str]]:
        """For each caption, new words for the most doubted claim of each failed sentence, where some verify."""
        doubts = [
            Doubt(caption, judgement.sentence, claim)
            for caption, judgements in judged.items()
            for judgement in judgements
            for claim in judgement.doubted(threshold)[:1]
        ]
        changes: dict[str, dict[Claim, str]] = defaultdict(dict)
        for doubt, words in Corrector(views, self.weights, self.tagger).correct(doubts, threshold).items():
            changes[doubt.caption][doubt.claim] = words
        return changes


def _with_writing(views: Views, judgement: Judgement) -> Judgement:
    quoted = (claim for claim in judgement.sentence.claims if claim.kind == "writing")
    doubts = {claim: -math.log(found.score) for claim in quoted if (found := find_writing(claim, views.writing))}
    return replace(judgement, doubts=judgement.doubts | doubts)


def _boxes(
    views: Views, photo: Photo, judged: Judged, changes: Mapping[str, Mapping[Claim, str]]
) -> dict[str, dict[Claim, list[float]]]:
    """Where each claim's thing or writing is. A wrong thing that can be corrected gets the box of the right one."""
    claims = [(caption, claim) for caption, own in judged.items() for judgement in own for claim in judgement.doubts]
    sought = {
        (caption, claim): (claim.kind == "object" and changes[caption].get(claim)) or singular(claim.thing.name)
        for caption, claim in claims
        if claim.thing
    }
    located = dict(zip(sought, views.grounder.locate(list(sought.values())), strict=True)) if sought else {}
    boxes: dict[str, dict[Claim, list[float]]] = defaultdict(dict)
    for caption, claim in claims:
        writing = find_writing(claim, views.writing) if claim.kind == "writing" else None
        if box := writing.box if writing else located[caption, claim]:
            boxes[caption][claim] = photo.pixels(box)
    return boxes
