"""From the audit's sheet to a corrected copy of a folder or a table."""

import csv
import shutil
from pathlib import Path

import openpyxl
import pytest

import fieldmark
from tests.photo_folders import draw_class_folders
from tests.standins import save_backbone, write_csv

HEADER = ("image", "corrected_class", "leave_out")


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return str(save_backbone(tmp_path_factory.mktemp("backbone")))


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*.*")}


def test_a_reviewed_workbook_gives_a_new_folder_even_after_the_photos_moved(cli, backbone):
    folder = draw_class_folders(Path("photos"))
    (folder / "red/0.png").replace(folder / "blue/1.png")  # red has a 1.png of its own
    shutil.copy(folder / "green/2.png", folder / "green/2 (copy).png")
    for name in ("blue/1.txt", "blue/1.png.json", "green/2 (copy).txt", "README.md"):
        (folder / name).write_text(name)
    before = files(folder)
    assert "--apply review.xlsx" in cli("audit", folder, "--encoder", backbone, "--out", "review.xlsx").out
    book = openpyxl.load_workbook("review.xlsx")
    assert [cell.value for cell in book.active[1][2:5]] == ["suggested_class", "corrected_class", "leave_out"]
    book.active["D2"] = book.active["C2"].value.upper()
    book.save("review.xlsx")

    folder = folder.rename("moved")
    assert cli("audit", folder, "--apply", "review.xlsx", "--out", "new", "--json").records[0]["changed"] == 2
    expected = {name.replace("blue/1.", "red/1-2."): data for name, data in before.items() if "copy" not in name}
    assert files("new") == expected and files(folder) == before


def test_a_photo_stays_in_its_split_and_links_need_nothing_of_the_input():
    for split in ("train", "val"):
        draw_class_folders(Path("data", split), each=2, seed=len(split))
    Path("data/val/red/deep").mkdir()
    Path("data/val/red/0.png").rename("data/val/red/deep/0.png")
    Path("data/train/red/link.png").symlink_to("0.png")
    Path("data/train/red/other.png").symlink_to("1.png")
    rows = [["data\\val\\red\\deep\\0.png", "blue", ""], ["data/train/red/1.png", "", "yes"]]
    expected = {name.replace("red/deep", "blue/deep"): data for name, data in files("data").items()}
    del expected["train/red/1.png"]
    assert fieldmark.write_corrected("data", write_csv(Path("review.csv"), rows, HEADER), "new") == 2
    shutil.rmtree("data")
    assert files("new") == expected and Path("new/train/red/link.png").samefile("new/train/red/0.png")


def test_a_table_gets_a_corrected_table(cli, backbone):
    folder, numbers = draw_class_folders(Path("photos")), {"red": "1", "green": "2", "blue": "3"}
    shutil.copy(folder / "red/1.png", folder / "red/twin.png")
    rows = [
        [str(path), path.parent.name, numbers[path.parent.name], text]
        for path in sorted(folder.glob("*/*"))
        for text in "ab"
    ]
    expected = [list(row) for row in rows if "twin" not in row[0]]
    rows[0][1:3] = rows[1][1:3] = "green", "2"
    write_csv(Path("table.csv"), rows, ("file", "species", "species_id", "caption"))
    cli("audit", "table.csv", "--encoder", backbone, "--out", "review.csv")
    header, *sheet = csv.reader(Path("review.csv").read_text(encoding="utf-8-sig").splitlines())
    sheet[0][3] = "blue"
    write_csv(Path("review.csv"), sheet[::-1], header)
    cli("audit", "table.csv", "--apply", "review.csv", "--out", "new.csv")
    assert list(csv.reader(Path("new.csv").read_text().splitlines()))[1:] == expected
    assert "exists" in cli("audit", "table.csv", "--apply", "review.csv", "--out", "new.csv", fails=True).err


@pytest.mark.parametrize(
    ("rows", "out", "complaint"),
    [
        ([["photos/red/0.png", "gren", "", ""]], "new", "line 2: no photo has the class 'gren'. Did you mean 'green'"),
        ([["photos/red/0.png", "../up", "", ""]], "new", "no photo has the class"),
        ([["photos/red/99.png", "blue", "", ""]], "new", "has no photo photos/red/99.png"),
        ([["photos/red/0.png", "", "perhaps", ""]], "new", "leave_out is yes, no or empty"),
        ([["photos/red/0.png", "", "yes", "h0123"]], "new", "not the photo that was reviewed"),
        ([["red/0.png", "", "yes", ""], ["red/0.png", "blue", "", ""]], "new", "another correction"),
        ([["photos/red/0.png", "", "no", ""]], "new", "holds no corrections"),
        ([["photos/red/0.png", "blue", "", ""]], "photos/new", "never changed"),
        ([["photos/red/0.png", "blue", "", ""]], ".", "left as it is"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(cli, rows, out, complaint):
    draw_class_folders(Path("photos"), each=1)
    write_csv(Path("review.csv"), rows, (*HEADER, "fingerprint"))
    before = files(".")
    assert complaint in cli("audit", "photos", "--apply", "review.csv", "--out", out, fails=True).err
    assert files(".") == before
