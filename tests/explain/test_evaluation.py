from pathlib import Path

import pytest

from fieldmark.explain.examples import Example
from fieldmark.explain.judge import Judge, by_both_judges, match_keypoints
from fieldmark.text.attribute_phrases import Chunker
from fieldmark.text.lexicon import BUILT_IN, Lexicon

BIRDS = Lexicon.load("bird", BUILT_IN / "birds.yaml")
chunk = Chunker(BIRDS, "lexicon")


def test_the_two_judges():
    judge = Judge(BIRDS, chunk(["a gray bill", "a red head"]), {("buff", "belly"): True, ("blue", "leg"): False})
    (phrases,) = chunk(["a grey beak, a blue head, a tan belly, a green tail, blue legs and a long neck"])
    assert judge.strict(phrases) == [True, False, False, False, False]
    assert judge.broad(phrases) == [True, False, True, False]  # nothing is known of the tail or the neck


def test_cnp_counts_phrases_and_cs_sentences_of_which_an_unjudged_one_is_wrong():
    scores = by_both_judges(broad=[[True, True], [True, False], []], strict=[[], [], []])
    assert scores == {"cnp": 0.75, "cs": 1 / 3, "strict_cnp": 0, "strict_cs": 0}


def test_boxes_against_keypoints():
    example = Example(Path("bird.png"), "Jay", (), {"eye": [(190, 90), (33, 14)], "beak": [(30, 40)]})
    (phrases,) = chunk(["a red eye, a black beak, a white belly and a long tail"])
    eye, beak = match_keypoints(example, (200, 100), phrases, [[0.1, 0.0, 0.2, 0.2]] * 4)  # centred on (30, 10)
    assert eye == ("eye", True, 5, pytest.approx(0.02))
    assert beak == ("beak", False, 30, pytest.approx(0.02))
