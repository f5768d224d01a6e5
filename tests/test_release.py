"""Runs and sheets of format 1.

The fixtures were written by release 0.1.0 and are never written again. They name their tiny models and their data by
paths that start at their own folder, or at WRITTEN_IN where the release made a path absolute.
"""

import csv
import hashlib
import json
import re
import shutil
from pathlib import Path

import openpyxl
import pytest
from lightning import Trainer

from tests.standins import write_csv

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures/format-1"
WRITTEN_IN = "/tmp/format-1"
UNFINISHED = json.loads((FIXTURES / "unfinished.json").read_text())


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Work in a copy of the fixtures, as if the release had written them there."""
    folder = shutil.copytree(FIXTURES, tmp_path / "copy")
    for pattern in ("*/config.yaml", "*/run.json", "*/features/precision.json"):
        for path in folder.glob(pattern):
            path.write_text(path.read_text().replace(WRITTEN_IN, folder.as_posix()))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("FIELDMARK_CACHE", str(folder / "cache"))  # an older one, which must do no harm


def read_json(path):
    return json.loads(Path(path).read_text())


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def contents(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def test_the_fixtures_are_as_the_release_wrote_them():
    listed = [line.split("  ") for line in FIXTURES.with_suffix(".sha256").read_text().splitlines()]
    assert contents(FIXTURES) == {name: checksum for checksum, name in listed}


def test_a_run_of_format_1_opens(cli, monkeypatch, tmp_path):
    monkeypatch.chdir(FIXTURES)
    saved = read_lines("qa-run/qa/predictions.jsonl")
    ranked = {record["row"]: record for record in cli("rank", "qa-run", "qa.csv", "--json").records}
    for record in saved:
        assert ranked[record["row"]]["score"] == pytest.approx(record["score"], abs=1e-4)
        assert ranked[record["row"]]["evidence"][0]["row"] == record["evidence"][0]["row"]
    expected = read_json("qa-run/metrics.json")["test/map"]
    assert cli("test", "qa-run", "--json").records[0]["test/map"] == pytest.approx(expected)
    assert cli("trace", "qa-run", "--json").records
    assert f"{expected:.3f}" in cli("compare", "qa-run", "--out", tmp_path).out


@pytest.mark.parametrize(("run", "stage"), [("explain-run", "select"), ("captions-run", "critic")])
def test_photo_runs_of_format_1_open(cli, monkeypatch, run, stage):
    """Each keeps its export, and its predictions for the one photo beside it."""
    monkeypatch.chdir(FIXTURES)
    for saved in read_lines(Path(run, stage, "predictions.jsonl")):
        line = (
            ["check", saved["image"], saved["caption"], "--run", run]
            if "caption" in saved
            else ["explain", run, saved["image"]]
        )
        (record,) = cli(*line, "--json").records
        for key in record.keys() & {"class", "probability", "sentence", "score", "wrong_word", "correction"}:
            assert record[key] == pytest.approx(saved[key], abs=1e-3)


def test_an_unfinished_run_resumes_by_its_own_config(cli, copy):
    """As it must where its built-in experiment has become another recipe."""
    cli("run", "qa-unfinished/config.yaml", "--out", "qa-unfinished", "--resume")
    assert "test/map" in read_json("qa-unfinished/metrics.json")


@pytest.mark.parametrize("run", UNFINISHED)
@pytest.mark.slow
def test_an_unfinished_run_resumes_by_its_first_command(cli, copy, monkeypatch, run):
    """No stage or epoch is computed twice, and the last epoch comes out as in the release's unbroken run."""
    saved = UNFINISHED[run]
    done = {marker.parent: contents(marker.parent) for marker in Path(run).glob("*/done.json")}
    checkpoints, fit = [], Trainer.fit

    def recorded_fit(*arguments, ckpt_path=None, **options):
        checkpoints.append(ckpt_path)
        fit(*arguments, ckpt_path=ckpt_path, **options)

    monkeypatch.setattr(Trainer, "fit", recorded_fit)
    cli("run", *saved["command"], "--out", run, "--resume")

    assert Path(checkpoints[0]).parts[-3:] == (saved["stage"], "checkpoints", "last.ckpt")
    assert all(files.items() <= contents(stage).items() for stage, files in done.items())
    history = read_json(Path(run, saved["stage"], "history.json"))
    for epoch, unbroken in zip(history, saved["unbroken_history"], strict=True):
        assert {name: epoch[name] for name in unbroken} == pytest.approx(unbroken, abs=1e-3)
    assert any(name.startswith("test/") for name in read_json(Path(run, "metrics.json")))
    if "unbroken_scores" in saved:  # these are the best epoch's, which came before the break
        scores = {str(record["row"]): record["score"] for record in read_lines(Path(run, "qa/predictions.jsonl"))}
        assert scores == pytest.approx(saved["unbroken_scores"], abs=1e-3)


