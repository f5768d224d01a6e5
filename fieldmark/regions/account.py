"""How one photo was decided, region by region: by the vote, or by a user's classifier with each region hidden."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from fieldmark.io.errors import PhotoError
from fieldmark.photos.own_classifier import OwnClassifier
from fieldmark.regions.cells import region_sizes
from fieldmark.regions.hiding import under_grey
from fieldmark.regions.predictor import RegionPredictor, Voted
from fieldmark.regions.vote import Keyed, RegionBallots

HEAVIEST = 3  # regions whose farther neighbours name the runner-up, where the voters are unanimous
LEAST_EFFECT = 0.1  # in log-odds; a classifier on which all regions together have less is not explained by them


class Account(NamedTuple):
    """Arrays by cell are 0 where the photo has no such region.

    Attributes:
        name: The class. A user's classifier may name one that the model lacks.
        shares: Of each of the model's classes.
        weights: Each region's share of the vote, or of the effects on a user's classifier.
        votes: (cells, classes): each region's own vote.
        ballots: Of this photo alone.
        effects: How far a user's classifier's log-odds fall when each region is hidden. None if the vote decided.
    """

    name: str
    probability: float
    runner_up: str
    shares: dict[str, float]
    photo: Keyed
    weights: np.ndarray
    votes: np.ndarray
    ballots: RegionBallots
    effects: np.ndarray | None = None

    @property
    def grid(self) -> np.ndarray:
        return self.photo.grids[0]

    def against(self, other: str) -> np.ndarray:
        """How much each region speaks for the class and against `other`. By the vote, the sum is their gap."""
        if self.effects is not None:
            return self.weights
        own, others = (list(self.shares).index(name) for name in (self.name, other))
        return self.weights * (self.votes[:, own] - self.votes[:, others])


def by_vote(model: RegionPredictor, photo: Keyed, voted: Voted | None = None) -> Account:
    """`voted` takes the place of the model's own vote, as a cross-validation's does."""
    ballots, (weights,), (shares,) = voted or model.vote(photo)
    if not shares.any():
        raise PhotoError("No region of this photo has a say: each is in an ignored cell, or in one with no voters.")
    votes = np.zeros((len(weights), len(shares)))
    np.add.at(votes, (np.arange(len(weights))[:, None], model.voters.labels[ballots.rows[0]]), ballots.weights[0])
    first, second = np.argsort(-shares, kind="stable")[:2]
    if not shares[second]:
        second = _nearest_other(model, photo, weights, first)
    named = dict(zip(model.classes, shares.clip(max=1).tolist(), strict=True))
    name = model.classes[first]
    return Account(name, named[name], model.classes[second], named, photo, weights, votes, ballots)


def by_classifier(model: RegionPredictor, photo: Keyed, image: Image.Image, classifier: OwnClassifier) -> Account:
    """Each region costs a pass of the classifier. Ignored cells are hidden too, since the classifier sees them."""
    own, (found,) = by_vote(model, photo), classifier([image])
    name = max(found, key=found.__getitem__)
    shares = {each: found.get(each, 0.0) for each in model.classes}
    runner_up = max((each for each in shares if each != name), key=lambda each: (shares[each], own.shares[each]))

    cells = np.flatnonzero(region_sizes(photo.grids, len(model.cells))[0])
    odds = classifier.log_odds(name, [image, *(under_grey(image, own.grid == cell) for cell in cells)])
    effects = np.zeros(len(model.cells))
    effects[cells] = odds[0] - odds[1:]
    falls = effects.clip(min=0)
    weights = falls / falls.sum() if falls.sum() >= LEAST_EFFECT else 0 * falls
    return Account(name, found[name], runner_up, shares, photo, weights, own.votes, model.voters(photo), effects)


def _nearest_other(model: RegionPredictor, photo: Keyed, weights: np.ndarray, label: int) -> int:
    distances = np.zeros(len(model.classes))
    for cell in np.argsort(-weights)[:HEAVIEST]:
        nearest, labels = np.full(len(distances), 4.0), model.voters.labels[model.voters.members[cell]]
        np.minimum.at(nearest, labels, model.voters.squared_distances(cell, photo.keys[0, cell]))
        distances += weights[cell] * nearest
    distances[label] = np.inf
    return int(distances.argmin())
