"""From a vote to the chance that its answer is right, and to the threshold below which there is no answer.

Two things tell how far a vote can be trusted: the winner's share, and the distance to its nearest voter. They are
weighed against each other on answerable and unanswerable questions together. The sum is then scaled to a probability
on questions like the file's own, and the threshold is put where most of the expected traffic is handled rightly.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fieldmark.evidence.core import Leaders
from fieldmark.evidence.estimates import fit_logistic
from fieldmark.evidence.vote import SOFTENING, sigmoid
from fieldmark.io.errors import InputError

SIGNALS = 4
LEAD = 6.0  # the most log-odds for each unit of the log of the lead; a vote of 3 to 2 scores at most 0.92
MIN_QUESTIONS = 30  # held out and answerable; fewer cannot improve on the default
TRAFFIC_PRIOR = 0.1  # a weak prior on the weights for real messages, which may be far from the file's own
MIN_UNANSWERABLE = 10  # real messages, to move the threshold
NEARLY_BEST = 0.005  # thresholds whose accuracy is this close to the best cannot be told apart
CURVE_POINTS = 200
# The share of the real unanswerable questions that are near misses, as a left-out answer's are. The others are off the
# subject.
NEAR_MISSES = 0.5
REFUSED = 0.98  # the share of off-topic messages that a default threshold must refuse
HIGHEST = 0.99  # default threshold, so that a stored question is still answered
USUAL_SPREAD = 1.9  # the squared distance between two answers' questions, in the FAQs that the default was fitted to
NO_PRECISION = (
    f"Precision is not measured on a file with fewer than {MIN_QUESTIONS} rows to hold out.\n"
    "Train qa/faq with several questions for each answer or with data.dev, or set a threshold."
)


class OperatingPoint(NamedTuple):
    threshold: float
    coverage: float  # the share of the questions that get an answer
    precision: float  # the share of those answers that are right


class HeldOutSignals(NamedTuple):
    """The `signals` of questions that the model had not seen."""

    answerable: np.ndarray
    right: np.ndarray  # (answerable,)
    left_out: np.ndarray  # their whole answer was taken away
    off_topic: np.ndarray  # built-in ones
    out_of_scope: np.ndarray  # the user's own


@dataclass(frozen=True)
class Calibration:
    weights: list[float]  # of the `signals`
    threshold: float
    curve: list[OperatingPoint]  # on the expected traffic, from the lowest threshold up
    is_default: bool = False
    heeds_ties: bool = False
    threshold_on_rows: float = 0.5  # as the model's own rows chose it, on the scale of `scores`
    traffic: list[float] | None = None  # the slope and the shift that real messages gave the scores' log-odds

    def on_traffic(self, score: float) -> float:
        """One of `scores` as a user sees it, on the scale of `threshold` and `curve`."""
        return float(sigmoid(_log_odds(np.array([score])) @ self.traffic)[0]) if self.traffic and score else score

    def scores(self, signals: np.ndarray) -> np.ndarray:
        return _scores(signals, np.array(self.weights)) if self.heeds_ties else sigmoid(signals[:, :3] @ self.weights)

    def seen(self, signals: np.ndarray) -> np.ndarray:
        return np.array([self.on_traffic(score) for score in self.scores(signals).tolist()])

    def threshold_for(self, precision: float) -> float:
        """The lowest threshold at which this share of the answers were right."""
        if self.is_default:
            raise InputError(NO_PRECISION)
        for point in self.curve:
            if point.precision >= precision:
                return point.threshold
        best = np.floor(100 * max(point.precision for point in self.curve)) / 100
        raise InputError(f"No threshold gave a precision of {precision} on held-out questions. Ask for {best} or less.")


# For a file with one row an answer. `python -m benchmarks faq_default` fits it, on five FAQs.
DEFAULT = Calibration(weights=[0.69, -2.06, 1.38], threshold=0.65, curve=[], is_default=True, heeds_ties=True)


def default_for(keys: np.ndarray, labels: np.ndarray, off_topic: np.ndarray) -> Calibration:
    """The default, with distances measured against the FAQ's own spread where that is narrow.

    It is narrow where the encoder finds all the rows alike, as an English one does in another language.
    Among few answers even a far question wins most of the vote, so the threshold also refuses nearly all of the
    `off_topic` signals.
    """
    keys = keys[np.unique(labels, return_index=True)[1][:200]]
    squared = (2 - 2 * keys @ keys.T)[np.triu_indices(len(keys), 1)]
    spread = (squared.sum() + USUAL_SPREAD) / (len(squared) + 1)  # two or three rows may be alike by chance
    share, distance, shift = DEFAULT.weights
    shift -= distance * float(np.log(min(spread / USUAL_SPREAD, 1)))
    scaled = replace(DEFAULT, weights=[share, distance, shift])
    least = float(np.quantile(scaled.scores(off_topic), REFUSED)) + 1e-3 if len(off_topic) else 0
    threshold = min(max(DEFAULT.threshold, least), HIGHEST)
    return replace(scaled, threshold=threshold, threshold_on_rows=threshold)


def signals(leaders: Leaders) -> np.ndarray:
    """(answers, SIGNALS). The first three are weighed: the log-odds of the winner's share, the log of its nearest
    voter's squared distance, and 1. The last is the log of the winner's weight over the runner-up's.
    """
    share = leaders.share.clip(0.01, 0.99)
    distance = np.log(leaders.distance**2 + SOFTENING)
    lead = np.log(leaders.share / leaders.runner_up_share.clip(min=1e-9))
    return np.stack([np.log(share / (1 - share)), distance, np.ones_like(share), lead], axis=1)


def _scores(signals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """However near its voters are, a close vote is not sure: a tie scores at most a half."""
    return sigmoid(np.minimum(signals[:, :3] @ weights, LEAD * signals[:, 3]))


def calibrate(trials: HeldOutSignals, unanswerable_share: float, weights: np.ndarray | None = None) -> Calibration:
    """It needs `MIN_QUESTIONS` answerable ones. `unanswerable_share` of the traffic is expected to have no answer.

    Given `weights` are only scaled.
    """
    answerable, right, left_out, off_topic, own = trials
    parts = answerable, left_out, off_topic, own
    traffic, sizes = np.concatenate(parts), np.array([len(part) for part in parts])
    is_right = np.concatenate([right, np.zeros(sizes[1:].sum(), bool)])
    # The user's own out-of-scope rows are the real thing, and outweigh the stand-ins as soon as there are enough.
    trust = len(own) / (len(own) + MIN_QUESTIONS)

    def masses(share: float, near_misses: float) -> np.ndarray:
        """Each question's share of the traffic."""
        unanswerable = np.array([(1 - trust) * near_misses, (1 - trust) * (1 - near_misses), trust])
        return np.repeat(np.append(1 - share, share * unanswerable) / sizes.clip(min=1), sizes)

    mass = masses(unanswerable_share, NEAR_MISSES if len(left_out) else 0)
    # The precision that is promised holds even if half of the traffic is near misses.
    hardest = masses(max(unanswerable_share, 0.5), 1 if len(left_out) else 0)
    if weights is None:
        weights = fit_logistic(traffic[:, :3], is_right, mass * len(traffic), np.array(DEFAULT.weights))
        if weights[0] < 0:  # a vote among few answers is nearly always unanimous, and that is no sign of error
            weights = np.append(0, fit_logistic(traffic[:, 1:3], is_right, mass * len(traffic), weights[1:]))
    like_the_file = np.concatenate([answerable, own])[:, :3]
    logits = np.stack([like_the_file @ weights, like_the_file[:, -1]], axis=1)
    outcomes = np.concatenate([right, np.zeros(len(own), bool)])
    slope, shift = fit_logistic(logits, outcomes, np.ones(len(logits)), np.array([1.0, 1.0]))
    weights = max(slope, 0.1) * weights + [0, 0, shift]  # a slope of 0 would leave nothing to put a threshold on

    scores = _scores(traffic, weights)
    thresholds = np.unique(np.append(0, np.quantile(scores, np.arange(1, CURVE_POINTS) / CURVE_POINTS, method="lower")))
    answered = scores >= thresholds[:, None]  # (thresholds, questions)
    accuracy = answered @ (mass * is_right) + ~answered @ (mass * (np.arange(len(mass)) >= len(answerable)))
    nearly_best = thresholds[accuracy >= accuracy.max() - NEARLY_BEST]
    coverage, correct = answered @ hardest, answered @ (hardest * is_right)
    curve = np.stack([thresholds, coverage, correct / coverage.clip(min=1e-12)], axis=1)
    points = [OperatingPoint(*point) for point in curve.tolist()]
    threshold = float(np.median(nearly_best))
    return Calibration(weights.tolist(), threshold, points, heeds_ties=True, threshold_on_rows=threshold)


