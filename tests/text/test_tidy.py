import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.text.tidy import tidy_question, tidy_text


@pytest.mark.parametrize(
    ("tokenised", "prose"),
    [
        ("Owls -LRB- and wrens -RRB- do n't sing , `` he 's sure . ''", "Owls (and wrens) don't sing, \"he's sure.\""),
        ("In <num> it cost $ <num> , or <num> % more .", "In 1985 it cost $25, or 25% more."),
        ("It flew on May <num> , <num> .", "It flew on May 25, 1985."),
        ("Use .NET (version 4), at 0.5 s; 'tis so.", "Use .NET (version 4), at 0.5 s; 'tis so."),
    ],
)
def test_tokenised_text_becomes_prose(tokenised, prose):
    assert tidy_text(tokenised) == prose


@pytest.mark.parametrize("query", ["where do owls nest", "WHERE DO OWLS NEST", "Where do owls nest ?"])
def test_a_query_becomes_a_question(query):
    assert tidy_question(query) == "Where do owls nest?"


@given(st.text("abcXY12 ,.()$?'", max_size=40))
def test_only_spaces_and_quotes_change_in_text_without_placeholders(text):
    def letters(text):
        return [character for character in text if character not in " '\""]

    assert letters(tidy_text(text)) == letters(text)
