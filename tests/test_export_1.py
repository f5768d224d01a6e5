"""Exports of format 1, which are never written again. The ranker is in int8, as a CPU with VNNI rounds it."""

import json
import shutil

import pytest

from tests.standins import files_with
from tests.test_format_2 import assert_has
from tests.test_release import FIXTURES as FORMAT_1
from tests.test_release import contents, read_json

FIXTURES = FORMAT_1.with_name("export-1")
RECORDED = json.loads((FIXTURES / "expected.json").read_text())
EXPECTED = [saved for saved in RECORDED if "--answers" not in saved["command"]]  # `ask TABLE` has that job now


def test_the_fixtures_are_as_they_were_written():
    listed = [line.split("  ") for line in FIXTURES.with_suffix(".sha256").read_text().splitlines()]
    assert contents(FIXTURES) == {name: checksum for checksum, name in listed}


@pytest.mark.parametrize("saved", EXPECTED, ids=lambda saved: " ".join(saved["command"][:3]))
def test_an_export_answers_as_it_did(cli, saved, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    assert_has(cli(*saved["command"], "--json").records, saved["records"])


@pytest.mark.parametrize("out", ["export", "new"])
def test_an_export_can_still_be_taught(cli, out):
    shutil.copytree(FIXTURES / "qa", "export")
    cli("teach", "export", FIXTURES / "more.csv", "--forget", "--out", out)
    (record,) = cli("rank", out, FIXTURES / "more.csv", "--evidence", 64, "--json").records
    assert not any(row.get("taught") for row in record["evidence"])
    assert files_with(record["answer"] + '"', FIXTURES / "qa")
    assert not files_with(record["answer"] + '"', out)
    assert read_json(f"{out}/export.json")["format"] == 2
