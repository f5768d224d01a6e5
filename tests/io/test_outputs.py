"""No command writes over a file of the user's, and a repeated one replaces what it wrote itself."""

import os
from pathlib import Path

import pytest
from PIL import Image

import fieldmark
from fieldmark.io.caption_files.read import read_captions
from fieldmark.io.errors import InputError
from tests.caption_standins import show

CAPTIONS = "image,caption\ndog.png,A dog.\ndog.png,A cat.\n"
SPELLINGS = ["{}", "absent/../{}", "here/{}", "soft-{}", "hard-{}"]


def spelt(spelling, name):
    Path("here").symlink_to(".")
    Path(f"soft-{name}").symlink_to(name)
    os.link(name, f"hard-{name}")
    return spelling.format(name)


@pytest.fixture
def check(cli, grounder, monkeypatch, tmp_path):
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path / "cache"))
    show(monkeypatch, {"dog": [0.1, 0.2, 0.4, 0.6]})
    Image.new("RGB", (40, 40)).save("dog.png")
    Path("in.csv").write_text(CAPTIONS)
    return lambda *words, **how: cli("check", *words, "--quick", f"--grounder={grounder}", "--tagger=lexicon", **how)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("words", "name"),
    [
        *((("--file", "in.csv", "--kept"), name) for name in ("in.csv", "mine.csv")),
        (("--file", "in.csv", "--out"), "mine.html"),
        *((("dog.png", "A dog.", "--out"), name) for name in ("dog.png", "mine.png")),
    ],
)
def test_check_leaves_the_users_files(check, words, name, spelling):
    if name.startswith("mine"):
        Path(name).write_text("mine")
    before = Path(name).read_bytes()
    assert name in check(*words, out := spelt(spelling, name), fails=True).err
    assert Path(name).read_bytes() == Path(out).resolve().read_bytes() == before
    assert not Path("absent").exists()


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", ["faq.csv", "sheet.csv"])
@pytest.mark.parametrize("words", [(), ("--apply", "sheet.csv")])
def test_audit_leaves_its_input_and_a_filled_sheet(cli, words, name, spelling):
    Path("faq.csv").write_text("text,label\nHello,greeting\nHi,farewell\nBye,farewell\n")
    Path("sheet.csv").write_text("question,corrected_label\nHi,greeting\n")
    before = Path(name).read_bytes()
    assert "Choose another name" in cli("audit", "faq.csv", *words, "--out", spelt(spelling, name), fails=True).err
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("name", ["report.html", "plot.png"])
def test_a_comparison_leaves_the_users_files(cli, trained, name):
    Path("shown").mkdir()
    Path("shown", name).write_text("mine")
    assert "left as it is" in cli("compare", trained, trained, "--out", "shown", fails=True).err


def test_a_repeated_command_replaces_its_own_files_until_the_user_changes_them(check):
    for words in (
        ("--file", "in.csv", "--out", "page.html", "--kept", "kept.csv"),
        ("dog.png", "A dog.", "--out", "a.png"),
    ):
        check(*words)
        check(*words)
        with Path(words[-1]).open("ab") as file:
            file.write(b"mine")
        assert "left as it is" in check(*words, fails=True).err


def test_kept_rows_give_way_to_a_review_of_the_same_file_and_to_nothing_else(check):
    check("--file", "in.csv", "--kept", "kept.csv")
    Path("other.csv").write_text(CAPTIONS)
    assert "left as it is" in check("--file", "other.csv", "--kept", "kept.csv", fails=True).err
    for caption in ("A pup.", "A hound."):
        read_captions("in.csv").write(Path("kept.csv"), {0: caption}, reviewed=True)
    assert "left as it is" in check("--file", "in.csv", "--kept", "kept.csv", fails=True).err
    assert Path("kept.csv").read_text() == "image,caption\ndog.png,A hound.\n"


def test_nothing_is_written_where_no_row_passed(check):
    check("--file", "in.csv", "--kept", "kept.csv")
    Path("dog.png").unlink()
    for name in ("kept.csv", "new.csv"):
        assert "No caption is kept" in check("--file", "in.csv", "--kept", name, fails=True).err
    assert Path("kept.csv").read_text() == "image,caption\ndog.png,A dog.\n" and not Path("new.csv").exists()


def test_a_file_that_came_during_the_job_is_left(check, grounder):
    rows = fieldmark.check_file("in.csv", kept="kept.csv", quick=True, grounder=str(grounder), tagger="lexicon")
    Path("kept.csv").write_text("mine")
    with pytest.raises(InputError, match="left as it is"):
        list(rows)
    assert Path("kept.csv").read_text() == "mine"
