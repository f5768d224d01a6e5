"""`check` with no run, on a photo whose contents are known."""

from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache
from PIL import Image

import fieldmark
from tests.caption_standins import show

DOG, COUCH, APPLE = [0.1, 0.2, 0.4, 0.6], [0.0, 0.5, 1.0, 1.0], [0.7, 0.1, 0.9, 0.3]


@pytest.fixture
def check(grounder, monkeypatch, tmp_path):
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path / "cache"))
    show(monkeypatch, {"dog": DOG, "red couch": COUCH, "apple": APPLE})

    def call(caption, **options):
        options = {"quick": True, "grounder": str(grounder), "tagger": "lexicon"} | options
        return fieldmark.check(Image.new("RGB", (200, 100)), caption, **options)

    return call


def test_a_true_caption_passes_with_each_object_in_its_box(check):
    record = check("A dog on a red couch.")
    assert (record["ok"], record["wrong_word"], record["correction"]) == (True, None, None)
    assert [phrase["box"] for phrase in record["phrases"]] == [[20, 20, 80, 60], [0, 50, 200, 100]]


@pytest.mark.parametrize(
    ("caption", "wrong", "correction"),
    [
        ("A cat on a couch.", "cat", "A dog on a couch."),
        ("Two dogs on a bed.", "bed", "Two dogs on a couch."),
        ("A dog eats a banana.", "banana", "A dog eats an apple."),
        ("A dog on a blue couch.", "blue", "A dog on a red couch."),
        ("A dog with a guitar.", "guitar", None),  # the photo has nothing of its kind
        ("A dog and a cat.", "cat", None),  # the one animal is named already
    ],
)
def test_a_false_caption_fails_for_its_wrong_word_and_gets_the_right_one(check, caption, wrong, correction):
    record = check(caption)
    assert (record["ok"], record["wrong_word"], record["correction"]) == (False, wrong, correction)


def test_one_object_replaces_only_one_wrong_word(check):
    assert check("A cat and a horse.")["correction"] in ("A dog and a horse.", "A cat and a dog.")


def test_a_noun_outside_the_lists_is_judged_too(check, monkeypatch, spacy_model):
    show(monkeypatch, {"dog": DOG, "theodolite": APPLE})
    assert check("A dog and a theodolite.", tagger=spacy_model)["ok"]
    assert check("A dog and a sextant.", tagger=spacy_model)["wrong_word"] == "sextant"


def test_claims_and_sentences_point_into_the_caption(check):
    caption = "A dog sleeps, with no cars near. A black cat is on a red couch!\nHow lovely"
    record = check(caption)
    claims = [(caption[slice(*claim["span"])], claim["kind"], claim["verdict"]) for claim in record["claims"]]
    assert claims == [
        ("dog", "object", "supported"),
        ("cars", "negation", "not judged"),
        ("black", "attribute", "not judged"),
        ("cat", "object", "doubted"),
        ("red", "attribute", "supported"),
        ("couch", "object", "supported"),
    ]
    assert [(caption[slice(*sentence["span"])], sentence["ok"]) for sentence in record["sentences"]] == [
        ("A dog sleeps, with no cars near.", True),
        ("A black cat is on a red couch!", False),
        ("How lovely", None),
    ]


@pytest.mark.slow
def test_the_real_grounder_finds_the_demos_wrong_word():
    name = "google/owlvit-base-patch32"
    if not try_to_load_from_cache(name, "config.json"):
        pytest.skip("needs the grounder that `make demo` downloads")
    photo = Path(__file__).parents[2] / "fieldmark/samples/coffee.jpg"
    true, false = (f"A cup of coffee and a {word} on a red saucer." for word in ("spoon", "knife"))
    assert fieldmark.check(photo, true, quick=True, grounder=name, tagger="lexicon")["ok"]
    record = fieldmark.check(photo, false, quick=True, grounder=name, tagger="lexicon")
    assert (record["ok"], record["wrong_word"], record["correction"]) == (False, "knife", true)
