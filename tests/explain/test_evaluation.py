from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.explain.examples import Example
from fieldmark.explain.judge import CNP, CS, Judge, SentenceMetrics, match_keypoints
from fieldmark.text.attribute_phrases import Chunker
from fieldmark.text.lexicon import BUILT_IN, Lexicon

BIRDS = Lexicon.load("bird", BUILT_IN / "birds.yaml")
chunk = Chunker(BIRDS, "lexicon")


def test_the_two_judges():
    judge = Judge(BIRDS, chunk(["a gray bill", "a red head"]), {("buff", "belly"): True, ("blue", "leg"): False})
    (phrases,) = chunk(["a grey beak, a blue head, a tan belly, a green tail, blue legs and a long neck"])
    assert judge.strict(phrases) == [True, False, False, False, False]
    assert judge.broad(phrases) == [True, False, True, False]  # nothing is known of the tail or the neck


@given(st.lists(st.lists(st.booleans(), max_size=4), min_size=1, max_size=9), st.randoms())
def test_cnp_and_cs_in_any_order_with_repeats(sentences, rng):
    cnp, cs, numbered = CNP(), CS(), list(enumerate(sentences))
    for number, verdicts in rng.sample(numbered + numbered[:2], len(numbered + numbered[:2])):
        cnp.update(number, verdicts)
        cs.update(number, verdicts)
    assert cnp.compute().item() == pytest.approx(sum(map(sum, sentences)) / max(1, sum(map(len, sentences))))
    assert cs.compute().item() == pytest.approx(np.mean([len(each) > 0 and all(each) for each in sentences]))


def test_each_judges_figures_go_by_its_name():
    metrics = SentenceMetrics()
    metrics.update(0, broad=[True, True], strict=[True, False])
    metrics.update(1, broad=[True, False], strict=[False, False])
    assert metrics.compute_and_reset() == {"cnp": 0.75, "cs": 0.5, "strict_cnp": 0.25, "strict_cs": 0}


def test_boxes_against_keypoints():
    example = Example(Path("bird.png"), "Jay", (), {"eye": [(190, 90), (33, 14)], "beak": [(30, 40)]})
    (phrases,) = chunk(["a red eye, a black beak, a white belly and a long tail"])
    eye, beak = match_keypoints(example, (200, 100), phrases, [[0.1, 0.0, 0.2, 0.2]] * 4)  # centred on (30, 10)
    assert eye == ("eye", True, 5, pytest.approx(0.02))
    assert beak == ("beak", False, 30, pytest.approx(0.02))
