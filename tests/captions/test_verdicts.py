"""The four verdicts, and what `--kept` does with each."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import fieldmark
from fieldmark.captions.checkers import _pretrained
from fieldmark.captions.claims.checker import ClaimChecker
from fieldmark.captions.claims.weights import BUILT_IN_WEIGHTS
from fieldmark.captions.claims.writing import find_writing
from fieldmark.encoders.verifiers.ocr import Line
from fieldmark.io.caption_files.read import read_captions
from fieldmark.io.files import read_json
from fieldmark.io.photos import Photo
from fieldmark.text.claims.claim import Claim
from tests.caption_standins import show
from tests.claim_standins import Agreeing, Scripted
from tests.standins import write_csv

pytest.importorskip("en_core_web_sm")

WEIGHTS = read_json(BUILT_IN_WEIGHTS)["weights"]
PHOTO = Photo(Image.new("RGB", (50, 25), "grey"), (200, 100))
GERMAN = "Ein Hund schläft auf einer Bank."


class Leaning(Scripted):
    """Its log-odds of "yes" are the least of those of the question's words, or else `usual`."""

    def __init__(self, usual=8.0, **odds):
        super().__init__()
        self.usual, self.odds = usual, odds

    def choose(self, questions):
        rows = super().choose(questions)
        odds = [min((x for word, x in self.odds.items() if word in q.text), default=self.usual) for q in questions]
        return [(row.sub(row.min()) / 8 * x).log_softmax(dim=0) for row, x in zip(rows, odds, strict=True)]


def check(caption, verifier, photo=PHOTO):
    return ClaimChecker(verifier, WEIGHTS).check(photo, [caption])[0]


@pytest.fixture
def rows(monkeypatch, tmp_path):
    """A caption for each verdict, one whose photo is missing, and one that is too long to check."""
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path / "cache"))
    verifier = Leaning(cat=-0.5, horse=-8.0)
    monkeypatch.setattr(ClaimChecker, "pretrained", lambda *_: ClaimChecker(verifier, WEIGHTS))
    Image.new("RGB", (40, 30)).save("a.png")
    captions = ["A dog.", "A cat.", "A horse.", GERMAN]
    table = [["a.png", caption] for caption in captions] + [["gone.png", "A dog."], ["a.png", "dog " * 2501]]
    yield write_csv(Path("rows.csv"), table, ("image", "caption")), verifier
    _pretrained.cache_clear()


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ([], [1, 2, 4, 6]),
        (["--threshold", "0.99"], [1, 2, 4, 6]),
        (["--threshold", "0"], [1, 2, 3, 4, 6]),
        (["--drop-below", "0.5"], [1, 4, 6]),
        (["--only-supported"], [1]),
    ],
)
def test_only_the_doubted_and_the_rows_with_no_photo_are_dropped(cli, rows, options, kept):
    records = cli("check", "--file", rows[0], "--kept", "kept.csv", "--json", *options, fails=True).records
    assert [record["row"] for record in records if record["kept"]] == kept
    assert [row.caption for row in read_captions("kept.csv").rows] == [records[row - 1]["caption"] for row in kept]


def test_the_summary_counts_each_verdict_and_needs_no_boxes(cli, rows):
    table, verifier = rows
    out = cli("check", "--file", table, "--kept", "kept.csv", fails=True).out
    assert "4 captions checked: 1 supported, 1 unsure, 1 doubted, 1 not judged." in out
    assert "Kept 4 and dropped 2" in out and "Not judged, since it is not in English" in out
    assert not verifier.located
    records = list(fieldmark.check_file(table))[:4]
    assert [record["verdict"] for record in records] == ["supported", "unsure", "doubted", "not judged"]
    assert [record["ok"] for record in records] == [True, False, False, None]
    assert records[0]["claims"][0]["box"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--drop-below", "0.7"], "above --threshold"), (["--drop-below", "-1"], "from 0 to 1")],
)
def test_a_cut_that_makes_no_sense_is_refused(cli, rows, options, cause):
    assert cause in cli("check", "--file", rows[0], *options, fails=True).err


@pytest.mark.parametrize(
    ("caption", "unchecked"),
    [
        ("A bar plot showing that sales fall.", "showing that sales fall"),
        ("A bar chart of sales, falling each year.", "of sales, falling each year"),
        ('A page with the heading "Annual report".', "Annual report"),
        ("Thirty dogs are asleep.", "thirty dogs"),
        ("Women's Coat with Red Belt", "with Red Belt"),
        ('A crowd at the premiere of "Dune".', "Dune"),
        ("The happiness of a dog.", "The happiness"),
        (f"A dog sleeps.\n{GERMAN}", "not in English"),
    ],
)
def test_a_caption_whose_main_claim_was_not_judged_is_not_supported(caption, unchecked):
    record = check(caption, Scripted(chosen={"how many dogs are there?": "many"}))
    assert (record["verdict"], record["ok"]) == ("unsure", True)
    assert unchecked in record["unchecked"]


