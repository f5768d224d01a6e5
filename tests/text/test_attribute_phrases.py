from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.explain.mending import compose
from fieldmark.io.errors import InputError
from fieldmark.text.attribute_phrases import Chunker, claims_in, draft_lexicon, flipped_captions
from fieldmark.text.lexicon import BUILT_IN, Lexicon

BIRDS = Lexicon.load("bird", BUILT_IN / "birds.yaml")
chunk = Chunker(BIRDS, "lexicon")

PAIRS = st.lists(
    st.tuples(st.sampled_from(sorted(BIRDS.kinds)), st.sampled_from(sorted(BIRDS.parts))), min_size=1, max_size=5
)


def texts(sentence, chunker=chunk):
    return [phrase.text for phrase in chunker([sentence])[0]]


@pytest.mark.parametrize(
    ("sentence", "phrases"),
    [
        ("A white belly and breast, and a red and black beak.", ["white belly", "white breast", "red and black beak"]),
        ("its feathers are speckled and it has a tan back", ["speckled feathers", "tan back"]),
        ("this small bird is mostly grey with a buff nape", ["small bird", "grey bird", "buff nape"]),
        ("a long bill and wings that are blue", ["long bill", "blue wings"]),
        ("the belly and throat are pale yellow", ["pale yellow belly", "pale yellow throat"]),
        ("the crown of the bird is a deep red", ["deep red crown"]),
        ("this bird is black with red and yellow wings", ["black bird", "red and yellow wings"]),
        (
            "it is a bird that is brown with white and has orange eye rings",
            ["brown and white bird", "orange eye rings"],
        ),
        ("long, pointy, dark-coloured tail feathers", ["long pointy tail feathers"]),
        ("a blue head but no white wingbars", ["blue head"]),
        ("", []),
    ],
)
def test_both_patterns_in_sentence_order(sentence, phrases):
    assert texts(sentence) == phrases


def test_synonyms_make_one_claim():
    assert claims_in(chunk(["a gray bill"])) == claims_in(chunk(["the beaks are grey"])) == {("grey", "beak")}


def test_the_tagger_adds_words_and_the_lexicon_overrules_it(spacy_model):
    sentence = "this bird has a tan back, a hairy chin and a red wattle"
    assert texts(sentence, Chunker(BIRDS, spacy_model)) == ["tan back", "hairy chin", "red wattle"]
    assert texts(sentence) == ["tan back"]


@given(PAIRS)
def test_a_composed_sentence_chunks_back_to_its_phrases(pairs):
    phrases = tuple(chunk([f"{attribute} {part}"])[0][0] for attribute, part in pairs)
    assert [phrase.claims for phrase in phrases] == [[pair] for pair in pairs]
    assert chunk([compose(phrases, "bird")]) == [phrases]


@given(st.lists(st.sampled_from([*sorted(chunk.letters)[::7], "and", ",", "is", "red", "beak", "¿", "é"]), max_size=25))
def test_any_words_give_phrases_made_of_those_words(words):
    for phrase in chunk([" ".join(words)])[0]:
        assert phrase.attributes
        assert set(phrase.text.split()) <= {*" ".join(words).split(), "and"}


@given(st.lists(PAIRS, min_size=1, max_size=4), st.integers(0, 99))
def test_a_flip_changes_one_phrase_to_what_no_caption_says(photo, seed):
    captions = chunk([" with ".join(f"a {attribute} {part}" for attribute, part in pairs) for pairs in photo])
    for true, flipped in flipped_captions(captions, BIRDS, 10, seed):
        (new,) = (after for before, after in zip(true, flipped, strict=True) if before != after)
        assert true in captions
        assert not claims_in(captions).issuperset(new.claims)


def test_ten_flips_of_colour_size_and_part():
    captions = chunk(["a small bird with a red head", "a yellow belly and a long beak"])
    assert len(flipped_captions(captions, BIRDS, 10, 0)) == 10
    flips = {phrase.text for _, flipped in flipped_captions(captions, BIRDS, 200, 0) for phrase in flipped}
    assert {"large bird", "blue head", "yellow head", "red belly", "short beak"} <= flips
    assert "orange head" not in flips


def test_a_drafted_lexicon(spacy_model):
    captions = ["a flower with wavy red petals and a green stem", "the petals are wavy and its stem is thin"] * 2
    for tagger in (spacy_model, "lexicon"):
        lexicon = draft_lexicon(Lexicon.load("flower"), captions, tagger)
        assert {"petal", "stem"} <= lexicon.parts.keys()
        assert texts("a pink flower with white petals", Chunker(lexicon, "lexicon")) == ["pink flower", "white petals"]
    assert "wavy" in draft_lexicon(Lexicon.load("flower"), captions, spacy_model).kinds


def test_a_wrong_lexicon_names_its_key():
    Path("mine.yaml").write_text("part: {petal: []}")
    with pytest.raises(InputError, match=r"mine.yaml: part: Extra"):
        Lexicon.load("flower", Path("mine.yaml"))
