"""A run of regions, and the explanations that it gives."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from lightning import Trainer
from PIL import Image

import fieldmark
from fieldmark.datamodules import ExplainDataModule
from fieldmark.lightning_modules import MemoryRegions
from fieldmark.regions.hiding import GREY
from tests.photo_folders import draw_plate, draw_plates
from tests.standins import write_csv


def overlap(one, other):
    return min(one[2], other[2]) > max(one[0], other[0]) and min(one[3], other[3]) > max(one[1], other[1])


def test_with_no_subject_no_words_are_trained_and_every_photo_is_evidence(cli, tiny_regions, plates, metrics):
    printed = cli(
        "run", *tiny_regions, "vision.grounder=./absent", f"data.train={plates / 'train'}", "--out", "run"
    ).out
    assert [path.name for path in Path("run").iterdir() if path.is_dir()] == ["regions"]
    assert printed.index("30 of 30 held-out photos") < printed.index("Accuracy by class")
    scores = metrics("run")
    assert (scores["photos"], scores["dev/class_accuracy"]) == (30, 1)
    assert scores["dev/shuffled/class_accuracy"] < 0.7
    assert json.loads(Path("run/shortcuts.json").read_text()) == []
    assert "Cell 7" in Path("run/report.html").read_text()


def test_labels_that_mean_nothing_score_near_chance_and_their_pairs_are_listed(cli, tiny_regions, metrics):
    for number in range(60):
        draw_plate(Path("plates", "abc"[number % 3], f"{number}.png"), "red", number)
    assert "The most confused pairs" in cli("run", *tiny_regions, "data.train=plates", "--out", "run").out
    assert metrics("run")["dev/class_accuracy"] < 0.55


def test_shots_of_one_scene_do_not_vouch_for_each_other(cli, tiny_regions, metrics):
    rng = np.random.default_rng(0)
    for scene in range(18):
        pixels = rng.integers(0, 240, (6, 8, 3))
        for shot in range(4):
            (path := Path("shots", "abc"[scene % 3], f"{scene}-{shot}.png")).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((pixels + rng.integers(0, 8, pixels.shape)).astype(np.uint8)).resize((64, 48)).save(path)
    assert "18 scenes" in " ".join(cli("run", *tiny_regions, "data.train=shots", "--out", "run").out.split())
    assert metrics("run")["dev/class_accuracy"] < 0.7


def test_the_class_is_the_sum_of_the_regions_voters_and_of_nothing_else(cli, plates_run, plates):
    records = cli("explain", plates_run, plates / "test", "--evidence", "all", "--json").records
    assert len(records) == 9
    for record in records:
        regions, shares = record["regions"], Counter()
        for region in regions:
            assert sum(voter["weight"] for voter in region["evidence"]) == pytest.approx(region["weight"])
            assert region["area"] == len(region["patches"]) / 256
            for voter in region["evidence"]:
                shares[voter["class"]] += voter["weight"]
                assert Path(voter["image"]).parent.name == voter["class"]
                assert 0 <= voter["box"][0] < voter["box"][2] <= 256 and 0 <= voter["box"][1] < voter["box"][3] <= 128
        assert [region["weight"] for region in regions] == sorted((each["weight"] for each in regions), reverse=True)
        assert shares.total() == pytest.approx(1) == sum(voter["weight"] for voter in record["evidence"])
        assert shares.most_common(1) == [(Path(record["image"]).parent.name, pytest.approx(record["probability"]))]
        assert np.sum(record["heat"]) == pytest.approx(shares[record["class"]] - shares[record["runner_up"]], abs=2e-3)
        assert record["sentence"].endswith(f"classed as {record['class'].replace('_', ' ')}.")


def test_the_heaviest_region_is_the_spot_and_painting_it_turns_the_decision(plates_run):
    model, box = fieldmark.load(plates_run), draw_plate(Path("red.png"), "red", 99)
    draw_plate(Path("blue.png"), "blue", 99)
    red, blue = model.explain("red.png", why_not="Blue Spot"), model.explain("blue.png")
    assert (red["class"], blue["class"]) == ("red_spot", "blue_spot")
    assert overlap(red["regions"][0]["box"], box) and red["regions"][0]["area"] < 0.2
    assert overlap(red["counterfactual"]["box"], box) and "blue_spot" in red["counterfactual"]["nearest"]["image"]


def test_a_run_explains_as_it_was_tested_and_is_tested_again(cli, plates_run, metrics):
    saved = [json.loads(line) for line in (plates_run / "regions/predictions.jsonl").read_text().splitlines()]
    for record, expected in zip(
        cli("explain", plates_run, *(each["image"] for each in saved), "--json").records, saved, strict=True
    ):
        assert (record["class"], record["probability"]) == (expected["class"], pytest.approx(expected["probability"]))
    (again,) = cli("test", plates_run, "--json").records
    assert "test/class_accuracy" in again and again == pytest.approx(
        {name: metrics(plates_run)[name] for name in again}
    )


def test_a_photo_of_something_else_is_doubtful(plates_run):
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    assert "it is unlike every training photo" in fieldmark.load(plates_run).explain(noise)["doubts"]


def test_a_users_classifier_gets_each_regions_effect_by_occlusion(plates_run):
    def corner(images):
        stamps = [1 - (np.asarray(image)[:16, :32] == GREY).all(axis=2).mean() for image in images]
        return [{"gold_spot": 0.1 + 0.8 * stamp, "red_spot": 0.9 - 0.8 * stamp} for stamp in stamps]

    draw_plate(Path("photo.png"), "red", 99, stamped=True)
    model = fieldmark.load(plates_run)
    record = model.explain("photo.png", classifier=corner, out="why.png")
    assert (record["class"], record["runner_up"], record["evidence_decides"]) == ("gold_spot", "red_spot", False)
    assert record["regions"] and all({0, 1, 16, 17} & set(each["patches"]) for each in record["regions"])
    assert record["regions"][0]["effect"] > 1

    blind = model.explain("photo.png", classifier=lambda images: [[0.1, 0.8, 0.1]] * len(images), out="page.html")
    assert (blind["regions"], blind["counterfactual"]["box"]) == ([], None)


def test_a_table_with_captions_and_no_subject_says_how_to_get_words(cli, tiny_regions, plates):
    photos = sorted(plates.glob("train/*/[0-2].png"))
    write_csv(
        Path("table.csv"),
        [(photo, photo.parent.name, "A grey plate.") for photo in photos],
        ("image", "class", "caption"),
    )
    assert "data.subject" in cli("run", *tiny_regions, "data.train=table.csv", "--out", "run").err
    assert "no sentences to rate" in cli("rate", "run", "--out", "sheet.csv", fails=True).err
    assert "data.subject" in cli("run", *tiny_regions, "data.train=table.csv", "data.parts=[spot]", fails=True).err


def test_a_damaged_photo_is_named_before_a_run_is_begun(cli, tiny_regions):
    photo = draw_plates(Path("plates"), each=2) / "red_spot/1.png"
    photo.write_bytes(photo.read_bytes()[:2000])
    assert "1.png cannot be read" in cli("run", *tiny_regions, "data.train=plates", "--out", "run", fails=True).err
    assert not Path("run").exists()


@pytest.mark.parametrize("each", [1, 2])
def test_very_few_photos_train(cli, tiny_regions, each):
    cli("run", *tiny_regions, f"data.train={draw_plates(Path('few'), each)}", "--out", "run")
    assert cli("explain", "run", "few/red_spot/0.png", "--json").records[0]["class"] == "red_spot"


def test_under_a_plain_trainer(patch_backbone, plates):
    trainer = Trainer(max_epochs=2, accelerator="cpu", logger=False, enable_progress_bar=False)
    model, data = MemoryRegions({"name": str(patch_backbone)}, cells=8), ExplainDataModule(plates)
    trainer.fit(model, data)
    first = model.photos.first_cells(8)
    assert not np.allclose(model.memory.addresses.numpy(), first, atol=0.01), "equation 4 writes the cells"
    assert (
        trainer.validate(model, data)[0]["dev/class_accuracy"]
        == trainer.test(model, data)[0]["test/class_accuracy"]
        == 1
    )
    predicted = [record for batch in trainer.predict(model, data) for record in batch]
    model.save("saved")
    assert fieldmark.load("saved").explain(predicted[0]["image"])["probability"] == pytest.approx(
        predicted[0]["probability"]
    )
    restored = MemoryRegions.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert trainer.test(restored, data)[0]["test/heaviest/vote"] == pytest.approx(model.scores["test/heaviest/vote"])


@pytest.mark.slow
def test_a_sweep_draws_accuracy_against_the_cells(cli, tiny_regions, plates):
    printed = cli("sweep", *tiny_regions, f"data.train={plates / 'train'}", "cells=0,8", "--out", "sweep").out
    assert (
        "dev/class_accuracy" in printed
        and "class_accuracy and dev/heaviest/area by model.cells" in Path("sweep/report.html").read_text()
    )
    (whole,) = cli("explain", "sweep/cells=0", plates / "test/gold_spot/0.png", "--json").records
    assert [region["area"] for region in whole["regions"]] == [1]
