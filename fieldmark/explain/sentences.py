"""Choosing a photo's sentence and putting it to the verifier, whichever way its class was decided."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set

import torch

from fieldmark.encoders.vision.scene import Scene
from fieldmark.encoders.vision.scene_encoder import SceneEncoder
from fieldmark.explain.analysis import Observation, PhotoAnalyser, PhotoAnalysis
from fieldmark.explain.counterfactuals import phrase_to_deny
from fieldmark.explain.mending import reworded
from fieldmark.explain.paper_critic import Candidate, least_relevant
from fieldmark.explain.priors import ClaimProbabilities
from fieldmark.explain.records import ExplainedPhrase, Explanation
from fieldmark.explain.region_records import Size
from fieldmark.explain.selection import Selector
from fieldmark.explain.settings import ExplanationThresholds
from fieldmark.io.photos import in_pixels
from fieldmark.text.attribute_phrases import AttributeClaim, Phrase, Phrases, claims_in

ATTEMPTS = 3  # to choose a sentence that the verifier passes; after that, doubted phrases are left out
OUTLIERS = 0.01  # the fraction of the training photos that each limit would flag, before its slack
PRESENCE_SLACK = 0.5  # a small training set understates how far a good photo can lie


class SentenceMaker(ABC):
    def __init__(self, analyser: PhotoAnalyser, thresholds: ExplanationThresholds) -> None:
        self.analyser, self.thresholds = analyser, thresholds
        self.settings, self.encoder = analyser.settings, analyser.encoder
        self.lexicon = self.settings.lexicon
        self.classes = analyser.networks.classifier.classes
        self.selector = Selector.from_settings(
            analyser.networks.prior, self.settings, thresholds.fluency, thresholds.specificity, thresholds.fusion
        )

    @abstractmethod
    def choose(self, seen: Observation, analysis: PhotoAnalysis) -> Candidate:
        """The model's own sentence."""

    @abstractmethod
    def explanation(
        self, seen: Observation, analysis: PhotoAnalysis, chosen: Candidate, size: Size, other: int | None = None
    ) -> Explanation: ...

    @abstractmethod
    def deniable(self, record: Explanation) -> Phrases:
        """The other class's phrases, among which the counterfactual's was chosen."""

    def analyse(self, seen: Observation, *, for_all_methods: bool = False) -> PhotoAnalysis:
        analysis = self.analyser.analyse(seen, self.settings.candidates)
        if not (for_all_methods or self.settings.selector.scores_sentences):
            return analysis
        passing = self.selector.passing(analysis.candidates)
        return analysis._replace(candidates=self.analyser.score(seen.scene, passing))

    def _verified(
        self, seen: Observation, analysis: PhotoAnalysis, selector: Selector, allowed: Set[AttributeClaim] | None = None
    ) -> Candidate:
        """A sentence that the verifier doubts is chosen again, without the doubted claims."""

        def choose(photo: PhotoAnalysis) -> Candidate:
            best = selector.choose(self.settings.selector.method, photo)
            kept = tuple(
                each for each in best.phrases if allowed is None or (each.claims and set(each.claims) <= allowed)
            )
            if allowed and not kept:  # a selector prefers no phrase to one that names no colour
                known = selector.probabilities(photo)
                kept = tuple(each for each in known.likeliest() if each.claims[0] in allowed - photo.refuted)[:1]
            return reworded(best, kept, self.lexicon.subject)

        chosen, attempts = choose(analysis), 1
        while seen.verifier and (doubted := seen.verifier.doubted(chosen)):
            if attempts < ATTEMPTS:
                analysis = analysis._replace(refuted=analysis.refuted | claims_in([doubted]))
                chosen, attempts = choose(analysis), attempts + 1
            else:
                kept = tuple(phrase for phrase in chosen.phrases if phrase not in doubted)
                chosen = reworded(chosen, kept, self.lexicon.subject)
        return chosen

    def _subject_doubts(self, seen: Observation) -> list[str]:
        subject = self.lexicon.subject
        is_absent = presence(self.encoder, seen.scene, subject) < self.thresholds.min_presence
        return [f"no {subject} was found"] if is_absent else []

    def _grounded(
        self, seen: Observation, probabilities: ClaimProbabilities, phrases: Phrases, size: Size
    ) -> list[ExplainedPhrase]:
        boxes = self.analyser.boxes(seen.scene, phrases)
        effects = seen.effects.of_each(boxes) if seen.effects else [None] * len(boxes)
        return [
            ExplainedPhrase(
                text=phrase.text, box=in_pixels(box, size), score=probabilities.of_all(phrase.claims), effect=effect
            )
            for phrase, box, effect in zip(phrases, boxes, effects, strict=True)
        ]

    def _denied(self, seen: Observation, probabilities: ClaimProbabilities, phrases: Phrases) -> Phrase | None:
        """Which of another photo's phrases this one lacks, if any."""
        if self.settings.selector.deny == "critic":
            return least_relevant(self.analyser.networks.critic, self.analyser.locator, seen.scene, phrases)
        phrase = phrase_to_deny(phrases, probabilities, self.lexicon, self.thresholds.deny_below)
        return None if phrase and seen.verifier and seen.verifier.sees(phrase) else phrase


def presence(encoder: SceneEncoder, scene: Scene, subject: str) -> float:
    """The grounder's best logit for the subject."""
    return float(scene.regions.match(encoder.embed([subject])).max())


def presence_limit(presences: Sequence[float]) -> float:
    return float(torch.tensor(presences).quantile(OUTLIERS)) - PRESENCE_SLACK
