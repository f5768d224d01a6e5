"""The review page, in a real browser with no network."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from fieldmark.captions import review_page as caption_page
from fieldmark.captions.verdicts import unjudged
from fieldmark.io.caption_files.read import read_captions
from tests.caption_standins import show
from tests.pages.downloads import download
from tests.standins import write_csv
from tests.test_release import contents

MARKUP = "😀 </script><img src=x onerror=alert(1)> {{ 7*7 }} <!-- "
ROWS = [
    ["a.png", "A dog on a couch."],
    ["<b>.png", f"{MARKUP}A cat on a couch."],
    ["a.png", "A dog on a blue couch."],
    ["gone.png", "A dog."],
    ["a.png", "A couch."],
]
FIXTURES = Path(__file__).parents[1] / "fixtures/decisions"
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
    assert page.inner_text("#progress") == "3 decided, not saved"
    saved = download(page, lambda: press(page, "s"))
    decisions = {entry["row"]: entry["decision"] for entry in json.loads(saved.read_bytes())["decisions"]}
    assert decisions == {2: "edit", 3: "edit", dropped: "drop"}

    line = ["check", "--file", "rows.csv", "--decisions", saved, "--kept", "kept.csv"]
    assert "Kept 3" in cli(*line).out
    expected = {1: ROWS[0][1], 2: "A dog, kept & <edited>.", 3: "A dog on a red couch.", 5: ROWS[4][1]}
    del expected[dropped]
    assert [row.caption for row in read_captions("kept.csv").rows] == list(expected.values())
    write_csv(Path("rows.csv"), ROWS[1:], ("image", "caption"))
    assert "other captions" in cli(*line, fails=True).err


def test_the_page_says_how_the_job_ends_and_its_command_does_that(visit, cli):
    verdicts = ["supported", "not judged", "unsure", "doubted", "unsure"]
    Image.new("RGB", (8, 6)).save("a.png")
    captions = read_captions(write_csv(Path("my rows.csv"), [["a.png", each] for each in "12345"], ("image", "text")))
    records = [
        unjudged(row.caption, "it is <b>odd</b>")
        | {"row": row.number, "image": row.image, "error": None, "verdict": verdict, "kept": verdict != "doubted"}
        for row, verdict in zip(captions.rows, verdicts, strict=True)
    ]
    caption_page.write_review_page(Path("page.html"), captions, records, 0.5, 0.12)
    page = visit("page.html")
    assert rows_shown(page) == [4, 3, 5, 2, 1]
    assert (
        page.inner_text("#summary") == "1 doubted, 2 unsure, 1 not judged, 1 supported. As it stands, 4 of 5 are kept."
    )
    assert [text.split(",")[0] for text in page.locator(".fate").all_inner_texts()] == ["dropped", *["kept"] * 4]
    assert "It is <b>odd</b>." in page.inner_text("article")
    press(page, "ArrowDown", "d")
    assert "3 of 5 are kept" in page.inner_text("#summary")
    download(page, lambda: press(page, "s"), "my rows-decisions.json")
    cli(*shlex.split(page.inner_text("#command"))[1:])
    assert [row.caption for row in read_captions("my rows-reviewed.csv").rows] == ["1", "2", "5"]


def write_page(folder="set", count=12, shade=0):
    """The captions are the same whatever the photos' `shade`. The second photo alone is always black."""
    Path(folder).mkdir(exist_ok=True)
    for number in range(count):
        Image.new("RGB", (8, 6), (shade * (number != 1), 0, 0)).save(f"{folder}/{number}.png")
    rows = [[f"{number}.png", f"Caption {number}."] for number in range(count)]
    return page_of(write_csv(Path(folder, "rows.csv"), rows, ("image", "caption")))


def page_of(table):
    captions = read_captions(table)
    verdict = {"error": None, "verdict": "doubted", "kept": False, "score": 0.1, "correction": "Corrected."}
    records = [unjudged(row.caption) | {"row": row.number, "image": row.image} | verdict for row in captions.rows]
    caption_page.write_review_page(table.with_name("page.html"), captions, records, 0.5, 0.12)
    return table.with_name("page.html")


def save(page):
    """By row, the edited text or else the decision."""
    button = page.locator("#save").bounding_box()  # in Firefox, `page.click` would scroll first, as no person does
    saved = download(page, lambda: page.mouse.click(button["x"] + 9, button["y"] + 9), "saved.json")
    entries = json.loads(saved.read_bytes())["decisions"]
    return {entry["row"]: entry.get("edited", entry["decision"]) for entry in entries}


@pytest.mark.parametrize("then", [lambda page: None, lambda page: page.reload()], ids=["scroll", "reload"])
def test_a_key_acts_on_a_card_that_is_in_sight(visit, then):
    page = visit(write_page())
    press(page, "k")
    page.evaluate("scrollTo(0, 2000)")
    then(page)
    in_sight = page.locator("article").evaluate_all(
        "cards => cards.map(c => c.getBoundingClientRect()).map(box => box.top > 0 && box.bottom < innerHeight)"
    )
    press(page, "d")
    (dropped,) = [row for row, decision in save(page).items() if decision == "drop"]
    assert in_sight[dropped - 1]


