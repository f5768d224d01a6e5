"""All that release 0.1.0 offered, as fixtures/format-1/surface.yaml lists it, is still there. More may be added."""

import ast
import inspect
import json
import shlex
from functools import reduce
from pathlib import Path

import pytest
import yaml
from lightning import LightningDataModule, LightningModule

import fieldmark
from fieldmark.cli.main import build_parser
from fieldmark.runs.config.classes import find_class

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures/format-1"
RELEASED = yaml.safe_load((FIXTURES / "surface.yaml").read_text())


def test_names():
    assert set(RELEASED["names"]) <= set(fieldmark.__all__)
    assert issubclass(fieldmark.PhotoError, fieldmark.InputError)
    assert fieldmark.QAModel is fieldmark.Model


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_arguments(name):
    """Positional arguments keep their places, keywords their defaults, and a new argument is optional."""
    released = ast.parse(f"def function{RELEASED['functions'][name]}: ...").body[0].args
    positional = [argument.arg for argument in released.args]
    keywords = {
        argument.arg: value.value for argument, value in zip(released.kwonlyargs, released.kw_defaults, strict=True)
    }
    signature = inspect.signature(reduce(getattr, name.split("."), fieldmark))
    assert list(signature.bind(*positional, **keywords).arguments)[: len(positional)] == positional
    assert {keyword: signature.parameters[keyword].default for keyword in keywords} == keywords


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_commands_and_flags(command):
    (commands,) = build_parser()._subparsers._group_actions
    actions = commands.choices[command]._option_string_actions
    for released in RELEASED["flags"][command]:
        flag, _, choice = released.partition("=")
        assert flag in actions
        assert not choice or choice in (actions[flag].choices or [choice])


def test_make_targets():
    makefile = (ROOT / "Makefile").read_text()
    assert [target for target in RELEASED["make"] if f"\n{target}:" not in makefile] == []


@pytest.mark.parametrize("experiment", RELEASED["config"])
def test_experiments_and_config_keys(cli, experiment):
    """A key is listed under the first experiment that has it. An override of a key that is gone is refused."""
    assert f"\n{experiment} " in "\n" + cli("list").out
    assert "stages:" in cli("show", experiment, *(f"{key}=null" for key in RELEASED["config"][experiment])).out


@pytest.mark.parametrize("name", RELEASED["classes"])
def test_built_in_classes(name):
    assert issubclass(find_class(name, object, "module", trusted=False), LightningModule | LightningDataModule)


def fields(value, prefix=""):
    """The dotted names of all fields in a JSON value."""
    if isinstance(value, list):
        return {name for item in value for name in fields(item, prefix)}
    if isinstance(value, dict):
        return {name for key, item in value.items() for name in (prefix + key, *fields(item, f"{prefix}{key}."))}
    return set()


@pytest.mark.parametrize("line", RELEASED["json"])
def test_json_fields(cli, line, tmp_path, monkeypatch):
    captions = tmp_path / "captions.csv"
    captions.write_text(f"image,caption\n{FIXTURES / 'dog.jpg'},A cat in a field.\n")
    arguments = [captions if word == captions.name else word for word in shlex.split(line)]
    monkeypatch.chdir(FIXTURES)
    assert set(RELEASED["json"][line]) - fields(cli(*arguments, "--json").records) == set()


@pytest.mark.parametrize(("model", "run"), [("qa", "trained"), ("explain", "explained"), ("captions", "checked")])
def test_metric_names(request, metrics, model, run):
    assert set(RELEASED["metrics"][model]) - metrics(request.getfixturevalue(run)).keys() == set()


@pytest.mark.slow
def test_metric_names_of_the_tracing_study(cli, tiny, metrics):
    cli("run", "qa/tracing", *tiny[1:], "data.dev=null", "data.test=null", "trainer.max_epochs=1", "--out", "run")
    assert set(RELEASED["metrics"]["tracing"]) - metrics("run").keys() == set()


def test_the_hooks_of_a_users_own_model(cli, metrics):
    stage = {"module": "tests.own_model.Mean", "datamodule": "tests.own_model.Numbers", "model": "${model}"}
    experiment = {
        "data": {"count": 8},
        "model": {"lr": 0.1},
        "trainer": {"max_epochs": 2, "accelerator": "cpu"},
        "wandb": {"mode": "disabled"},
        "stages": {"mean": stage},
    }
    Path("own.yaml").write_text(yaml.safe_dump(experiment))
    cli("run", "own.yaml", "--out", "slow", "lr=0.01")
    cli("run", "own.yaml", "--out", "run")

    inputs = json.loads(Path("run/run.json").read_text())["inputs"]["mean"]
    assert (inputs["numbers"], inputs["revision"]) == (8, "first")  # provenance()
    assert metrics("run")["parameters"] == 1  # summary
    assert "The learnt mean" in Path("run/report.html").read_text()  # sections.json

    for checkpoint in Path("run/mean/checkpoints").iterdir():  # from_export()
        checkpoint.unlink()
    (tested,) = cli("test", "run", "--trust", "--json").records
    assert tested["test/error"] == pytest.approx(metrics("run")["test/error"])

    first, second = cli("compare", "slow", "run", "--json").records  # per_example.json
    gap = metrics("run")["test/error"] - metrics("slow")["test/error"]
    assert second["difference"].keys() >= {"metric", "mean", "low", "high"}
    assert second["difference"]["mean"] == pytest.approx(gap, abs=1e-6)
    assert first["metrics"]["test/error"].keys() >= {"mean", "std"}
