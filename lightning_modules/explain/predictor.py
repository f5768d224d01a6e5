"""Explaining photos. An exported model needs no checkpoint, cache or training file."""

from pathlib import Path
from typing import Self

import torch

from datamodules.explain.chunker import Phrases
from datamodules.io.errors import InputError, suggest
from datamodules.io.photos import Photo, in_pixels
from datamodules.io.tables.read import plain_name
from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_encoder import SceneEncoder
from lightning_modules.explain.analysis import PhotoAnalyser, PhotoAnalysis
from lightning_modules.explain.export import read_export
from lightning_modules.explain.extensions.denial import nothing_to_deny, phrase_to_deny
from lightning_modules.explain.extensions.doubts import find_doubts, presence
from lightning_modules.explain.features import photo_features
from lightning_modules.explain.paper import wording
from lightning_modules.explain.paper.counterfactual import PhotoIndex
from lightning_modules.explain.records import Counterfactual, Explanation, Grounded
from lightning_modules.explain.selection import Selector
from lightning_modules.explain.settings import ExplanationThresholds

Size = tuple[int, int]  # of the upright photo, in pixels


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
        prior = analyser.networks.prior
        self.selector = Selector.from_settings(prior, self.settings, thresholds.fluency, thresholds.specificity)
        self.folder: Path | None = None

    @classmethod
    def load(
        cls, folder: Path, device: torch.device, precision: str | None = None, encoder: SceneEncoder | None = None
    ) -> Self:
        model = cls(*read_export(folder, device, precision, encoder))
        model.folder = folder
        return model

    @torch.no_grad()
    def explain(self, photo: Photo, why_not: str | None = None) -> Explanation:
        """`why_not` names the counterfactual's class, which is otherwise the runner-up."""
        other = None if why_not is None else self.find_class(why_not)
        (scene,) = self.encoder.encode([photo.image])
        return self.explanation(scene, self.analyse(scene), photo.size, other)

    def analyse(self, scene: Scene, *, for_all_methods: bool = False) -> PhotoAnalysis:
        analysis = self.analyser.analyse(scene, self.analyser.classify(scene), self.settings.candidates)
        if not (for_all_methods or self.settings.scores_sentences):
            return analysis
        passing = self.selector.passing(analysis.candidates)
        return analysis._replace(candidates=self.analyser.score(scene, passing))

    def explanation(self, scene: Scene, analysis: PhotoAnalysis, size: Size, other: int | None = None) -> Explanation:
        name = self.classes[analysis.label]
        chosen = self.selector.choose(self.settings.method, analysis)
        doubts = self._doubts(scene, analysis)
        other = analysis.runner_up if other is None else other
        return {
            "image": None,
            "class": name,
            "probability": analysis.probability,
            "doubtful": bool(doubts),
            "doubts": doubts,
            "sentence": wording.because(name, chosen.text, bool(doubts)),
            "mended": chosen not in analysis.candidates,
            "phrases": self._grounded(scene, analysis, chosen.phrases, size),
            "counterfactual": self._counterfactual(scene, analysis, size, other),
        }

    def find_class(self, name: str) -> int:
        """Case, spaces and punctuation do not matter, nor does CUB's number before the name."""
        if name in self.classes:
            return self.classes.index(name)
        plain = [plain_name(known) for known in self.classes]
        for wanted in (plain_name(name), plain_name(name).lstrip("0123456789")):
            if wanted in plain:
                return plain.index(wanted)
        containing = [known for known in self.classes if plain_name(name) in plain_name(known)]
        hint = suggest(name, containing or self.classes)
        raise InputError(f"This run has no class '{name}'. {hint}")

    def _grounded(self, scene: Scene, analysis: PhotoAnalysis, phrases: Phrases, size: Size) -> list[Grounded]:
        probabilities = self.selector.probabilities(analysis)
        return [
            Grounded(text=phrase.text, box=in_pixels(box, size), score=probabilities.of_all(phrase.claims))
            for phrase, box in zip(phrases, self.analyser.boxes(scene, phrases), strict=True)
        ]

    def _doubts(self, scene: Scene, analysis: PhotoAnalysis) -> list[str]:
        subject = self.lexicon.subject
        subject_logit = presence(self.encoder, scene, subject)
        similarity = float(self.index.similarities(photo_features(scene)).max())
        return find_doubts(subject, subject_logit, similarity, analysis.probability, self.thresholds)

    def _counterfactual(self, scene: Scene, analysis: PhotoAnalysis, size: Size, other: int) -> Counterfactual:
        name = self.classes[other]
        number = self.index.nearest(photo_features(scene), other)
        nearest = self.index.photos[number]
        record: Counterfactual = {
            "class": name,
            "phrase": None,
            "box": None,
            "conditional": None,
            "nearest": {"number": number, "name": nearest.name},
            "sentence": f"{name} is the predicted class, so there is nothing to deny.",
        }
        if other == analysis.label:
            return record

        probabilities = self.selector.probabilities(analysis)
        phrase = phrase_to_deny(nearest.phrases, probabilities, self.lexicon, self.thresholds.deny_below)
        if phrase is None:
            record["sentence"] = nothing_to_deny(name, nearest.phrases)
            return record

        (box,) = self.analyser.boxes(scene, (phrase,))
        record["phrase"] = phrase.text
        record["box"] = in_pixels(box, size)
        record["sentence"], record["conditional"] = wording.why_not(name, phrase, self.lexicon.subject)
        return record
