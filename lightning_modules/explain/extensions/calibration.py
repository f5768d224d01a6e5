"""The settings of selection that are chosen on dev photos."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

import numpy as np

from datamodules.explain.chunker import AttributeClaim, Phrases
from lightning_modules.explain.analysis import PhotoAnalysis
from lightning_modules.explain.evaluation.judge import Judge, is_right
from lightning_modules.explain.extensions.denial import phrase_to_deny
from lightning_modules.explain.extensions.verification import UNREVISED, Fusion, fit_fusion
from lightning_modules.explain.paper.reward import SentenceClassifier
from lightning_modules.explain.selection import Selector
from lightning_modules.explain.settings import SelectionMethod

FLUENCIES = (-5.0, -8.0, -11.0, -14.0, -18.0)  # the paper's first
SPECIFICITIES = (0.0, 0.02, 0.04, 0.06, 0.08, 0.11, 0.15, 0.2, 0.3, 0.5)
DENIAL_THRESHOLDS = (0.3, 0.2, 0.15, 0.1, 0.07, 0.05)
CS_TOLERANCE = 0.005  # a stricter fluency threshold is preferred, unless it costs more CS than this
LEAD_OVER_BASELINE = 0.01  # in identifying the class, since dev is small
LEAD_WHEN_REWRITING = 0.05  # rewriting makes a sentence specific at less cost
DENIAL_PRECISION = 0.95  # on dev, where the threshold is chosen; new photos give a little less

DevPhotos = Sequence[tuple[PhotoAnalysis, Judge]]


def choose_fluency(selector: Selector, method: SelectionMethod, dev: DevPhotos) -> float:
    """Mending would hide what the threshold does to the sentences that are kept, so it is left out here."""
    unmended: SelectionMethod = method if method in ("critic", "grounder") else "claims"

    def strict_cs(threshold: float) -> float:
        trial = replace(selector, fluency=threshold)
        verdicts = (judge.strict(trial.choose(unmended, photo).phrases) for photo, judge in dev)
        return mean(map(is_right, verdicts))

    scores = {threshold: strict_cs(threshold) for threshold in FLUENCIES}
    good_enough = max(scores.values()) - CS_TOLERANCE
    return next(threshold for threshold, score in scores.items() if score >= good_enough)


def choose_specificity(
    selector: Selector, method: SelectionMethod, dev: DevPhotos, reward_model: SentenceClassifier
) -> float:
    """The least weight at which sentences give their class away more often than the most fluent ones do."""

    def identified(trial: Selector, chosen_by: SelectionMethod) -> float:
        guesses = reward_model.classify([trial.choose(chosen_by, photo).text for photo, _ in dev])
        return mean(guess == photo.decision.label for guess, (photo, _) in zip(guesses, dev, strict=True))

    target = min(1, identified(selector, "fluent") + (LEAD_WHEN_REWRITING if selector.rewrites else LEAD_OVER_BASELINE))
    weighted: SelectionMethod = "claims" if method == "claims" else "mended"
    reached = {}
    for weight in SPECIFICITIES:
        reached[weight] = identified(replace(selector, specificity=weight), weighted)
        if reached[weight] >= target:
            return weight
    return max(reached, key=reached.__getitem__) if selector.rewrites else SPECIFICITIES[-1]


def choose_fusion(dev: DevPhotos, claims: Sequence[AttributeClaim]) -> Fusion:
    asked = [(photo.claim_probabilities, photo.colour_odds, judge) for photo, judge in dev]
    if any(odds is None for _, odds, _ in asked):
        return UNREVISED
    probabilities, odds, judges = zip(*asked, strict=True)
    mentioned = [[claim in judge.mentioned for claim in claims] for judge in judges]
    return fit_fusion(np.array(probabilities), np.array(odds), np.array(mentioned))


def choose_denial(selector: Selector, dev: DevPhotos, others: Sequence[Sequence[Phrases]]) -> float:
    """The highest probability at which denied phrases are still almost never in the photo's captions.

    `others` has, for each dev photo, the phrases of each of the runner-up class's nearest photos.
    """
    for threshold in DENIAL_THRESHOLDS:
        right = []
        for (photo, judge), nearest in zip(dev, others, strict=True):
            probabilities, lexicon = selector.probabilities(photo), selector.form.lexicon
            denials = (phrase_to_deny(phrases, probabilities, lexicon, threshold) for phrases in nearest)
            if denied := next(filter(None, denials), None):
                right.append(judge.is_unmentioned(denied))
        if sum(right) >= DENIAL_PRECISION * len(right):
            return threshold
    return DENIAL_THRESHOLDS[-1]
