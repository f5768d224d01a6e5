"""Finding a stamp or a background that tells a class, and silencing it."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fieldmark
from fieldmark.evidence.neighbours import unit
from fieldmark.photos.audit import unlike_every_class
from fieldmark.regions.hiding import painted_over
from fieldmark.regions.shortcuts import find_marks
from tests.photo_folders import draw_plate, draw_plates


def test_a_stamp_is_named_cannot_outvote_the_subject_and_is_silenced(cli, tiny_regions):
    printed = cli(
        "run", *tiny_regions, f"data.train={draw_plates(Path('plates'), stamped='blue_spot')}", "--out", "run"
    ).out
    (shortcut,) = json.loads(Path("run/shortcuts.json").read_text())
    assert (shortcut["class"], shortcut["box"]) == ("blue_spot", [0, 0, 0.125, 0.125])
    assert "top left" in printed and "10 of this class's 10" in printed

    draw_plate(Path("stamped.png"), "red", 99, stamped=True)
    draw_plate(Path("plain.png"), "red", 99)
    model = fieldmark.load("run")
    stamped, plain = model.explain("stamped.png"), model.explain("plain.png")
    assert stamped["class"] == "red_spot" and stamped["probability"] < plain["probability"] - 0.1
    assert shortcut["cell"] in [region["cell"] for region in stamped["regions"]]
    model.teach_cells(ignore=[shortcut["cell"]])
    assert model.explain("stamped.png")["probability"] == pytest.approx(plain["probability"], abs=0.03)


def test_a_decision_that_hangs_on_a_stamp_is_doubtful(cli, tiny_regions):
    for number in range(24):
        draw_plate(Path("plates", "ab"[number % 2], f"{number}.png"), None, number, stamped=number % 2)
    cli("run", *tiny_regions, "data.train=plates", "--out", "run")
    for number in range(6):
        draw_plate(Path("asked", f"{number}.png"), None, 50 + number, stamped=True)
    assert any(
        "likely shortcut" in str(record["doubts"]) for record in cli("explain", "run", "asked", "--json").records
    )


def test_a_background_that_decides_is_named_by_a_run_and_by_the_audit(cli, tiny_regions, patch_backbone):
    for number in range(24):
        table = ("grass", "wood")[number % 2]
        draw_plate(Path("plates", table, f"{number}.png"), "red", number, table=table)
    cli("run", *tiny_regions, "data.train=plates", "--out", "run")
    assert any("background" in each["reason"] for each in fieldmark.load("run").shortcuts)
    assert "The background gives" in cli("audit", "plates", "--encoder", patch_backbone, "--out", "audit.html").out
    assert "Likely shortcuts" in Path("audit.html").read_text()


def test_the_audit_says_which_photos_have_a_stamp(patch_backbone):
    records = fieldmark.audit(draw_plates(Path("plates"), stamped="gold_spot"), encoder=str(patch_backbone))
    assert all(bool(record["shortcuts"]) == (record["class"] == "gold_spot") for record in records)


@pytest.mark.parametrize("kind", ["mark", "in every class", "in few photos", "like its photo"])
def test_a_mark_recurs_in_one_class_and_is_like_nothing_else(kind):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 12)
    patches, mark = unit(rng.normal(size=(36, 64, 200))), unit(rng.normal(size=200))
    photos = {"in every class": 36, "in few photos": 3}.get(kind, 12)
    places = slice(None) if kind == "like its photo" else 0
    patches[:photos, places] = mark + 0.3 * patches[:photos, places]
    found = find_marks(patches.__getitem__, labels, rng)
    assert [bool((each.addresses @ mark).min() > 0.9) for each in found] == [True] * (kind == "mark")


def test_a_mark_is_painted_over_with_its_surroundings():
    image = Image.new("RGB", (160, 160), "green")
    image.paste("red", (140, 0, 160, 20))
    mask = np.zeros((16, 16), bool)
    mask[:2, 14:] = True
    assert painted_over(image, mask.ravel()).getcolors() == [(160**2, (0, 128, 0))]


def test_only_a_photo_that_is_like_no_class_is_a_stray():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 10)
    vectors = np.eye(50)[labels] + rng.normal(0, 0.07, (30, 50))
    vectors[0], vectors[1] = np.eye(50)[40], vectors[29]  # a stray, and a photo in the wrong class
    assert np.flatnonzero(unlike_every_class(vectors, labels)).tolist() == [0]


def test_a_lone_defect_that_makes_its_class_keeps_its_weight(cli, tiny_regions):
    for number in range(24):
        colour = ("red", "blue")[number % 2]
        draw_plate(Path("plates", colour, f"{number}.png"), colour, number, spots=1)
    cli("run", *tiny_regions, "data.train=plates", "--out", "run")
    assert fieldmark.load("run").shortcuts == []
