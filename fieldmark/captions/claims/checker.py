"""Checking captions claim by claim."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch

from fieldmark.captions.claims.corrections import Corrector
from fieldmark.captions.claims.scorer import Judgement, Weights, caption_score, judge
from fieldmark.captions.claims.verifiers import Verifiers, VerifierSettings, Views, pin_verifiers
from fieldmark.captions.verdicts import CheckedCaption, CheckedClaim, CheckedPhrase, CheckedSentence
from fieldmark.io.files import read_json
from fieldmark.io.photos import Photo, read_photo
from fieldmark.io.saved import SavedModel
from fieldmark.text.claims.claim import Claim, corrected, inflected_for
from fieldmark.text.claims.parser import check_parser, parse
from fieldmark.text.english import singular

log = logging.getLogger(__name__)

BUILT_IN_WEIGHTS = Path(__file__).with_name("model.json")  # the export of experiments/claims/fit.yaml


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

    @classmethod
    def from_models(
        cls, models: VerifierSettings, device: torch.device, weights: Weights | None = None, tagger: str | None = None
    ) -> Self:
        """By default with the built-in weights of a verifier, and the tagger that they were fitted with."""
        built_in = read_json(BUILT_IN_WEIGHTS)
        weights = built_in["weights"] if weights is None else weights
        return cls(Verifiers(pin_verifiers(models), device), weights, tagger or built_in["tagger"])

    @classmethod
    def pretrained(
        cls,
        device: torch.device,
        verifier: str | None = None,
        grounder: str | None = None,
        precision: str | None = None,
        tagger: str | None = None,
    ) -> Self:
        """With the built-in weights. They were fitted for the default models, and serve others less well."""
        built_in = read_json(BUILT_IN_WEIGHTS)
        models = built_in["models"] | {"precision": precision or "auto"}
        for role, name in (("verifier", verifier), ("grounder", grounder)):
            models |= {role: name or models[role], f"{role}_revision": None}
        checker = cls.from_models(models, device, tagger=tagger)
        if checker.verifiers.grounder_alone:
            checker.weights = built_in["grounder_weights"]
        elif verifier not in (None, usual := built_in["models"]["verifier"]):
            log.info(f"Scores are calibrated for {usual}. For {verifier}, run claims/fit.")
        return checker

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

    def prepare(self, photos: Iterable[Path] = ()) -> None:
        """Load the models now. Nothing of the photos is cached."""
        parse(["a test"], self.tagger)
        _ = self.verifiers.verifier, self.verifiers.grounder

    def check(
        self, photo: Photo | Path, captions: Sequence[str], threshold: float = 0.5, correct: bool = True
    ) -> list[CheckedCaption]:
        """A record for each caption, as docs/reference/check.md describes it. Give a photo's captions in one call."""
        photo = read_photo(photo) if isinstance(photo, Path) else photo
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


def caption_record(
    caption: str,
    judgements: Sequence[Judgement],
    threshold: float,
    changes: Mapping[Claim, str],
    boxes: Mapping[Claim, list[float]],
) -> CheckedCaption:
    """There is a `correction` only if `changes` mend every failed sentence."""
    failed = sorted((each for each in judgements if each.doubted(threshold)), key=lambda each: each.score or 0)
    doubted = [claim for judgement in failed for claim in judgement.doubted(threshold)]
    absent = {claim.thing for claim in doubted if claim.kind == "object"}

    def claim_record(judgement: Judgement, claim: Claim) -> CheckedClaim:
        score = judgement.claim_score(claim)
        is_denied = claim.kind == "negation" and claim.denies[0].kind == "object" and claim not in doubted
        has_no_place = is_denied or (claim.thing in absent and claim not in changes)
        return {
            "text": claim.text,
            "kind": claim.kind,
            "span": list(claim.span),
            "score": score,
            "verdict": "not judged" if score is None else "doubted" if claim in doubted else "supported",
            "box": None if has_no_place else boxes.get(claim),
        }

    def phrase_records(judgement: Judgement) -> Iterator[CheckedPhrase]:
        """A noun phrase stands for its object, attribute and count claims."""
        for head in judgement.sentence.claims:
            if head.kind == "object" or (head.kind == "negation" and head.denies[0].kind == "object"):
                own = [claim for claim in judgement.doubts if claim.thing == head.thing and claim.kind != "relation"]
                wrong = next((claim for claim in doubted if claim in own), None)
                start, end = head.thing.span if head.thing else head.span
                yield {
                    "text": caption[start:end],
                    "span": [start, end],
                    "box": claim_record(judgement, head)["box"],
                    "score": judgement.claim_score(max(own, key=judgement.doubts.__getitem__)) if own else None,
                    "verdict": "doubted" if wrong else "supported" if own else "not judged",
                    "wrong_word": caption[slice(*wrong.span)] if wrong else None,
                    "suggestion": inflected_for(caption, wrong, changes[wrong]) if wrong and wrong in changes else None,
                }

    score = caption_score(judgements)
    return {
        "caption": caption,
        "score": score,
        "ok": None if score is None else not failed,
        "wrong_word": caption[slice(*doubted[0].span)] if doubted else None,
        "correction": corrected(caption, changes) if failed and len(changes) == len(failed) else None,
        "phrases": [record for judgement in judgements for record in phrase_records(judgement)],
        "claims": [claim_record(judgement, claim) for judgement in judgements for claim in judgement.sentence.claims],
        "sentences": [_sentence_record(judgement, threshold) for judgement in judgements],
    }


def _sentence_record(judgement: Judgement, threshold: float) -> CheckedSentence:
    sentence, score = judgement.sentence, judgement.score
    ok = None if score is None else score >= threshold
    return {"text": sentence.text, "span": list(sentence.span), "score": score, "ok": ok}
