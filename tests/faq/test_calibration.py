import numpy as np
import pytest

from fieldmark.evidence.core import Leaders
from fieldmark.evidence.vote import sigmoid
from fieldmark.faq.calibration import DEFAULT, HeldOutSignals, calibrate, signals
from fieldmark.faq.measures import calibration_error
from fieldmark.io.errors import InputError

NONE = np.zeros((0, 4))


def questions(count, distance, seed):
    """Their signals, and whether each was answered rightly."""
    rng = np.random.default_rng(seed)
    share = rng.uniform(0.3, 1, count)
    found = signals(Leaders(None, share, distance * rng.lognormal(0, 0.25, count), None, (1 - share) / 5))
    return found, rng.random(count) < sigmoid(found @ [0.5, -2, -1, 0])


FAR = questions(100, 1.4, 3)[0]


def test_a_score_is_the_chance_of_being_right():
    fitted = calibrate(HeldOutSignals(*questions(2000, 0.5, 0), questions(2000, 0.9, 1)[0], FAR, NONE), 0.5)
    found, right = questions(4000, 0.5, 2)
    assert calibration_error(fitted.scores(found), right) < 0.03 < calibration_error(DEFAULT.scores(found), right)
    assert fitted.threshold_for(0.6) < fitted.threshold_for(0.85)
    with pytest.raises(InputError, match="Ask for"):
        fitted.threshold_for(1.001)


def test_the_threshold_follows_the_traffic_and_the_user_s_own_rows():
    answerable, left_out, near = questions(1000, 0.5, 0), questions(1000, 1.3, 1)[0], questions(300, 0.6, 2)[0]

    def answered(own, share):
        fitted = calibrate(HeldOutSignals(*answerable, left_out, FAR, own), share)
        return (fitted.scores(answerable[0]) >= fitted.threshold).mean()

    assert answered(NONE, 0.0) > answered(NONE, 0.8)
    assert answered(NONE, 0.5) > answered(near, 0.5) + 0.1
