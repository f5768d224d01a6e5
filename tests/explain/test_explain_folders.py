"""Explanations from class folders with no captions, by a vote of whole photos, with verified phrases."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import fieldmark
from fieldmark.check_device.tiny_models import save_verifier
from fieldmark.cli.main import main
from fieldmark.datamodules import ExplainDataModule
from fieldmark.encoders.vision.image_classifier import ImageClassifier
from fieldmark.explain.describing import telling_parts
from fieldmark.explain.examples import Example, weaknesses
from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.io.photos import read_photo
from fieldmark.runs.model_folder import saved_model
from tests.classifier_standins import save_classifier
from tests.pixel_verifier import PETALS, PixelVerifier, amount, use_pixel_verifier


@pytest.fixture(autouse=True)
def _pixel_verifier(monkeypatch):
    use_pixel_verifier(monkeypatch)


@pytest.fixture(scope="module")
def small(eyes, spacy_model, tmp_path_factory):
    verifier = save_verifier(tmp_path_factory.mktemp("verifier"))
    verifiers = [f"describe.verifier={verifier}", f"select.verifier={verifier}"]
    return ["explain/custom", "data.subject=flower", *eyes, *verifiers, "trainer.max_epochs=4", "classifier.voters=32"]


@pytest.fixture(scope="module")
def run(small, flowers, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "flowers"
    with pytest.MonkeyPatch.context() as patch:
        use_pixel_verifier(patch)
        main(["run", *small, f"data.train={flowers}", "--out", str(out)])
    return out


@pytest.fixture
def model(run):
    return ExplanationPredictor.load(saved_model(run, "explain"), torch.device("cpu"))


@pytest.fixture
def poppy(flowers):
    return read_photo(flowers / "Poppy/Poppy 0.png")


def rows_of(table):
    return list(csv.DictReader(Path(table).read_text(encoding="utf-8-sig").splitlines()))


def test_photos_are_described_by_parts_that_the_verifier_proposes(run):
    assert json.loads((run / "describe/model_captions.json").read_text())["parts"] == ["petals", "centre"]
    rows = rows_of(run / "describe/captions.csv")
    assert {row["source"] for row in rows} == {"model-labelled"}
    assert all(f"{PETALS[row['class']]} petals" in row["caption"] for row in rows)


def test_scores_against_a_models_captions_are_named_so_and_can_be_had_again(cli, run, metrics):
    scores = metrics(run)
    assert "test/model_labelled/strict_cs" in scores
    assert not {"test/strict_cs", "test/cs", "test/mended/cnp", "test/counterfactual/absent"} & scores.keys()
    assert "model-labelled captions" in (run / "report.html").read_text()
    (again,) = cli("test", run, "--json").records
    assert "test/model_labelled/strict_cs" in again
    assert again == pytest.approx({name: scores[name] for name in again})


@pytest.mark.slow
def test_the_table_can_be_edited_and_passed_back(cli, small, run, metrics):
    rows = rows_of(run / "describe/captions.csv")
    rows[0] |= {"caption": "It has crinkled white petals.", "source": ""}
    rows[1] |= {"caption": ""}
    with Path("edited.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    cli("run", *small, "data.train=edited.csv", "data.parts=[Petals]", "trainer.max_epochs=1", "--out", "again")
    assert metrics("again")["describe/model_labelled_photos"] == 1
    again = rows_of("again/describe/captions.csv")
    assert again[1]["caption"] == "this flower has white petals"
    assert [again[0], *again[2:]] == [rows[0], *rows[2:]]


def test_the_class_has_the_most_weight_among_the_listed_voters(model, flowers):
    for path in sorted(flowers.glob("*/* [0-3].png")):
        record = model.explain(read_photo(path), quick=True)
        weights = [voter["weight"] for voter in record["evidence"]]
        shares = {name: sum(v["weight"] for v in record["evidence"] if v["class"] == name) for name in PETALS}
        assert record["evidence_decides"] and record["class"] == max(shares, key=shares.get)
        assert sum(weights) == pytest.approx(1) and weights == sorted(weights, reverse=True)
        assert all(Path(voter["image"]).parent.name == voter["class"] for voter in record["evidence"])


def test_relabelling_the_voters_turns_the_decision(run, model, poppy):
    assert model.explain(poppy, quick=True)["class"] == "Poppy"
    changed = ExplanationPredictor.load(saved_model(run, "explain"), torch.device("cpu"))
    labels = changed.analyser.networks.vote.labels
    labels.copy_((labels + 1) % 3)
    assert changed.explain(poppy, quick=True)["class"] == "Aster"


def test_a_phrase_that_the_verifier_doubts_is_not_said(model, poppy, monkeypatch):
    assert "red petals" in model.explain(poppy)["sentence"]
    monkeypatch.setattr(PixelVerifier, "denied", ("petal",))
    record = model.explain(poppy)
    assert [phrase["text"].split()[-1] for phrase in record["phrases"]] == ["centre"]
    assert "petals" in model.explain(poppy, quick=True)["sentence"]
    monkeypatch.setattr(PixelVerifier, "denied", ("petal", "cent"))
    record = model.explain(poppy)
    assert (record["phrases"], record["critic_score"]) == ([], None)
    assert record["sentence"].endswith("a Poppy.")


def redness(images):
    """In the order of the run's classes."""
    return np.array(
        [[0.25 - amount(i, "red") / 2, 0.25 - amount(i, "red") / 2, 0.5 + amount(i, "red")] for i in images]
    )


