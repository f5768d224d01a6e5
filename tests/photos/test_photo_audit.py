import csv
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image

import fieldmark
from fieldmark.encoders.vision.backbone import Backbone
from fieldmark.photos.audit import MAX_WIDTH, combined_features
from tests.photo_folders import draw_class_folders
from tests.standins import save_backbone, write_csv


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return str(save_backbone(tmp_path_factory.mktemp("backbone")))


@pytest.fixture
def folder():
    return draw_class_folders(Path("photos"))


def test_a_misfiled_photo_comes_first_and_a_second_audit_loads_no_model(cli, backbone, folder, monkeypatch):
    (folder / "red/0.png").rename(folder / "blue/stray.png")
    first, *others = records = cli("audit", folder, "--encoder", backbone, "--json").records
    assert (Path(first["image"]).name, first["class"], first["suggested_class"]) == ("stray.png", "blue", "red")
    assert first["suspicion"] > 0.9 > 0.1 > others[0]["suspicion"]
    assert {other["class"] for other in first["neighbours"]} == {"red"}
    assert not any(record["duplicates"] for record in records), "photos of one class are only alike"

    monkeypatch.delattr(Backbone, "__init__")
    assert fieldmark.audit(folder, encoder=backbone) == records
    assert "Photos: 24. More like another class: 1." in cli("audit", folder, "--encoder", backbone).out


def test_copies_are_found_and_do_not_vouch_for_each_other(cli, backbone, folder):
    (folder / "red/0.png").rename(folder / "blue/stray.png")
    for number in range(6):
        shutil.copy(folder / "blue/stray.png", folder / f"blue/stray{number}.png")
    Image.open(folder / "green/1.png").resize((60, 45)).save(folder / "blue/small.jpg", quality=80)
    records = {
        Path(each["image"]).relative_to(folder).as_posix(): each for each in fieldmark.audit(folder, encoder=backbone)
    }

    strays = [each for name, each in records.items() if "stray" in name]
    assert all(each["suspicion"] > 0.9 and len(each["duplicates"]) == 6 and not each["conflict"] for each in strays)
    assert [each["duplicate_of"] for each in strays].count(None) == 1
    small, original = records["blue/small.jpg"], records["green/1.png"]
    assert small["duplicates"] == [{"image": original["image"], "class": "green", "split": None, "exact": False}]
    assert (small["duplicate_of"], original["duplicate_of"]) == (original["image"], None)
    assert small["conflict"] and small["suspicion"] > 0.9 > 0.1 > original["suspicion"]
    printed = cli("audit", folder, "--encoder", backbone).out
    assert printed.index("2 copies of one photo, in different classes") < printed.index("7 identical files:")


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_is_no_copy_but_one_file_in_two_classes_is_a_conflict(cli, backbone, folder, link):
    for name, target in {"red/+.png": "red/0.png", "red/-.png": "green/1.png", "blue/+.png": "blue/2.png"}.items():
        link(folder / name, (folder / target).resolve())
    shutil.copy(folder / "blue/2.png", folder / "blue/2 (copy).png")
    records = {each["image"].removeprefix("photos/"): each for each in fieldmark.audit(folder, encoder=backbone)}
    assert {name for name, each in records.items() if not each["keep"]} == {"red/-.png", "blue/2 (copy).png"}
    assert [name for name, each in records.items() if each["duplicate_of"]] == ["blue/2 (copy).png"]
    assert not any(records[name]["duplicates"] for name in ("red/+.png", "red/0.png", "red/-.png", "green/1.png"))
    assert records["red/-.png"]["conflict"] and records["red/0.png"]["group"] is None
    printed = cli("audit", folder, "--encoder", backbone).out
    assert "2 names of one file, in different classes:\n  keep       photos/green/1.png" in printed


@pytest.mark.parametrize("copy", ["x (copy).png", "x - Copy.bmp", "Copy of x.png", "x(1).png", "small.png"])
def test_the_copy_to_keep_is_the_original(backbone, folder, copy):
    image = Image.open((folder / "red/0.png").rename(folder / "red/x.png"))
    image.resize((80, 60) if "small" in copy else image.size).save(folder / "red" / copy, compress_level=0)
    (record,) = [each for each in fieldmark.audit(folder, encoder=backbone) if not each["keep"]]
    assert (Path(record["image"]).name, Path(record["duplicate_of"]).name) == (copy, "x.png")


def test_splits_are_audited_together_so_that_a_leak_shows(cli, backbone):
    draw_class_folders(Path("data/train"))
    draw_class_folders(Path("data/test"), each=2, seed=1)
    shutil.copy("data/train/red/3.png", "data/test/red/leak.png")
    (leak,) = [record for record in fieldmark.audit("data", encoder=backbone) if record["duplicate_of"]]
    assert (leak["split"], leak["class"], leak["duplicates"][0]["split"]) == ("test", "red", "train")
    assert "identical files, in different splits" in cli("audit", "data", "--encoder", backbone).out


def test_a_table_is_audited_by_its_photos_and_a_bad_one_stops_nothing(cli, backbone, folder):
    (folder / "red/7.png").write_text("no")
    rows = [[str(path), path.parent.name, caption] for path in sorted(folder.glob("*/*")) for caption in "ab"]
    rows[2][1] = rows[3][1] = "green"
    write_csv(Path("table.csv"), [*rows, ["gone.png", "red", ""]], ["file", "label", "caption"])
    result = cli("audit", "table.csv", "--encoder", backbone, "--json", "--out", "sheet.csv")
    first, *others, damaged, gone = result.records
    assert (first["row"], first["suggested_class"], len(others)) == (3, "blue", 22)
    assert "not a photo" in damaged["error"] and "does not exist" in gone["error"]
    assert "2 of 25 photos cannot be read" in result.err
    sheet = list(csv.DictReader(Path("sheet.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert (sheet[0]["image"], sheet[-1]["error"]) == (first["image"], gone["error"])


def test_a_workbook_shows_each_photo(cli, backbone, folder):
    cli("audit", folder, "--encoder", backbone, "--top", 3, "--out", "sheet.xlsx")
    sheet = openpyxl.load_workbook("sheet.xlsx").active
    assert [drawing.anchor._from.row for drawing in sheet._images] == [1, 2, 3] and sheet.max_row == 4


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["photos/red"], "no class folders"),
        (["photos", "--out", "found.pdf"], "ends in .html"),
        (["photos", "--apply", "sheet.csv"], "Name it with --out"),
        (["photos", "--apply", "page.html", "--out", "new"], "Save review"),
        (["lost.csv"], "No photo of lost.csv exists"),
    ],
)
def test_mistakes_are_named_before_a_model_is_looked_for(cli, folder, arguments, complaint):
    write_csv(Path("lost.csv"), [["a.jpg", "rose"], ["b.jpg", "iris"]], ["image", "class"])
    assert complaint in cli("audit", *arguments, "--encoder", "./absent", fails=True).err


def test_wide_features_are_narrowed_and_keep_their_cosines():
    half = np.random.default_rng(0).normal(size=(20, MAX_WIDTH + 50))
    vectors, unit = combined_features(np.hstack([half, 9 * half])), half / np.linalg.norm(half, axis=1, keepdims=True)
    assert vectors.shape == (20, MAX_WIDTH)
    np.testing.assert_allclose(vectors @ vectors.T / 4, unit @ unit.T, atol=1e-6)
