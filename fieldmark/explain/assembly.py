"""From trained networks to a whole model: choose the thresholds on dev, and explain every training photo."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch.nn.functional import normalize

from fieldmark.encoders.vision.scene import Scene
from fieldmark.explain.analysis import PhotoAnalyser, PhotoAnalysis
from fieldmark.explain.counterfactuals import ExplainedPhoto, PhotoIndex, phrase_to_deny, with_likely_claims
from fieldmark.explain.examples import Example, is_model_labelled
from fieldmark.explain.judge import Judge, is_right, judges_for
from fieldmark.explain.paper_explainer import SentenceClassifier
from fieldmark.explain.predictor import ExplanationPredictor, similarity_limit
from fieldmark.explain.reasons import Words, usual_phrases
from fieldmark.explain.selection import Selector
from fieldmark.explain.sentences import presence, presence_limit
from fieldmark.explain.settings import ExplanationThresholds, SelectionMethod
from fieldmark.explain.verification import UNREVISED, Fusion, fit_fusion
from fieldmark.photos.classifiers import photo_features
from fieldmark.text.attribute_phrases import AttributeClaim, Phrases

FLUENCIES = (-5.0, -8.0, -11.0, -14.0, -18.0)  # the paper's first
SPECIFICITIES = (0.0, 0.02, 0.04, 0.06, 0.08, 0.11, 0.15, 0.2, 0.3, 0.5)
DENIAL_THRESHOLDS = (0.3, 0.2, 0.15, 0.1, 0.07, 0.05)
CS_TOLERANCE = 0.005  # a stricter fluency threshold is preferred, unless it costs more CS than this
LEAD_OVER_BASELINE = 0.01  # in identifying the class, since dev is small
LEAD_WHEN_REWRITING = 0.05  # rewriting makes a sentence specific at less cost
DENIAL_PRECISION = 0.95  # on dev, where the threshold is chosen; new photos give a little less

DevPhotos = Sequence[tuple[PhotoAnalysis, Judge]]
SceneOf = Callable[[Path], Scene]


def choose_fluency(selector: Selector, method: SelectionMethod, dev: DevPhotos) -> float:
    """The strictest threshold that costs little strict CS on dev. Sentences are judged before any mending."""
    unmended: SelectionMethod = method if method in ("critic", "grounder") else "claims"

    def strict_cs(threshold: float) -> float:
        trial = replace(selector, fluency=threshold)
        verdicts = (judge.strict(trial.choose(unmended, photo).phrases) for photo, judge in dev)
        return mean(map(is_right, verdicts))

    scores = {threshold: strict_cs(threshold) for threshold in FLUENCIES}
    good_enough = max(scores.values()) - CS_TOLERANCE
    return next(threshold for threshold, score in scores.items() if score >= good_enough)


def choose_specificity(
    selector: Selector, method: SelectionMethod, dev: DevPhotos, reward_model: SentenceClassifier
) -> float:
    """The least weight at which the reward model guesses the class more often than from the most fluent sentences."""

    def identified(trial: Selector, chosen_by: SelectionMethod) -> float:
        guesses = reward_model.classify([trial.choose(chosen_by, photo).text for photo, _ in dev])
        return mean(guess == photo.decision.label for guess, (photo, _) in zip(guesses, dev, strict=True))

    target = min(1, identified(selector, "fluent") + (LEAD_WHEN_REWRITING if selector.rewrites else LEAD_OVER_BASELINE))
    weighted: SelectionMethod = "claims" if method == "claims" else "mended"
    reached = {}
    for weight in SPECIFICITIES:
        reached[weight] = identified(replace(selector, specificity=weight), weighted)
        if reached[weight] >= target:
            return weight
    return max(reached, key=reached.__getitem__) if selector.rewrites else SPECIFICITIES[-1]


def choose_fusion(dev: DevPhotos, claims: Sequence[AttributeClaim]) -> Fusion:
    asked = [(photo.claim_probabilities, photo.colour_odds, judge) for photo, judge in dev]
    if any(odds is None for _, odds, _ in asked):
        return UNREVISED
    probabilities, odds, judges = zip(*asked, strict=True)
    mentioned = [[claim in judge.mentioned for claim in claims] for judge in judges]
    return fit_fusion(np.array(probabilities), np.array(odds), np.array(mentioned))


def choose_denial(selector: Selector, dev: DevPhotos, others: Sequence[Sequence[Phrases]]) -> float:
    """The highest probability at which denied phrases are still almost never in the photo's captions.

    `others` has, for each dev photo, the phrases of each of the runner-up class's nearest photos.
    """
    for threshold in DENIAL_THRESHOLDS:
        right = []
        for (photo, judge), nearest in zip(dev, others, strict=True):
            probabilities, lexicon = selector.probabilities(photo), selector.form.lexicon
            denials = (phrase_to_deny(phrases, probabilities, lexicon, threshold) for phrases in nearest)
            if denied := next(filter(None, denials), None):
                right.append(judge.is_unmentioned(denied))
        if sum(right) >= DENIAL_PRECISION * len(right):
            return threshold
    return DENIAL_THRESHOLDS[-1]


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
    """The model in which the whole photo decides."""
    selector, judged = _calibrated(analyser, dev, fluency, specificity)
    index, presences = _explain_training_photos(analyser, selector, scene_of, train)
    others = []
    for example, analysis in zip(dev.examples, dev.analyses, strict=True):
        numbers = index.by_similarity(photo_features(scene_of(example.photo)), analysis.decision.runner_up)
        others.append(
            [index.photos[number].phrases for number in numbers[: analyser.settings.selector.more_photos + 1]]
        )
    return ExplanationPredictor(
        analyser, index, _thresholds(selector, judged, others, presences, similarity_limit(index))
    )


def assemble_words(
    analyser: PhotoAnalyser,
    scene_of: SceneOf,
    train: Sequence[Example],
    dev: AnalysedSplit,
    fluency: float | Literal["auto"],
    specificity: float | Literal["auto"],
) -> Words:
    """The words of a vote of regions, which itself tells whether a photo is unlike its training photos."""
    selector, judged = _calibrated(analyser, dev, fluency, specificity)
    others = [[usual_phrases(analyser.networks.prior, each.decision.runner_up)] for each in dev.analyses]
    subject = analyser.settings.lexicon.subject
    presences = [presence(analyser.encoder, scene_of(example.photo), subject) for example in train]
    return Words(analyser, _thresholds(selector, judged, others, presences, -1.0))


def _calibrated(
    analyser: PhotoAnalyser, dev: AnalysedSplit, fluency: float | Literal["auto"], specificity: float | Literal["auto"]
) -> tuple[Selector, DevPhotos]:
    settings, networks = analyser.settings, analyser.networks
    judged = list(zip(dev.analyses, judges_for(dev.examples, analyser.chunker), strict=True))

    fusion = choose_fusion(judged, list(networks.prior.numbers))
    selector = Selector.from_settings(networks.prior, settings, fluency=-math.inf, specificity=0, fusion=fusion)
    if fluency == "auto":
        fluency = choose_fluency(selector, settings.selector.method, judged)
    selector.fluency = fluency
    if specificity == "auto" and is_model_labelled(dev.examples):
        specificity = 0.0  # a model's captions cannot show how many more phrases are wrong at a higher weight
    elif specificity == "auto":
        specificity = choose_specificity(selector, settings.selector.method, judged, networks.reward_model)
    selector.specificity = specificity
    return selector, judged


def _thresholds(
    selector: Selector,
    dev: DevPhotos,
    others: Sequence[Sequence[Phrases]],
    presences: Sequence[float],
    min_similarity: float,
) -> ExplanationThresholds:
    return ExplanationThresholds(
        fluency=selector.fluency,
        specificity=selector.specificity,
        deny_below=choose_denial(selector, dev, others),
        min_presence=presence_limit(presences),
        min_similarity=min_similarity,
        fusion=selector.fusion,
    )


def _explain_training_photos(
    analyser: PhotoAnalyser, selector: Selector, scene_of: SceneOf, train: AnalysedSplit
) -> tuple[PhotoIndex, list[float]]:
    """The training photos' index, and the subject's `presence` in each. Each scene is read once and dropped."""
    settings = analyser.settings
    photos, features, presences = [], [], []
    for example, analysis in zip(train.examples, train.analyses, strict=True):
        scene = scene_of(example.photo)
        chosen = selector.choose(settings.selector.method, analysis)
        phrases = with_likely_claims(chosen.phrases, selector.probabilities(analysis), settings.selector.more_phrases)
        boxes = analyser.boxes(scene, phrases)
        label, path = analysis.decision.label, example.photo
        photos.append(ExplainedPhoto(path.name, label, chosen.text, phrases, boxes, str(path)))
        features.append(normalize(photo_features(scene), dim=0))
        presences.append(presence(analyser.encoder, scene, settings.lexicon.subject))
    return PhotoIndex(photos, torch.stack(features)), presences
