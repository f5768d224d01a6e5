import pytest

from fieldmark.text.english import indefinite, plural, singular


@pytest.mark.parametrize(
    "forms",
    [
        *("canvas canvases", "rhinoceros rhinoceroses", "bus buses", "walrus walruses", "iris irises", "glass glasses"),
        *("abdomen abdomens", "house houses", "banana bananas", "ski skis", "belly bellies", "cookie cookies"),
        *("knife knives", "tomato tomatoes", "person people", "sheep sheep", "series series", "clothes clothes"),
    ],
)
def test_each_form_gives_the_other_and_itself(forms):
    one, many = (f"old {form}" for form in forms.split())
    assert (singular(one), singular(many), plural(one), plural(many)) == (one, one, many, many)


@pytest.mark.parametrize("phrase", ["a canvas", "an orange beak", "a unicorn", "an hour", "black wings", "brown fur"])
def test_the_article(phrase):
    assert indefinite(phrase.removeprefix("a ").removeprefix("an ")) == phrase