def test_the_quick_path_judges_no_other_language_and_supports_no_writing(grounder, monkeypatch, tmp_path):
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path / "cache"))
    show(monkeypatch, {"dog": [0.1, 0.2, 0.4, 0.6]})
    captions = ["A photo of a dog.", 'A dog with a tag that says "Rex".', GERMAN]
    records = [fieldmark.check(PHOTO.image, each, quick=True, grounder=str(grounder)) for each in captions[::2]]
    assert [record["verdict"] for record in records] == ["supported", "not judged"]
    assert fieldmark.check(PHOTO.image, captions[1], quick=True, grounder=str(grounder), threshold=0)["unchecked"]


WORDS = ("horse", "rider", "brown", "with", "hat", "gallop")


@given(st.tuples(*[st.floats(-8, 8)] * len(WORDS)))
def test_a_claim_is_never_surer_than_the_things_that_it_names(odds):
    class Inconsistent(Leaning):
        """Only the question whether a thing is there depends on the thing."""

        def choose(self, questions):
            bare = [q if q.text.count(" ") == 3 else q._replace(text=q.text.replace("rider", "")) for q in questions]
            return super().choose(bare)

    record = check("A brown horse with a rider. It gallops.", Inconsistent(**dict(zip(WORDS, odds, strict=True))))
    things = [claim for claim in record["claims"] if claim["kind"] == "object"]
    named = [(claim, thing) for claim in record["claims"] for thing in things if thing["text"] in claim["text"]]
    assert len(named) == 6
    for claim, thing in named:
        assert claim["score"] <= thing["score"]
        assert claim["verdict"] == "doubted" or thing["verdict"] != "doubted"


LONG = "A man in a coat and a hat sits on a bench by a pond with a dog, a bag, a book, a cane and a cup near a tree."


@pytest.mark.parametrize("odds", [-1.0, 0.0, 0.5, 1.0, 2.0])
def test_small_doubts_do_not_add_up_and_a_wrong_word_is_really_in_doubt(odds):
    record = check(LONG, Leaning(odds))
    assert record["ok"] or odds < 1
    blamed = [claim["score"] for claim in record["claims"] if LONG[slice(*claim["span"])] == record["wrong_word"]]
    assert record["ok"] or min(blamed) < 0.8


def test_the_matcher_is_asked_once_about_what_the_caption_affirms():
    verifier = Leaning(1.0)
    caption = "A dog sleeps. There are no cats. A ball is red."
    before = check(caption, verifier)
    assert verifier.matcher.asked == ["a dog sleeps, a ball is red"]
    verifier.matcher = Agreeing(unfit=["dog"])
    assert check(caption, verifier)["sentences"][0]["score"] < before["sentences"][0]["score"] / 3


def test_quoted_writing_is_read_in_the_photo():
    image = Image.new("RGB", (600, 300), "white")
    ImageDraw.Draw(image).text((40, 180), "Harbour Cafe", fill="black", font_size=56)
    photo = Photo(image, (1200, 600))
    right = check('A sign that says "HARBOUR CAFÉ".', Scripted(), photo)
    (writing,) = [claim for claim in right["claims"] if claim["kind"] == "writing"]
    assert right["verdict"] == "supported" and writing["box"][1] > 300 and writing["box"][2] > 600
    wrong = check('A sign that says "Mountain Lodge".', Scripted(), photo)
    assert (wrong["verdict"], wrong["wrong_word"], wrong["correction"]) == ("doubted", '"Mountain Lodge"', None)
    assert json.loads(json.dumps(right)) == right


@pytest.mark.parametrize(
    ("quoted", "is_main", "read", "holds"),
    [
        ("Grand Opening", True, ["GRAND", "0PENING"], True),
        ("Grand Opening", True, ["Grand Closing"], None),
        ("Grand Opening", True, [], None),
        ("Opening", True, ["OPNIG"], None),
        ("Grand Opening", True, ["Exit"], False),
        ("Grand Opening", False, ["Exit"], None),  # it may be a film's name
        ("Platform 1048576", True, ["Platform 1048577"], None),
        ("Выход", True, ["Bbixon"], None),  # a script that is not read
        ("!", True, ["Exit"], None),
    ],
)
def test_writing_is_doubted_only_if_other_words_were_read(quoted, is_main, read, holds):
    claim = Claim("writing", quoted, (0, 1), predicate=quoted, is_main=is_main)
    found = find_writing(claim, [Line(text, [0, 0, 1, 1]) for text in read])
    assert (found and found.score > 0.5) == holds
