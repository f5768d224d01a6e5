import csv
import inspect
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

import fieldmark
from fieldmark.api.ratings import count_votes, write_rating_sheet
from fieldmark.encoders.vision.grounder import OwlViT
from fieldmark.explain.drawn import SPECIES
from fieldmark.photos.grounding import pretrained_encoder
from fieldmark.runs.config.classes import find_class
from fieldmark.runs.config.compose import compose
from tests.standins import draw_flowers


@pytest.fixture
def photo(birds):
    return birds / "CUB_200_2011/images/001.Ember_Finch/9.png"


def predictions(run):
    return [json.loads(line) for line in Path(run, "select/predictions.jsonl").read_text().splitlines()]


def test_a_moved_run_explains_as_it_was_tested(cli, explained, monkeypatch):
    shutil.copytree(explained, "moved", ignore=shutil.ignore_patterns("checkpoints", "critic", "explainer", "reward"))
    monkeypatch.setenv("FIELDMARK_CACHE", "empty")
    saved = predictions(explained)
    records = cli("explain", "moved", *(record["image"] for record in saved), "--json").records
    for record, expected in zip(records, saved, strict=True):
        assert (record["class"], record["sentence"]) == (expected["class"], expected["sentence"])
        assert record["class"] in record["sentence"]
        assert record["counterfactual"]["class"] in SPECIES.keys() - {record["class"]}
        assert ("because" in record["sentence"]) == bool(record["phrases"])
        for x0, y0, x1, y1 in (phrase["box"] for phrase in record["phrases"]):
            assert 0 <= x0 < x1 <= 320 and 0 <= y0 < y1 <= 256
    assert sum(bool(record["phrases"]) for record in records) > len(records) / 2


def test_every_method_is_measured_and_testing_again_agrees(cli, explained, metrics):
    scores = metrics(explained)
    for method in ("fluent", "grounder", "prior", "critic", "mended"):
        assert {f"test/{method}/{name}" for name in ("cnp", "strict_cs", "phrases", "identifies")} <= scores.keys()
    assert scores["test/cs"] == scores["test/mended/cs"]
    assert scores["test/asked/beak_boxes"] == 11
    (again,) = cli("test", explained, "--json").records
    assert again == pytest.approx({name: scores[name] for name in again})


def test_why_not(cli, explained, photo):
    (record,) = cli("explain", explained, photo, "--why-not", "003.meadow_chat", "--json").records
    assert record["counterfactual"]["class"] == "Meadow Chat"
    assert "Did you mean 'Lake Jay'" in cli("explain", explained, photo, "--why-not", "Lake Jey", fails=True).err
    (same,) = cli("explain", explained, photo, "--why-not", record["class"], "--json").records
    assert same["counterfactual"]["phrase"] is None


def test_one_bad_photo_does_not_stop_the_others(cli, explained, photo):
    Path("bad.jpg").write_text("no")
    Image.new("RGB", (1, 1)).save("9.png")
    result = cli("explain", explained, "bad.jpg", "9.png", photo, "--json", "--out", "pictures", fails=True)
    bad, dot, bird = result.records
    assert "not a photo" in bad["error"]
    assert dot["doubtful"] and "might be" in dot["sentence"]
    assert bird["phrases"]
    assert [Image.open(path).width for path in Path("pictures").iterdir()] == [1180, 1180]


def test_a_photo_is_encoded_once_and_an_image_is_as_good_as_its_file(explained, photo, monkeypatch):
    calls, propose = [], OwlViT.propose
    monkeypatch.setattr(OwlViT, "propose", lambda *arguments: calls.append(1) or propose(*arguments))
    model = fieldmark.load(explained)
    assert model.explain(Image.open(photo)) == model.explain(photo) | {"image": None}
    assert len(calls) == 2


def test_ground(cli, grounder, photo):
    shutil.copy(photo, "bird.png")
    line = ["ground", "bird.png", "red head", "a beak", "--grounder", grounder]
    assert [record["text"] for record in cli(*line, "--json", "--out", "boxes.jpg").records] == ["red head", "a beak"]
    assert Image.open("boxes.jpg").width == 600
    assert "the photo itself" in cli(*line, "--out", "bird.png", fails=True).err
    assert Path("bird.png").read_bytes() == photo.read_bytes()