def calibrate_labels(signals: np.ndarray, right: np.ndarray) -> Calibration:
    """For a vote for each label, from the held-out rows' votes. A label is given if it is more likely than not."""
    weights = fit_logistic(signals[:, :3], right, np.ones(len(right)), np.array([1.0, 0.0, 0.0]))
    return Calibration(weights.tolist(), 0.5, _expected_curve(sigmoid(signals[:, :3] @ weights)))


def calibrate_on_traffic(
    trained: Calibration, scores: np.ndarray, right: np.ndarray, unanswerable: np.ndarray
) -> Calibration:
    """From the `scores` of real messages, whether each was answered rightly, and whether it should get no answer.

    The threshold is where a right answer becomes likelier than that there is none. With few unanswerable messages
    that cannot be told, and the rows' own threshold stays.
    """
    x, ones = _log_odds(scores), np.ones(len(scores))
    to_right = fit_logistic(x, right, ones, np.array([1.0, 0.0]), TRAFFIC_PRIOR)
    to_right[0] = max(to_right[0], 0.1)
    fitted, chances = replace(trained, traffic=to_right.tolist(), is_default=False), sigmoid(x @ to_right)
    threshold = fitted.on_traffic(trained.threshold_on_rows)
    if unanswerable.sum() >= MIN_UNANSWERABLE:
        order = np.argsort(-chances)
        gains = chances - sigmoid(x @ fit_logistic(x, unanswerable, ones, np.array([-1.0, 0.0]), TRAFFIC_PRIOR))
        threshold = float(chances[order][gains[order].cumsum().argmax()])
    return replace(fitted, threshold=threshold, curve=_expected_curve(chances))


def _expected_curve(chances: np.ndarray) -> list[OperatingPoint]:
    """Precision is the answers' mean chance of being right. Among a few dozen, their count would be much noisier."""
    chances = np.sort(chances)[::-1]
    counts = np.unique(np.linspace(1, len(chances), CURVE_POINTS).astype(int))[::-1]
    return [OperatingPoint(float(chances[n - 1]), n / len(chances), float(chances[:n].mean())) for n in counts.tolist()]


def _log_odds(scores: np.ndarray) -> np.ndarray:
    """(scores, 2), with a column of ones."""
    scores = scores.clip(1e-3, 1 - 1e-6)
    return np.stack([np.log(scores / (1 - scores)), np.ones_like(scores)], axis=1)
