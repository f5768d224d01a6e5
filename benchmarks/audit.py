"""The audit's average precision at finding flipped labels, beside cleanlab on the same features."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from cleanlab.count import estimate_cv_predicted_probabilities
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from benchmarks.tables import SEEDS, print_table, spread
from fieldmark.encoders.frozen_pairs import cached_features
from fieldmark.encoders.pair_encoder import Encoded, pin_pair_encoder
from fieldmark.qa.audit import project, suspicions
from fieldmark.qa.pairs import Pair, read_pairs
from fieldmark.qa.splits import flip_labels, keep_questions
from fieldmark.runs.config.compose import compose

PEER_C = (0.001, 0.01, 1.0)  # cleanlab is credited with whichever of these classifiers does best on each draw


def miss_positives(pairs: list[Pair], seed: int) -> list[Pair]:
    """A tenth of the correct answers lose their label, and nothing else changes."""
    turned = iter(flip_labels([pair for pair in pairs if pair.label], 0.1, seed))
    return [next(turned) if pair.label else pair for pair in pairs]


NOISE: dict[str, Callable[..., list[Pair]]] = {
    "2% flipped": partial(flip_labels, rate=0.02),
    "10% flipped": partial(flip_labels, rate=0.1),
    "20% flipped": partial(flip_labels, rate=0.2),
    "10% of positives missed": miss_positives,
}


def cleanlab_suspicion(features: np.ndarray, labels: np.ndarray, c: float, seed: int) -> np.ndarray:
    classifier = LogisticRegression(C=c, max_iter=500)
    probabilities = estimate_cv_predicted_probabilities(features, labels, classifier, seed=seed)
    return 1 - get_label_quality_scores(labels, probabilities)


def precisions(clean: list[Pair], noisy: list[Pair], x: np.ndarray, logit: np.ndarray, seed: int) -> list[float]:
    labels = np.array([pair.label for pair in noisy])
    wrong = labels != np.array([pair.label for pair in clean])
    score = partial(average_precision_score, wrong)
    features = np.column_stack([x, logit])
    alone = [replace(pair, question_id=str(i)) for i, pair in enumerate(noisy)]
    doubts = suspicions(noisy, x, logit)
    return [
        score(doubts),
        score(suspicions(alone, x, logit)),
        max(score(cleanlab_suspicion(features, labels, c, seed)) for c in PEER_C),
        score(logit * (1 - 2 * labels)),
        wrong.mean(),
        float(doubts.sum()) / wrong.sum(),
    ]


def training_split(experiment: str) -> tuple[list[Pair], Encoded]:
    config = compose(experiment)
    pairs = keep_questions(read_pairs(config["data"]["train"]), config["data"]["keep"])
    return pairs, cached_features(pin_pair_encoder(config["model"]["encoder"]), pairs, torch.device("cpu"))


def main() -> None:
    for experiment in ("qa/wikiqa_quick", "qa/trecqa_quick"):
        clean, encoded = training_split(experiment)
        x, rows = project(encoded), []
        for name, noise in NOISE.items():
            draws = [precisions(clean, noise(clean, seed=seed), x, encoded.logit.numpy(), seed) for seed in SEEDS]
            rows.append([name, *map(spread, zip(*draws, strict=True))])
        columns = ["", "`audit`", "Without the other candidates", "cleanlab", "Zero-shot disagreement", "Chance"]
        columns.append("Count over flips")
        print_table(f"{experiment}, training split", columns, rows)
