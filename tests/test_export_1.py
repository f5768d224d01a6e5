"""Exports of format 1, which are never written again. The ranker is in int8, as a CPU with VNNI rounds it."""

import json

import pytest

from tests.test_format_2 import assert_has
from tests.test_release import FIXTURES as FORMAT_1
from tests.test_release import contents

FIXTURES = FORMAT_1.with_name("export-1")
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


def test_the_fixtures_are_as_they_were_written():
    listed = [line.split("  ") for line in FIXTURES.with_suffix(".sha256").read_text().splitlines()]
    assert contents(FIXTURES) == {name: checksum for checksum, name in listed}


@pytest.mark.parametrize("saved", EXPECTED, ids=lambda saved: " ".join(saved["command"][:3]))
def test_an_export_answers_as_it_did(cli, saved, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    assert_has(cli(*saved["command"], "--json").records, saved["records"])


def test_an_export_can_still_be_taught(cli):
    cli("teach", FIXTURES / "qa", FIXTURES / "more.csv", "--forget", "--out", "new")
    (record,) = cli("rank", "new", FIXTURES / "more.csv", "--evidence", 64, "--json").records
    assert not any(row.get("taught") for row in record["evidence"])
