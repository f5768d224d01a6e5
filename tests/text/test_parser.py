import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.captions.claims.pairs import NEGATION, read_pairs, with_negations
from fieldmark.check_device.tiny_data import write_caption_pairs
from fieldmark.io.errors import InputError
from fieldmark.text.claims.claim import fits, with_words
from fieldmark.text.claims.parser import parse
from fieldmark.text.claims.words import gerund
from tests.standins import write_csv

pytest.importorskip("en_core_web_sm")


def claims(caption, kind=None):
    (sentences,) = parse([caption])
    return [claim for sentence in sentences for claim in sentence.judged if kind in (None, claim.kind)]


def test_each_kind_with_the_words_to_mark():
    caption = "Two women hold a blue umbrella. There are no cars."
    assert [(claim.kind, claim.text, caption[slice(*claim.span)]) for claim in claims(caption)] == [
        ("count", "two women", "Two"),
        ("object", "women", "women"),
        ("relation", "women holding an umbrella", "hold"),
        ("attribute", "blue umbrella", "blue"),
        ("object", "umbrella", "umbrella"),
        ("negation", "no cars", "no cars"),
    ]


@pytest.mark.parametrize(
    ("caption", "kind", "texts"),
    [
        ("A girl eats a hot dog near a fire hydrant.", "object", ["girl", "hot dog", "fire hydrant"]),
        ("A photo of a group of giraffes in front of a barn.", "object", ["giraffes", "barn"]),
        ("a red rose", "attribute", ["red rose"]),
        ("Four skiers race down a hill.", "relation", ["skiers racing down a hill"]),
        ("A dozen eggs in a box.", "object", ["eggs", "box"]),
        ("A man waves.", "object", ["man"]),
        ("A WOMAN RIDES A HORSE", "relation", ["woman riding a horse"]),
        ("The kettle is green.", "attribute", ["green kettle"]),
        ("A beautiful black and white cow.", "attribute", ["black cow", "white cow"]),
        ("A cat is in front of a mirror.", "relation", ["cat in front of a mirror"]),
        ("A dog is on a sofa. It is sleeping.", "relation", ["dog on a sofa", "dog sleeping"]),
        ("A man holds a cup in one hand.", "count", []),
        ("Children play, and one boy waves.", "count", []),
        ("One duck is swimming.", "count", ["one duck"]),
        ("A girl smiles at the camera.", "object", ["girl"]),
        ("A girl holds the camera.", "object", ["girl", "camera"]),
        ("this flower has red petals and a yellow centre", "attribute", ["red petals", "yellow centre"]),
        ("this bird is grey with white and has a beak.", "attribute", ["grey bird", "white bird"]),
        ("this bird is grey with white and has a beak.", "object", ["bird", "beak"]),
        ("A girl peels an orange.", "object", ["girl", "orange"]),
        ("it is a bird with a green breast and red eyerings", "attribute", ["green breast", "red eyerings"]),
        ("this bird has wings that are black and has a bill", "relation", ["bird with wings", "bird with a bill"]),
        ("A lady using a knife and fork to share a pizza.", "object", ["lady", "knife", "fork", "pizza"]),
    ],
)
def test_claims(caption, kind, texts):
    assert [claim.text for claim in claims(caption, kind)] == texts


@pytest.mark.parametrize(
    ("caption", "counts"),
    [
        ("Three ducks swim.", (3,)),
        ("Two sheep in a field.", (2,)),
        ("A single duck swims.", (1,)),
        ("A flock of ducks.", tuple(range(2, 11))),
        ("There are at least four ducks.", tuple(range(4, 11))),
        ("There are 40 ducks.", (10,)),
        ("Twenty-three ducks swim.", (10,)),
        ("Twenty two ducks swim.", (10,)),
        ("Two hundred ducks swim.", (10,)),
    ],
)
def test_counts(caption, counts):
    assert [claim.counts for claim in claims(caption, "count")] == [counts]


@pytest.mark.parametrize(
    ("caption", "denied", "affirmed"),
    [
        ("A street with no cars.", ["cars", "street with cars"], ["street"]),
        ("A woman without a coat.", ["coat", "woman with a coat"], ["woman"]),
        ("The man is not wearing a hat.", ["man wearing a hat", "hat"], ["man"]),
        ("The dog isn't brown.", ["brown dog"], ["dog"]),
        ("The boy has no shoes.", ["shoes", "boy with shoes"], ["boy"]),
        ("None of the people wear hats.", ["people", "people wearing hats"], []),
        ("There are no red cars.", ["cars", "red cars"], []),
    ],
)
def test_what_is_denied_is_not_affirmed(caption, denied, affirmed):
    (negation,) = claims(caption, "negation")
    assert [claim.text for claim in negation.denies] == denied
    assert [claim.text for claim in claims(caption) if claim != negation] == affirmed


def test_a_part_knows_its_owner():
    things = [claim.thing for claim in claims("A bird with a white belly sits on a branch.", "object")]
    assert {thing.name: thing.owner and thing.owner.name for thing in things} == {
        "bird": None,
        "belly": "bird",
        "branch": None,
    }


def test_what_cannot_be_seen_is_listed_and_not_judged():
    ((first, second),) = parse(["The image shows a boat, possibly carrying gold. The atmosphere is calm."])
    assert [claim.text for claim in first.judged] == ["boat"]
    assert [claim.text for claim in first.claims if not claim.thing] == ["The image", "possibly carrying gold"]
    assert first.gist == "a boat"
    assert ([claim.text for claim in second.claims], second.judged, second.gist) == (["The atmosphere"], [], "")


PIECES = ["a", "dog", "no", "not", "red", "two", "of", "group", "and", "is", "sits", "on", "possibly", "to", "it", "İ"]


@given(st.lists(st.sampled_from([*PIECES, ".", ",", "\n", "  ", '"', "-", "'s", "other", "without"]), max_size=14))
def test_spans_lie_in_their_sentences(pieces):
    caption = " ".join(pieces)
    for sentence in parse([caption])[0]:
        start, end = sentence.span
        assert caption[start:end] == sentence.text == sentence.text.strip()
        assert all(start <= claim.span[0] < claim.span[1] <= end for claim in sentence.claims)


def test_a_run_on_sentence_is_cut():
    (sentences,) = parse(["a dog and " * 80])
    assert len(sentences) == 3


@pytest.mark.parametrize(
    ("caption", "words", "result"),
    [
        ("A dog sleeps.", "elephant", "An elephant sleeps."),
        ("Dogs are on a lawn.", "goose", "Geese are on a lawn."),
        ("A dog sleeps.", "snow", None),
        ("A dog sleeps.", "jeans", None),
    ],
)
def test_rewriting(caption, words, result):
    claim = claims(caption, "object")[0]
    assert (with_words(caption, claim, words) if fits(caption, claim, words) else None) == result


def test_gerunds():
    verbs = ["sit", "lie", "ride", "see", "eat", "throw", "ski", "open"]
    assert " ".join(map(gerund, verbs)) == "sitting lying riding seeing eating throwing skiing opening"


def test_pairs_and_the_negations_made_from_them(tmp_path):
    first, _ = read_pairs(write_caption_pairs(tmp_path, photos=2))
    assert (first.photo, len(first.pairs)) == (tmp_path / "0.png", 2)
    assert with_negations(first, "en_core_web_sm").pairs[2:] == ((NEGATION, "There is no cat.", "There is no dog."),)
    with pytest.raises(InputError, match="no column 'false'"):
        read_pairs(write_csv(tmp_path / "bad.csv", [["0.png", "A dog."]], ("image", "true")))
