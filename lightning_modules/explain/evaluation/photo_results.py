"""How each way of selecting did on one test photo, and the figures that add up from that."""

from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

from datamodules.explain.chunker import Phrase, Phrases
from datamodules.explain.examples import Example
from datamodules.io.photos import photo_key, photo_size
from lightning_modules.backends.scene import Scene
from lightning_modules.explain.evaluation.judge import Judge
from lightning_modules.explain.evaluation.keypoints import (
    KEYPOINT_PARTS,
    KeypointMatch,
    keypoint_samples,
    match_keypoints,
)
from lightning_modules.explain.predictor import ExplanationPredictor
from lightning_modules.explain.records import Explanation
from lightning_modules.explain.settings import SELECTION_METHODS, SelectionMethod


class JudgedSentence(NamedTuple):
    text: str
    phrases: Phrases
    boxes: list[list[float]]
    strict: list[bool]
    broad: list[bool]
    wrong: list[bool]  # for each phrase, by the strict judge
    identifies: bool  # does the reward model tell the predicted class from it?
    keypoints: list[KeypointMatch]


class PhotoResult(NamedTuple):
    example: Example
    explanation: Explanation
    sentences: dict[SelectionMethod, JudgedSentence]
    parts_by_name: list[KeypointMatch]  # of each part, asked for with no attribute
    denied_is_absent: bool | None  # None where the counterfactual denies nothing
    others_are_absent: list[bool]  # the control for that: every phrase of the other class's photo

    @property
    def has_right_class(self) -> bool:
        return self.explanation["class"] == self.example.label


def evaluate_photo(model: ExplanationPredictor, example: Example, scene: Scene, judge: Judge) -> PhotoResult:
    size = photo_size(example.photo)
    analysis = model.analyse(scene, for_all_methods=True)
    chosen = [model.selector.choose(method, analysis) for method in SELECTION_METHODS]
    guesses = model.analyser.networks.reward_model.classify([candidate.text for candidate in chosen])
    sentences = {}
    for method, candidate, guess in zip(SELECTION_METHODS, chosen, guesses, strict=True):
        phrases = candidate.phrases
        boxes = model.analyser.boxes(scene, phrases)
        sentences[method] = JudgedSentence(
            text=candidate.text,
            phrases=phrases,
            boxes=boxes,
            strict=judge.strict(phrases),
            broad=judge.broad(phrases),
            wrong=[not all(judge.strict((phrase,))) for phrase in phrases],
            identifies=guess == analysis.label,
            keypoints=match_keypoints(example, size, phrases, boxes),
        )

    explanation = model.explanation(scene, analysis, size)
    explanation["image"] = str(example.photo)
    counterfactual = explanation["counterfactual"]
    others = model.index.photos[counterfactual["nearest"]["number"]].phrases
    denied = next((phrase for phrase in others if phrase.text == counterfactual["phrase"]), None)
    parts = tuple(Phrase(part, part, ()) for part in KEYPOINT_PARTS if part in example.keypoints)
    return PhotoResult(
        example=example,
        explanation=explanation,
        sentences=sentences,
        parts_by_name=match_keypoints(example, size, parts, model.analyser.boxes(scene, parts)),
        denied_is_absent=None if denied is None else judge.is_unmentioned(denied),
        others_are_absent=[judge.is_unmentioned(phrase) for phrase in others],
    )


def summarise(results: Sequence[PhotoResult], main: SelectionMethod) -> dict[str, float]:
    """Every figure but CNP and CS, which are in metrics.py. A mean of nothing is left out."""
    denials = [result.denied_is_absent for result in results]
    samples: dict[str, Sequence[float]] = {
        "class_accuracy": [result.has_right_class for result in results],
        "counterfactual/absent": [absent for absent in denials if absent is not None],
        "counterfactual/absent_by_chance": [absent for result in results for absent in result.others_are_absent],
        "counterfactual/offered": [absent is not None for absent in denials],
        "photos/doubtful": [result.explanation["doubtful"] for result in results],
        "photos/mended": [result.explanation["mended"] for result in results],
    }
    samples |= keypoint_samples("asked", [match for result in results for match in result.parts_by_name])
    for method in SELECTION_METHODS:
        samples |= _method_samples(method, [result.sentences[method] for result in results])
    samples["identifies"] = samples[f"{main}/identifies"]
    return {name: float(mean(values)) for name, values in samples.items() if values}


def in_content_order(results: Sequence[PhotoResult]) -> list[PhotoResult]:
    """As good as shuffled, and the same however the photos are named or listed."""
    return sorted(results, key=lambda result: photo_key(result.example.photo))


def _method_samples(method: SelectionMethod, sentences: Sequence[JudgedSentence]) -> dict[str, Sequence[float]]:
    phrases = sum(len(sentence.phrases) for sentence in sentences)
    judged = sum(len(sentence.broad) for sentence in sentences)
    samples: dict[str, Sequence[float]] = {
        f"{method}/phrases": [len(sentence.phrases) for sentence in sentences],
        f"{method}/two_pairs": [len(sentence.strict) >= 2 for sentence in sentences],
        f"{method}/different_sentences": [len({sentence.text for sentence in sentences})],
        f"{method}/judged": [judged / phrases] if phrases else [],
        f"{method}/identifies": [sentence.identifies for sentence in sentences],
    }
    return samples | keypoint_samples(method, [match for sentence in sentences for match in sentence.keypoints])
