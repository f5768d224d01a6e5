"""Runs, a saved model and lessons of format 3, and exports of format 2. They are never written again.

They use the tiny models and the tables of the earlier formats' fixtures.
"""

import shutil
from pathlib import Path

import pytest

import fieldmark
from tests.standins import files_with
from tests.test_format_2 import assert_has
from tests.test_release import FIXTURES as FORMAT_1
from tests.test_release import contents, read_json

FIXTURES, EXPORTS = FORMAT_1.with_name("format-3"), FORMAT_1.with_name("export-2")
REGIONS = FORMAT_1.with_name("regions-3")  # an exported vote of regions, with every kind of lesson
WRITTEN_IN = "/tmp/format-3"
BORROWED = {
    "format-1": ["encoder", "grounder", "backbone", "qa.csv", "dog.jpg", "bird.png"],
    "format-2": ["faq.csv", "more.csv", "asked.txt"],
}


@pytest.fixture
def copy(tmp_path, monkeypatch):
    folder = shutil.copytree(FIXTURES, tmp_path / "copy")
    for source in (FORMAT_1.with_name(older) / name for older, names in BORROWED.items() for name in names):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)
    for pattern in ("*/config.yaml", "*/run.json", "**/model.json"):
        for path in folder.glob(pattern):
            path.write_text(path.read_text().replace(WRITTEN_IN, folder.as_posix()))
    monkeypatch.chdir(folder)


def command_of(saved):
    return " ".join(saved["command"][:3])


@pytest.mark.parametrize("folder", [FIXTURES, EXPORTS, REGIONS], ids=lambda folder: folder.name)
def test_the_fixtures_are_as_they_were_written(folder):
    listed = [line.split("  ") for line in folder.with_suffix(".sha256").read_text().splitlines()]
    assert contents(folder) == {name: checksum for checksum, name in listed}


@pytest.mark.parametrize("saved", read_json(FIXTURES / "expected.json"), ids=command_of)
def test_a_model_answers_as_it_did(cli, copy, saved):
    assert_has(cli(*saved["command"], "--json").records, saved["records"])


@pytest.mark.parametrize("saved", read_json(EXPORTS / "expected.json"), ids=command_of)
def test_an_export_answers_as_it_did(cli, saved, monkeypatch):
    monkeypatch.chdir(EXPORTS)
    assert_has(cli(*saved["command"], "--json").records, saved["records"])


@pytest.mark.parametrize("saved", read_json(REGIONS / "expected.json"), ids=command_of)
def test_a_vote_of_regions_answers_as_it_did(cli, saved, monkeypatch):
    monkeypatch.chdir(REGIONS)
    assert_has(cli(*saved["command"], "--json").records, saved["records"])


def test_its_lessons_are_trained_with_and_undone(cli, copy):
    cli("run", "faq-run/config.yaml", "--out", "faq-run")
    assert "owl owl grey" in Path("faq.csv").read_text()
    assert not files_with("owl owl grey", "faq-run")
    assert fieldmark.load("faq-run").ask("owl owl nest")["answer"] == "All about the owl."
    cli("teach", "faq-run", "--undo")
    assert fieldmark.load("faq-run").ask("owl owl nest")["answer"] == "About the owl."
