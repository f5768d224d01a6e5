"""How each way of choosing a sentence did on the test photos, and the files that a run keeps of it.

The deletion test asks whether the decision depends more on the parts that a sentence names than on others.
Phrases were chosen by their effect under flat grey, so the test hides boxes in another way, with a colourless blur.
"""

import random
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import yaml
from PIL import Image, ImageFilter

from fieldmark.explain.analysis import Observation, PhotoAnalyser
from fieldmark.explain.decision import Box
from fieldmark.explain.examples import Example
from fieldmark.explain.judge import (
    KEYPOINT_PARTS,
    Judge,
    KeypointMatch,
    by_both_judges,
    is_right,
    keypoint_samples,
    match_keypoints,
)
from fieldmark.explain.records import Explanation
from fieldmark.explain.sentences import SentenceMaker
from fieldmark.explain.settings import SELECTION_METHODS, SelectionMethod
from fieldmark.io.files import digest, write_text
from fieldmark.io.photos import photo_key, photo_size
from fieldmark.io.results import write_per_example, write_predictions
from fieldmark.photos.classifiers import photo_features
from fieldmark.text.attribute_phrases import Phrase, Phrases
from fieldmark.text.lexicon import Lexicon

PLACES = 12  # drawn for each control box; the one that covers least of the named boxes is taken
OTHER_PARTS = 10  # the commonest in the captions, among which the unnamed ones are drawn
BY_MODEL = "model_labelled/"  # begins the name of a figure that was judged by a model's captions

Samples = dict[str, Sequence[float]]  # for each metric, the values whose mean it is


class Deletion(NamedTuple):
    """Falls in the log-odds of the decided class, and the share of the photo that was hidden."""

    named: float
    elsewhere: float  # boxes of the same sizes, elsewhere on the subject
    unnamed: float | None  # as many parts that the sentence does not name, if there are any
    named_area: float
    unnamed_area: float | None


def colourless_blur(part: Image.Image) -> Image.Image:
    return part.convert("L").filter(ImageFilter.GaussianBlur(max(part.size) / 4)).convert("RGB")


def deletion_test(analyser: PhotoAnalyser, seen: Observation, phrases: Phrases, rng: random.Random) -> Deletion | None:
    """None if no part is named. A phrase about the whole subject is left out, since its box cannot be moved."""
    subject, scene = analyser.settings.lexicon.subject, seen.scene
    named = _distinct(analyser.boxes(scene, tuple(phrase for phrase in phrases if phrase.part != subject)))
    if not (named and seen.effects):
        return None
    (whole,) = analyser.boxes(scene, (Phrase(subject, subject, ()),))
    elsewhere = [_moved(box, whole, named, rng) for box in named]

    said = {subject, *(phrase.part for phrase in phrases)}
    parts = tuple(phrase for phrase in analyser.networks.prior.commonest_parts(OTHER_PARTS) if phrase.part not in said)
    others = [box for box in _distinct(analyser.boxes(scene, parts)) if box not in (*named, tuple(whole))]
    unnamed = rng.sample(others, min(len(others), len(named)))

    groups = [named, elsewhere, unnamed] if unnamed else [named, elsewhere]
    falls = seen.effects.of_groups(groups, colourless_blur)
    if not unnamed:
        return Deletion(falls[0], falls[1], None, _area(named), None)
    return Deletion(falls[0], falls[1], falls[2], _area(named), _area(unnamed))


def deletion_scores(deletions: Sequence[Deletion]) -> dict[str, float]:
    columns = {name: [getattr(each, name) for each in deletions] for name in Deletion._fields}
    known = {name: [value for value in values if value is not None] for name, values in columns.items()}
    scores = {f"deletion/{name}": mean(values) for name, values in known.items() if values}
    return scores | {"deletion/photos": len(deletions)} if deletions else {}


def _moved(box: Box, subject: Box, avoided: Sequence[Box], rng: random.Random) -> Box:
    """The box, moved to somewhere within the subject's."""
    width, height = box[2] - box[0], box[3] - box[1]

    def start(low: float, high: float, size: float) -> float:
        inside = rng.uniform(*sorted((low, high - size)))
        return min(max(inside, 0), 1 - size)

    corners = [(start(subject[0], subject[2], width), start(subject[1], subject[3], height)) for _ in range(PLACES)]
    places = [(x, y, x + width, y + height) for x, y in corners]
    return min(places, key=lambda place: sum(_overlap(place, other) for other in avoided))


def _distinct(boxes: Sequence[Box]) -> list[Box]:
    return list(dict.fromkeys(map(tuple, boxes)))


def _overlap(one: Box, other: Box) -> float:
    width, height = (min(one[axis + 2], other[axis + 2]) - max(one[axis], other[axis]) for axis in (0, 1))
    return max(width, 0) * max(height, 0)


def _area(boxes: Sequence[Box]) -> float:
    return sum(_overlap(box, box) for box in boxes)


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
    linear_class: str  # the vote's baseline
    deletion: Deletion | None
    denied_is_absent: bool | None  # None where the counterfactual denies nothing
    others_are_absent: list[bool]  # the control for that: every phrase of the other class's photo

    @property
    def has_right_class(self) -> bool:
        return self.explanation["class"] == self.example.label


