import json
import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fieldmark
from fieldmark.captions.checkers import CheckerChoice
from fieldmark.captions.claims.checker import ClaimChecker
from fieldmark.captions.claims.weights import BUILT_IN_WEIGHTS, UNFITTED
from fieldmark.captions.foil.checker import QuickChecker
from fieldmark.check_device.tiny_models import save_verifier
from fieldmark.encoders.vision.grounder import OwlViT
from tests.caption_standins import show
from tests.claim_standins import Scripted
from tests.standins import write_csv

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture
def dog(foil):
    return foil / "images/val2014/COCO_val2014_000000001000.jpg"


@pytest.fixture
def no_models(monkeypatch):
    monkeypatch.setattr(CheckerChoice, "load", lambda *_: pytest.fail("a model was loaded"))


@pytest.fixture
def sees_a_dog(grounder, monkeypatch, tmp_path):
    """The options of a `check` to which every photo shows a dog."""
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path / "cache"))
    show(monkeypatch, {"dog": [0.1, 0.2, 0.4, 0.6]})
    return {"quick": True, "grounder": str(grounder), "tagger": "lexicon"}


def flags(options):
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]


def six_photos():
    """Each has a true caption and, far down the table, a false one."""
    for number in range(6):
        Image.new("RGB", (40, 30), (40 * number, 0, 0)).save(f"{number}.png")
    rows = [[f"{number}.png", caption] for caption in ("A dog.", "A cat.") for number in range(6)]
    return write_csv(Path("six.csv"), rows, ("image", "caption"))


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
    line = ["check", "--file", table, "--quick", "--grounder", grounder, "--tagger", "lexicon", "--threshold", "1"]

    result = cli(*line, "--json", "--out", "page.html", fails=True)
    assert [bool(record["error"]) for record in result.records] == [False, True, True, True, False]
    assert (result.records[0]["caption"], result.records[0]["input_score"]) == (script, "007")
    assert "3 of 5 rows" in result.err
    assert "<script>" not in Path("page.html").read_text()
    assert "\x1b" not in cli(*line, fails=True).out
    assert seen.count(Image.open(dog).size) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.jpg"], "a photo and its caption"),
        (["a.jpg", "A cat.", "--file", "f.csv"], "or else --file"),
        (["a.jpg", "A cat.", "--tagger", "en_core_web_lg"], "python -m spacy download en_core_web_lg"),
        (["--file", "f.csv"], "no caption column"),
        (["a.jpg", "A cat. " * 1500], "more than 10,000 characters"),
        (["a.jpg", "gone.txt"], "gone.txt does not exist"),
        (["a.jpg", "A cat.", "--drop-below", "0"], "--drop-below goes with --file"),
        (["a.jpg", "A cat.", "--kept", "k.csv"], "--kept goes with --file"),
        (["a.jpg", "A cat.", "--run", FORMAT_1 / "captions-run", "--grounder", "g"], "Leave out --grounder"),
        (["a.jpg", "A cat.", "--run", FORMAT_1 / "captions-run", "--verifier", "v"], "Leave out --verifier"),
        (["a.jpg", "A cat.", "--run", FORMAT_1 / "captions-run", "--quick"], "Leave out --quick"),
        (["a.jpg", "A cat.", "--quick", "--verifier", "v"], "--quick asks no verifier"),
        (["a.jpg", "A cat.", "--tagger", "lexicon"], "Add --quick"),
        (["--file", "g.csv", "--kept", "g.csv"], "the input itself"),
        (["--file", "g.csv", "--kept", "k.json"], "ends in '.csv'"),
        (["--file", "g.csv", "--out", "page.png"], "ends in .html"),
        (["--file", "g.csv", "--images", "gone"], "gone does not exist"),
        (["--file", "g.csv", "--threshold", "2"], "from 0 to 1"),
        (["--file", "g.csv", "--devices", "2", "--device", "cuda:0"], "names their kind"),
        (["--file", "g.csv", "--decisions", "d.json"], "Give it --kept"),
    ],
)
def test_mistakes_are_refused_before_a_model_loads(cli, arguments, cause, no_models):
    Path("g.csv").write_text("image,caption\na.jpg,A cat.\n")
    Path("f.csv").write_text("image,words\na.jpg,A cat.\n")
    assert cause in cli("check", *arguments, fails=True).err


@pytest.mark.parametrize("caption", [None, float("nan"), b"A dog.", ["A dog."], "A dog\udcff.", "dog " * 2501])
def test_the_api_refuses_what_is_no_caption_before_a_model_loads(dog, caption, no_models):
    with pytest.raises(fieldmark.InputError, match="The caption"):
        fieldmark.check(dog, caption)


def test_a_caption_in_a_text_file_and_a_photo_in_an_array(cli, sees_a_dog, dog):
    Path("my photo.txt").write_text("A cat, café.\r\n", encoding="utf-16")
    (record,) = cli("check", dog, "my photo.txt", *flags(sees_a_dog), "--json").records
    assert (record["caption"], record["correction"]) == ("A cat, café.", "A dog, café.")
    assert fieldmark.check(np.asarray(Image.open(dog)), Path("my photo.txt"), **sees_a_dog) == record | {"image": None}
    assert fieldmark.check(dog, "my photo.txt", **sees_a_dog)["caption"] == "my photo.txt"


