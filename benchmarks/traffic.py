"""A threshold from 100 real messages: HINT3's test files are cut into those and the rest, many times over."""

import numpy as np

import fieldmark
from benchmarks.faq import trained
from benchmarks.faq_data import intents
from benchmarks.tables import SEEDS, print_table, spread
from fieldmark.faq.asking import Asker
from fieldmark.faq.calibration import calibrate_on_traffic
from fieldmark.faq.evaluation import are_right, unseen
from fieldmark.faq.tables import read_entries
from fieldmark.io.errors import InputError

LABELLED, DRAWS, PRECISIONS = 100, 30, (0.8, 0.9)


def outcomes(calibration, scores: np.ndarray, right: np.ndarray, unanswerable: np.ndarray) -> dict[str, float]:
    seen = np.array([calibration.on_traffic(score) for score in scores])
    refused = seen < calibration.threshold
    found = {
        "handled rightly": np.where(refused, unanswerable, right).mean(),
        "right answers that are refused": refused[right].mean(),
    }
    for asked in PRECISIONS:
        try:
            precision = right[seen >= calibration.threshold_for(asked)].mean()
        except InputError:
            precision = np.nan
        found |= {f"precision, asking for {asked}": precision, f"… its distance from {asked}": abs(precision - asked)}
        found[f"… draws in which {asked} is refused"] = float(np.isnan(precision))
    return found


def main() -> None:
    columns = {}
    for name in ("sofmattress", "curekart"):
        for seed in SEEDS:
            model, test = fieldmark.load(trained(name, seed).path).predictor, read_entries(intents(name, "test"))
            test = [entry for entry, is_new in zip(test, unseen(model.rows, test), strict=True) if is_new]
            best = [reading.requests[0] for reading in Asker(model).readings([entry.question for entry in test])]
            right = are_right([own.label for own in best], test)
            known = np.array([own.score for own in best]), right, np.array([e.label not in model.answers for e in test])
            columns.setdefault(f"{name}, rows alone", []).append(outcomes(model.calibration, *known))
            for draw in range(DRAWS):
                dev, rest = np.split(np.random.default_rng([seed, draw]).permutation(len(test)), [LABELLED])
                fitted = calibrate_on_traffic(model.calibration, *(own[dev] for own in known))
                columns.setdefault(f"{name}, data.dev", []).append(outcomes(fitted, *(own[rest] for own in known)))
    rows = [
        [kind, *(spread(float(own[kind]) for own in found if not np.isnan(own[kind])) for found in columns.values())]
        for kind in next(iter(columns.values()))[0]
    ]
    print_table("On the other messages", ["", *columns], rows)
