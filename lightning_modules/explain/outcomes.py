"""How each way of selecting did on one test photo, and the figures that add up from that."""

import math
from collections.abc import Sequence
from statistics import mean
from typing import Any, NamedTuple, get_args

from datamodules.explain.chunker import Phrase
from datamodules.explain.examples import Example
from datamodules.io.photos import Photo, read_photo
from lightning_modules.backends.scene import Scene
from lightning_modules.explain.judge import Judge
from lightning_modules.explain.predictor import ExplanationPredictor
from lightning_modules.explain.selection import Method

METHODS: tuple[Method, ...] = get_args(Method)
PARTS = ("beak", "head", "belly", "eye")


class Hit(NamedTuple):
    part: str
    inside: bool  # is the keypoint in the box?
    distance: float  # from it to the box's centre, in pixels
    area: float  # of the box, as a share of the photo


class Choice(NamedTuple):
    text: str
    phrases: Sequence[Phrase]
    boxes: list[list[float]]
    strict: list[bool]
    broad: list[bool]
    wrong: list[bool]  # for each phrase, by the strict judge
    identifies: bool
    hits: list[Hit]


class Outcome(NamedTuple):
    example: Example
    record: dict[str, Any]  # as `explain --json` gives it
    choices: dict[Method, Choice]
    asked: list[Hit]  # of each part, asked for by name
    rightly_denied: bool | None
    unsaid_anyway: list[bool]  # the control for that: every phrase of the other class's photo


def assess(model: ExplanationPredictor, example: Example, scene: Scene, judge: Judge) -> Outcome:
    photo = read_photo(example.photo)
    belief, reading = model.read(scene, scored=True)
    chosen = [model.selector.choose(method, reading) for method in METHODS]
    guesses = model.describer.reader.read([candidate.text for candidate in chosen]).argmax(dim=1).tolist()
    choices = {}
    for method, (text, phrases, *_), guess in zip(METHODS, chosen, guesses, strict=True):
        boxes, wrong = model.boxes(scene, phrases), [not all(judge.strict((phrase,))) for phrase in phrases]
        verdicts, hits = (judge.strict(phrases), judge.broad(phrases)), _hits(example, photo, phrases, boxes)
        choices[method] = Choice(text, phrases, boxes, *verdicts, wrong, guess == reading.label, hits)
    parts = tuple(Phrase(part, part, ()) for part in PARTS if part in example.keypoints)
    record = model.record(photo, scene, belief, reading)
    theirs = model.neighbours[record["counterfactual"]["nearest"]["number"]].phrases
    denied = next((judge.unsaid(p) for p in theirs if p.text == record["counterfactual"]["phrase"]), None)
    asked = _hits(example, photo, parts, model.boxes(scene, parts))
    return Outcome(example, record, choices, asked, denied, list(map(judge.unsaid, theirs)))


def figures(outcomes: Sequence[Outcome], main: Method) -> dict[str, float]:
    """All but CNP and CS, which are torchmetrics. A mean of nothing is left out."""
    samples: dict[str, Sequence[float]] = {
        "class_accuracy": [o.record["class"] == o.example.label for o in outcomes],
        "counterfactual/absent": [o.rightly_denied for o in outcomes if o.rightly_denied is not None],
        "counterfactual/absent_by_chance": [unsaid for o in outcomes for unsaid in o.unsaid_anyway],
        "counterfactual/offered": [o.rightly_denied is not None for o in outcomes],
        "photos/doubtful": [o.record["doubtful"] for o in outcomes],
        "photos/mended": [o.record["mended"] for o in outcomes],
    } | _of_hits("asked/", [hit for o in outcomes for hit in o.asked])
    for method in METHODS:
        choices = [outcome.choices[method] for outcome in outcomes]
        samples |= {
            f"{method}/phrases": [len(choice.phrases) for choice in choices],
            f"{method}/two_pairs": [len(choice.strict) >= 2 for choice in choices],
            f"{method}/different_sentences": [len({choice.text for choice in choices})],
            f"{method}/judged": [i < len(choice.broad) for choice in choices for i in range(len(choice.phrases))],
            f"{method}/identifies": [choice.identifies for choice in choices],
        }
        samples |= _of_hits(f"{method}/", [hit for choice in choices for hit in choice.hits])
    samples["identifies"] = samples[f"{main}/identifies"]
    return {f"test/{name}": float(mean(values)) for name, values in samples.items() if values}


def _hits(example: Example, photo: Photo, phrases: Sequence[Phrase], boxes: list[list[float]]) -> list[Hit]:
    hits = []
    for phrase, box in zip(phrases, boxes, strict=True):
        if phrase.part in PARTS and (points := example.keypoints.get(phrase.part)):
            x0, y0, x1, y1 = photo.pixels(box)
            inside = any(x0 <= x <= x1 and y0 <= y <= y1 for x, y in points)  # either eye will do
            distance = min(math.dist(point, ((x0 + x1) / 2, (y0 + y1) / 2)) for point in points)
            hits.append(Hit(phrase.part, inside, distance, (box[2] - box[0]) * (box[3] - box[1])))
    return hits


def _of_hits(prefix: str, hits: Sequence[Hit]) -> dict[str, Sequence[float]]:
    samples: dict[str, Sequence[float]] = {}
    for part in PARTS:
        own = [hit for hit in hits if hit.part == part]
        samples |= {f"{prefix}{part}_{name}": [getattr(hit, name) for hit in own] for name in Hit._fields[1:]}
        samples[f"{prefix}{part}_boxes"] = [len(own)] if own else []
    return samples
