"""Runs of format 2, which are never written again. They use format 1's tiny models and its table."""

import copy
import json
import shutil
from pathlib import Path

import pytest

import fieldmark
from tests.standins import files_with, write_csv
from tests.test_release import FIXTURES as FORMAT_1
from tests.test_release import contents, read_json

FIXTURES = FORMAT_1.with_name("format-2")
WRITTEN_IN = "/tmp/format-2"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _copy(tmp_path, monkeypatch):
    folder = shutil.copytree(FIXTURES, tmp_path / "copy")
    for name in ("encoder", "grounder"):
        shutil.copytree(FORMAT_1 / name, folder / name)
    for name in ("qa.csv", "dog.jpg"):
        shutil.copy(FORMAT_1 / name, folder)
    for pattern in ("*/config.yaml", "*/run.json", "*/*/export/model.json"):
        for path in folder.glob(pattern):
            path.write_text(path.read_text().replace(WRITTEN_IN, folder.as_posix()))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("FIELDMARK_CACHE", str(folder / "cache"))


def test_the_fixtures_are_as_they_were_written():
    listed = [line.split("  ") for line in FIXTURES.with_suffix(".sha256").read_text().splitlines()]
    assert contents(FIXTURES) == {name: checksum for checksum, name in listed}


def assert_has(found, saved):
    """Later versions may add fields."""
    if isinstance(saved, dict):
        for key, value in saved.items():
            assert_has(found[key], value)
    elif isinstance(saved, list):
        for pair in zip(found, saved, strict=True):
            assert_has(*pair)
    else:
        assert found == (pytest.approx(saved, abs=5e-3) if isinstance(saved, float) else saved)


@pytest.mark.parametrize("saved", EXPECTED["answers"], ids=lambda saved: " ".join(saved["command"][:2]))
def test_a_run_answers_as_it_did(cli, saved, request):
    records = copy.deepcopy(saved["records"])
    if saved["command"][0] == "check":
        request.getfixturevalue("spacy_model")
    if "claims-run" in saved["command"]:  # it was surer of the red dog than of the dog, and no claim may be
        red_dog, dog = records[0]["claims"]
        red_dog["score"] = dog["score"]
    assert_has(cli(*saved["command"], "--json").records, records)


def test_a_taught_run_forgets(cli):
    cli("teach", "taught-run", "more.csv", "--forget", "--out", "new")
    assert_has(cli("rank", "new", "more.csv", "--json").records, EXPECTED["answers"][0]["records"])


def test_an_unfinished_vote_resumes_to_the_unbroken_result(cli):
    cli("run", *EXPECTED["unfinished"], "--out", "qa-unfinished", "--resume")
    assert_has(read_json(Path("qa-unfinished/metrics.json")), read_json(Path("qa-run/metrics.json")))


@pytest.mark.parametrize("run", ["qa-run", "taught-run", "faq-run"])
def test_reading_a_run_does_not_write_it(cli, run):
    before = contents(run)
    for line in (["lessons"], ["trace"], ["rows", "--out", "rows.csv"], ["export", "--out", "export"]):
        cli(line[0], run, *line[1:])
    assert contents(run) == before


@pytest.mark.parametrize(("run", "asked"), [("qa-run", ["rank", "more.csv"]), ("faq-run", ["ask", "asked.txt"])])
def test_a_run_is_taught_in_place_and_trained_again(cli, run, asked):
    def answers():
        return cli(asked[0], run, asked[1], "--json").records

    lesson = "more.csv" if run == "qa-run" else write_csv(Path("new.csv"), [["owl moor", "New.", "new"]])
    before, secret = answers(), fieldmark.load(run).predictor.evidence.rows[3]
    cli("teach", run, lesson)
    assert read_json(Path(run, "run.json"))["format"] == 3  # so that the release refuses it, and loses no lesson
    cli("teach", run, "--undo")
    assert answers() == before

    assert files_with(secret.texts[-1] + '"', run)
    cli("teach", run, write_csv(Path("secret.csv"), [secret.texts], secret.TEXTS), "--forget")
    cli("teach", run, lesson)
    assert not files_with(secret.texts[-1] + '"', run)
    cli("run", f"{run}/config.yaml", "--out", run)
    assert not files_with(secret.texts[-1] + '"', run)
    assert sum(row.taught for row in fieldmark.load(run).predictor.evidence.rows) >= 1


def test_a_taught_run_keeps_its_rows_as_a_lesson(cli):
    (lesson,) = cli("lessons", "taught-run", "--json").records
    assert "cannot be undone" in cli("teach", "taught-run", "--undo", fails=True).err
    assert "holds lessons" in cli("run", *EXPECTED["unfinished"], "--out", "taught-run", "--overwrite", fails=True).err
    cli("run", "taught-run/config.yaml", "--out", "taught-run")
    taught = [row.answer for row in fieldmark.load("taught-run").predictor.evidence.rows if row.taught]
    assert taught == [row["answer"] for row in lesson["rows"]] != []
