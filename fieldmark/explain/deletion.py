"""The deletion test: does the decision depend more on the parts that a sentence names than on others?

Phrases were chosen by their effect under flat grey, so the test hides boxes in another way, with a colourless blur.
"""

import random
from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

from PIL import Image, ImageFilter

from fieldmark.explain.analysis import Observation, PhotoAnalyser
from fieldmark.explain.decision import Box
from fieldmark.text.attribute_phrases import Phrase, Phrases

PLACES = 12  # drawn for each control box; the one that covers least of the named boxes is taken
OTHER_PARTS = 10  # the commonest in the captions, among which the unnamed ones are drawn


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
