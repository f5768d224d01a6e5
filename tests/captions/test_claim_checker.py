import json
import math
import shutil

import pytest
import torch
import transformers
from PIL import Image

from fieldmark.captions.claims import weights
from fieldmark.captions.claims.checker import ClaimChecker
from fieldmark.captions.claims.weights import BUILT_IN_WEIGHTS
from fieldmark.check_device.tiny_models import save_matcher, save_verifier
from fieldmark.encoders.verifiers.protocol import Question
from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json
from fieldmark.io.photos import Photo
from tests.claim_standins import Scripted, tiny_chat

pytest.importorskip("en_core_web_sm")

PHOTO = Photo(Image.new("RGB", (50, 25), "grey"), (200, 100))
CPU = torch.device("cpu")


def check(caption, verifier=None, threshold=0.5, **script):
    checker = ClaimChecker(verifier or Scripted(**script), read_json(BUILT_IN_WEIGHTS)["weights"])
    return checker.check(PHOTO, [caption], threshold)[0]


def doubted(record):
    return [(claim["kind"], claim["text"]) for claim in record["claims"] if claim["verdict"] == "doubted"]


def test_a_true_caption():
    record = check("A dog sits on a bench.")
    assert (record["ok"], record["wrong_word"], record["correction"], doubted(record)) == (True, None, None, [])
    assert record["score"] == pytest.approx(math.prod(claim["score"] for claim in record["claims"]))
    assert [(phrase["text"], phrase["box"]) for phrase in record["phrases"]] == [
        ("A dog", [20, 20, 100, 100]),
        ("a bench", [20, 20, 100, 100]),
    ]


@pytest.mark.parametrize(
    ("caption", "script", "word", "kind"),
    [
        ("An axolotl sits on a bench.", {"absent": ["axolotl"]}, "axolotl", "object"),
        ("A dog sits on a wooden bench.", {"absent": ["wooden"]}, "wooden", "attribute"),
        ("A dog sits under a bench.", {"absent": ["under"]}, "sits under", "relation"),
        ("Three dogs sit on a bench.", {"chosen": {"how many dogs are there?": "1"}}, "Three", "count"),
        ("A park with no dogs.", {}, "no dogs", "negation"),
    ],
)
def test_each_kind_of_claim_can_fail_a_caption(caption, script, word, kind):
    record = check(caption, **script)
    assert (record["ok"], record["wrong_word"], doubted(record)[0][0]) == (False, word, kind)


def test_an_absent_thing_has_no_box():
    assert [claim["box"] for claim in check("An axolotl.", absent=["axolotl"])["claims"]] == [None]
    record = check("There are no dogs.", absent=["dog"])
    assert (record["ok"], record["claims"][0]["box"]) == (True, None)


def test_length_hides_nothing():
    true, false = "A dog sits on a bench. " * 6, "A horse stands nearby."
    record = check(f"{true}The mood is calm. {false}", absent=["horse"])
    assert [sentence["ok"] for sentence in record["sentences"]] == [*[True] * 6, None, False]
    assert record["score"] == pytest.approx(check(false, absent=["horse"])["score"], rel=0.05)
    assert check(true)["score"] == pytest.approx(check("A dog sits on a bench.")["score"])


BIRD = "This bird has a black crown, a white belly, grey wings and a short orange beak."


class Unsure(Scripted):
    """It sees a bird, and leans neither way on anything else, but for the `absent` words."""

    def choose(self, questions):
        sure = [
            question.text == "is there a bird?" or any(map(question.text.count, self.absent)) for question in questions
        ]
        return [row * is_sure for row, is_sure in zip(super().choose(questions), sure, strict=True)]


def test_small_doubts_about_many_details_do_not_add_up():
    assert check(BIRD, Unsure())["ok"]


def test_many_details_hide_no_wrong_one():
    record = check(BIRD, absent=["any white"], chosen={"what color is the belly?": "red"})
    assert (record["ok"], record["wrong_word"]) == (False, "white")
    assert check(f"{BIRD[:-1]}, and sits on a horse.", absent=["horse"])["wrong_word"] == "horse"


@pytest.mark.parametrize(("named", "ok"), [("orange", True), ("yellow", True), ("blue", False)])
def test_a_part_may_be_called_by_a_near_colour(named, ok):
    record = check(
        "A bird with an orange beak.", absent=["any orange"] * (not ok), chosen={"what color is the beak?": named}
    )
    assert record["ok"] == ok


def test_a_thing_of_every_colour_is_still_scored():
    colours = "black, white, gray, brown, red, orange, yellow, green, blue, purple and pink"
    assert 0 <= check(f"The kite is {colours}.")["score"] <= 1


@pytest.mark.parametrize("caption", ["", " ...", "The atmosphere is calm."])
def test_nothing_to_see_asks_nothing(caption):
    record = check(caption, verifier := Scripted())
    assert (record["score"], record["ok"], verifier.asked) == (None, None, [])
    assert {claim["verdict"] for claim in record["claims"]} <= {"not judged"}


