"""The decision that is explained, by the run or by a user's classifier, and each box's effect on it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from PIL import Image

from fieldmark.encoders.vision.scene import Scene
from fieldmark.encoders.vision.scene_encoder import SceneEncoder
from fieldmark.explain.settings import ExplanationNetworks
from fieldmark.io.errors import InputError
from fieldmark.io.labelled_photos import class_named
from fieldmark.photos.classifiers import photo_features

# For each photo, a row with a probability for each of the run's classes, or a mapping from names to probabilities.
Probabilities = Callable[[list[Image.Image]], Any]
Box = Sequence[float]  # in fractions of the photo
Cover = Callable[[Image.Image], Image.Image]  # what takes the place of a hidden part of a photo

TINY = 1e-30  # stands for a probability of 0
GREY = (124, 116, 104)  # ImageNet's mean colour
LEAST_EFFECT = 0.05  # in log-odds; it keeps every share above 0 and below 1


class Decision(NamedTuple):
    name: str
    probability: float
    label: int  # the run's class of that name; if it has none, the run's own decision
    shares: np.ndarray  # (the run's classes,): what the priors take the photo for
    runner_up: int
    voters: list[tuple[int, float]]  # each training photo's number and weight, the heaviest first
    by_vote: bool = False  # whether those voters made it


def known_class(classes: Sequence[str], label: int) -> Decision:
    """A training photo's true class, whatever the classifier says."""
    shares = np.eye(len(classes), dtype=np.float32)[label]
    return Decision(classes[label], 1.0, label, shares, _other(shares, label), [])


class Classifier(Protocol):
    def decide(self, scene: Scene, image: Callable[[], Image.Image]) -> Decision: ...

    def log_odds(self, decision: Decision, scene: Scene, images: Sequence[Image.Image] | None) -> np.ndarray:
        """Of the decision's class in altered copies of the scene's photo, or with None in that photo itself."""


class RunClassifier:
    """The run's own classifier: the vote, or the linear head where `voters` is 0."""

    def __init__(self, networks: ExplanationNetworks, encoder: SceneEncoder) -> None:
        self.vote, self.encoder = networks.vote, encoder
        self.head = networks.vote or networks.classifier

    def decide(self, scene: Scene, image: Callable[[], Image.Image]) -> Decision:
        features = photo_features(scene)[None]
        shares = self.head(features)[0].softmax(dim=0).cpu().numpy()
        label, voters = int(shares.argmax()), []
        if self.vote:
            label, rows, weights = (column[0].tolist() for column in self.vote.decide(features))
            voters = list(zip(rows, weights, strict=True))
        name, runner_up = self.head.classes[label], _other(shares, label)
        return Decision(name, float(shares[label]), label, shares, runner_up, voters, by_vote=bool(voters))

    def log_odds(self, decision: Decision, scene: Scene, images: Sequence[Image.Image] | None) -> np.ndarray:
        scenes = [scene] if images is None else self.encoder.encode_again(scene, images)
        logits = self.head(torch.stack([photo_features(each) for each in scenes]))
        return _log_odds(logits.cpu().numpy(), decision.label)


class UserClassifier:
    """A user's function. Its classes are matched with the run's by name, and the run's voters only illustrate it."""

    def __init__(self, probabilities: Probabilities, own: RunClassifier) -> None:
        self.probabilities, self.own = probabilities, own
        self.classes = own.head.classes
        self.is_multi_label = getattr(probabilities, "is_multi_label", False)

    def decide(self, scene: Scene, image: Callable[[], Image.Image]) -> Decision:
        own, (found,) = self.own.decide(scene, image), self._call([image()])
        shares = np.zeros(len(self.classes), np.float32)
        for name, probability in found.items():
            if name in self.classes:
                shares[self.classes.index(name)] = max(probability, TINY) if self.is_multi_label else probability
        name = max(found, key=found.__getitem__)
        if name not in self.classes:
            return own._replace(name=name, probability=found[name], by_vote=False)
        label = self.classes.index(name)
        runner_up = _other(shares if np.count_nonzero(shares) > 1 else own.shares, label)
        return Decision(name, found[name], label, shares / shares.sum(), runner_up, own.voters)

    def log_odds(self, decision: Decision, scene: Scene, images: Sequence[Image.Image] | None) -> np.ndarray:
        if images is None:
            own = np.array([decision.probability])
        else:
            own = np.array([found.get(decision.name, 0.0) for found in self._call(list(images))])
        return np.log(own.clip(min=TINY)) - np.log((1 - own).clip(min=np.finfo(np.float32).eps))

    def _call(self, images: list[Image.Image]) -> list[dict[str, float]]:
        """Each photo's probabilities, under the run's own name for each class that it has."""
        output = self.probabilities(images)
        rows = output.tolist() if hasattr(output, "tolist") else output
        if not isinstance(rows, Sequence) or len(rows) != len(images):
            raise InputError("A classifier takes a list of photos, and gives one row of probabilities for each.")
        return [self._named(row) for row in rows]

    def _named(self, row: Any) -> dict[str, float]:
        try:
            names = list(map(str, row)) if isinstance(row, Mapping) else self.classes
            values = np.array([float(value) for value in (row.values() if isinstance(row, Mapping) else row)])
        except (TypeError, ValueError):
            raise InputError("A classifier's row is a list of probabilities, or a dict of them by class.") from None
        if len(values) != len(names):
            raise InputError(
                f"The classifier gave {len(values)} probabilities, and the run has {len(names)} classes.\n"
                "Give them in the order of `model.classes`, or as a dict by class."
            )
        if not ((values >= 0).all() and (self.is_multi_label or 0 < values.sum() < 1.01)):
            raise InputError("The classifier must give probabilities, which sum to 1. Apply a softmax to logits.")
        found: dict[str, float] = {}
        known = _known_as(frozenset(names), tuple(self.classes))
        for name, value in zip(map(known.__getitem__, names), values.tolist(), strict=True):
            found[name] = (max if self.is_multi_label else sum)([found.get(name, 0.0), value])
        return found


@lru_cache(maxsize=1)
def _known_as(names: frozenset[str], classes: tuple[str, ...]) -> dict[str, str]:
    """The run's class for each name, where it has one. ImageNet's labels list synonyms: `albatross, mollymawk`."""

    def known(name: str) -> str:
        meant = (class_named(spelling, classes) for spelling in (name, *name.split(",")))
        return next(filter(None, meant), name.partition(",")[0])

    return {name: known(name) for name in names}


def _other(shares: np.ndarray, label: int) -> int:
    """The likeliest class but this one."""
    return int(np.where(np.arange(len(shares)) == label, -1, shares).argmax())


def _log_odds(logits: np.ndarray, label: int) -> np.ndarray:
    return logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)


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
    """The effects of boxes on one photo's decision. Each costs a pass of the classifier, so it is remembered."""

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