def test_two_votes_of_three_on_a_sheet_that_hides_the_method(cli, explained):
    cli("rate", explained, "--out", "sheet.csv")
    text = Path("sheet.csv").read_text(encoding="utf-8-sig")
    assert not any(method in text for method in ("fluent", "critic", "mended"))
    assert "No photo has" in cli("rate", explained, "--votes", "sheet.csv", fails=True).err
    header, *rows = csv.reader(text.splitlines())
    with Path("filled.csv").open("w", newline="") as file:
        votes = {True: ["no", "Yes", "0"], False: ["yes", "no", "1"]}
        csv.writer(file, delimiter=";").writerows([header, *(row[:3] + votes["beak" in row[2]] for row in rows[::-1])])
    for record in cli("rate", explained, "--votes", "filled.csv", "--json").records:
        chosen = [each["methods"][record["method"]] for each in predictions(explained)]
        assert record["cs"] == pytest.approx(sum("beak" not in str(phrases) for phrases in chosen) / 11)


@pytest.mark.slow
def test_flowers_with_one_caption_each(cli, eyes, metrics):
    table = draw_flowers(Path("my flowers"), each=14)
    own = ["explain/custom", f"data.train={table}", "data.subject=flower", *eyes]
    cli("run", *own, "--out", "run")
    assert "petal" in Path("run/select/lexicon.yaml").read_text()
    assert metrics("run")["test/class_accuracy"] == 1
    (record,) = cli("explain", "run", "my flowers/Poppy 0.png", "--why-not", "iris", "--json").records
    assert "red petals" in [phrase["text"] for phrase in record["phrases"]]
    assert (
        record["counterfactual"]["conditional"]
        == "If this flower had been classed as Iris, it would have had blue petals."
    )
    cli("run", *own, "data.lexicon=run/select/lexicon.yaml", "trainer.fast_dev_run=true", "--out", "again")
    assert Path("again/select/lexicon.yaml").read_text() == Path("run/select/lexicon.yaml").read_text()


def test_the_api_explains_many_photos_and_counts_votes(explained, photo):
    missing, bird = fieldmark.load(explained).explain_photos(["missing.jpg", Image.open(photo)], out="pictures")
    assert missing == {"image": "missing.jpg", "error": "missing.jpg does not exist."}
    assert bird["class"] in SPECIES
    assert [path.name for path in Path("pictures").iterdir()] == ["photo-explained.png"]

    rows = write_rating_sheet(explained, "sheet.csv", photos=2)
    header, *blank = csv.reader(Path("sheet.csv").read_text(encoding="utf-8-sig").splitlines())
    assert len(blank) == rows
    with Path("filled.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *([*row[:3], "yes", "yes", "no"] for row in blank[1:])])
    methods, partly_rated = count_votes(explained, "filled.csv")
    assert (methods[0], partly_rated) == ({"method": "fluent", "cnp": 1, "cs": 1, "photos": 1}, 1)


def test_threads_share_one_grounder(grounder, monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", str(Path("new").absolute()))  # so that no earlier test has loaded it
    with ThreadPoolExecutor(4) as pool:
        encoders = list(pool.map(pretrained_encoder, [str(grounder)] * 4))
    assert len(set(map(id, encoders))) == 1


@pytest.mark.slow
def test_the_papers_selector_is_chosen_by_name_and_a_control_is_not(cli, tiny_birds, explained, photo, metrics):
    assert "'mended' or 'critic'" in cli("run", *tiny_birds, "select.method=fluent", fails=True).err
    assert "Unknown key" in cli("run", *tiny_birds, "select.rewrite=false", fails=True).err
    taken = [f"stages.{stage}.from={explained}" for stage in ("classifier", "reward", "explainer", "critic")]
    cli("run", *tiny_birds, *taken, "select.method=critic", "classifier.voters=0", "--out", "run")
    scores = metrics("run")
    assert scores["test/cs"] == scores["test/critic/cs"] and "test/prior/cs" in scores
    assert scores["test/photos/mended"] == 0 < metrics(explained)["test/photos/mended"]
    (record,) = cli("explain", "run", photo, "--json").records
    assert {phrase["effect"] for phrase in record["phrases"]} == {None}


@pytest.mark.parametrize(
    ("experiment", "stage"),
    [("cub/explain", stage) for stage in ("describe", "classifier", "reward", "explainer", "critic", "select")]
    + [("demo/birds", "regions")]
    + [("foil/critic", "critic"), ("claims/fit", "claims")],
)
def test_constructors_have_the_yamls_defaults(experiment, stage):
    own = compose(experiment, ["cells=32"] * (stage == "regions"))["stages"][stage]
    parameters = inspect.signature(find_class(own["module"], object, stage, trusted=False)).parameters
    assert json.loads(json.dumps({name: each.default for name, each in parameters.items()})) == own["model"]
