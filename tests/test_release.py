"""What others rely on: the wheel, and runs of format 1."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_wheel_carries_its_experiments_and_data():
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True)
    (wheel,) = Path().glob("*.whl")
    zipfile.ZipFile(wheel).extractall("site")
    packages = {path.name for path in Path("site").iterdir() if path.suffix != ".dist-info"}
    assert packages == {"fieldmark", "lightning_modules", "datamodules"}
    assert all(Path("site", name).exists() for name in ("fieldmark/py.typed", "fieldmark/report/page.html.j2"))
    shown = subprocess.run(
        [sys.executable, "-m", "fieldmark", "show", "demo"], cwd="site", capture_output=True, text=True
    )
    sample = Path("site/datamodules/qa/sample.csv").resolve()
    assert sample.exists()
    assert str(sample) in shown.stdout


def test_a_run_of_format_1_opens(cli, monkeypatch, tmp_path):
    """The fixture is never regenerated. It names its encoder by a path relative to its folder."""
    monkeypatch.chdir(ROOT / "tests/fixtures/format-1")
    saved = [json.loads(line) for line in Path("qa-run/qa/predictions.jsonl").read_text().splitlines()]
    ranked = {record["row"]: record for record in cli("rank", "qa-run", "qa.csv", "--json").records}
    for record in saved:
        assert ranked[record["row"]]["score"] == pytest.approx(record["score"], abs=1e-4)
        assert ranked[record["row"]]["evidence"][0]["row"] == record["evidence"][0]["row"]
    expected = json.loads(Path("qa-run/metrics.json").read_text())["test/map"]
    assert cli("test", "qa-run", "--json").records[0]["test/map"] == pytest.approx(expected)
    assert cli("trace", "qa-run", "--json").records
    assert f"{expected:.3f}" in cli("compare", "qa-run", "--out", tmp_path).out