def test_no_photo_and_no_caption_ends_a_file(cli, sees_a_dog, dog):
    Path("cut.jpg").write_bytes(dog.read_bytes()[:-40])
    Path("empty.png").touch()
    Path("folder.jpg").mkdir()
    names = ["cut.jpg", "empty.png", "folder.jpg", "https://example.invalid/a.jpg", "x" * 5000, "a\0.jpg"]
    captions = ["cat, " * 501, "cat " * 2501, {"en": "A dog."}, "A dog.", "", None]
    rows = [{"image": name, "caption": "A dog."} for name in names] + [
        {"image": str(dog), "caption": c} for c in captions
    ]
    Path("rows.json").write_text(json.dumps(rows))
    line = ["check", "--file", "rows.json", *flags(sees_a_dog), "--kept", "kept.json", "--out", "page.html", "--json"]
    records = cli(*line, fails=True).records
    assert [bool(record["error"]) for record in records] == [True] * 9 + [False] * 3
    assert [record["ok"] for record in records[9:]] == [True, None, None]
    assert json.loads(Path("kept.json").read_text()) == rows[6:]


def test_a_job_goes_on_after_a_break_and_redoes_only_what_changed(sees_a_dog, monkeypatch):
    table, asked, check = six_photos(), [], QuickChecker.check
    monkeypatch.setattr(
        QuickChecker, "check", lambda self, photo, *rest: asked.append(photo.stem) or check(self, photo, *rest)
    )
    whole = list(fieldmark.check_file(table, **sees_a_dog))
    assert [(record["row"], record["ok"]) for record in whole] == [(row, row <= 6) for row in range(1, 13)]
    assert asked == list("012345")

    asked.clear()
    assert list(islice(fieldmark.check_file(table, kept="kept.csv", **sees_a_dog), 4)) == whole[:4]
    assert not Path("kept.csv").exists()
    (journal,) = Path("cache/checks").glob("*/*.jsonl")
    journal.write_bytes(journal.read_bytes()[:-30])  # the crash cut the last photo's line
    Image.new("RGB", (40, 30), "blue").save("1.png")
    assert not next(fieldmark.check_file(table, threshold=1, **sees_a_dog))["ok"]

    asked.clear()
    assert list(fieldmark.check_file(table, kept="kept.csv", **sees_a_dog)) == whole
    assert asked == list("1345")
    assert Path("kept.csv").read_text().splitlines() == table.read_text().splitlines()[:7]
    assert not journal.parent.exists()


def test_by_default_a_verifier_judges_each_claim(cli, dog, spacy_model, monkeypatch, tmp_path):
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path / "cache"))
    scripted = ClaimChecker(Scripted(absent=["chas"]), json.loads(BUILT_IN_WEIGHTS.read_text())["weights"])
    monkeypatch.setattr(ClaimChecker, "pretrained", lambda *_: scripted)
    assert cli("check", dog, "A dog sleeps.").out.startswith("Supported")
    assert cli("check", dog, "A dog chases a ball.", "--grounder", "another").out.startswith("Doubted")
    headline, *claims = cli("check", dog, "A dog chases a ball.", "--out", "picture.png").out.splitlines()
    assert headline.startswith("Doubted") and "“dog chas" in headline
    assert [line.endswith("doubted") for line in claims if "chas" in line] == [True]


def test_both_paths_give_the_same_fields(cli, grounder, spacy_model):
    def fields(record):
        return {key: set(value[0]) if isinstance(value, list) else None for key, value in record.items()}

    line = ["check", "--file", six_photos(), "--grounder", grounder, "--json"]
    quick = cli(*line, "--quick").records
    verified = cli(*line, "--verifier", save_verifier(Path("blip").resolve()), "--out", "page.html").records
    assert [record["score"] for record in quick] != [record["score"] for record in verified]
    assert fields(quick[0]) == fields(verified[0])
    assert fields(quick[0])["claims"] == {"text", "kind", "span", "score", "verdict", "box"}
    assert fields(quick[0])["sentences"] == {"text", "span", "score", "ok"}


def test_a_run_of_fitted_claim_weights_is_a_checker_too(cli, grounder, dog, spacy_model):
    run = Path(shutil.copytree(FORMAT_1 / "captions-run", "run"))
    saved = json.loads(BUILT_IN_WEIGHTS.read_text())
    models = {"verifier": str(save_verifier(Path("blip").resolve())), "grounder": str(grounder), "precision": "auto"}
    saved["models"] = models | {"verifier_revision": None, "grounder_revision": None}
    saved |= {"kind": "claims", "tagger": spacy_model, "weights": UNFITTED}
    (run / "critic/export/model.json").write_text(json.dumps(saved))
    line = ["check", dog, "Two dogs chase a ball."]
    assert cli(*line, "--run", run).out == cli(*line, "--verifier", "./blip", "--grounder", grounder).out


@pytest.mark.slow
def test_two_devices_give_what_one_gives(command, cli, grounder):
    line = [
        "check",
        "--file",
        six_photos(),
        "--quick",
        "--grounder",
        grounder,
        "--tagger",
        "lexicon",
        "--device",
        "cpu",
        "--json",
    ]
    two = command(*line, "--devices", "2", FIELDMARK_CACHE="two")
    assert two.code == 0, two.err
    assert two.err.count("Running") == 1  # by the first worker: the parent found all done, and loaded no model
    one = cli(*line).records
    assert [record["score"] for record in two.records] == pytest.approx([record["score"] for record in one], abs=1e-4)


def test_a_run_of_another_kind(cli, trained, checked, dog):
    assert "ranks answers" in cli("check", dog, "A dog.", "--run", trained, fails=True).err
    assert "checks captions" in cli("explain", checked, dog, fails=True).err
