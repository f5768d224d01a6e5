"""The audit of many labels: how well it ranks and counts wrong ones, beside cleanlab, and how its time grows."""

import csv
import time
from unittest.mock import patch

import numpy as np
from cleanlab.count import num_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

import fieldmark
from benchmarks.faq import encoder, vectors
from benchmarks.faq_data import intents
from benchmarks.tables import DATA, SEEDS, print_table, spread
from fieldmark.evidence import neighbours
from fieldmark.evidence.neighbours import unit
from fieldmark.faq.evaluation import labels_of
from fieldmark.faq.tables import read_entries

CHANGED = 0.1
SIZES = 5_000, 50_000


def numbered(labels) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def intent_set(name: str) -> tuple[np.ndarray, np.ndarray]:
    rows = read_entries(intents(name, "train"))
    return vectors(rows), numbered(labels_of(rows))


def changed(x: np.ndarray, y: np.ndarray, seed: int, to_likest: bool = False) -> np.ndarray:
    rng, count = np.random.default_rng(seed), y.max() + 1
    means = unit(np.stack([(x[y == label] - x.mean(axis=0)).mean(axis=0) for label in range(count)]))
    likest = (means @ means.T - 2 * np.eye(count)).argmax(axis=1)
    others = likest[y] if to_likest else (y + rng.integers(1, count, len(y))) % count
    return np.where(rng.permutation(len(y)) < CHANGED * len(y), others, y)


def figures(x: np.ndarray, y: np.ndarray, given: np.ndarray) -> list[float]:
    """cleanlab gets the better of its two scores."""
    wrong, ours = given != y, fieldmark.audit_vectors(x, given)
    chances = cross_val_predict(LogisticRegression(C=10, max_iter=300), x, given, method="predict_proba")
    theirs = [-get_label_quality_scores(given, chances, method=way) for way in ("self_confidence", "normalized_margin")]
    precisions = [average_precision_score(wrong, own) if wrong.any() else 0.0 for own in (ours.suspicion, *theirs)]
    return [wrong.sum(), ours.expected_wrong, num_label_issues(given, chances), precisions[0], max(precisions[1:])]


def accuracy() -> None:
    with (DATA / "messages/noisy_news.csv").open(encoding="utf-8", newline="") as file:
        texts, crowd, original = zip(*list(csv.reader(file))[1:], strict=True)
    news, banking = (unit(encoder().cached(texts).features[:, 0]), numbered(original)), intent_set("banking77")
    cases = {
        "News, labelled by a crowd": (*news, [numbered(crowd)]),
        "… with its original labels": (*news, [news[1]]),
        "BANKING77, 10% changed to any label": (*banking, [changed(*banking, seed) for seed in SEEDS]),
        "… to the most similar label": (*banking, [changed(*banking, seed, to_likest=True) for seed in SEEDS]),
        "… as published": (*banking, [banking[1]]),
    }
    for name in ("sofmattress", "curekart"):
        x, y = intent_set(name)
        cases[f"{name}, as published"] = x, y, [y]
    table = []
    for name, (x, y, draws) in cases.items():
        columns = list(zip(*(figures(x, y, given) for given in draws), strict=True))
        counts = (spread(map(float, column), 0) for column in columns[:3])
        table.append([f"{name} ({len(y):,})", *counts, *(spread(own) if any(own) else "" for own in columns[3:])])
    print_table("Wrong labels", ["", "Wrong", "Counted", "… by cleanlab", "Average precision", "… of cleanlab"], table)


def scaling() -> None:
    """Each row is a blend of two of BANKING77's rows of one intent, so that there can be any number."""
    (x, y), rng, table = intent_set("banking77"), np.random.default_rng(0), []
    members = [np.flatnonzero(y == label) for label in range(y.max() + 1)]
    for size in SIZES:
        first = rng.integers(len(y), size=size)
        blends = x[first] + 0.7 * x[[rng.choice(members[label]) for label in y[first]]]
        given = changed(blends, y[first], 0)
        started = time.perf_counter()
        suspicion = fieldmark.audit_vectors(blends, given).suspicion
        seconds = time.perf_counter() - started
        table.append([f"{size:,}", f"{seconds:.1f}", f"{average_precision_score(given != y[first], suspicion):.3f}"])
    given = changed(x, y, 0, to_likest=True)
    for name, probes in {"BANKING77, as above": neighbours.PROBES, "… comparing all rows": len(y)}.items():
        with patch.object(neighbours, "PROBES", probes):
            suspicion = fieldmark.audit_vectors(x, given).suspicion
        table.append([name, "", f"{average_precision_score(given != y, suspicion):.3f}"])
    print_table("The audit's time", ["Rows", "Seconds", "Average precision"], table)


def main() -> None:
    accuracy()
    scaling()
