"""A box's effect: how far the log-odds of the decided class fall when it is hidden."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from PIL import Image

from lightning_modules.backends.scene import Scene
from lightning_modules.explain.decision import Classifier, Decision

Box = Sequence[float]  # in fractions of the photo
Cover = Callable[[Image.Image], Image.Image]  # what takes the place of a hidden part of a photo

GREY = (124, 116, 104)  # ImageNet's mean colour
LEAST_EFFECT = 0.05  # in log-odds; it keeps every share above 0 and below 1


def flat_grey(part: Image.Image) -> Image.Image:
    return Image.new("RGB", part.size, GREY)


def hide(image: Image.Image, boxes: Sequence[Box], cover: Cover) -> Image.Image:
    hidden = image.copy()
    for box in boxes:
        x0, y0, x1, y1 = (edge * side for edge, side in zip(box, image.size * 2, strict=True))
        area = int(x0), int(y0), max(math.ceil(x1), int(x0) + 1), max(math.ceil(y1), int(y0) + 1)
        hidden.paste(cover(image.crop(area)), area)
    return hidden


def importances(effects: Sequence[float]) -> list[float]:
    """For each box, minus the log of the share of all their effects that the others have.

    It is small where several parts matter alike, and large for a part on which the decision hangs.
    """
    falls = [max(effect, 0) + LEAST_EFFECT for effect in effects]
    return [-math.log(1 - fall / (sum(falls) + LEAST_EFFECT)) for fall in falls]


class Effects:
    """Of one photo and decision. Each box costs one pass of the classifier, so its effect is remembered."""

    def __init__(
        self, classifier: Classifier, decision: Decision, scene: Scene, image: Callable[[], Image.Image]
    ) -> None:
        self.classifier, self.decision, self.scene, self.image = classifier, decision, scene, image
        self._known: dict[tuple[float, ...], float] = {}

    def of_each(self, boxes: Sequence[Box]) -> list[float]:
        if new := [box for box in dict.fromkeys(map(tuple, boxes)) if box not in self._known]:
            self._known.update(zip(new, self.of_groups([[box] for box in new], flat_grey), strict=True))
        return [self._known[tuple(box)] for box in boxes]

    def of_groups(self, groups: Sequence[Sequence[Box]], cover: Cover) -> list[float]:
        """The effect of hiding all of a group's boxes at once."""
        images = [hide(self.image(), boxes, cover) for boxes in groups]
        return (self._unhidden - self.classifier.log_odds(self.decision, self.scene, images)).tolist()

    @cached_property
    def _unhidden(self) -> float:
        return float(self.classifier.log_odds(self.decision, self.scene, None)[0])
