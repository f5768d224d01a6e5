"""The real W&B client against a loopback server."""

import json
import os
import re
import shlex
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
import wandb
import yaml

from fieldmark import dashboard
from fieldmark.io.defaults import EXPERIMENTS
from tests.photo_folders import draw_plates
from tests.runs.wandb_server import WandbServer

pytestmark = pytest.mark.slow

ONLINE = ["wandb.mode=auto", "wandb.entity=lab"]


@pytest.fixture
def server(monkeypatch):
    """The client keeps its address for as long as its service lives, so that is ended before and after."""
    wandb.teardown()
    with WandbServer() as server, monkeypatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server
        wandb.teardown()
        server.shutdown()


def curve(run):
    return [row["grow/dev/score"] for row in run.history if "grow/dev/score" in row]


def upload(message):
    """Run the `wandb sync` line that a message ends with."""
    arguments = re.findall("wandb (sync .*)", message)[-1]
    subprocess.run(f"{shlex.quote(sys.executable)} -m wandb {arguments}", shell=True, check=True, timeout=300)


def test_a_resumed_run_goes_on_in_the_same_wandb_run(cli, toy, server, stop_at, metrics):
    stop_at(3, *toy, *ONLINE, "--out", "run")
    (run,) = server.runs.values()
    assert (curve(run), run.exit_code) == ([-1, 0], 1)
    assert f"W&B: {server.url}/lab/fieldmark/runs/" in cli(*toy, *ONLINE, "--out", "run", "--resume").err
    assert list(server.runs) == [json.loads(Path("run/run.json").read_text())["id"]]
    assert (curve(run), run.exit_code) == ([-1, 0, -1, -2], 0)
    assert metrics("run").items() <= run.summary.items()
    assert run.config["model.grow.peak"]["value"] == 2


def test_syncing_a_resumed_offline_run_keeps_its_earlier_curves(cli, toy, server, stop_at):
    line = [*toy, "wandb.mode=offline", "--out", "run", "--resume"]
    stop_at(3, *line)
    message = cli(*line).err
    assert not server.runs
    upload(message)
    (run,) = server.runs.values()
    assert curve(run) == [-1, 0, -1, -2]


def test_a_sweeps_runs_share_a_group(cli, toy, server):
    cli("sweep", "toy.yaml", *ONLINE, "factor=1,2", "--out", "grid")
    found = {(run.group, run.config["factor"]["value"], run.summary["test/value"]) for run in server.runs.values()}
    assert found == {("grid", 1, 2), ("grid", 2, 4)}


def test_an_outage_at_the_start_means_offline(cli, toy, server, monkeypatch):
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "2")
    server.is_down = lambda path: True
    message = cli(*toy, *ONLINE, "--out", "run").err
    assert "W&B cannot be reached" in message
    assert "wandb sync run/wandb/offline-run-*" in message


def test_an_outage_in_mid_run_ends_the_command_and_loses_nothing(toy, server, command, metrics):
    server.is_down = lambda path: bool(server.runs) and path != "/graphql"
    result = command(*toy, *ONLINE, "--out", "run", WANDB_FINISH_TIMEOUT="2")
    (run,) = server.runs.values()
    assert (result.code, metrics("run")["test/value"], curve(run)) == (0, 20, [])
    server.is_down = lambda path: False
    upload(result.err)
    assert curve(run) == [-1, 0, -1, -2]


def test_finishing_has_a_time_limit_by_default(cli, toy, server, monkeypatch):
    limits, finish = [], wandb.Run.finish

    def recorded(run, **options):
        limits.append(run.settings.finish_timeout)
        finish(run, **options)

    monkeypatch.setattr(wandb.Run, "finish", recorded)
    assert "WANDB_FINISH_TIMEOUT" not in os.environ
    cli(*toy, *ONLINE)
    assert limits == [60]


def test_the_dashboard_and_the_sweep_file_name_only_what_a_run_logs(cli, tiny, table, server, eyes):
    """The run is one point of the sweep file, started as W&B's agent would."""
    sweep = yaml.safe_load((EXPERIMENTS / "_wandb_sweep.yaml").read_text())
    env, program, *arguments, swept = sweep["command"]
    assert (env, program, swept) == ("${env}", "fieldmark", "${args_no_hyphens}")
    point = {key: parameter["values"][1] for key, parameter in sweep["parameters"].items()}
    files = [f"data.{split}={table}" for split in ("dev", "test")]
    cli(*arguments, *tiny[1:], *files, *ONLINE, *(f"{key}={value}" for key, value in point.items()))
    (run,) = server.runs.values()
    assert {key: run.config[key]["value"] for key in point} == point
    assert sweep["metric"]["name"] in run.summary

    for split, each in (("train", 3), ("test", 1)):
        draw_plates(Path("plates", split), each, seed=each)
    cli("run", "explain/custom", "data.train=plates", *eyes, "cells=2", *ONLINE)
    (photos,) = (other for other in server.runs.values() if other is not run)

    spec = json.loads(dashboard.workspace("lab", "fieldmark")._to_model().model_dump_json(by_alias=True))
    panels = [
        panel for section in spec["spec"]["section"]["panelBankConfig"]["sections"] for panel in section["panels"]
    ]
    assert {panel["viewType"] for panel in panels} == {"Bar Chart", "Scatter Plot", "Run History Line Plot"}
    for panel in panels:
        shown = panel["config"]
        if panel["viewType"] == "Scatter Plot":
            name = shown["yAxis"].removeprefix("summary:")
            own = photos if name in dashboard.PHOTOS_BY_CELLS else run
            assert reduce(dict.get, shown["xAxis"].removeprefix("config:").split("."), own.config) == 2
            assert name in own.summary
        elif panel["viewType"] == "Bar Chart":
            assert set(shown["metrics"]) <= run.summary.keys()
        else:
            assert any({shown["xAxis"], *shown["metrics"]} <= row.keys() for row in run.history), shown["metrics"]
