import itertools
from functools import partial

import numpy as np
import pytest
import pytrec_eval
import torch
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.io.errors import InputError
from fieldmark.qa.measures import MEASURES
from fieldmark.qa.metrics import RankingMetric

MAP, MRR, PrecisionAt1 = (partial(RankingMetric, measure) for measure in MEASURES.values())
METRICS = {"map": MAP, "recip_rank": MRR, "P_1": PrecisionAt1}
labels = st.lists(st.integers(0, 1), min_size=1, max_size=5).filter(any)


def ours(rows, batch=3):
    """`rows` are (score, label, question, id)."""
    metrics = {name: metric() for name, metric in METRICS.items()}
    for metric, start in itertools.product(metrics.values(), range(0, len(rows), batch)):
        metric.update(*map(torch.tensor, zip(*rows[start : start + batch], strict=True)))
    return {name: float(metric.compute()) for name, metric in metrics.items()}


def trec_eval(rankings):
    """Of label lists, each in ranked order."""
    truth = {str(q): {str(i): label for i, label in enumerate(ranking)} for q, ranking in enumerate(rankings)}
    run = {q: {i: -float(i) for i in judged} for q, judged in truth.items()}
    results = pytrec_eval.RelevanceEvaluator(truth, set(METRICS)).evaluate(run).values()
    return pytest.approx({name: np.mean([result[name] for result in results]) for name in METRICS})


@given(st.lists(labels, min_size=1, max_size=5), st.randoms())
def test_equal_to_trec_eval_in_any_order_with_repeats_and_negative_scores(rankings, random):
    rows = [(-1.0 - i, label, q, 10 * q + i) for q, ranking in enumerate(rankings) for i, label in enumerate(ranking)]
    rows += rows[:2]
    random.shuffle(rows)
    assert ours(rows) == trec_eval(rankings)


@given(labels, st.data())
def test_a_tie_is_the_mean_over_its_orders(marks, data):
    scores = data.draw(st.lists(st.sampled_from([0.0, 1.0, 2.0]), min_size=len(marks), max_size=len(marks)))
    orders = [sorted(order, key=lambda i: -scores[i]) for order in itertools.permutations(range(len(marks)))]
    rows = [(score, label, 0, i) for i, (score, label) in enumerate(zip(scores, marks, strict=True))]
    assert ours(rows) == trec_eval([[marks[i] for i in order] for order in orders])


def test_a_question_without_a_correct_answer_is_left_out():
    assert ours([(1.0, 0, 0, 0), (0.0, 1, 0, 1), (5.0, 0, 1, 2)])["map"] == 0.5


def test_nan_is_refused():
    with pytest.raises(InputError, match="NaN"):
        ours([(float("nan"), 1, 0, 0)])
