"""What the docs show is there. A name that they do not show is free to change."""

import ast
import inspect
import json
import re
import shlex
from functools import reduce
from pathlib import Path

import pytest
import yaml

import fieldmark
from fieldmark.check_device import command as check_device
from fieldmark.cli.main import build_parser
from tests.test_docs import PAGES, ROOT

FIXTURES = ROOT / "tests/fixtures/format-1"
RELEASED = yaml.safe_load((FIXTURES / "surface.yaml").read_text())
CODE = {code for page in PAGES for code in re.findall(r"`([^`\n]+)`", page.read_text())}
CALLS = [
    call
    for cell in re.findall(r"^\| (`.*?) \|", (ROOT / "docs/reference/python.md").read_text(), re.MULTILINE)
    for call in re.findall(r"`(.*?)`", cell)
]


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/reference/python.md").read_text()
    assert [name for name in fieldmark.__all__ if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize("call", CALLS)
def test_a_call_takes_the_arguments_that_are_shown(call):
    name, _, shown = call.partition("(")
    function = reduce(getattr, name.split("."), fieldmark)
    if not shown:
        assert isinstance(function, property)
        return
    shown = shown.replace(", *, …", "").replace(", …", "")
    arguments = ast.parse(f"def function({shown}: ...").body[0].args
    parameters = {key: own for key, own in inspect.signature(function).parameters.items() if key != "self"}
    assert list(parameters)[: len(arguments.args)] == [argument.arg for argument in arguments.args]
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        assert parameters[argument.arg].default == ast.literal_eval(default)


def test_every_flag_that_is_named_exists():
    (commands,) = build_parser()._subparsers._group_actions
    flags = {name: set(parser._option_string_actions) for name, parser in commands.choices.items()}
    flags["check-device"] = set(check_device._parser()._option_string_actions)
    for first, *words in (code.removeprefix("fieldmark ").split() for code in CODE if "--" in code):
        if first in flags or first.startswith("--"):
            known = flags.get(first) or set.union(*flags.values())
            assert {word for word in (first, *words) if word.startswith("--")} <= known


def fields(value, prefix=""):
    """The dotted names of all fields in a JSON value."""
    if isinstance(value, list):
        return {name for item in value for name in fields(item, prefix)}
    if isinstance(value, dict):
        return {name for key, item in value.items() for name in (prefix + key, *fields(item, f"{prefix}{key}."))}
    return set()


@pytest.mark.parametrize("line", [line for line in RELEASED["json"] if "--answers" not in line])
def test_the_json_fields_that_are_shown(cli, line, tmp_path, monkeypatch):
    captions = tmp_path / "captions.csv"
    captions.write_text(f"image,caption\n{FIXTURES / 'dog.jpg'},A cat in a field.\n")
    arguments = [captions if word == captions.name else word for word in shlex.split(line)]
    shown = {name for name in RELEASED["json"][line] if name.rpartition(".")[2] in CODE}
    monkeypatch.chdir(FIXTURES)
    assert shown
    assert shown <= fields(cli(*arguments, "--json").records)


@pytest.mark.parametrize(("model", "run"), [("qa", "trained"), ("explain", "explained"), ("captions", "checked")])
def test_the_metrics_that_are_shown(request, metrics, model, run):
    text = "".join(page.read_text() for page in PAGES)
    shown = {name for name in RELEASED["metrics"][model] if name in text}
    assert shown
    assert shown <= metrics(request.getfixturevalue(run)).keys()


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
