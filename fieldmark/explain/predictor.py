"""Explaining photos, with reasons to doubt a class. A saved model needs no checkpoint, cache or training file."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

import torch

from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.image_classifier import ImageClassifier
from fieldmark.encoders.vision.scene import Scene
from fieldmark.encoders.vision.scene_encoder import SceneEncoder
from fieldmark.explain.analysis import Observation, PhotoAnalyser, PhotoAnalysis
from fieldmark.explain.counterfactuals import PhotoIndex, nothing_to_deny, phrase_to_deny
from fieldmark.explain.decision import Probabilities, importances
from fieldmark.explain.mending import offered_phrases, reworded
from fieldmark.explain.paper_critic import Candidate, because, least_relevant, why_not
from fieldmark.explain.priors import ClaimProbabilities
from fieldmark.explain.records import Counterfactual, ExplainedPhrase, Explanation, Voter
from fieldmark.explain.saved import read_export
from fieldmark.explain.selection import Selector
from fieldmark.explain.settings import ExplanationThresholds
from fieldmark.io.errors import InputError, suggest
from fieldmark.io.labelled_photos import class_named
from fieldmark.io.photos import Photo, in_pixels
from fieldmark.io.saved import SavedModel
from fieldmark.io.tables.roles import plain_name
from fieldmark.photos.classifiers import photo_features
from fieldmark.text.attribute_phrases import Phrase, Phrases, claims_in

Size = tuple[int, int]  # of the upright photo, in pixels

WEIGHED_BOXES = 4  # of the likeliest claims, whose effects are measured before a sentence is chosen
ATTEMPTS = 3  # to choose a sentence that the verifier passes; after that, doubted phrases are left out

MIN_PROBABILITY = 0.5  # of the likeliest class
OUTLIERS = 0.01  # the fraction of the training photos that each limit would flag, before its slack
PRESENCE_SLACK, SIMILARITY_SLACK = 0.5, 0.02  # a small training set understates how far a good photo can lie


class ExplanationPredictor:
    """The whole model, for a run's test and for the API alike.

    Attributes:
        folder: Its export, once it has one. The training photos' thumbnails are there.
    """

    def __init__(self, analyser: PhotoAnalyser, index: PhotoIndex, thresholds: ExplanationThresholds) -> None:
        self.analyser, self.index, self.thresholds = analyser, index, thresholds
        self.settings, self.encoder = analyser.settings, analyser.encoder
        self.lexicon = self.settings.lexicon
        self.classes = analyser.networks.classifier.classes
        self.selector = Selector.from_settings(
            analyser.networks.prior, self.settings, thresholds.fluency, thresholds.specificity, thresholds.fusion
        )
        self.folder: Path | None = None
        self._named_classifier = lru_cache(maxsize=1)(self._load_classifier)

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
        classifier: str | Path | Probabilities | None = None,
    ) -> Explanation:
        """`why_not` names the counterfactual's class, which is otherwise the runner-up.

        With `quick`, no verifier is asked and no box is hidden. `classifier` takes the place of the run's own.
        """
        other = None if why_not is None else self.find_class(why_not)
        if isinstance(classifier, str | Path):
            classifier = self._named_classifier(str(classifier))
        elif not (classifier is None or callable(classifier)):
            raise InputError("`classifier` is a Hugging Face name or folder, or a function of a list of photos.")
        (scene,) = self.encoder.encode([photo.image])
        seen = self.analyser.observe(scene, lambda: photo.image, quick=quick, classifier=classifier)
        analysis = self.analyse(seen)
        return self.explanation(seen, analysis, self.choose(seen, analysis), photo.size, other)

    def analyse(self, seen: Observation, *, for_all_methods: bool = False) -> PhotoAnalysis:
        analysis = self.analyser.analyse(seen, self.settings.candidates)
        if not (for_all_methods or self.settings.selector.scores_sentences):
            return analysis
        passing = self.selector.passing(analysis.candidates)
        return analysis._replace(candidates=self.analyser.score(seen.scene, passing))

    def choose(self, seen: Observation, analysis: PhotoAnalysis) -> Candidate:
        """The model's own sentence. One that the verifier doubts is chosen again, without the doubted claims."""
        method, verifier = self.settings.selector.method, seen.verifier
        analysis = analysis._replace(importance=self._importance(seen, analysis))
        chosen, attempts = self.selector.choose(method, analysis), 1
        while verifier and (doubted := verifier.doubted(chosen)):
            if attempts < ATTEMPTS:
                analysis = analysis._replace(refuted=analysis.refuted | claims_in([doubted]))
                chosen, attempts = self.selector.choose(method, analysis), attempts + 1
            else:
                kept = tuple(phrase for phrase in chosen.phrases if phrase not in doubted)
                chosen = reworded(chosen, kept, self.lexicon.subject)
        return chosen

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

    def find_class(self, name: str) -> int:
        """Case, spaces and punctuation do not matter, nor does CUB's number before the name."""
        if known := class_named(name, self.classes):
            return self.classes.index(known)
        containing = [known for known in self.classes if plain_name(name) in plain_name(known)]
        hint = suggest(name, containing or self.classes)
        raise InputError(f"This run has no class '{name}'. {hint}")

    def _load_classifier(self, name: str) -> ImageClassifier:
        return ImageClassifier(*pretrained.pin(name), self.encoder.device)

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

    def _voter(self, number: int, weight: float) -> Voter:
        photo = self.index.photos[number]
        return {
            "image": photo.path or photo.name,
            "class": self.classes[photo.label],
            "weight": weight,
            "number": number,
        }

    def _doubts(self, seen: Observation) -> list[str]:
        subject, decision = self.lexicon.subject, seen.decision
        subject_logit = presence(self.encoder, seen.scene, subject)
        similarity = float(self.index.similarities(photo_features(seen.scene)).max())
        doubts = find_doubts(subject, subject_logit, similarity, decision.probability, self.thresholds)
        return doubts if decision.name in self.classes else [*doubts, "no training photo is of that class"]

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


def similarity_limit(index: PhotoIndex) -> float:
    """From each training photo's similarity to its nearest other one."""
    top_two = [(rows @ index.features.T).topk(2).values for rows in index.features.split(256)]
    nearest_other = torch.cat(top_two)[:, 1]
    return float(nearest_other.quantile(OUTLIERS)) - SIMILARITY_SLACK


def find_doubts(
    subject: str, presence: float, similarity: float, probability: float, limits: ExplanationThresholds
) -> list[str]:
    checks = {
        f"no {subject} was found": presence < limits.min_presence,
        "it is unlike every training photo": similarity < limits.min_similarity,
        "no class is clearly the likeliest": probability < MIN_PROBABILITY,
    }
    return [doubt for doubt, holds in checks.items() if holds]
