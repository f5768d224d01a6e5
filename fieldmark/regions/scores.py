"""How the vote of regions did on photos that it had not seen, beside a baseline and a control."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fieldmark.evidence.core import Rows
from fieldmark.regions.predictor import RegionPredictor, Voted
from fieldmark.regions.rows import PhotoRow
from fieldmark.regions.training import Trained

HEAVIEST = 3  # regions, whose shares of the vote and of the photo are measured
SHUFFLES = 10  # of the control; a few photos vote on many, so one shuffle can be lucky


class Outcomes(NamedTuple):
    split: str  # "dev" for the cross-validation
    photos: Rows[PhotoRow]
    voted: Voted
    decided: list[str | None]
    metrics: dict[str, float]

    @property
    def rows(self) -> Sequence[PhotoRow]:
        return self.photos.rows

    @property
    def right(self) -> np.ndarray:
        return np.array([row.label == name for row, name in zip(self.rows, self.decided, strict=True)])


def cross_validated(trained: Trained) -> Outcomes:
    model, (ballots, weights, linear) = trained.predictor, trained.held_out
    voted = Voted(ballots, weights, ballots.shares(model.voters.labels, weights, len(model.classes)))
    outcomes = _outcomes("dev", model, model.evidence, voted)
    outcomes.metrics["dev/linear/class_accuracy"] = float(np.mean(linear == model.voters.labels))
    return outcomes


def tested(model: RegionPredictor, photos: Rows[PhotoRow]) -> Outcomes:
    return _outcomes("test", model, photos, model.vote(model.metrics.from_vectors(photos.vectors)))


def _outcomes(split: str, model: RegionPredictor, photos: Rows[PhotoRow], voted: Voted) -> Outcomes:
    ballots, weights, _ = voted
    rng = np.random.default_rng(0)
    shuffled = (
        ballots.shares(rng.permutation(model.voters.labels), weights, len(model.classes)) for _ in range(SHUFFLES)
    )
    controls = [model.decided(voted._replace(shares=shares)) for shares in shuffled]
    heaviest, decided = np.argsort(-weights, axis=1)[:, :HEAVIEST], model.decided(voted)
    metrics = {
        "class_accuracy": np.mean(photos.labels == np.array(decided, object)),
        "shuffled/class_accuracy": np.mean(photos.labels == np.array(controls, object)),
        "heaviest/vote": np.take_along_axis(weights, heaviest, axis=1).sum(axis=1).mean(),
        "heaviest/area": np.take_along_axis(ballots.sizes, heaviest, axis=1).sum(axis=1).mean()
        / model.photos.grids.shape[1],
    }
    return Outcomes(split, photos, voted, decided, {f"{split}/{name}": float(own) for name, own in metrics.items()})