def test_an_effect_is_the_fall_in_a_users_classifiers_log_odds(model, poppy):
    def log_odds(image):
        return np.log(redness([image])[0, 2] / (1 - redness([image])[0, 2]))

    record = model.explain(poppy, classifier=redness)
    assert (record["class"], record["evidence_decides"]) == ("Poppy", False)
    assert record["probability"] == pytest.approx(redness([poppy.image])[0, 2])
    assert record["phrases"] and record["evidence"]
    for phrase in record["phrases"]:
        x0, y0, x1, y1 = phrase["box"]
        hidden = poppy.image.copy()
        hidden.paste("grey", (int(x0), int(y0), int(np.ceil(x1)), int(np.ceil(y1))))
        assert phrase["effect"] == pytest.approx(log_odds(poppy.image) - log_odds(hidden), abs=0.03)
    assert any(phrase["effect"] > 0.03 for phrase in record["phrases"])
    assert all(phrase["effect"] is None for phrase in model.explain(poppy, quick=True)["phrases"])


def test_a_unanimous_vote_has_finite_effects(model, poppy):
    model.analyser.networks.vote.voters = 1
    effects = [phrase["effect"] for phrase in model.explain(poppy)["phrases"]]
    assert np.isfinite(effects).all() and any(effects)


def test_a_classifier_may_have_its_own_names_and_other_classes(model, poppy):
    record = model.explain(poppy, classifier=lambda images: [{"flag, iris": 0.7, "pot": 0.3}] * len(images))
    assert (record["class"], record["probability"]) == ("Iris", 0.7)
    record = model.explain(poppy, classifier=lambda images: [{"iris": 0.3, "pot, flowerpot": 0.7}] * len(images))
    assert record["class"] == "pot" and "no training photo is of that class" in record["doubts"]
    assert "red petals" in record["sentence"]


@pytest.mark.parametrize(
    ("row", "cause"), [([0.5, 0.5], "3 classes"), ([2.0, -1.0, 0.3], "softmax"), ("Poppy", "list of probabilities")]
)
def test_a_classifier_that_gives_something_else_is_refused(model, poppy, row, cause):
    with pytest.raises(fieldmark.InputError, match=cause):
        model.explain(poppy, classifier=lambda images: [row] * len(images))


