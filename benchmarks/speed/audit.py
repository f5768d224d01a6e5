"""`audit` beside cleanlab, given the same features, with 10% of the training labels flipped."""

from statistics import mean

import numpy as np
from cleanlab.classification import CleanLearning
from cleanlab.count import estimate_cv_predicted_probabilities
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from benchmarks.audit import training_split
from benchmarks.speed.race import race, summary
from benchmarks.tables import SEEDS, print_table
from fieldmark.qa.audit import project, suspicions
from fieldmark.qa.pairs import Pair
from fieldmark.qa.splits import flip_labels


def labels_of(pairs: list[Pair]) -> np.ndarray:
    return np.array([pair.label for pair in pairs])


def compare(experiment: str) -> list[list[str]]:
    clean, encoded = training_split(experiment)
    x = project(encoded)
    features = np.column_stack([x, logit := encoded.logit.numpy()])

    def defaults(pairs: list[Pair]) -> np.ndarray:
        return 1 - CleanLearning(seed=0).find_label_issues(features, labels_of(pairs))["label_quality"].to_numpy()

    def fastest(pairs: list[Pair]) -> np.ndarray:
        labels, classifier = labels_of(pairs), LogisticRegression(C=0.01)
        probabilities = estimate_cv_predicted_probabilities(features, labels, classifier, cv_n_folds=2, seed=0)
        return 1 - get_label_quality_scores(labels, probabilities)

    contenders = {
        "`audit`": lambda pairs: suspicions(pairs, x, logit),
        "cleanlab, defaults": defaults,
        "… two folds, scores only": fastest,
    }
    heats = [flip_labels(clean, 0.1, seed) for seed in SEEDS]
    race(contenders, heats[:1])
    laps, flipped = race(contenders, heats), [labels_of(noisy) != labels_of(clean) for noisy in heats]
    return [
        [
            f"`{experiment}`",
            name,
            summary(own.seconds, ".3f"),
            own.over(laps["`audit`"]),
            f"{mean(map(average_precision_score, flipped, own.results)):.3f}",
        ]
        for name, own in laps.items()
    ]


def main() -> None:
    rows = compare("qa/wikiqa_quick") + compare("qa/trecqa_quick")
    print_table("`audit`", ["", "", "Seconds", "Times as long", "Average precision"], rows)
