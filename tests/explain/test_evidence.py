"""Boxes that tell parts apart, what hiding them does, and the paper's counterfactual."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fieldmark.encoders.vision.scene import Regions, Scene
from fieldmark.explain.analysis import Observation, phrase_boxes
from fieldmark.explain.decision import Effects, importances
from fieldmark.explain.evaluation import deletion_test
from fieldmark.explain.paper_critic import Candidate, Locator
from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.io.photos import read_photo
from fieldmark.runs.model_folder import saved_model
from fieldmark.text.attribute_phrases import Phrase
from fieldmark.text.lexicon import Lexicon

FLOWER, CENTRE = [0.125, 0.125, 0.875, 0.875], [0.375, 0.375, 0.625, 0.625]
LEFT_PETAL, RIGHT_PETAL = [0.125, 0.25, 0.25, 0.75], [0.75, 0.25, 0.875, 0.75]
WORDS = ["flower", "centre", "petal"]
PHRASES = (Phrase("black centre", "centre", ("black",)), Phrase("red petals", "petal", ("red",)))


def boxes(phrases, nested=True):
    """From a detector that takes the whole flower for its centre, and likes one petal best."""
    logits = torch.tensor([[3.0, 2.0, -3.0], [-3.0, 1.0, -3.0], [-3.0, -3.0, 2.0], [-3.0, -3.0, 1.5]])
    regions = Regions(torch.tensor([FLOWER, CENTRE, LEFT_PETAL, RIGHT_PETAL]), logits, torch.zeros(4), torch.ones(4))
    encoder = SimpleNamespace(embed=lambda words: torch.eye(3)[[WORDS.index(word) for word in words]])
    locator = Locator(encoder, Lexicon.load("flower"), "part")
    return phrase_boxes(locator, Scene(regions), phrases, 0.3, 0, nested=nested)


def test_a_centre_is_not_the_flower_and_petals_are_all_of_them():
    assert boxes(PHRASES, nested=False) == [FLOWER, LEFT_PETAL]
    assert boxes(PHRASES) == [CENTRE, [0.125, 0.25, 0.875, 0.75]]
    assert boxes([Phrase("red flower", "flower", ("red",))]) == [FLOWER]


def test_the_deletion_test_tells_the_part_that_decides_from_its_controls():
    image = Image.new("RGB", (80, 80), "green")
    image.paste("red", (30, 30, 50, 50))

    def log_odds(decision, scene, images):
        return np.array([(np.asarray(each) == (255, 0, 0)).all(axis=2).sum() / 100 for each in images or [image]])

    effects = Effects(SimpleNamespace(log_odds=log_odds), None, None, lambda: image)
    analyser = SimpleNamespace(
        settings=SimpleNamespace(lexicon=Lexicon.load("flower")),
        networks=SimpleNamespace(prior=SimpleNamespace(commonest_parts=lambda _: [Phrase("a petal", "petal", ())])),
        boxes=lambda scene, phrases: boxes(phrases),
    )
    result = deletion_test(analyser, Observation(None, None, effects=effects), PHRASES[:1], random.Random(0))
    assert (result.named, result.unnamed, result.named_area) == (4, 0, 1 / 16)
    assert result.elsewhere < 1


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=4))
def test_importance_is_finite_and_follows_the_effect(effects):
    gains = np.array(importances(effects))
    assert np.isfinite(gains).all() and (gains > 0).all()
    assert (np.diff(gains[np.argsort(effects)]) >= 0).all()


def test_the_papers_counterfactual_denies_the_phrase_that_the_critic_scores_lowest(cli, tiny_birds, explained, birds):
    taken = [f"stages.{stage}.from={explained}" for stage in ("reward", "explainer", "critic")]
    cli("run", *tiny_birds, *taken, "classifier.voters=32", "--out", "run")
    saved = saved_model("run", "explain")
    saved.settings["selector"] |= {"deny": "critic", "more_photos": 0}
    model = ExplanationPredictor.load(saved, torch.device("cpu"))
    for path in sorted(birds.glob("**/9.png")):
        photo = read_photo(path)
        record = model.explain(photo)
        (scene,) = model.encoder.encode([photo.image])
        others = model.index.photos[record["counterfactual"]["nearest"]["number"]].phrases
        scores = {each.text: model.analyser.score(scene, [Candidate("", (each,), 0)])[0].critic for each in others}
        assert len(set(scores.values())) > 1
        assert record["counterfactual"]["phrase"] == min(scores, key=scores.get)

        (said,) = model.analyser.chunker([record["sentence"].partition(" because ")[2]])
        assert record["critic_score"] == pytest.approx(model.analyser.score(scene, [Candidate("", said, 0)])[0].critic)