def fill_in(sheet, answers):
    """Write `answers` into the columns that they name, in every row."""
    if sheet.endswith(".xlsx"):
        book = openpyxl.load_workbook(sheet)
        for heading, *cells in book.active.columns:
            for cell in cells:
                cell.value = answers.get(heading.value, cell.value)
        book.save(sheet)
    else:
        with Path(sheet).open(encoding="utf-8-sig", newline="") as file:
            rows = [row | answers for row in csv.DictReader(file)]
        write_csv(Path(sheet), [row.values() for row in rows], rows[0].keys())


@pytest.mark.parametrize("sheet", ["review.csv", "review.xlsx"])
def test_a_review_sheet_of_format_1_corrects_labels(cli, copy, sheet):
    """The sheet lists four rows that are labelled 1. Those in train must come out as 0, and no other row may change."""
    fill_in(sheet, {"corrected_label": 0})
    cli("run", *UNFINISHED["qa-unfinished"]["command"], f"data.corrections={sheet}", "--out", "new")
    ranked = cli("rank", "new", "qa.csv", "--evidence", 64, "--json").records
    in_file = {record["row"]: record["label"] for record in ranked}
    in_run = {row["row"]: row["label"] for record in ranked for row in record["evidence"]}
    changed = {row for row, label in in_run.items() if label != in_file[row]}
    assert changed
    assert changed == {59, 82, 91, 100} & in_run.keys()


def test_a_rating_sheet_of_format_1_is_counted(cli, copy):
    fill_in("ratings.csv", {"vote_1": "yes", "vote_2": "yes"})
    records = cli("rate", "explain-run", "--votes", "ratings.csv", "--json").records
    assert {(record["cnp"], record["photos"]) for record in records} == {(1, 1)}


def test_a_strangers_run_imports_nothing(cli, monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(FIXTURES, "copy"))
    monkeypatch.syspath_prepend(Path.cwd())
    Path("planted.py").write_text("open('was imported', 'w')")
    for path in Path().glob("*-run/config.yaml"):
        path.write_text(re.sub(r"module: \S+", "module: planted.Class", path.read_text()))
    cli("rank", "qa-run", "qa.csv")
    cli("explain", "explain-run", "bird.png")
    cli("check", "dog.jpg", "A dog.", "--run", "captions-run")
    cli("compare", "explain-run", "captions-run", "--out", tmp_path / "compared")
    assert "--trust" in cli("test", "explain-run", fails=True).err
    for path in Path().glob("*-run/*/export/model.json"):
        path.write_text(path.read_text().replace('"tagger": "lexicon"', '"tagger": "planted"'))
    assert "Unknown tagger" in cli("explain", "explain-run", "bird.png", fails=True).err
    assert "Unknown tagger" in cli("check", "dog.jpg", "A dog.", "--run", "captions-run", fails=True).err
    assert not Path("was imported").exists()
