"""Explanation runs from before the two selectors, which could hold any mix of the ten settings."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from fieldmark.explain.settings import SELECTORS
from fieldmark.runs.folder import RunFolder
from fieldmark.runs.model_folder import saved_model

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture
def old(monkeypatch, tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "copy")
    for path in (*folder.glob("*/config.yaml"), *folder.glob("*/run.json")):
        path.write_text(path.read_text().replace("/tmp/format-1", folder.as_posix()))
    monkeypatch.chdir(folder)


@pytest.mark.parametrize("method", ["fluent", "prior", "critic", "lookalikes_mended"])
def test_a_model_chooses_by_the_method_that_it_was_saved_with(cli, old, method):
    path = Path("explain-run/select/export/model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"method": method}))
    (tested,) = map(json.loads, Path("explain-run/select/predictions.jsonl").read_text().splitlines())
    (record,) = cli("explain", "explain-run", tested["image"], "--json").records
    assert [phrase["text"] for phrase in record["phrases"]] == tested["methods"][method]


@pytest.mark.parametrize("name", SELECTORS)
def test_a_config_with_a_presets_values_gets_its_name(old, name):
    path = Path("explain-unfinished/config.yaml")
    config = yaml.safe_load(path.read_text())
    for section in (config["model"]["select"], config["stages"]["select"]["model"]):
        section |= SELECTORS[name].model_dump()
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    select = RunFolder(path.parent).config["stages"]["select"]["model"]
    assert select["method"] == name and "ties" not in select


@pytest.mark.slow
def test_an_unfinished_run_ends_with_the_settings_that_it_began_with(cli, old):
    cli("run", "explain-unfinished/config.yaml", "--out", "explain-unfinished", "--resume")
    resumed, finished = (saved_model(run, "explain").settings for run in ("explain-unfinished", "explain-run"))
    for key in ("selector", "verifier", "importance"):
        assert resumed[key] == finished[key]
    assert not resumed["selector"]["rewrite"]
    (record,) = cli("explain", "explain-unfinished", "bird.png", "--json").records
    assert record["evidence"] == []