@pytest.mark.slow
def test_a_hugging_face_classifier_is_explained(cli, small, flowers, run, poppy, grounder, metrics):
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8], depths=[1], id2label={0: "iris", 1: "poppy", 2: "aster"}
    )
    classifier = transformers.ResNetForImageClassification(config)
    classifier.classifier[1].bias.data[0] = 30
    classifier.save_pretrained("resnet")
    with pytest.raises(fieldmark.InputError, match="Save its image processor"):
        fieldmark.load(run).explain(poppy.image, classifier="resnet")
    Path("resnet/preprocessor_config.json").write_text('{"image_processor_type": "ConvNextImageProcessor", "size": 32}')
    assert fieldmark.load(run).explain(poppy.image, classifier="resnet")["class"] == "Iris"
    line = ["run", *small, f"data.train={flowers}", "trainer.max_epochs=1"]
    assert "not an image classifier" in cli(*line, f"select.classifier={grounder}", fails=True).err
    cli(*line, "select.classifier=resnet", "--out", "run")
    assert metrics("run")["test/class_accuracy"] == pytest.approx(1 / 3)

    stored = json.loads(Path("run/select/export/model.json").read_text())
    assert isinstance(fieldmark.load("run")._predictor.analyser.user_classifier, ImageClassifier)
    del stored["classifier_processor"]  # as in a run that was tested on squeezed photos
    Path("run/select/export/model.json").write_text(json.dumps(stored))
    assert (
        "squeezes" in (printed := cli("explain", "run", next(flowers.glob("Poppy/*.png")))).err
        and "Iris" in printed.out
    )


@pytest.mark.parametrize("labels", [["poppy"], ["poppy", "iris", "flag, iris", "pot"]])
def test_a_classifier_whose_classes_each_have_a_probability_is_explained(run, poppy, labels):
    folder = save_classifier("resnet", labels, problem_type="multi_label_classification")
    (best, *_) = transformers.pipeline("image-classification", folder)(poppy.image)
    record = fieldmark.load(run).explain(poppy.image, classifier=folder)
    assert record["probability"] == pytest.approx(best["score"], abs=1e-5) and record["class"].lower() in best["label"]
    assert np.isfinite([phrase["effect"] for phrase in record["phrases"]]).all()


def test_folders_of_splits_and_captions_beside_photos(flowers):
    for split, numbers in (("train", "0-7"), ("test", "89")):
        for photo in flowers.glob(f"*/* [{numbers}].png"):
            Path("set", split, photo.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, Path("set", split, photo.parent.name))
    Path("set/test/Iris/Iris 8.txt").write_text("Blue petals.\n\nA dark centre.\n")
    data = ExplainDataModule("set", "flower", tagger="lexicon")
    assert data.classes == sorted(PETALS)
    assert [example.captions for example in data.test if example.captions] == [("Blue petals.", "A dark centre.")]
    assert all(example.photo.parts[1] == "test" for example in data.test)

    Image.open("set/train/Iris/Iris 0.png").save("set/train/Aster/copy.png")
    with pytest.raises(fieldmark.InputError, match="one photo in two classes"):
        ExplainDataModule("set", "flower", tagger="lexicon").check()


def test_misleading_data_is_warned_of():
    def examples(*captions):
        return [Example(Path(), label, (caption,)) for label in "ab" for caption in captions]

    varied, same = examples("red petals", "pink petals", "white petals"), examples(*["Red petals.", "red petals"] * 2)
    assert list(weaknesses(varied, varied * 5)) == []
    assert "hardly vary" in next(weaknesses(same, varied * 5))
    assert "only 6 photos" in next(weaknesses(varied, varied))


def test_parts_that_never_vary_are_left_out_and_so_is_a_subject_that_one_repeats():
    def kept(**colours):
        return telling_parts(list(colours), np.eye(3)[np.array(list(colours.values())).T])

    varied, other, same = np.arange(30) % 3, np.arange(30) // 10, [0] * 29 + [1]
    assert kept(flower=varied, petals=varied, stem=same, centre=other) == ["petals", "centre"]
    assert kept(bird=varied, head=other, eye=same) == ["bird", "head", "eye"]  # two parts always remain


@pytest.mark.slow
def test_a_subject_that_was_described_is_in_every_sentence(cli, small, flowers):
    cli("run", *small, f"data.train={flowers}", "data.parts=[flower,petals,centre]", "--out", "run")
    records = cli("explain", "run", flowers / "Iris", "--quick", "--json").records
    assert all(any(phrase["text"].endswith(" flower") for phrase in record["phrases"]) for record in records)
