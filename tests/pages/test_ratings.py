"""Both studies, from the page or workbook that a person gets to the count of their votes."""

import json
import shutil
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect

import fieldmark
from tests.pages.downloads import download

OLD_RUN = Path(__file__).parents[1] / "fixtures/format-1/explain-run"


def save_votes(page, name):
    download(page, lambda: page.click("#save"), name)
    return name


def test_votes_on_the_page_outlast_a_reload_and_count_as_a_sheets_do(cli, explained, visit):
    questions = fieldmark.write_rating_sheet(explained, "page.html", photos=3)
    page = visit("page.html")
    assert page.locator("article img").count() == 3
    assert not any(method in page.content() for method in ("fluent", "critic", "mended"))
    phrases = page.locator("fieldset span").all_text_contents()
    assert len(phrases) == questions
    for place, phrase in enumerate(phrases):
        if place == 2:
            page.reload()
        page.keyboard.press("n" if "beak" in phrase else "y")
    saved = [save_votes(page, name) for name in ("ann.csv", "bob.csv")]

    cli("rate", explained, "--out", "sheet.xlsx", "--photos", 3)
    book = openpyxl.load_workbook("sheet.xlsx")
    rows = list(book.active.iter_rows(min_row=2))
    images = [row[1].value for row in rows]
    assert [drawing.anchor._from.row - 1 for drawing in book.active._images] == sorted(map(images.index, set(images)))
    for row in rows:
        row[3].value = row[4].value = "no" if "beak" in row[2].value else "yes"
    book.save("sheet.xlsx")
    counted = fieldmark.count_votes(explained, saved)
    assert counted == fieldmark.count_votes(explained, "sheet.xlsx")
    assert 0 < min(method["cnp"] for method in counted.methods) < 1


def test_no_vote_is_lost_to_a_second_tab_or_given_out_of_sight(explained, visit):
    count = fieldmark.write_rating_sheet(explained, "page.html", photos=6)
    first, second = visit("page.html"), visit("page.html")
    items = first.locator("fieldset").evaluate_all("all => all.map(each => each.dataset.item)")
    first.keyboard.press("y")
    second.locator("article").nth(4).evaluate("card => card.scrollIntoView({ block: 'center' })")
    second.keyboard.press("n")
    expect(first.locator("#progress")).to_have_text(f"2 of {count} answered, not saved")
    in_sight = second.locator("article").nth(4).locator("fieldset").first.get_attribute("data-item")

    earlier = [f"fieldmark votes {items[0]} {count}", json.dumps({items[1]: "no"})]  # as the first pages kept them
    first.evaluate("([key, votes]) => localStorage.setItem(key, votes)", earlier)
    first.reload()
    saved = Path(save_votes(first, "votes.csv")).read_text().split()
    assert saved == ["item,vote", f"{items[0]},yes", f"{items[1]},no", f"{in_sight},no"]


def test_a_vote_goes_to_the_boxes_on_whichever_side_they_are(cli, explained, visit):
    cli("rate", explained, "--study", "boxes", "--out", "page.html", "--photos", 10)
    page = visit("page.html")
    are_left = [bool(card.locator(".about").first.locator(".box").count()) for card in page.locator("article").all()]
    assert 0 < sum(are_left) < 10
    for is_left in are_left[:7]:
        page.keyboard.press("l" if is_left else "r")
    page.locator("article").nth(7).get_by_text("Equal").click()
    (result,) = cli("rate", explained, "--votes", save_votes(page, "votes.csv"), "--json").records
    assert result == {"with_boxes": 7 / 8, "equal": 1 / 8, "without_boxes": 0, "votes": 8, "photos": 8}


def test_the_workbook_of_boxes(cli, explained):
    assert "cannot hold pictures" in cli("rate", explained, "--study", "boxes", "--out", "a.csv", fails=True).err
    cli("rate", explained, "--study", "boxes", "--out", "sheet.xlsx", "--photos", 2)
    assert "no votes yet" in cli("rate", explained, "--votes", "sheet.xlsx", fails=True).err
    book = openpyxl.load_workbook("sheet.xlsx")
    assert len(book.active._images) == 2
    for cell, vote in {"C2": "With boxes", "D2": "without", "E2": "same", "C3": "with"}.items():
        book.active[cell] = vote
    book.save("sheet.xlsx")
    expected = {"with_boxes": 0.5, "equal": 0.25, "without_boxes": 0.25, "votes": 4, "photos": 2}
    assert fieldmark.count_box_votes(explained, "sheet.xlsx") == expected
    Path("votes.csv").write_text(f"item,vote\n{book.active['A2'].value},yes\n")
    assert "line 2: the vote 'yes' is not with," in cli("rate", explained, "--votes", "votes.csv", fails=True).err


@pytest.mark.parametrize("study", ["phrases", "boxes"])
def test_a_released_runs_photos_are_found_where_they_have_moved(cli, birds, study):
    run = shutil.copytree(OLD_RUN, "run")
    line = ["rate", run, "--study", study, "--out", "page.html"]
    assert "--images" in cli(*line, fails=True).err and not Path("page.html").exists()
    records = [json.loads(text) for text in Path("run/select/predictions.jsonl").read_text().splitlines()]
    for record in records:
        (path := Path("moved", *Path(record["image"]).parts[-2:])).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(next(birds.rglob("*.png")), path)
    cli(*line, "--images", "moved")
    assert Path("page.html").read_text().count("<article") == len(records)
