"""The review page, in a real browser with no network."""

import json
from pathlib import Path

import pytest
from PIL import Image

from fieldmark.captions import review_page as caption_page
from fieldmark.captions.verdicts import unjudged
from fieldmark.io.caption_files.read import read_captions
from tests.caption_standins import show
from tests.standins import write_csv

MARKUP = "😀 </script><img src=x onerror=alert(1)> {{ 7*7 }} <!-- "
ROWS = [
    ["a.png", "A dog on a couch."],
    ["<b>.png", f"{MARKUP}A cat on a couch."],
    ["a.png", "A dog on a blue couch."],
    ["gone.png", "A dog."],
    ["a.png", "A couch."],
]
DOG = [0.1, 0.2, 0.4, 0.6]


@pytest.fixture
def page(cli, grounder, monkeypatch, tmp_path, visit):
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path / "cache"))
    show(monkeypatch, {"dog": DOG, "red couch": [0.0, 0.5, 1.0, 1.0]})
    for name in ("a.png", "<b>.png"):
        Image.new("RGB", (900, 1200), "grey").save(name)
    table = write_csv(Path("rows.csv"), ROWS, ("image", "caption"))
    cli(
        "check",
        "--file",
        table,
        "--quick",
        "--grounder",
        grounder,
        "--tagger",
        "lexicon",
        "--out",
        "page.html",
        fails=True,
    )
    return visit("page.html")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def rows_shown(page):
    return [int(text.split()[1]) for text in page.locator("main .heading span:nth-child(2)").all_inner_texts()]


def test_a_doubted_word_is_marked_and_tied_to_its_box(page):
    assert rows_shown(page)[:3] == [2, 3, 4]
    assert page.locator("mark").all_inner_texts() == ["cat", "blue"]
    card = page.locator("article").first
    assert card.locator(".file").inner_text() == "<b>.png"
    assert card.locator(".caption").inner_text().startswith(MARKUP)
    assert card.locator(".correction b").inner_text() == "dog"
    card.locator("mark").hover()
    assert card.locator(".box.lit.doubted").inner_text() == "① cat"

    def geometry(scope):
        photo, box = (scope.locator(selector).bounding_box() for selector in ("img", ".box.doubted"))
        left, top = (box["x"] - photo["x"]) / photo["width"], (box["y"] - photo["y"]) / photo["height"]
        right, bottom = left + box["width"] / photo["width"], top + box["height"] / photo["height"]
        assert [left, top, right, bottom] == pytest.approx(DOG, abs=0.01)
        return photo["height"]

    small = geometry(card)
    press(page, "z")
    assert geometry(page.locator("dialog")) > 1.5 * small
    press(page, "ArrowDown")
    assert page.locator("dialog mark").inner_text() == "blue"
    press(page, "Escape")
    assert not page.locator("dialog").is_visible()


def test_filters(page):
    page.select_option("[name=kind]", "attribute")
    assert rows_shown(page) == [3]
    page.select_option("[name=kind]", "")
    page.fill("[name=score]", "0.5")
    assert rows_shown(page) == [2, 3]
    page.locator("[name=search]").press_sequentially("dog")  # its letters are no commands
    assert (rows_shown(page), page.inner_text("#progress")) == ([3], "0 decided")
    page.select_option("[name=verdict]", "supported")
    assert "No caption" in page.inner_text("main")
    press(page, "Enter", "k", "z")


def test_decisions_from_the_keyboard_are_saved_and_applied(page, cli):
    press(page, "e", "ControlOrMeta+a")
    page.keyboard.type("A dog, kept & <edited>.")
    press(page, "Enter", "c", "k", "ArrowUp", "u", "ArrowDown", "d", "e", "x", "Escape")
    dropped = rows_shown(page)[3]
    page.reload()
    assert page.inner_text("#progress") == "3 decided"
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(saved := Path(download.value.suggested_filename))
    decisions = {entry["row"]: entry["decision"] for entry in json.loads(saved.read_bytes())["decisions"]}
    assert decisions == {2: "edit", 3: "edit", dropped: "drop"}

    line = ["check", "--file", "rows.csv", "--decisions", saved, "--kept", "kept.csv"]
    assert "Kept 3" in cli(*line).out
    expected = {1: ROWS[0][1], 2: "A dog, kept & <edited>.", 3: "A dog on a red couch.", 5: ROWS[4][1]}
    del expected[dropped]
    assert [row.caption for row in read_captions("kept.csv").rows] == list(expected.values())
    write_csv(Path("rows.csv"), ROWS[1:], ("image", "caption"))
    assert "other captions" in cli(*line, fails=True).err


@pytest.mark.slow
def test_over_a_thousand_photos_are_drawn_a_page_at_a_time(visit):
    for number in range(1020):
        Image.new("RGB", (8, 6)).save(f"{number}.png")
    captions = read_captions(write_csv(Path("many.csv"), [[f"{n}.png", "A."] for n in range(1020)], ("image", "text")))
    records = [
        unjudged(row.caption)
        | {"row": row.number, "image": row.image, "error": None, "ok": False, "score": 1 / (2 + n)}
        for n, row in enumerate(captions.rows)
    ]
    caption_page.write_review_page(Path("many.html"), captions, records, 0.5)
    page = visit("many.html")
    assert rows_shown(page) == list(range(1020, 970, -1))
    page.click("#next")
    press(page, "ArrowUp", "k", "d")
    assert (page.inner_text("#place"), page.inner_text(".current .file")) == ("51–100 of 1,020", "968.png")
    page.fill("[name=search]", "19.png")
    assert page.locator("article").count() == page.locator("figure").count() + 1  # the least doubted has no photo
