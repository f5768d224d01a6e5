"""An FAQ that can be asked at once: the encoder's own cosine as the metric, and the default calibration."""

from collections.abc import Sequence

import numpy as np

from fieldmark.encoders.text_features import EncodesTexts
from fieldmark.evidence.vote import Rule
from fieldmark.faq.calibration import DEFAULT
from fieldmark.faq.entries import Entry, passages
from fieldmark.faq.metric import Metric
from fieldmark.faq.predictor import FAQPredictor, HeldOut, OutOfScope
from fieldmark.faq.voters import Voters
from fieldmark.io.defaults import defaults

DEFAULTS = defaults("qa/faq", "model")


def untrained_predictor(entries: Sequence[Entry], encoder: EncodesTexts) -> FAQPredictor:
    features = encoder.cached([passage.text for passage in passages(entries)]).features
    metric = Metric.untrained(features[: len(entries)])
    keys = metric.keys(features)
    voters = Voters(entries, lambda _: keys, None, Rule(DEFAULTS["voters"], DEFAULTS["power"], probes=1))
    nothing = HeldOut(np.zeros(0, int), np.zeros((0, 1), int), np.zeros((0, 1)))
    return FAQPredictor(
        encoder.settings, encoder.cached, metric, voters, OutOfScope([], [], keys[:0]), DEFAULT, nothing
    )
