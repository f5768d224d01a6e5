import numpy as np
import pytest

import fieldmark


def clusters(labels, each, seed=0):
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(labels), each)
    return rng.normal(size=(labels, 32))[y] + 0.7 * rng.normal(size=(len(y), 32)), y, rng


@pytest.mark.parametrize(("labels", "wrong"), [(2, 12), (6, 0), (6, 24), (40, 5), (40, 120)])
def test_the_count_is_honest_and_the_wrong_rows_come_first(labels, wrong):
    x, y, rng = clusters(labels, 480 // labels)
    flipped, given = rng.choice(len(y), wrong, replace=False), y.copy()
    given[flipped] = (y[flipped] + rng.integers(1, labels, wrong)) % labels
    audit = fieldmark.audit_vectors(x, given)
    assert audit.expected_wrong == pytest.approx(wrong, rel=0.15, abs=1.5)
    assert len(set(np.argsort(-audit.suspicion)[:wrong]) & set(flipped)) >= 0.95 * wrong
    assert (audit.suggested == y).mean() > 0.98


def test_overlapping_labels_and_near_duplicates_are_named():
    x, y, _ = clusters(4, 30)
    labels = np.array(["a", "b", "c", "d"])[y]
    labels[:30:2] = "z"
    x[119] = x[60] + 0.01
    audit = fieldmark.audit_vectors(x, labels.tolist())
    assert [overlap.labels for overlap in audit.overlaps] == [("a", "z")]
    assert audit.near_duplicates == [(60, 119)]


@pytest.mark.parametrize(
    ("vectors", "labels"),
    [(np.eye(3), [0, 1]), (np.eye(2) * np.nan, [0, 1]), (np.eye(2), ["a", None]), (np.eye(2), [1, 1]), ([], [])],
)
def test_bad_arrays(vectors, labels):
    with pytest.raises(fieldmark.InputError):
        fieldmark.audit_vectors(vectors, labels)
