"""Explaining a decision that the whole photo made, as the paper does: the sentence is written beside it."""

from pathlib import Path
from typing import Self

import torch

from fieldmark.encoders.vision.scene_encoder import SceneEncoder
from fieldmark.explain.analysis import Observation, PhotoAnalyser, PhotoAnalysis
from fieldmark.explain.counterfactuals import PhotoIndex, nothing_to_deny
from fieldmark.explain.decision import importances
from fieldmark.explain.mending import offered_phrases
from fieldmark.explain.paper_critic import Candidate, because, why_not
from fieldmark.explain.priors import ClaimProbabilities
from fieldmark.explain.records import MIN_PROBABILITY, Counterfactual, Explanation, Voter
from fieldmark.explain.region_records import Size
from fieldmark.explain.saved import read_export
from fieldmark.explain.sentences import OUTLIERS, SentenceMaker
from fieldmark.explain.settings import ExplanationThresholds
from fieldmark.io.photos import Photo, in_pixels
from fieldmark.io.saved import SavedModel
from fieldmark.photos.classifiers import photo_features
from fieldmark.photos.own_classifier import Probabilities
from fieldmark.text.attribute_phrases import Phrases

WEIGHED_BOXES = 4  # of the likeliest claims, whose effects are measured before a sentence is chosen
SIMILARITY_SLACK = 0.02  # a small training set understates how far a good photo can lie


class ExplanationPredictor(SentenceMaker):
    """The whole model, for a run's test and for the API alike.

    Attributes:
        folder: Its export, once it has one. The training photos' thumbnails are there.
    """

    def __init__(self, analyser: PhotoAnalyser, index: PhotoIndex, thresholds: ExplanationThresholds) -> None:
        super().__init__(analyser, thresholds)
        self.index = index
        self.folder: Path | None = None

    @classmethod
    def load(
        cls, saved: SavedModel, device: torch.device, precision: str | None = None, encoder: SceneEncoder | None = None
    ) -> Self:
        model = cls(*read_export(saved, device, precision, encoder))
        model.folder = saved.folder
        return model

    @torch.no_grad()
    def explain(
        self,
        photo: Photo,
        why_not: str | None = None,
        *,
        quick: bool = False,
        classifier: Probabilities | None = None,
    ) -> Explanation:
        """`why_not` names the counterfactual's class, which is otherwise the runner-up.

        With `quick`, no verifier is asked and no box is hidden. `classifier` takes the place of the run's own.
        """
        other = None if why_not is None else self.classes.index(why_not)
        (scene,) = self.encoder.encode([photo.image])
        seen = self.analyser.observe(scene, lambda: photo.image, quick=quick, classifier=classifier)
        analysis = self.analyse(seen)
        return self.explanation(seen, analysis, self.choose(seen, analysis), photo.size, other)

    def choose(self, seen: Observation, analysis: PhotoAnalysis) -> Candidate:
        return self._verified(seen, analysis._replace(importance=self._importance(seen, analysis)), self.selector)

    def explanation(
        self, seen: Observation, analysis: PhotoAnalysis, chosen: Candidate, size: Size, other: int | None = None
    ) -> Explanation:
        decision, doubts = seen.decision, self._doubts(seen)
        probabilities = self.selector.probabilities(analysis)
        other = decision.runner_up if other is None else other
        (scored,) = self.analyser.score(seen.scene, [chosen])
        return {
            "image": None,
            "class": decision.name,
            "probability": decision.probability,
            "doubtful": bool(doubts),
            "doubts": doubts,
            "sentence": because(decision.name, chosen.text, bool(doubts)),
            "mended": chosen not in analysis.candidates,
            "critic_score": scored.critic if chosen.phrases else None,
            "phrases": self._grounded(seen, probabilities, chosen.phrases, size),
            "evidence": [self._voter(number, weight) for number, weight in decision.voters],
            "evidence_decides": decision.by_vote,
            "counterfactual": self._counterfactual(seen, probabilities, size, other),
        }

    def deniable(self, record: Explanation) -> Phrases:
        return self.index.photos[record["counterfactual"]["nearest"]["number"]].phrases

    def _importance(self, seen: Observation, analysis: PhotoAnalysis) -> dict[str, float]:
        """What naming each likely part adds to a sentence's score."""
        if not (seen.effects and self.settings.importance):
            return {}
        offered = offered_phrases(self.selector.probabilities(analysis), self.selector.form)
        phrases = tuple(phrase for phrase in offered if phrase.part != self.lexicon.subject)
        boxes = list(map(tuple, self.analyser.boxes(seen.scene, phrases)))
        weighed = list(dict.fromkeys(boxes))[:WEIGHED_BOXES]
        gains = dict(zip(weighed, importances(seen.effects.of_each(weighed)), strict=True))
        weight = self.settings.importance
        return {phrase.part: weight * gains.get(box, 0) for phrase, box in zip(phrases, boxes, strict=True)}

    def _voter(self, number: int, weight: float) -> Voter:
        photo = self.index.photos[number]
        return {
            "image": photo.path or photo.name,
            "class": self.classes[photo.label],
            "weight": weight,
            "number": number,
        }

    def _doubts(self, seen: Observation) -> list[str]:
        similarity = float(self.index.similarities(photo_features(seen.scene)).max())
        checks = {
            "it is unlike every training photo": similarity < self.thresholds.min_similarity,
            "no class is clearly the likeliest": seen.decision.probability < MIN_PROBABILITY,
            "no training photo is of that class": seen.decision.name not in self.classes,
        }
        return self._subject_doubts(seen) + [doubt for doubt, holds in checks.items() if holds]

    def _counterfactual(
        self, seen: Observation, probabilities: ClaimProbabilities, size: Size, other: int
    ) -> Counterfactual:
        name = self.classes[other]
        numbers = self.index.by_similarity(photo_features(seen.scene), other)[: self.settings.selector.more_photos + 1]
        number, phrase = numbers[0], None
        if name == seen.decision.name:
            sentence = f"{name} is the predicted class, so there is nothing to deny."
        else:
            denials = ((each, self._denied(seen, probabilities, self.index.photos[each].phrases)) for each in numbers)
            number, phrase = next((denial for denial in denials if denial[1]), (number, None))
            sentence = nothing_to_deny(name, self.index.photos[number].phrases)
        record: Counterfactual = {
            "class": name,
            "phrase": None,
            "box": None,
            "conditional": None,
            "nearest": {"number": number, "name": self.index.photos[number].name},
            "sentence": sentence,
        }
        if phrase:
            (box,) = self.analyser.boxes(seen.scene, (phrase,))
            record["phrase"], record["box"] = phrase.text, in_pixels(box, size)
            record["sentence"], record["conditional"] = why_not(name, phrase, self.lexicon.subject)
        return record


def similarity_limit(index: PhotoIndex) -> float:
    """From each training photo's similarity to its nearest other one."""
    top_two = [(rows @ index.features.T).topk(2).values for rows in index.features.split(256)]
    nearest_other = torch.cat(top_two)[:, 1]
    return float(nearest_other.quantile(OUTLIERS)) - SIMILARITY_SLACK
