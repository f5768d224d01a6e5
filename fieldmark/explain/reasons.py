"""Words that are reasons. The explainer and the critic propose phrases, and regions have already decided.

A phrase follows "because" only if it is true of this photo, lies on regions that carried weight, and tells the class
from the runner-up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch

from fieldmark.encoders.pretrained import pick_device
from fieldmark.encoders.vision.scene_encoder import SceneEncoder
from fieldmark.explain.analysis import Observation, PhotoAnalyser, PhotoAnalysis
from fieldmark.explain.decision import RegionClassifier
from fieldmark.explain.mending import compose
from fieldmark.explain.paper_critic import Candidate, why_not
from fieldmark.explain.priors import ClaimProbabilities, ClassPrior
from fieldmark.explain.records import Counterfactual, Explanation
from fieldmark.explain.region_records import Size, classed_as, clauses_of, region_explanation, statement
from fieldmark.explain.saved import read_words
from fieldmark.explain.sentences import SentenceMaker
from fieldmark.explain.settings import ExplanationThresholds
from fieldmark.io.files import read_json
from fieldmark.io.photos import Photo, in_pixels
from fieldmark.io.saved import SETTINGS, SavedModel
from fieldmark.photos.own_classifier import OwnClassifier
from fieldmark.regions.account import Account
from fieldmark.regions.named_parts import part_reasons
from fieldmark.regions.predictor import RegionPredictor
from fieldmark.text.attribute_phrases import Phrase, Phrases, claims_in

TRUE = 0.5  # the probability from which a phrase counts as true of the photo
CARRIES_WEIGHT = 0.1  # the share of the class's lead that the regions under a phrase must give
LEAST_WEIGHT = 0.02  # and their least share of the vote, however small that lead is
# How many times as often the class's captions must make a claim as the other class's do. Where a photo has several
# captions, they count how striking a thing is. One caption says only that it is there.
TELLS, TELLS_IN_ONE_CAPTION = 1.3, 2.0
CHANCE = 1.65  # and by how many standard errors more, since a few photos can differ by chance
USUAL, USUAL_CLAIMS = 0.5, 12  # a class's usual claims are made of this share of its photos
LISTED = 5  # voters and regions in a run's test predictions


@dataclass(frozen=True)
class Words:
    """The trained networks and their thresholds. They do not change when the regions are taught."""

    analyser: PhotoAnalyser
    thresholds: ExplanationThresholds

    @classmethod
    def load(cls, folder: Path, device: str | None, precision: str | None, encoder: SceneEncoder | None = None) -> Self:
        saved = SavedModel(folder, read_json(folder / SETTINGS))
        return cls(*read_words(saved, encoder.device if encoder else pick_device(device), precision, encoder))

    @torch.no_grad()
    def added_to(
        self,
        record: Explanation,
        regions: RegionPredictor,
        account: Account,
        photo: Photo,
        classifier: OwnClassifier | None,
        *,
        quick: bool,
    ) -> Explanation:
        """The regions' explanation, with the phrases that are reasons for it."""
        reasons = Reasons(self.analyser, self.thresholds, regions)
        if not reasons.knows(account):
            return record
        (scene,) = self.analyser.encoder.encode([photo.image])
        deciding = RegionClassifier(regions, account, reasons.classes, classifier)
        seen = self.analyser.observe(scene, lambda: photo.image, quick=quick, deciding=deciding)
        analysis = reasons.analyse(seen)
        return reasons.worded(record, seen, analysis, reasons.choose(seen, analysis), photo.size)


