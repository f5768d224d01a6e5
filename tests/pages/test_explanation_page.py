"""`explain` on folders, and its evidence in each kind of output."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fieldmark
from fieldmark.regions.hiding import GREY

MARKUP = "<img src=x onerror=alert(1)>' {{ 7*7 }}.png"


@pytest.fixture
def folder(birds):
    finches = birds / "CUB_200_2011/images/001.Ember_Finch"
    for name, number in {"Ember Finch/deeper/a.png": 1, "Lake Jay/b.png": 2, MARKUP: 3, ".hidden/c.png": 4}.items():
        (path := Path("birds", name)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(finches / f"{number}.png", path)
    Path("birds/notes.txt").write_text("no photo")
    return Path("birds")


def test_a_folder_gets_one_page_with_all_that_its_records_say(cli, explained, folder, visit):
    (folder / "damaged.jpg").write_text("no")
    *records, damaged = cli("explain", explained, folder, "--out", "out", "--json", "--evidence", 3, fails=True).records
    assert [Path(record["image"]).name for record in records] == [MARKUP, "a.png", "b.png"]
    assert [path.name for path in Path("out").iterdir()] == ["index.html"]

    page = visit("out/index.html")
    *cards, last = page.locator("article").all()
    assert damaged["error"] in last.text_content()
    for card, record in zip(cards, records, strict=True):
        text = card.text_content()
        assert all(each in text for each in (record["image"], record["sentence"], record["counterfactual"]["sentence"]))
        cells = [[each["text"], f"{each['score']:.2f}", f"{each['effect']:+.2f}"] for each in record["phrases"]]
        assert [row.locator("td").all_text_contents() for row in card.locator("tr:has(td)").all()] == cells
        heaviest = record["regions"][0]
        voters = [f"{voter['weight']:.2f} {voter['class']}" for voter in heaviest["evidence"]]
        captions = card.locator(".row").first.locator("figcaption").all_text_contents()
        assert [caption.strip() for caption in captions] == ["this photo", *voters]
        assert len(voters) == 3 and f"Cell {heaviest['cell']}: {heaviest['weight']:.0%} of the vote" in text

    card, record = next(pair for pair in zip(cards, records, strict=True) if pair[1]["phrases"])
    photo, box = (card.locator(each).first.bounding_box() for each in (".photo img", ".photo .box"))
    x0, y0, x1, y1 = (edge * photo["width"] / 320 for edge in record["phrases"][0]["box"])
    drawn = box["x"] - photo["x"], box["y"] - photo["y"], box["width"], box["height"]
    assert drawn == pytest.approx((x0, y0, x1 - x0, y1 - y0), abs=1.5)
    page.select_option("[name=tag]", "unlike its folder")
    assert "b.png" in page.locator("article:visible").text_content()


def test_a_misfiled_photo_is_found_however_its_folder_is_spelt(cli, explained, folder, visit):
    for name in ("002.Lake_Jay/a.png", "meadow-chat/2024/a.png", "001.Ember_Finch/a.png", "unsorted/a.png"):
        (path := Path("Lake Jay/all", name)).parent.mkdir(parents=True)
        shutil.copy(folder / "Lake Jay/b.png", path)
    cli("explain", explained, "Lake Jay/all", "--quick", "--out", "page.html")
    tags = visit("page.html").locator("article .tag").all_text_contents()
    assert tags == ["in the folder Lake Jay", "in the folder Meadow Chat"]


def test_every_output_calls_another_classifiers_evidence_an_illustration(explained, folder, monkeypatch):
    model, photo = fieldmark.load(explained), folder / "Lake Jay/b.png"

    def classifier(images):
        shares = [0.97 - (np.asarray(image) == GREY).all(axis=2).mean() for image in images]
        return [[own if name == "Meadow Chat" else (1 - own) / 3 for name in model.classes] for own in shares]

    (record,) = model.explain_photos(photo.parent, classifier=classifier, out="page.html")
    assert (record["class"], len(record["evidence"])) == ("Meadow Chat", 5)
    assert "illustration" in Path("page.html").read_text() and "of the vote" not in Path("page.html").read_text()

    written = []
    monkeypatch.setattr("PIL.ImageDraw.ImageDraw.text", lambda _, __, text, *others: written.append(text))
    model.explain(photo, classifier=classifier, out="why.png")
    assert "illustration" in str(written) and "effect" in str(written) and "of the vote" not in str(written)


def test_the_terminal_and_the_picture_show_voters_and_quick_has_no_effects(cli, explained, folder):
    photo = folder / "Lake Jay/b.png"
    printed = cli("explain", explained, photo, "--out", "five.png").out
    assert ", effect " in printed and "% of the vote, on" in printed and "critic score" in printed
    assert "effect" not in cli("explain", explained, photo, "--quick", "--evidence", 6, "--out", "six.png").out
    assert Image.open("six.png").height > Image.open("five.png").height + 200


def test_a_page_that_is_cut_short_has_the_photos_done(explained, folder):
    records = fieldmark.load(explained).explain_photos([folder], out="page.html", quick=True)
    next(records)
    with pytest.raises(KeyboardInterrupt):
        records.throw(KeyboardInterrupt)
    assert "stopped after 1 of 3" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["empty"], "has no photos"),
        (["birds", "--out", "why.png"], "there are 3 photos"),
        (["birds/Lake Jay", "--out", "why.pdf"], "ends in .png"),
        (["birds", "--classifier", "./absent"], "does not exist"),
    ],
)
def test_mistakes_are_named_before_the_model_loads(cli, explained, folder, monkeypatch, arguments, complaint):
    Path("empty").mkdir()
    monkeypatch.delattr(fieldmark, "load")
    assert complaint in cli("explain", explained, *arguments, fails=True).err
