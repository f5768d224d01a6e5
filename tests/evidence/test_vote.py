import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.evidence.metric import nca_loss, squared_distances
from fieldmark.evidence.vote import SOFTENING, Rule, Vote


@st.composite
def votes(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    rows, cells, balanced = draw(st.integers(2, 120)), draw(st.integers(0, 9)), draw(st.booleans())
    keys, queries, addresses = (rng.normal(size=(count, 5)).astype(np.float32) for count in (rows, 7, cells))
    labels = np.r_[0, 1, rng.random(rows - 2) < 0.15].astype(int) if balanced else rng.integers(4, size=rows)
    rule = Rule(draw(st.sampled_from([2, 8, 64])), 3.0, draw(st.integers(1, 9)), balanced)
    credence = rng.uniform(0.01, 1, rows) if draw(st.booleans()) else None
    return Vote(keys, labels, addresses if cells else None, rule).with_credence(credence), keys, queries


def by_hand(vote, keys, query):
    rule, homes = vote.rule, (keys @ vote.addresses.T).argmax(axis=1)
    pools = [vote.labels == label for label in (0, 1)] if rule.balanced else [vote.labels >= 0]
    seats = [min(pool.sum(), rule.voters // len(pools)) for pool in pools]
    order = np.argsort(-(vote.addresses @ query))
    for count in range(min(rule.probes, len(order)), len(order) + 1):
        read = np.isin(homes, order[:count])
        if all((pool & read).sum() >= wanted for pool, wanted in zip(pools, seats, strict=True)):
            break
    squared = ((keys - query) ** 2).sum(axis=1).astype(float)
    squared /= 1 if vote.credence is None else vote.credence ** (1 / rule.power)
    voters = []
    for pool, wanted in zip(pools, seats, strict=True):
        voters += sorted(np.flatnonzero(pool & read), key=squared.__getitem__)[:wanted]
    voters.sort(key=squared.__getitem__)
    weights = (squared[voters] + SOFTENING) ** -rule.power
    return voters, weights / weights.sum(), read.sum()


@given(votes())
def test_the_voters_are_the_nearest_rows_of_the_best_cells(case):
    vote, keys, queries = case
    ballots = vote(queries)
    for i, query in enumerate(queries):
        voters, weights, rows_read = by_hand(vote, keys, query)
        assert ballots.rows[i].tolist() == voters
        assert ballots.weights[i] == pytest.approx(weights, abs=1e-4)
        assert ballots.rows_read[i] == rows_read
        assert vote.shares(ballots)[i, 1] == pytest.approx(weights[vote.labels[voters] == 1].sum(), abs=1e-4)


@given(votes())
def test_an_added_row_decides_its_own_query_and_the_earlier_vote_is_unchanged(case):
    vote, _, queries = case
    before = vote(queries)
    label = int(vote.shares(before)[0, 1] < 0.5)
    taught = vote.add(queries[:1], np.array([label]))
    assert taught.shares(taught(queries))[0, label] > 0.99
    assert all(np.array_equal(*parts) for parts in zip(before, vote(queries), strict=True))


def test_a_doubted_row_weighs_in_proportion_and_still_decides_its_own_copy():
    keys = np.array([[1, 0], [-1, 0]], np.float32)
    vote = Vote(keys, np.array([0, 1]), None, Rule(voters=2, power=4, probes=1)).with_credence(np.array([0.8, 0.2]))
    between, copy = vote.shares(vote(np.array([[0, 0], [-1, 0]], np.float32)))[:, 1]
    assert between == pytest.approx(0.2, abs=1e-3) and copy > 0.999


def test_the_training_loss_is_that_of_the_vote():
    keys, labels, query = torch.tensor([[1.0, 0], [0, 2], [0, -2]]), np.array([1, 0, 1]), torch.zeros(1, 2)
    vote = Vote(keys.numpy(), labels, None, Rule(voters=3, power=1, probes=1))
    assert vote.shares(vote(query.numpy()))[0, 1] == pytest.approx(1.25 / 1.5, abs=1e-3)
    loss = nca_loss(squared_distances(query, keys), torch.tensor(labels[None] == 1), power=1)
    assert float((-loss).exp()) == pytest.approx(1.25 / 1.5, abs=1e-3)
