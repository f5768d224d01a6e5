import numpy as np
import pytest

import fieldmark
from fieldmark.evidence import neighbours
from fieldmark.evidence.neighbours import nearest_others, unit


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


@pytest.mark.parametrize("labels", [2, 6, 20])
def test_slips_that_all_go_to_one_other_label_are_counted(labels):
    x, y, rng = clusters(labels, 40)
    given = np.where(rng.random(len(y)) < 0.1, (y + 1) % labels, y)
    assert fieldmark.audit_vectors(x, given).expected_wrong == pytest.approx((given != y).sum(), rel=0.2)


def test_mistakes_on_unclear_rows_are_counted_if_nearly_equal_rows_disagree():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=(1000, 32)), 2, axis=0) + 0.05 * rng.normal(size=(2000, 32))
    x[:, 0] *= 3
    y, unsure = x[:, 0] > 0, x[:, 0] + 0.8 * rng.normal(size=2000) > 0
    blind = np.repeat(unsure[::2], 2)  # as hard for the judges, but the labellers agree
    found, wrong = (fieldmark.audit_vectors(x, given).expected_wrong for given in (unsure, blind)), (y != unsure).sum()
    assert wrong / 2 < next(found) < 2 * wrong
    assert next(found) < wrong / 4


def test_a_large_file_reads_few_rows_and_finds_the_same_neighbours(monkeypatch):
    x = unit(clusters(100, 30)[0].astype(np.float32))
    exact, _ = nearest_others(x, 10)
    monkeypatch.setattr(neighbours, "CELL_ROWS", 32)
    found, cosines = nearest_others(x, 10)
    assert np.mean([len(set(ours) & set(theirs)) for ours, theirs in zip(found, exact, strict=True)]) > 9.8
    assert np.allclose(cosines, np.einsum("rd,rnd->rn", x, x[found]), atol=1e-4)
    assert not (found == np.arange(len(x))[:, None]).any()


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
    [
        (np.eye(3), [0, 1]),
        (np.eye(2) * np.nan, [0, 1]),
        (np.eye(2), ["a", None]),
        (np.eye(3), ["a", "b", np.nan]),
        (np.eye(2), [1, 1]),
        ([], []),
    ],
)
def test_bad_arrays(vectors, labels):
    with pytest.raises(fieldmark.InputError):
        fieldmark.audit_vectors(vectors, labels)