@pytest.mark.parametrize(
    ("caption", "script", "correction"),
    [
        ("A dog sleeps.", {"absent": ["dog"], "named": ["yes", "elephants"]}, "An elephant sleeps."),
        ("A dog sleeps.", {"absent": ["a dog"], "named": ["no dog", "no cat", "goat"]}, "A goat sleeps."),
        ("A dog sleeps.", {"absent": ["dog", "elephant"], "named": ["elephant"]}, None),  # it does not verify
        ("A dog sleeps.", {"absent": ["dog"], "named": ["snow", "brown", "2"]}, None),  # it is not English
        ("A dog sleeps. A cat is under a bed.", {"absent": ["dog", "under"], "named": ["goat"]}, None),  # half of it
        ("dog, sofa, lamp", {"absent": ["dog"], "named": ["wall"]}, None),
        ("Toy Bus - Dark Red", {"absent": ["red"], "chosen": {"what color is the toy bus?": "blue"}}, "Toy Bus - Blue"),
        ("A red bus.", {"absent": ["red"], "chosen": {"what color is the bus?": "orange"}}, "An orange bus."),
        ("Five dogs are asleep.", {"chosen": {"how many dogs are there?": "2"}}, "Two dogs are asleep."),
        ("Five dogs are asleep.", {"chosen": {"how many dogs are there?": "1"}}, None),
    ],
)
def test_corrections(caption, script, correction):
    record = check(caption, **script)
    assert (record["ok"], record["correction"]) == (False, correction)


def test_a_failed_sentence_always_names_a_claim():
    assert len(doubted(check("A dog.", threshold=1))) == 1
    assert check("A dog.", threshold=0, absent=["dog"])["ok"]


def test_real_classes(tmp_path, grounder):
    checker = ClaimChecker.pretrained(CPU, str(save_verifier(tmp_path)), str(grounder))
    captions = ["Two red dogs sit on a bench.", "A cat."]
    together = checker.check(PHOTO, captions, threshold=1)
    assert json.loads(json.dumps(together)) == together
    assert together[1]["score"] == pytest.approx(checker.check(PHOTO, captions[1:])[0]["score"], abs=1e-4)


def test_another_verifiers_score_is_its_own_probability(tmp_path, grounder):
    checker = ClaimChecker.pretrained(CPU, str(tiny_chat(tmp_path)), str(grounder))
    (record,) = checker.check(PHOTO, ["A red dog."], correct=False)
    (own,) = checker.verifiers.verifier.look(PHOTO.image).choose([Question("does this picture show a red dog?")])
    assert record["score"] == pytest.approx(float(own[0].exp()), abs=1e-5)


@pytest.mark.parametrize(
    ("caption", "absent", "wrong"),
    [
        ("A dog chases a ball.", ["ball"], "ball"),
        ("A dog chases a ball.", [], None),
        ("A street with no cars.", [], "no cars"),
        ("A street with no cars.", ["car"], None),
    ],
)
def test_with_no_fitted_weights_the_claims_still_say_what_is_wrong(caption, absent, wrong):
    (record,) = ClaimChecker(Scripted(absent), weights.UNFITTED).check(PHOTO, [caption])
    assert record["wrong_word"] == wrong


def test_the_fitted_model_keeps_its_weights_in_a_folder_until_it_is_tuned(tmp_path, grounder, monkeypatch):
    monkeypatch.setattr(weights, "FITTED_MODEL", weights._sampled(save_verifier(tmp_path / "first")))
    model = transformers.BlipForQuestionAnswering.from_pretrained(tmp_path / "first")
    shutil.copytree(tmp_path / "first", "copy")
    model.text_encoder.encoder.layer[1].attention.self.query.weight.data += 1e-4
    model.save_pretrained("tuned")
    copy = ClaimChecker.pretrained(CPU, "copy", str(grounder), matcher=str(save_matcher(tmp_path / "siglip")))
    assert copy.weights == read_json(BUILT_IN_WEIGHTS)["weights"]
    assert copy.check(PHOTO, ["A dog."])[0]["score"] > 0
    assert ClaimChecker.pretrained(CPU, "tuned", str(grounder), matcher="./not-needed").weights == weights.UNFITTED
    with pytest.raises(InputError, match="must be a SigLIP"):
        ClaimChecker.pretrained(CPU, "copy", str(grounder), matcher=str(grounder))


def test_the_detector_alone_judges_only_things_and_their_number(grounder):
    (record,) = ClaimChecker.pretrained(CPU, str(grounder)).check(PHOTO, ["Two red dogs with a ball sit on a bench."])
    judged = [claim["text"] for claim in record["claims"] if claim["score"] is not None]
    assert judged == ["two dogs", "dogs", "ball", "bench"]


def test_the_lexicon_is_refused():
    with pytest.raises(InputError, match="needs a parser"):
        ClaimChecker.pretrained(CPU, tagger="lexicon")
