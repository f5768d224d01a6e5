import pytest
from fieldmark.datamodules.foil import FoilDataModule
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.captions.foil.pairs import CaptionPair
from fieldmark.io.errors import InputError
from fieldmark.text.english import plural, singular
from fieldmark.text.noun_phrases import CaptionChunker, judged, rewritten
from fieldmark.text.objects import built_in_objects

OBJECTS = built_in_objects()


@pytest.mark.parametrize(
    ("caption", "queries"),
    [
        ("Two teddy bears share a hot dog.", ["teddy bear", "hot dog"]),
        ("An orange cat next to an orange", ["orange cat", "orange"]),
        ("A black and white dog in the middle of a field.", ["black white dog"]),
        ("A street with no cars.", []),
        ("There are no buses, trucks or bikes, but a horse waits.", ["horse"]),
        ("A man without a helmet rides a bike.", ["man", "bike"]),
        ("It isn't a cat. It is a fox.", ["fox"]),
        ("A cat looks at the camera, next to a camera.", ["cat", "camera"]),
        ("?!", []),
    ],
)
@pytest.mark.parametrize("tagged", [True, False])
def test_phrases_compounds_and_negation(caption, queries, tagged, spacy_model):
    (phrases,) = CaptionChunker(OBJECTS, spacy_model if tagged else "lexicon")([caption])
    assert [phrase.query for phrase in judged(phrases)] == queries


def test_the_tagger_finds_words_outside_the_lists(spacy_model):
    (phrases,) = CaptionChunker(OBJECTS, spacy_model)(["A giraffe stands by an old brick lighthouse."])
    assert [phrase.query for phrase in phrases] == ["giraffe", "old brick lighthouse"]


@given(
    st.lists(
        st.sampled_from(["İ", "a", "no", "Red", "hot", "dogs", "CAT", ",", ".", "\n", "n't", "😀", "of"]), max_size=20
    )
)
def test_spans_are_in_order_and_hold_their_words(words):
    caption, end = " ".join(words), 0
    for phrase in CaptionChunker(OBJECTS, "lexicon")([caption])[0]:
        assert end <= phrase.start < (end := phrase.end) <= len(caption)
        for word in phrase.modifiers + phrase.nouns:
            assert phrase.start <= word.start < word.end <= phrase.end
            assert caption[word.start : word.end].lower().startswith(word.name)


@pytest.mark.parametrize("caption", ["a cat " * 2000, "cat, " * 501])
def test_limits(caption):
    with pytest.raises(InputError, match="Split it"):
        CaptionChunker(OBJECTS, "lexicon")([caption])


@pytest.mark.parametrize(
    ("caption", "name", "expected"),
    [
        ("A dog sleeps.", "elephant", "An elephant sleeps."),
        ("I see an owl!", "cat", "I see a cat!"),
        ("Dogs sleep.", "mouse", "Mice sleep."),
        ("Three forks", "knife", "Three knives"),
        ("A DOG", "owl", "AN OWL"),
        ("Two sheep graze", "bus", "Two buses graze"),
        ("A sheep grazes", "cow", "A cow grazes"),
        ("Some cows", "sheep", "Some sheep"),
        ("A vase here", "scissors", "A pair of scissors here"),
        ("The TV is on", "laptop", "The laptop is on"),
        ("a hot dog's end", "umbrella", "an umbrella's end"),
        ("A red bus", "orange", "An orange bus"),
    ],
)
def test_a_correction_keeps_article_number_and_capitals(caption, name, expected):
    ((phrase, *_),) = CaptionChunker(OBJECTS, "lexicon")([caption])
    assert rewritten(caption, {(phrase.modifiers + phrase.nouns)[0]: name}) == expected


@pytest.mark.parametrize("name", OBJECTS.main_names[::3])
def test_a_plural_goes_back_to_its_singular(name):
    assert singular(plural(name)) == singular(name)


def test_the_foil_word_is_the_one_that_changed():
    assert CaptionPair("A dog and a cat.", "A dog and a dog", "dog", "cat").wrong_span == (12, 15)
    assert CaptionPair("An owl sits", "A cat sits.", "cat", "owl").wrong_span == (2, 5)


def test_official_files_and_held_out_words(foil):
    files = [foil / f"foilv1.0_{split}_2017.json" for split in ("train", "test")]
    data = FoilDataModule(*files, foil / "images", foil / "sugarcrepe", tagger="lexicon")
    assert (len(data.train), len(data.dev), len(data.test)) == (34, 6, 13)
    assert [pair.part for pair in data.test[0].pairs] == ["foil"] * 3 + ["replace_obj"]
    data = FoilDataModule(*files, foil / "images", foil / "sugarcrepe", unseen_words=0.25, tagger="lexicon")
    assert {pair.foil_word for item in data.test for pair in item.pairs} == data.unseen
    assert not {word for item in data.train + data.dev for pair in item.pairs for word in pair[2:4]} & data.unseen


def test_a_held_out_word_leaves_the_lists_with_its_compounds(foil):
    data = FoilDataModule(foil, foil, foil, tagger="lexicon")
    data.unseen = {"hydrant", "skis", "guitar", "piano", "drum", "violin", "trumpet"}
    assert set(OBJECTS.names) - set(data.lexicon.names) == data.unseen - {"skis"} | {"fire hydrant", "ski"}
    assert "" not in data.lexicon


def test_photos_with_cocos_names_are_not_public_for_that(foil):
    files = [foil / f"foilv1.0_{split}_2017.json" for split in ("train", "test")]
    assert not FoilDataModule(*files, foil / "images", tagger="lexicon").is_public


def test_foil_mini(real_data):
    folder = real_data / "foil_mini"
    data = FoilDataModule(folder / "foil_train.json", folder / "foil_test.json", folder / "images", tagger="lexicon")
    assert [sum(len(item.pairs) for item in split) for split in (data.train + data.dev, data.test)] == [1639, 363]
