"""An FAQ that can be asked at once: the encoder's own cosine as the metric, and the default calibration."""

from collections.abc import Sequence

import numpy as np

from datamodules.faq.entries import Entry, passages
from datamodules.io.defaults import defaults
from lightning_modules.backends.embedded import EncodesTexts
from lightning_modules.evidence.vote import Rule
from lightning_modules.faq.calibration import DEFAULT
from lightning_modules.faq.metric import Metric
from lightning_modules.faq.predictor import FAQPredictor, HeldOut, OutOfScope
from lightning_modules.faq.voters import Voters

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
