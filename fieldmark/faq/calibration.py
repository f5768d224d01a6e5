"""From a vote to the chance that its answer is right, and to the threshold below which there is no answer.

Two things tell how far a vote can be trusted: the winner's share, and the distance to its nearest voter. They are
weighed against each other on answerable and unanswerable questions together. The sum is then scaled to a probability
on questions like the file's own, and the threshold is put where most of the expected traffic is handled rightly.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fieldmark.evidence.core import Leaders
from fieldmark.evidence.vote import SOFTENING, sigmoid
from fieldmark.io.errors import InputError

MIN_QUESTIONS = 30  # held out and answerable; fewer cannot improve on the default
PRIOR = 1.0  # the precision of a Gaussian prior on each weight
NEARLY_BEST = 0.005  # thresholds whose accuracy is this close to the best cannot be told apart
CURVE_POINTS = 200
# A left-out answer's questions are near misses. Only so many of the real unanswerable questions are taken to be as
# hard; the others are off the subject, and any threshold refuses them.
NEAR_MISSES = 0.5


class OperatingPoint(NamedTuple):
    threshold: float
    coverage: float  # the share of the questions that get an answer
    precision: float  # the share of those answers that are right


class HeldOutSignals(NamedTuple):
    """The `signals` of questions that the model had not seen."""

    answerable: np.ndarray
    right: np.ndarray  # (answerable,)
    left_out: np.ndarray  # their whole answer was taken away
    out_of_scope: np.ndarray  # the user's own


@dataclass(frozen=True)
class Calibration:
    weights: list[float]  # of the `signals`
    threshold: float
    curve: list[OperatingPoint]  # on the expected traffic, from the lowest threshold up
    is_default: bool = False

    def scores(self, signals: np.ndarray) -> np.ndarray:
        return sigmoid(signals @ self.weights)

    def threshold_for(self, precision: float) -> float:
        """The lowest threshold at which this share of the answers were right."""
        for point in self.curve:
            if point.precision >= precision:
                return point.threshold
        best = np.floor(100 * max(point.precision for point in self.curve)) / 100
        raise InputError(f"No threshold gave a precision of {precision} on held-out questions. Ask for {best} or less.")


# For a file with one row an answer. `python -m benchmarks faq_default` fits it, on five FAQs.
DEFAULT = Calibration(
    weights=[0.69, -2.06, 1.38],
    threshold=0.65,
    curve=[
        OperatingPoint(0.0, 1.0, 0.42),
        OperatingPoint(0.4, 0.8, 0.52),
        OperatingPoint(0.57, 0.6, 0.66),
        OperatingPoint(0.67, 0.5, 0.75),
        OperatingPoint(0.78, 0.4, 0.84),
        OperatingPoint(0.9, 0.3, 0.91),
        OperatingPoint(0.97, 0.2, 0.96),
    ],
    is_default=True,
)


def signals(leaders: Leaders) -> np.ndarray:
    """(answers, 3): the log-odds of the winner's share, the log of its nearest voter's squared distance, and 1."""
    share = leaders.share.clip(0.01, 0.99)
    distance = np.log(leaders.distance**2 + SOFTENING)
    return np.stack([np.log(share / (1 - share)), distance, np.ones_like(share)], axis=1)


def calibrate(trials: HeldOutSignals, unanswerable_share: float, weights: np.ndarray | None = None) -> Calibration:
    """`unanswerable_share` of the traffic is expected to have no answer. Given `weights` are only scaled."""
    answerable, right, left_out, own = trials
    if len(answerable) < MIN_QUESTIONS:
        return DEFAULT
    # The user's own out-of-scope rows are the real thing, and outweigh left-out answers as soon as there are enough.
    trust = len(own) / (len(own) + MIN_QUESTIONS)
    parts = answerable, left_out, own
    shares = 1 - unanswerable_share, unanswerable_share * (1 - trust), unanswerable_share * trust
    traffic = np.concatenate(parts)
    sizes = np.array([len(part) for part in parts])
    mass = np.repeat(shares / sizes.clip(min=1), sizes)  # each question's share of the traffic
    is_right = np.concatenate([right, np.zeros(len(left_out) + len(own), bool)])
    worth_refusing = mass * np.repeat([0, NEAR_MISSES, 1], sizes)

    if weights is None:
        weights = fit_logistic(traffic, is_right, mass * len(traffic), np.array(DEFAULT.weights))
    like_the_file = np.concatenate([answerable, own])
    logits = np.stack([like_the_file @ weights, like_the_file[:, -1]], axis=1)
    outcomes = np.concatenate([right, np.zeros(len(own), bool)])
    slope, shift = fit_logistic(logits, outcomes, np.ones(len(logits)), np.array([1.0, 1.0]))
    weights = max(slope, 0.1) * weights + [0, 0, shift]  # a slope of 0 would leave nothing to put a threshold on

    scores = sigmoid(traffic @ weights)
    thresholds = np.unique(np.append(0, np.quantile(scores, np.arange(1, CURVE_POINTS) / CURVE_POINTS, method="lower")))
    answered = scores >= thresholds[:, None]  # (thresholds, questions)
    coverage, correct = answered @ mass, answered @ (mass * is_right)
    accuracy = correct + ~answered @ worth_refusing
    nearly_best = thresholds[accuracy >= accuracy.max() - NEARLY_BEST]
    curve = np.stack([thresholds, coverage, correct / coverage.clip(min=1e-12)], axis=1)
    return Calibration(
        weights.tolist(), float(np.median(nearly_best)), [OperatingPoint(*point) for point in curve.tolist()]
    )


def fit_logistic(x: np.ndarray, y: np.ndarray, counts: np.ndarray, prior_mean: np.ndarray) -> np.ndarray:
    """Logistic regression, where each row counts so many times. Each step minimises a bound, so none overshoots."""
    weights = prior_mean
    for _ in range(200):
        logits = np.abs(x @ weights).clip(min=1e-6)
        bound = counts * np.tanh(logits / 2) / (2 * logits)  # Jaakkola and Jordan's
        curvature = x.T @ (x * bound[:, None]) + PRIOR * np.eye(len(weights))
        weights = np.linalg.solve(curvature, x.T @ (counts * (y - 0.5)) + PRIOR * prior_mean)
    return weights
