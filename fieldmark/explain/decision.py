"""The decision that is explained, by the run or by a user's classifier, and each box's effect on it."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import torch
from PIL import Image

from fieldmark.encoders.vision.scene import Scene
from fieldmark.encoders.vision.scene_encoder import SceneEncoder
from fieldmark.explain.settings import ExplanationNetworks
from fieldmark.photos.classifiers import photo_features
from fieldmark.photos.own_classifier import TINY, OwnClassifier, Probabilities, log_odds_of
from fieldmark.regions.account import Account
from fieldmark.regions.hiding import GREY
from fieldmark.regions.predictor import RegionPredictor

Box = Sequence[float]  # in fractions of the photo
Cover = Callable[[Image.Image], Image.Image]  # what takes the place of a hidden part of a photo

SMOOTHING = 0.005  # of a share of the regions' vote, whose log-odds are infinite where it is unanimous
LEAST_EFFECT = 0.05  # in log-odds; it keeps every share above 0 and below 1


class Decision(NamedTuple):
    name: str
    probability: float
    label: int  # the run's class of that name; if it has none, the run's own decision
    shares: np.ndarray  # (the run's classes,): what the priors take the photo for
    runner_up: int
    voters: list[tuple[int, float]]  # each training photo's number and weight, the heaviest first
    by_vote: bool = False  # whether those voters made it
    account: Account | None = None  # where regions made it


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
        self.classes = own.head.classes
        self.classifier, self.own = OwnClassifier(probabilities, self.classes), own

    def decide(self, scene: Scene, image: Callable[[], Image.Image]) -> Decision:
        own, (found,) = self.own.decide(scene, image), self.classifier([image()])
        shares = np.zeros(len(self.classes), np.float32)
        for name, probability in found.items():
            if name in self.classes:
                shares[self.classes.index(name)] = (
                    max(probability, TINY) if self.classifier.is_multi_label else probability
                )
        name = max(found, key=found.__getitem__)
        if name not in self.classes:
            return own._replace(name=name, probability=found[name], by_vote=False)
        label = self.classes.index(name)
        runner_up = _other(shares if np.count_nonzero(shares) > 1 else own.shares, label)
        return Decision(name, found[name], label, shares / shares.sum(), runner_up, own.voters)

    def log_odds(self, decision: Decision, scene: Scene, images: Sequence[Image.Image] | None) -> np.ndarray:
        if images is None:
            return log_odds_of(np.array([decision.probability]))
        return self.classifier.log_odds(decision.name, images)


class RegionClassifier:
    """A decision that regions have made, or a user's classifier. `classes` are those that the words know."""

    def __init__(
        self, regions: RegionPredictor, account: Account, classes: Sequence[str], own: OwnClassifier | None = None
    ) -> None:
        self.regions, self.account, self.classes, self.own = regions, account, classes, own

    def decide(self, scene: Scene, image: Callable[[], Image.Image]) -> Decision:
        account = self.account
        shares = np.array([account.shares.get(name, 0.0) for name in self.classes], np.float32) + TINY
        label = self.classes.index(account.name) if account.name in self.classes else int(shares.argmax())
        runner_up = (
            self.classes.index(account.runner_up) if account.runner_up in self.classes else _other(shares, label)
        )
        return Decision(account.name, account.probability, label, shares / shares.sum(), runner_up, [], account=account)

    def log_odds(self, decision: Decision, scene: Scene, images: Sequence[Image.Image] | None) -> np.ndarray:
        if self.own:
            return (
                log_odds_of(np.array([decision.probability]))
                if images is None
                else self.own.log_odds(decision.name, images)
            )
        shares = np.array([decision.probability])
        if images is not None:
            shares = self.regions.vote(self.regions.look(images)).shares[:, self.regions.classes.index(decision.name)]
        return np.log((shares + SMOOTHING) / (1 - shares + SMOOTHING))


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
