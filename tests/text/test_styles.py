"""Tags, titles, quotes, charts and other languages, as the parser reads them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.text.claims.parser import parse
from fieldmark.text.language import is_english

pytest.importorskip("en_core_web_sm")


def read(caption):
    (sentences,) = parse([caption])
    return sentences


def judged(caption):
    return [claim.text for sentence in read(caption) for claim in sentence.judged]


@pytest.mark.parametrize(
    ("caption", "claims"),
    [
        ("no humans, tractor, barn", ["no humans", "tractor", "barn"]),
        ("tractor, no humans", ["tractor", "no humans"]),
        ("goat; red_barn; fence", ["goat", "red barn", "barn", "fence"]),
        ("red car | goat | boat", ["red car", "car", "goat", "boat"]),
        ("score_9, score_8_up, goat, dry_grass", ["goat", "dry grass"]),
        ("A photo of a goat. 8k, by one painter and another, fence --no people, cars", ["goat", "fence"]),
        ("goat, fence\nNegative prompt: people, cars", ["goat", "fence"]),
        ("## Overview\n1. **Animal**: A goat\n- **People:** 0\n**Vehicles:** none", ["goat"]),
        ("Sure! Here is a description of the image: A goat.", ["goat"]),
        ("#goat #meadow", ["goat", "meadow"]),
        ("Goat, Meadow, Stone Wall", ["goat", "meadow", "stone wall"]),
        ("1girl, 2boys, kite", ["female", "males", "kite"]),
        ("goat, 8k, (masterpiece:1.3), best quality, depth of field, from above, by some painter, 1024x768", ["goat"]),
        ("a goat on a roof, highly detailed, chimney, 4k", ["goat", "goat on a roof", "roof", "chimney"]),
    ],
)
def test_each_tag_stands_alone(caption, claims):
    assert judged(caption) == claims


@pytest.mark.parametrize(
    ("caption", "claims"),
    [
        ("Women's green scarf", ["green scarf", "scarf"]),
        ("Kids' Backpack, Purple", ["backpack", "purple backpack"]),
        ("Fold-Up Umbrella - Dark Red", ["fold-up umbrella", "umbrella", "dark red umbrella"]),
        ("Ceramic Mug 350 ml | Black/White | Free Shipping", ["ceramic mug", "mug", "black mug", "white mug"]),
        ("Apple Barn - Glass Vase", ["apple barn glass vase"]),
        ("White Label Purple Scarf", ["label scarf", "purple label scarf"]),
        ("30 in. Oven in White", ["oven", "white oven"]),
        ("Green Tea 200 g", ["green tea", "tea"]),
        ("Hand Cream 50 ml", ["hand cream"]),
        ("Striped Scarf for Men, Size XL", ["striped scarf", "scarf"]),
        ("Men's Short Sleeve Shirt in Blue", ["short sleeve shirt", "shirt", "blue shirt"]),
    ],
)
def test_a_title_claims_its_product_and_not_its_buyers_or_its_size(caption, claims):
    assert judged(caption) == claims


@pytest.mark.parametrize(
    "caption",
    [
        "A big, red, shiny bus",
        "A bowl of apples, pears, plums and grapes",
        "this bird has a white belly, black wings, red crown",
        "The room, with soft lighting, has no chairs, tables, or lamps",
        "Two Dogs Playing",
        "2 goats eating hay",
        "Kids flying kites",
        "Goat with Kid in Snow",
        "Sunset Over Mountains",
        "A WOMAN RIDES A HORSE",
    ],
)
def test_commas_and_capitals_alone_make_no_tags_or_title(caption):
    assert [sentence.style for sentence in read(caption)] == ["sentence"]


def test_in_a_sentence_too_buyers_sizes_and_style_are_no_claims():
    assert judged("This is a women's coat.") == ["coat"]
    assert judged("A photorealistic cat.") == ["cat"]
    assert judged("This is a 55 inch television.") == ["television"]
    assert "man" in judged("A man's hand holds a cup.")


@pytest.mark.parametrize(
    "caption", ["DSC_0042.JPG", "https://example.invalid/a", "masterpiece, 8k", "Stock photo", "N/A"]
)
def test_what_says_nothing_of_the_photo_has_no_claim(caption):
    assert judged(caption) == []


@pytest.mark.parametrize(
    ("caption", "words", "is_main"),
    [
        ('A door with a sign that says "No Entry".', "No Entry", True),
        ("A jar labelled 'Nan's jam' on a shelf.", "Nan's jam", True),
        ("A page with the heading “Über uns”.", "Über uns", True),
        ("A door with a sign that says NO ENTRY.", "NO ENTRY", True),
        ('A wall with "Hello" painted on it.', "Hello", True),
        ('A goat by a sign, from the series "Far Hills".', "Far Hills", False),
        ('A crowd at the premiere of "Dune".', "Dune", False),
        ('A woman waves, and she said "thank you".', "thank you", False),
    ],
)
def test_quoted_words_are_writing_and_the_verifier_is_not_asked_about_them(caption, words, is_main):
    (sentence,) = read(caption)
    assert [(each.predicate, each.is_main) for each in sentence.claims if each.kind == "writing"] == [(words, is_main)]
    assert words.lower() not in " ".join([sentence.gist, *judged(caption)])


def test_a_charts_looks_are_judged_and_its_content_is_not():
    assert judged("A line graph of rainfall, dropping each month. Sales fall.") == ["line graph"]
    assert "red bars" in judged("A chart with red bars.")
    assert "man" in judged("A man points at a chart on a wall.")


@pytest.mark.parametrize(
    "caption",
    [
        "Zwei Kühe stehen auf einer Weide.",
        "Une femme lit un livre",
        "Rotes Kleid",
        "Zapatillas de deporte blancas",
        "Кошка",
        "草地上的牛",
    ],
)
def test_another_language_is_not_read(caption):
    assert (is_english(caption), judged(caption)) == (False, [])


@pytest.mark.parametrize(
    "caption", ["A cat.", "pizza", "Nike Air Max 90", 'A sign says "Défense de stationner ici".', ""]
)
def test_short_english_is_english(caption):
    assert is_english(caption)


PIECES = [
    "goat",
    "Red",
    "Men's",
    "no",
    "8k",
    "XL",
    "with",
    "in",
    "of",
    "dark",
    "chart",
    "a",
    "1girl",
    "İ",
    "and",
    "says",
]
MARKS = [", ", " - ", " | ", " ", " ", "/", " (", ")", " #", "_", '"', "'", ":1.2", "\n", ". "]


@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(MARKS)), max_size=7))
def test_spans_lie_in_their_sentences_in_any_style(pieces):
    caption = "".join(word + mark for word, mark in pieces)
    for sentence in read(caption):
        start, end = sentence.span
        assert caption[start:end] == sentence.text
        assert all(start <= claim.span[0] < claim.span[1] <= end for claim in sentence.claims)
