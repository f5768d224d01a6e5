"""Teaching photos and cells, forgetting, training again, and exports."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

import fieldmark
from tests.photo_folders import draw_plate
from tests.standins import contents, files_with, write_csv


def draw_green(folder="new/green_spot"):
    for number in range(4):
        draw_plate(Path(folder, f"{number}.png"), "green", 50 + number)
    draw_plate(Path("green.png"), "green", 60)


def class_of(model, photo):
    return fieldmark.load(model).explain(photo)["class"]


def test_a_new_class_is_taught_from_a_folder_kept_and_undone(cli, run):
    draw_green()
    printed = cli("teach", run, "new").out
    assert "Photos added: 4" in printed and "New classes: green_spot" in printed and "as taught" in printed
    shutil.rmtree("new")
    assert fieldmark.load(run).explain("green.png", out="why.png")["class"] == "green_spot"
    (lesson,) = cli("lessons", run, "--json").records
    assert [row.keys() for row in lesson["rows"]] == [{"row", "image", "label"}] * 4
    cli("teach", run, "--undo")
    assert "green_spot" not in fieldmark.load(run).classes


def test_relabelling_the_voters_turns_the_decision_and_lists_it(cli, run, plates):
    shutil.copytree(plates / "train/red_spot", "fix/Blue Spot")
    changed = cli("teach", run, "fix", "--out", "fixed", "--json").records
    tested = [each for each in changed if "/test/" in each["image"]]
    assert [(each["voted_before"], each["voted"]) for each in tested] == [("red_spot", "blue_spot")] * 3
    assert (class_of("fixed", tested[0]["image"]), class_of(run, tested[0]["image"])) == ("blue_spot", "red_spot")
    assert Path("fixed/shortcuts.json").exists() and "Taught rows" in Path("fixed/report.html").read_text()


def test_a_table_a_list_and_an_audits_sheet_are_lessons_too(cli, run, plates):
    first, second, third = sorted(plates.glob("train/red_spot/*.png"))[:3]
    write_csv(Path("typo.csv"), [(first, "gold_spit")], ("photo", "label"))
    before = contents(run)
    assert "Did you mean 'gold_spot'" in cli("teach", run, "typo.csv", fails=True).err
    assert "no class" in cli("teach", run, first, fails=True).err
    assert contents(run) == before

    rows = [(first, "red_spot", "gold_spot", ""), (second, "red_spot", "", "yes"), (third, "red_spot", "", "")]
    write_csv(Path("review.csv"), rows, ("image", "class", "corrected_class", "leave_out"))
    assert "corrected: 1" in cli("teach", run, "review.csv").out
    assert "forgotten: 1" in cli("teach", run, "review.csv", "--forget").out
    model = fieldmark.load(run)
    assert model.teach([(third, "gold_spot"), {"image": first, "class": "gold_spot"}]) == {
        "added": [],
        "corrected": [1],
        "forgotten": [],
    }
    assert model.explain(third)["class"] == "gold_spot"
    assert model.write_rows("rows.csv") == 29


@pytest.mark.slow
def test_a_forgotten_photo_leaves_every_file_even_if_it_was_deleted(cli, tiny_regions, plates):
    shutil.copytree(plates, "plates")
    secret = Path("plates/train/red_spot/0.png").rename("plates/train/red_spot/secret.png")
    cli("run", *tiny_regions, "data.train=plates", "--out", "run")
    cli("teach", "run", "--name-cell", "1=rim")
    (picture,) = (row.picture for row in fieldmark.load("run").predictor.rows if "secret" in row.image)
    assert len(files_with("secret.png", "run")) > 1 and files_with(picture, "run")
    kept = secret.rename("kept.png")
    cli("teach", "run", secret, "--forget")
    assert files_with("secret.png", "run") == files_with(picture, "run") == []
    assert fieldmark.load("run").cells[1]["name"] == "rim"

    kept.rename(secret)
    cli("run", "run/config.yaml", "--out", "run")
    assert files_with("secret.png", "run") == [] and len(fieldmark.load("run").predictor.evidence) == 29


@pytest.mark.slow
def test_a_class_whose_folder_is_gone_is_forgotten_and_the_run_trains_again(cli, tiny_regions, plates):
    shutil.copytree(plates, "plates")
    cli("run", *tiny_regions, "data.train=plates", "--out", "run")
    Path("plates/train/gold_spot/0.png").unlink()
    printed = cli("teach", "run", "plates/train/gold_spot", "--forget").out
    assert "forgotten: 10" in printed and "no photo left: gold_spot" in printed
    assert "test photos are left out" in cli("run", "run/config.yaml", "--out", "run").err
    draw_green()
    cli("teach", "run", "new")
    shutil.rmtree("new")
    assert "forgotten: 4" in cli("teach", "run", "new", "--forget").out


def test_an_ignored_cell_has_no_say_until_it_is_restored(cli, run, plates):
    photo = plates / "test/red_spot/0.png"
    before = fieldmark.load(run).explain(photo, evidence="all")
    cell = before["regions"][0]["cell"]
    assert f"Ignored cells: {cell}." in cli("teach", run, "--ignore-cells", cell).out
    after = fieldmark.load(run).explain(photo, evidence="all")
    assert {each["cell"] for each in after["regions"]} == {each["cell"] for each in before["regions"]} - {cell}
    assert sum(each["weight"] for each in after["regions"]) == pytest.approx(1)
    assert f"cell {cell} ignored: yes" in cli("lessons", run).out
    cli("teach", run, "--restore-cells", cell)
    assert fieldmark.load(run).explain(photo, evidence="all") == before


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--ignore-cells", "12"], "cells are 0 to 11"),
        (["--ignore-cells", ",".join(map(str, range(12)))], "every cell"),
        (["--name-cell", f"1={'a' * 50}"], "at most 40"),
        (["--ignore-cells", "3", "--restore-cells", "3"], "both ignored and restored"),
        (["--name-cell", "1=x", "--undo"], "or else --undo"),
    ],
)
def test_a_lesson_on_cells_that_cannot_be_followed_changes_nothing(cli, run, arguments, complaint):
    before = contents(run)
    assert complaint in cli("teach", run, *arguments, fails=True).err
    assert contents(run) == before


def test_a_named_part_is_there_or_missing_only_where_that_tells_the_classes_apart(cli, tiny_regions):
    for number in range(20):
        name = ("healthy", "leaf_spot")[number % 2]
        draw_plate(Path("plates", name, f"{number}.png"), "red" if number % 2 else None, number)
    cli("run", *tiny_regions, "data.train=plates", "--out", "run")
    cells = fieldmark.load("run").cells
    lesion = fieldmark.load("run").explain("plates/leaf_spot/1.png")["regions"]
    lesion = next(each["cell"] for each in lesion if cells[each["cell"]]["photos"] == 10)
    common = next(each["cell"] for each in cells if each["photos"] == 20)
    others = ",".join(str(each["cell"]) for each in cells if each["cell"] not in (lesion, common))
    cli("teach", "run", "--name-cell", f"{lesion}=lesion", "--ignore-cells", others)
    spotted, healthy = cli("explain", "run", "plates/leaf_spot/1.png", "plates/healthy/0.png", "--json").records
    assert spotted["sentence"] == "This is classed as leaf spot because it has a lesion."
    assert healthy["sentence"] == "This is classed as healthy because it has no lesion."
    assert "lesion" in [region["name"] for region in spotted["regions"]]

    cli("teach", "run", "--name-cell", f"{lesion}=", "--name-cell", f"{common}=rim")
    (healthy,) = cli("explain", "run", "plates/healthy/0.png", "--json").records
    assert healthy["sentence"] == "This is classed as healthy because its rim looks more like healthy than leaf spot."


def test_training_again_keeps_taught_photos_and_finds_the_named_parts(cli, run, plates):
    def plate(model):
        regions = fieldmark.load(model).explain(plates / "test/red_spot/0.png", evidence="all")["regions"]
        return next(region for region in regions if 3 * 16 + 8 in region["patches"])

    draw_green()
    cli("teach", run, "new", "--name-cell", f"{plate(run)['cell']}=glaze")
    shutil.rmtree("new")
    cli("run", run / "config.yaml", "seed=1", "--out", "again")
    assert class_of("again", "green.png") == "green_spot"
    assert plate("again")["name"] == "glaze" and plate("again")["cell"] != plate(run)["cell"]


def test_an_export_decides_as_its_run_and_is_taught(cli, run, plates):
    cli("teach", run, "--name-cell", "1=rim")
    cli("export", run, "--out", "export")
    ours, theirs = (cli("explain", model, plates / "test", "--json").records for model in ("export", run))
    assert [each["sentence"] for each in ours] == [each["sentence"] for each in theirs]
    assert [each["probability"] for each in ours] == pytest.approx([each["probability"] for each in theirs], abs=0.01)
    draw_green()
    cli("teach", "export", "new")
    assert class_of("export", Image.open("green.png")) == "green_spot"
    weights = Path("export/backbone/model.weights")
    weights.write_bytes(weights.read_bytes()[::-1])
    assert "damaged" in cli("explain", "export", "green.png", fails=True).err
