"""Boxes against keypoints (Table 2)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from datamodules.explain.chunker import Phrase
from datamodules.explain.examples import Example
from datamodules.io.photos import in_pixels

KEYPOINT_PARTS = ("beak", "head", "belly", "eye")


class KeypointMatch(NamedTuple):
    part: str
    inside: bool  # is the keypoint in the box?
    distance: float  # from it to the box's centre, in pixels
    area: float  # of the box, as a fraction of the photo


def match_keypoints(
    example: Example, size: tuple[int, int], phrases: Sequence[Phrase], boxes: Sequence[list[float]]
) -> list[KeypointMatch]:
    """For each phrase whose part has a keypoint. Of two, such as the eyes, either will do."""
    matches = []
    for phrase, box in zip(phrases, boxes, strict=True):
        points = example.keypoints.get(phrase.part)
        if phrase.part not in KEYPOINT_PARTS or not points:
            continue
        x0, y0, x1, y1 = in_pixels(box, size)
        centre = (x0 + x1) / 2, (y0 + y1) / 2
        inside = any(x0 <= x <= x1 and y0 <= y <= y1 for x, y in points)
        distance = min(math.dist(point, centre) for point in points)
        area = (box[2] - box[0]) * (box[3] - box[1])
        matches.append(KeypointMatch(phrase.part, inside, distance, area))
    return matches


def keypoint_samples(prefix: str, matches: Sequence[KeypointMatch]) -> dict[str, Sequence[float]]:
    """For each metric, the values whose mean it is."""
    samples: dict[str, Sequence[float]] = {}
    for part in KEYPOINT_PARTS:
        if own := [match for match in matches if match.part == part]:
            samples[f"{prefix}/{part}_inside"] = [match.inside for match in own]
            samples[f"{prefix}/{part}_distance"] = [match.distance for match in own]
            samples[f"{prefix}/{part}_area"] = [match.area for match in own]
            samples[f"{prefix}/{part}_boxes"] = [len(own)]
    return samples