def test_a_visit_goes_on_where_the_last_one_stopped_and_knows_what_is_not_saved(visit):
    page = visit(write_page(count=60))
    page.click("#next")
    press(page, "k")
    page.reload()
    assert (page.inner_text(".current .file"), page.inner_text("#progress")) == ("51.png", "1 decided, not saved")
    save(page)
    page.reload()
    assert page.inner_text("#progress") == "1 decided"


def test_two_tabs_share_their_decisions(visit):
    first, second = visit(write_page()), visit("set/page.html")
    press(first, "k", "e", "!")
    press(second, "ArrowDown", "ArrowDown", "d")
    expect(first.locator("#progress")).to_have_text("3 decided, not saved")
    press(first, "?")
    expect(second.locator(".edited")).to_contain_text("!?")
    assert save(first) == save(second) == {1: "keep", 2: "Caption 1.!?", 3: "drop"}


@pytest.mark.parametrize(
    "leave",
    [
        lambda page: None,
        lambda page: page.locator("article .caption").nth(1).click(),
        lambda page: page.locator("article .photo").first.click() or press(page, "Escape"),
        lambda page: page.click("[name=search]") or press(page, "0"),
        lambda page: page.reload(),
        lambda page: press(page, "Enter", "ArrowUp", "k"),
        lambda page: press(page, "Enter", "ArrowUp", "c", "d", "ArrowUp", "k"),
        lambda page: press(page, "Enter", "ArrowUp", "e", "?", "Escape"),
    ],
)
def test_typed_text_is_never_lost(visit, leave):
    page = visit(write_page())
    press(page, "e", "!")
    leave(page)
    assert save(page) == {1: "Caption 0.!"}


def test_decisions_are_saved_where_the_browser_keeps_nothing(visit):
    page = visit(write_page())
    page.evaluate("Storage.prototype.setItem = () => { throw new Error('full') }; 0")
    press(page, "k", "d")
    assert "cannot keep them" in page.inner_text("#progress")
    assert save(page) == {1: "keep", 2: "drop"}


def test_decisions_belong_to_their_photos_wherever_those_move(visit, cli):
    page = visit(write_page())
    press(page, "k", "k", "d")
    save(page)
    other = visit(write_page("other", shade=99))
    assert other.inner_text("#progress").startswith("1 decided")
    Path("set").rename("moved")
    line = ["--decisions", "saved.json", "--kept", "kept.csv"]
    assert "for other photos: 11 of" in cli("check", "--file", "other/rows.csv", *line, fails=True).err
    assert "Kept 2" in cli("check", "--file", "moved/rows.csv", *line).out


def test_the_frozen_decisions_are_as_they_were_written():
    listed = [line.split("  ") for line in FIXTURES.with_suffix(".sha256").read_text().splitlines()]
    assert contents(FIXTURES) == {name: checksum for checksum, name in listed}


@pytest.mark.parametrize("saved", ["format-1.json", "format-2.json", "format-3.json"])
def test_saved_decisions_of_every_format_are_applied_and_only_to_their_photos(cli, saved):
    shutil.copytree(FIXTURES, "set")
    line = ["check", "--file", "set/rows.csv", "--decisions", f"set/{saved}", "--kept"]
    cli(*line, "kept.csv")
    assert Path("kept.csv").read_text().split() == ["image,caption", "0.png,Zero.", "2.png,Two.!"]
    Path("set/rows.csv").write_text(Path("set/rows.csv").read_text().replace("0.png", "3.png"))
    assert "other photos" in cli(*line, "again.csv", fails=True).err


def test_decisions_that_an_earlier_page_left_in_the_browser_are_taken_once(visit):
    page = visit(page_of(shutil.copytree(FIXTURES, Path("set")) / "rows.csv"))
    page.evaluate("kept => Object.assign(localStorage, kept) && 0", json.loads(Path("set/browser-1.json").read_text()))
    page.reload()
    assert page.inner_text("#progress") == "3 decided, not saved"
    assert save(page) == {1: "keep", 2: "drop", 3: "Two.!"}
    press(page, "ArrowUp", "u")
    page.reload()
    assert save(page) == {1: "keep", 2: "drop"}


@pytest.mark.slow
def test_over_a_thousand_photos_are_drawn_a_page_at_a_time(visit):
    for number in range(1020):
        Image.new("RGB", (8, 6)).save(f"{number}.png")
    captions = read_captions(write_csv(Path("many.csv"), [[f"{n}.png", "A."] for n in range(1020)], ("image", "text")))
    records = [
        unjudged(row.caption)
        | {"row": row.number, "image": row.image, "error": None, "kept": False, "score": 1 / (2 + n)}
        for n, row in enumerate(captions.rows)
    ]
    caption_page.write_review_page(Path("many.html"), captions, records, 0.5, 0.12)
    page = visit("many.html")
    assert rows_shown(page) == list(range(1020, 970, -1))
    page.click("#next")
    press(page, "ArrowUp", "k", "d")
    assert (page.inner_text("#place"), page.inner_text(".current .file")) == ("51–100 of 1,020", "968.png")
    page.fill("[name=search]", "19.png")
    assert page.locator("article").count() == page.locator("figure").count() + 1  # the least doubted has no photo