class Reasons(SentenceMaker):
    def __init__(self, analyser: PhotoAnalyser, thresholds: ExplanationThresholds, regions: RegionPredictor) -> None:
        super().__init__(analyser, thresholds)
        self.regions, self.prior = regions, analyser.networks.prior

    def knows(self, account: Account) -> bool:
        """A class that was taught has no words, and none are known to tell another from it."""
        return {account.name, account.runner_up} <= set(self.classes)

    def choose(self, seen: Observation, analysis: PhotoAnalysis) -> Candidate:
        """The selector's sentence among the claims that are reasons. It has no phrase if there are none."""
        decision, probabilities = seen.decision, self.selector.probabilities(analysis)
        true = [phrase for phrase in self.prior.phrases if probabilities.of_all(phrase.claims) >= TRUE]
        allowed = claims_in([self._reasons(seen, true, decision.label, decision.runner_up, decision.runner_up)])
        selector = replace(self.selector, form=replace(self.selector.form, min_colours=1, needs_subject=False))
        chosen = self._verified(
            seen, analysis._replace(refuted=frozenset(self.prior.numbers.keys() - allowed)), selector, allowed
        )
        return chosen._replace(text=compose(chosen.phrases, self.lexicon.subject) if chosen.phrases else "")

    def explanation(
        self, seen: Observation, analysis: PhotoAnalysis, chosen: Candidate, size: Size, other: int | None = None
    ) -> Explanation:
        assert seen.decision.account
        named = None if other is None else self.classes[other]
        record = region_explanation(self.regions, seen.decision.account, size, named, LISTED)
        return self.worded(record, seen, analysis, chosen, size)

    def worded(
        self, record: Explanation, seen: Observation, analysis: PhotoAnalysis, chosen: Candidate, size: Size
    ) -> Explanation:
        """The regions' explanation, with the chosen phrases and a denial."""
        account, probabilities = seen.decision.account, self.selector.probabilities(analysis)
        assert account
        doubts = self._subject_doubts(seen) + record["doubts"]
        clauses = [chosen.text] * bool(chosen.phrases) + clauses_of(
            part_reasons(self.regions, account, account.runner_up)
        )
        counterfactual = self._with_denial(seen, probabilities, record, size)
        return {
            **record,
            "doubtful": bool(doubts),
            "doubts": doubts,
            "sentence": statement(account.name, clauses, doubtful=bool(doubts)),
            "mended": all(chosen.phrases != candidate.phrases for candidate in analysis.candidates),
            "critic_score": self.analyser.score(seen.scene, [chosen])[0].critic if chosen.phrases else None,
            "phrases": self._grounded(seen, probabilities, chosen.phrases, size) + record["phrases"],
            "counterfactual": counterfactual,
        }

    def deniable(self, record: Explanation) -> Phrases:
        name = record["counterfactual"]["class"]
        return usual_phrases(self.prior, self.classes.index(name)) if name in self.classes else ()

    def _with_denial(
        self, seen: Observation, probabilities: ClaimProbabilities, record: Explanation, size: Size
    ) -> Counterfactual:
        """The counterfactual, denying a usual phrase of the other class that is false here, if that is a reason."""
        name = record["counterfactual"]["class"]
        if name == record["class"] or not (usual := self.deniable(record)):
            return record["counterfactual"]
        other = self.classes.index(name)
        reasons = self._reasons(seen, usual, other, seen.decision.label, other)
        if not (phrase := reasons and self._denied(seen, probabilities, reasons)):
            return record["counterfactual"]
        (box,) = self.analyser.boxes(seen.scene, (phrase,))
        sentence, conditional = why_not(name, phrase, self.lexicon.subject, classed_as)
        return {
            **record["counterfactual"],
            "phrase": phrase.text,
            "box": in_pixels(box, size),
            "sentence": sentence,
            "conditional": conditional,
        }

    def _reasons(
        self, seen: Observation, phrases: Sequence[Phrase], usual_in: int, rare_in: int, other: int
    ) -> Phrases:
        """Those that tell one class from another, and lie on regions that speak against the `other`."""
        account, numbers = seen.decision.account, self.prior.numbers
        if not (account and self.knows(account)):
            return ()
        tells = telling_claims(self.prior, usual_in, rare_in)
        telling = tuple(phrase for phrase in phrases if all(tells[numbers[claim]] for claim in phrase.claims))
        boxes, lead = self.analyser.boxes(seen.scene, telling), account.against(self.classes[other])
        least = max(CARRIES_WEIGHT * lead.sum(), LEAST_WEIGHT)
        return tuple(
            phrase for phrase, box in zip(telling, boxes, strict=True) if weight_under(box, account.grid, lead) >= least
        )


def telling_claims(prior: ClassPrior, usual_in: int, rare_in: int) -> np.ndarray:
    """For each claim, whether one class's captions make it clearly more often than the other's."""
    photos = prior.photos[[usual_in, rare_in]].clamp(min=1).cpu().numpy()
    usual, rare = rates = prior.mentions[[usual_in, rare_in]].cpu().numpy() / photos
    ratio = TELLS if (prior.mentions > prior.counts).any() else TELLS_IN_ONE_CAPTION
    return (usual >= ratio * rare) & (usual - rare > CHANCE * np.sqrt((rates / photos).sum(axis=0)))


def usual_phrases(prior: ClassPrior, label: int) -> Phrases:
    rates = prior()[label].cpu().numpy()
    return tuple(prior.phrases[number] for number in np.argsort(-rates)[:USUAL_CLAIMS] if rates[number] > USUAL)


def weight_under(box: Sequence[float], grid: np.ndarray, weights: np.ndarray) -> float:
    """The regions' `weights`, each by how much of it is in the box, or how much of the box is in it."""
    edges = np.linspace(0, 1, round(len(grid) ** 0.5) + 1)
    across, down = ((edges[1:].clip(max=box[axis + 2]) - edges[:-1].clip(min=box[axis])).clip(min=0) for axis in (0, 1))
    shared = np.bincount(grid, np.outer(down, across).ravel(), len(weights))
    areas = np.bincount(grid, minlength=len(weights)) / len(grid)
    return float(weights @ (shared / np.minimum(areas, shared.sum()).clip(min=1e-9)))
