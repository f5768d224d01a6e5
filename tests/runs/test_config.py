import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from fieldmark.runs.config.compose import compose, experiments
from fieldmark.runs.config.keys import to_yaml
from fieldmark.runs.config.plan import plan


@pytest.mark.parametrize("name", experiments())
def test_every_experiment_is_valid_and_opens_with_its_command(name, cli):
    required = [f"data.{key}=any" for key, value in compose(name, complete=False)["data"].items() if value == "???"]
    assert plan(compose(name, required))
    assert experiments()[name].read_text().startswith("# make demo" if name == "demo" else f"# make run EXP={name} ")
    assert name in cli("list").out


def test_overrides_reach_the_stages(cli):
    shown = cli("show", "demo", "cells=0", "seed=3", "wandb.mode=off", "wandb.tags=[a,b]", "trainer.max_steps=5").out
    config = yaml.safe_load(shown)
    assert (config["stages"]["qa"]["model"]["cells"], config["data"]["seed"]) == (0, 3)
    assert (config["wandb"]["mode"], config["wandb"]["tags"], config["trainer"]["max_steps"]) == ("off", ["a", "b"], 5)


def test_a_users_yaml_with_a_bom_and_crlf():
    Path("mine.yaml").write_bytes("base: demo\r\nmodel: {lr: 1e-3}\r\nwandb: {mode: off}\r\n".encode("utf-8-sig"))
    assert plan(compose("mine.yaml"))[-1].model["lr"] == 0.001


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.celss=3", "Did you mean 'model.cells'"),
        ("batch_size=3", "Did you mean 'data.batch_size'"),
        ("trainer.max_epoch=3", "Did you mean 'max_epochs'"),
        ("cells=many", "model.cells should be a valid integer, not 'many'"),
        ("cells=-1", "model.cells should be greater than or equal to 0"),
        ("cells=true", "model.cells should be a valid integer"),
        ("addressing=cosin", "'dot' or 'cosine'"),
        ("model.encoder.max_length=0", "model.encoder.max_length should be greater than 0"),
        ("model.encoder=bert", "is a section"),
        ("model.encoder.name=./nowhere", "nowhere does not exist"),
        ("trainer.max_epochs=few", "trainer.max_epochs should be"),
        ("trainer.strategy=dpp", "dpp"),
        ("trainer.strategy=ddp_spawn", "Use ddp"),
        ("trainer.precision=bf16-true", "Use bf16-mixed"),
        ("trainer.logger=false", "the runner's to set"),
        ("stages.qa.module=qa.rankr", "Did you mean 'qa.ranker'"),
        ("stages.qa.actions=[train]", "stages.qa.actions should be"),
        ("data.dev=missing.csv", "missing.csv does not exist"),
        ("seed", "Write key=value"),
    ],
)
def test_a_mistake_is_reported_before_any_work(cli, tiny, override, message):
    assert message in cli("run", *tiny, override, fails=True).err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: demo\nmodle: {cells: 2}", "Did you mean 'model'"),
        ("base: demo\ncells: 2", "Did you mean 'model.cells'"),
        ("base: demo\nmodel: {celss: 2}", "Did you mean 'cells'"),
        ("base: demo\nwandb: {projet: x}", "Did you mean 'project'"),
        ("base: demo\nstages: {qa: {monitr: x}}", "Did you mean 'monitor'"),
        ("base: qa/wikqa", "Did you mean 'qa/wikiqa'"),
        ("base: qa/custom", "needs a value for data.train"),
        ("base: mine.yaml", "its own base"),
        ("a: 1\nb: [", "not valid YAML"),
    ],
)
def test_a_mistake_in_a_yaml_file(cli, text, message):
    Path("mine.yaml").write_text(text)
    assert message in cli("run", "mine.yaml", fails=True).err


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["show", "qa/wikiqa"]])
@pytest.mark.slow
def test_quick_commands_import_nothing_heavy(arguments):
    line = [sys.executable, "-X", "importtime", "-m", "fieldmark", *arguments]
    log = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    imported = {entry.split("|")[-1].strip() for entry in log.splitlines()}
    assert "omegaconf" in imported
    assert not imported & {"torch", "onnxruntime", "lightning", "wandb", "matplotlib", "transformers"}
    if arguments != ["--help"]:
        assert not imported & {f"fieldmark.{task}" for task in ("qa", "faq", "photos", "explain", "captions")}


def test_a_resolved_config_is_an_experiment_that_overrides_still_reach(cli):
    Path("saved.yaml").write_text(cli("show", "demo", "cells=7").out)
    assert compose("saved.yaml") == compose("demo", ["cells=7"])
    assert compose("saved.yaml", ["lr=0.1", "seed=2"]) == compose("demo", ["cells=7", "lr=0.1", "seed=2"])
    Path("saved.yaml").write_text(Path("saved.yaml").read_text().replace("\n  cells: 7", "\n  cells: 8"))
    assert "stages.qa.model.cells is 7" in cli("show", "saved.yaml", fails=True).err


@pytest.mark.parametrize("name", experiments())
def test_every_experiments_saved_config_composes_to_itself(name, monkeypatch):
    monkeypatch.delenv("FIELDMARK_DATA", raising=False)
    required = [f"data.{key}=any" for key, value in compose(name, complete=False)["data"].items() if value == "???"]
    plan(config := compose(name, required))
    Path("config.yaml").write_text(to_yaml(config))
    assert compose("config.yaml") == config
    if "data.train=any" in required:
        assert compose("config.yaml", required)["data"]["train"] == "any"


def test_a_config_of_format_1_is_an_experiment_whose_copied_keys_are_fixed(cli):
    saved = Path(__file__).parents[1] / "fixtures/format-1/qa-run/config.yaml"
    assert plan(compose(str(saved), ["trainer.max_epochs=9"]))[-1].model["cells"] == 3
    assert "hold their own model.cells" in cli("show", saved, "cells=2", fails=True).err
    staged = saved.parents[1] / "explain-run/config.yaml"
    assert "their own trainer.max_epochs" in cli("show", staged, "trainer.max_epochs=9", fails=True).err
