import shutil
from pathlib import Path

import pytest
from PIL import Image

from lightning_modules.backends.grounder import OwlViT
from tests.standins import write_csv


@pytest.fixture
def dog(foil):
    return foil / "images/val2014/COCO_val2014_000000001000.jpg"


def test_the_critics_learn_from_the_photo_and_the_blind_one_cannot(cli, checked, metrics):
    scores = metrics(checked)
    for method in ("critic", "paper"):
        assert scores[f"test/{method}/foil_pairwise"] > 0.9
    assert scores["test/foil_accuracy"] > 0.85 and scores["test/blind/foil_accuracy"] < 0.65
    assert scores["test/paper/foil_correction"] > 0.8
    assert scores["test/foil_detection_nouns"] == 1
    assert {
        "held_out/test/foil_accuracy",
        "test/sugarcrepe/replace_obj",
        "test/grounder/foil_all_three",
    } <= scores.keys()
    (again,) = cli("test", checked, "data.train=gone.json", "--json").records
    assert again == pytest.approx({name: scores[name] for name in again})


def test_a_true_caption_a_false_one_and_one_that_cannot_be_judged(cli, checked, dog):
    def check(caption, *options):
        return cli("check", dog, caption, "--run", checked, "--json", *options).records[0]

    true = check("A dog in a street with no cars.")
    assert (true["ok"], true["wrong_word"], true["correction"]) == (True, None, None)
    assert [phrase["verdict"] for phrase in true["phrases"]] == ["supported", "not judged"]
    false = check("Cats sleep. A dog too. So does a cow.", "--out", "picture.png")
    assert (false["ok"], false["wrong_word"] in ("Cats", "cow")) == (False, True)
    assert [phrase["verdict"] for phrase in false["phrases"]] == ["doubted", "supported", "doubted"]
    assert Image.open("picture.png").height > 300
    assert check("A cat.", "--threshold", "0")["ok"]
    assert check("A dog sleeps. " * 40)["score"] == pytest.approx(check("A dog sleeps.")["score"])
    assert [check("How lovely!")[key] for key in ("ok", "score", "wrong_word")] == [None] * 3


def test_a_file_goes_on_after_bad_rows_and_encodes_each_photo_once(cli, grounder, dog, monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", "cold")
    Path("in/photos").mkdir(parents=True)
    shutil.copy(dog, "in/photos/é.JPG")
    Path("in/bad.png").write_text("no")
    script = "<script>alert(1)</script> A dog\x1b[31m."
    rows = [["photos/é.JPG", script, "007"], ["bad.png", "A cat.", ""], ["gone.png", "A cat.", ""], ["", "A cat.", ""]]
    table = write_csv(Path("in/alt.csv"), [*rows, ["photos\\é.JPG", "A cow.", ""]], ("File", "Alt text", "score"))
    seen, propose = [], OwlViT.propose
    monkeypatch.setattr(
        OwlViT,
        "propose",
        lambda self, images, *rest: seen.extend(i.size for i in images) or propose(self, images, *rest),
    )
    line = ["check", "--file", table, "--grounder", grounder, "--tagger", "lexicon", "--threshold", "1"]

    result = cli(*line, "--json", "--out", "page.html", fails=True)
    assert [bool(record["error"]) for record in result.records] == [False, True, True, True, False]
    assert (result.records[0]["caption"], result.records[0]["input_score"]) == (script, "007")
    assert "3 of 5 rows" in result.err
    page = Path("page.html").read_text()
    assert "<script>" not in page and page.count("data:image/jpeg") == 2
    first, second = sorted((result.records[0], result.records[4]), key=lambda record: record["score"])
    assert page.index(f"Row {first['row']}.") < page.index(f"Row {second['row']}.")
    assert "\x1b" not in cli(*line, fails=True).out
    assert seen.count(Image.open(dog).size) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.jpg"], "a photo and its caption"),
        (["a.jpg", "A cat.", "--file", "f.csv"], "or else --file"),
        (["a.jpg", "A cat.", "--tagger", "en_core_web_lg"], "python -m spacy download en_core_web_lg"),
        (["--file", "f.csv"], "no caption column"),
    ],
)
def test_mistakes(cli, arguments, cause):
    Path("f.csv").write_text("image,words\na.jpg,A cat.\n")
    assert cause in cli("check", *arguments, fails=True).err


def test_a_run_of_another_kind(cli, trained, checked, dog):
    assert "ranks answers" in cli("check", dog, "A dog.", "--run", trained, fails=True).err
    assert "checks captions" in cli("explain", checked, dog, fails=True).err
