"""From trained networks to a whole model: choose the thresholds on dev, and explain every training photo."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from torch.nn.functional import normalize

from datamodules.explain.examples import Example, is_model_labelled
from lightning_modules.backends.scene import Scene
from lightning_modules.explain.analysis import PhotoAnalyser, PhotoAnalysis
from lightning_modules.explain.evaluation.judge import judges_for
from lightning_modules.explain.extensions import calibration, doubts
from lightning_modules.explain.extensions.denial import with_likely_claims
from lightning_modules.explain.features import photo_features
from lightning_modules.explain.paper.counterfactual import ExplainedPhoto, PhotoIndex
from lightning_modules.explain.predictor import ExplanationPredictor
from lightning_modules.explain.selection import Selector
from lightning_modules.explain.settings import ExplanationThresholds

SceneOf = Callable[[Path], Scene]


class AnalysedSplit(NamedTuple):
    examples: Sequence[Example]
    analyses: Sequence[PhotoAnalysis]


def assemble(
    analyser: PhotoAnalyser,
    scene_of: SceneOf,
    train: AnalysedSplit,
    dev: AnalysedSplit,
    fluency: float | Literal["auto"],
    specificity: float | Literal["auto"],
) -> ExplanationPredictor:
    settings, networks = analyser.settings, analyser.networks
    judged = list(zip(dev.analyses, judges_for(dev.examples, analyser.chunker), strict=True))

    fusion = calibration.choose_fusion(judged, list(networks.prior.numbers))
    selector = Selector.from_settings(networks.prior, settings, fluency=-math.inf, specificity=0, fusion=fusion)
    if fluency == "auto":
        fluency = calibration.choose_fluency(selector, settings.method, judged)
    selector.fluency = fluency
    if specificity == "auto" and is_model_labelled(dev.examples):
        specificity = 0.0  # such captions cannot show what a further phrase costs in truth
    elif specificity == "auto":
        specificity = calibration.choose_specificity(selector, settings.method, judged, networks.reward_model)
    selector.specificity = specificity

    index, presences = _explain_training_photos(analyser, selector, scene_of, train)
    other_phrases = []
    for example, analysis in zip(dev.examples, dev.analyses, strict=True):
        numbers = index.by_similarity(photo_features(scene_of(example.photo)), analysis.decision.runner_up)
        other_phrases.append([index.photos[number].phrases for number in numbers[: settings.more_photos + 1]])

    thresholds = ExplanationThresholds(
        fluency=fluency,
        specificity=specificity,
        deny_below=calibration.choose_denial(selector, judged, other_phrases),
        min_presence=doubts.presence_limit(presences),
        min_similarity=doubts.similarity_limit(index),
        fusion=fusion,
    )
    return ExplanationPredictor(analyser, index, thresholds)


def _explain_training_photos(
    analyser: PhotoAnalyser, selector: Selector, scene_of: SceneOf, train: AnalysedSplit
) -> tuple[PhotoIndex, list[float]]:
    """Their index, and the subject's `presence` in each. Scenes are large, so each is read once and dropped."""
    settings = analyser.settings
    photos, features, presences = [], [], []
    for example, analysis in zip(train.examples, train.analyses, strict=True):
        scene = scene_of(example.photo)
        chosen = selector.choose(settings.method, analysis)
        phrases = with_likely_claims(chosen.phrases, selector.probabilities(analysis), settings.more_phrases)
        boxes = analyser.boxes(scene, phrases)
        label, path = analysis.decision.label, example.photo
        photos.append(ExplainedPhoto(path.name, label, chosen.text, phrases, boxes, str(path)))
        features.append(normalize(photo_features(scene), dim=0))
        presences.append(doubts.presence(analyser.encoder, scene, settings.lexicon.subject))
    return PhotoIndex(photos, torch.stack(features)), presences