def evaluate_photo(
    model: SentenceMaker, example: Example, seen: Observation, judge: Judge, *, with_deletion: bool
) -> PhotoResult:
    size, scene, main = photo_size(example.photo), seen.scene, model.settings.selector.method
    analysis = model.analyse(seen, for_all_methods=True)
    own = model.choose(seen, analysis)
    chosen = [own if method == main else model.selector.choose(method, analysis) for method in SELECTION_METHODS]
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
            identifies=guess == analysis.decision.label,
            keypoints=match_keypoints(example, size, phrases, boxes),
        )

    explanation = model.explanation(seen, analysis, own, size)
    explanation["image"] = str(example.photo)
    counterfactual = explanation["counterfactual"]
    others = model.deniable(explanation)
    denied = next((phrase for phrase in others if phrase.text == counterfactual["phrase"]), None)
    parts = tuple(Phrase(part, part, ()) for part in KEYPOINT_PARTS if part in example.keypoints)
    linear = model.analyser.networks.classifier(photo_features(scene)[None]).argmax()
    rng = random.Random(photo_key(example.photo))
    return PhotoResult(
        example=example,
        explanation=explanation,
        sentences=sentences,
        parts_by_name=match_keypoints(example, size, parts, model.analyser.boxes(scene, parts)),
        linear_class=model.classes[int(linear)],
        deletion=deletion_test(model.analyser, seen, own.phrases, rng) if with_deletion else None,
        denied_is_absent=None if denied is None else judge.is_unmentioned(denied),
        others_are_absent=[judge.is_unmentioned(phrase) for phrase in others],
    )


def summarise(results: Sequence[PhotoResult], main: SelectionMethod) -> dict[str, float]:
    """Every figure. Those judged by a model's captions are named so, and a mean of nothing is left out."""
    samples: Samples = {
        "class_accuracy": [result.has_right_class for result in results],
        "linear/class_accuracy": [result.linear_class == result.example.label for result in results],
        "counterfactual/offered": [result.denied_is_absent is not None for result in results],
        "photos/doubtful": [result.explanation["doubtful"] for result in results],
        "photos/with_reason": [bool(result.sentences[main].phrases) for result in results],
        "photos/mended": [result.explanation["mended"] for result in results],
    }
    samples |= keypoint_samples("asked", [match for result in results for match in result.parts_by_name])
    for method in SELECTION_METHODS:
        samples |= _method_samples(method, [result.sentences[method] for result in results])
    samples["identifies"] = samples[f"{main}/identifies"]
    for prefix, by_model in (("", False), (BY_MODEL, True)):
        own = [result for result in results if result.example.captions and result.example.model_labelled == by_model]
        samples |= {prefix + name: values for name, values in _judged_samples(own, main).items()}
    deletions = [result.deletion for result in results if result.deletion]
    return {name: float(mean(values)) for name, values in samples.items() if values} | deletion_scores(deletions)


def in_content_order(results: Sequence[PhotoResult]) -> list[PhotoResult]:
    """Sorted by a hash of each photo's bytes, so the order does not depend on file names."""
    return sorted(results, key=lambda result: photo_key(result.example.photo))


def _judged_samples(results: Sequence[PhotoResult], main: SelectionMethod) -> Samples:
    """What depends on the photos' captions: CNP and CS (Table 1), and whether denied phrases are absent."""
    samples: Samples = {
        "counterfactual/absent": [each.denied_is_absent for each in results if each.denied_is_absent is not None],
        "counterfactual/absent_by_chance": [absent for result in results for absent in result.others_are_absent],
    }
    given = [result.sentences[main] for result in results if result.sentences[main].phrases]
    samples["given/strict_cs"] = [is_right(sentence.strict) for sentence in given]
    for method in SELECTION_METHODS if results else ():
        sentences = [result.sentences[method] for result in results]
        scores = by_both_judges([own.broad for own in sentences], [own.strict for own in sentences])
        for prefix in ("", f"{method}/") if method == main else (f"{method}/",):
            samples |= {prefix + name: [score] for name, score in scores.items()}
    return samples


def _method_samples(method: SelectionMethod, sentences: Sequence[JudgedSentence]) -> Samples:
    phrases = sum(len(sentence.phrases) for sentence in sentences)
    judged = sum(len(sentence.broad) for sentence in sentences)
    samples: Samples = {
        f"{method}/phrases": [len(sentence.phrases) for sentence in sentences],
        f"{method}/two_pairs": [len(sentence.strict) >= 2 for sentence in sentences],
        f"{method}/different_sentences": [len({sentence.text for sentence in sentences})],
        f"{method}/judged": [judged / phrases] if phrases else [],
        f"{method}/identifies": [sentence.identifies for sentence in sentences],
    }
    return samples | keypoint_samples(method, [match for sentence in sentences for match in sentence.keypoints])


def write_explanation_results(folder: Path, results: Sequence[PhotoResult], method: SelectionMethod) -> None:
    """Each photo's explanation with the phrases that each method chose, and whether its own sentence is right."""
    write_predictions(folder, map(_prediction, count(1), results))
    # Photos with a model's captions count only if no photo has a person's.
    by_model = not any(result.example.captions and not result.example.model_labelled for result in results)
    judged = [result for result in in_content_order(results) if result.example.model_labelled == by_model]
    data = digest([(photo_key(result.example.photo), result.example.captions) for result in judged])
    values = [is_right(result.sentences[method].strict) for result in judged]
    write_per_example(folder, f"test/{BY_MODEL if by_model else ''}strict_cs", data, values)


def _prediction(row: int, result: PhotoResult) -> dict[str, Any]:
    methods = {method: [phrase.text for phrase in own.phrases] for method, own in result.sentences.items()}
    source: dict[str, Any] = {"image": result.explanation["image"], "true_class": result.example.label}
    source |= {"row": row, "key": photo_key(result.example.photo)}
    return {**source, **result.explanation, "methods": methods}


def write_lexicon(path: Path, lexicon: Lexicon) -> None:
    """In the form that `data.lexicon` takes."""
    entries = lexicon.model_dump(exclude={"subject"})
    write_text(path, yaml.safe_dump(entries, default_flow_style=None, allow_unicode=True, sort_keys=False))
