"""What others rely on: the wheel, and runs of format 1."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from fieldmark.config.compose import compose, settings
from fieldmark.run_folder import RunFolder

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures/format-1"


def test_the_wheel_carries_its_experiments_and_data():
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True)
    (wheel,) = Path().glob("*.whl")
    zipfile.ZipFile(wheel).extractall("site")
    packages = {path.name for path in Path("site").iterdir() if path.suffix != ".dist-info"}
    assert packages == {"fieldmark", "lightning_modules", "datamodules"}
    assert all(Path("site", name).exists() for name in ("fieldmark/py.typed", "fieldmark/report/page.html.j2"))
    assert {path.name for path in Path("site/datamodules").rglob("*.yaml")} == {
        "english.yaml",
        "birds.yaml",
        "things.yaml",
    }
    shown = subprocess.run(
        [sys.executable, "-m", "fieldmark", "show", "demo"], cwd="site", capture_output=True, text=True
    )
    sample = Path("site/datamodules/qa/sample.csv").resolve()
    assert sample.exists()
    assert str(sample) in shown.stdout


def test_a_run_of_format_1_opens(cli, monkeypatch, tmp_path):
    """The fixture is never regenerated. It names its encoder by a path relative to its folder."""
    monkeypatch.chdir(FIXTURES)
    saved = [json.loads(line) for line in Path("qa-run/qa/predictions.jsonl").read_text().splitlines()]
    ranked = {record["row"]: record for record in cli("rank", "qa-run", "qa.csv", "--json").records}
    for record in saved:
        assert ranked[record["row"]]["score"] == pytest.approx(record["score"], abs=1e-4)
        assert ranked[record["row"]]["evidence"][0]["row"] == record["evidence"][0]["row"]
    expected = json.loads(Path("qa-run/metrics.json").read_text())["test/map"]
    assert cli("test", "qa-run", "--json").records[0]["test/map"] == pytest.approx(expected)
    assert cli("trace", "qa-run", "--json").records
    assert f"{expected:.3f}" in cli("compare", "qa-run", "--out", tmp_path).out


def test_settings_added_since_format_1_do_not_stop_a_run_from_resuming():
    """Resuming takes a key that the run lacks for null."""
    old, new = settings(RunFolder(FIXTURES / "qa-run").config), settings(compose("qa/custom", complete=False))
    assert {new[key] for key in new.keys() - old.keys()} == {None}


@pytest.mark.parametrize(("run", "stage"), [("explain-run", "select"), ("captions-run", "critic")])
def test_photo_runs_of_format_1_open(cli, monkeypatch, run, stage):
    """Never regenerated either. Each keeps its export, and its predictions for the one photo beside it."""
    monkeypatch.chdir(FIXTURES)
    for saved in map(json.loads, Path(run, stage, "predictions.jsonl").read_text().splitlines()):
        line = (
            ["check", saved["image"], saved["caption"], "--run", run]
            if "caption" in saved
            else ["explain", run, saved["image"]]
        )
        (record,) = cli(*line, "--json").records
        for key in record.keys() & {"class", "probability", "sentence", "score", "wrong_word", "correction"}:
            assert record[key] == pytest.approx(saved[key], abs=1e-3)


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
