"""sweep and compare."""

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from fieldmark.cli.main import main
from fieldmark.runs import sweep
from tests.runs.test_wandb import read_back
from tests.runs.toy import write_experiment
from tests.standins import qa_rows, write_csv


@pytest.mark.slow
def test_a_failed_point_stops_no_other_and_only_it_is_run_again(command, tiny, table):
    files = [f"data.{split}={table}" for split in ("dev", "test")]
    arguments = ["sweep", "qa/wikiqa", *tiny[1:], *files, "wandb.mode=offline", "wandb.tags=[a,b]", "cells=0,-1,2"]
    first = command(*arguments, "--out", "grid", FIELDMARK_CACHE="cold")
    assert first.code == 1
    assert "failed: cells=-1" in first.err
    assert first.err.count("Encoding") == 2  # once fine-tuned, which the points share, and once for the baseline
    assert "wandb sync grid/*/wandb/offline-run-*" in first.err
    for text in ("qa/wikiqa with encoder", "scores best on the dev examples"):
        assert text in " ".join(first.out.split())  # wherever the terminal's width breaks its lines
    assert {read_back(f"grid/cells={k}")["run"][0].run_group for k in (0, 2)} == {"grid"}
    assert Path("grid/plot.png").read_bytes().startswith(b"\x89PNG")

    second = command(*arguments, "--out", "grid", FIELDMARK_CACHE="cold")
    assert (second.err.count("done before"), second.out) == (2, first.out)


def test_a_typo_stops_a_sweep_at_once(cli):
    assert "Did you mean 'cells'" in cli("sweep", "demo", "celss=1,2", fails=True).err


@pytest.fixture
def variant(trained):
    """A copy of a run with another seed, K and scores."""

    def make(name, seed, cells, scores):
        run = Path(shutil.copytree(trained, name))
        config = (run / "config.yaml").read_text()
        (run / "config.yaml").write_text(
            config.replace("seed: 0", f"seed: {seed}").replace("cells: 4", f"cells: {cells}")
        )
        paired = json.loads((run / "qa/per_example.json").read_text())
        (run / "qa/per_example.json").write_text(json.dumps(paired | {"values": scores}))
        (run / "metrics.json").write_text(json.dumps({"dev/map": 1 / (1 + cells), "test/map": statistics.mean(scores)}))

    return make


def test_compare_groups_seeds_pairs_questions_and_picks_on_dev(cli, variant):
    base = [i / 50 for i in range(40)]
    for seed in (0, 1):
        variant(f"grid/b{seed}", seed, 2, [score + 0.02 * seed for score in base])
        variant(f"grid/a{seed}", seed, 16, [score + 0.02 * seed + 0.01 for score in base])
    variant("grid/c", 0, 32, base[::-1])
    reference, steady, shuffled = cli("compare", "grid", "grid/a0", "--json").records
    assert (reference["settings"], len(reference["runs"]), len(steady["runs"])) == ({"model.cells": 2}, 2, 2)
    assert reference["metrics"]["test/map"] == pytest.approx({"mean": 0.4, "std": 0.02 / 2**0.5})
    assert [steady["difference"][key] for key in ("low", "high")] == pytest.approx([0.01, 0.01])
    assert shuffled["difference"]["low"] < -0.1 < 0.1 < shuffled["difference"]["high"]
    opening = " ".join(cli("compare", "grid").out.split())
    assert "cells=2 scores best on the dev examples, by " in opening and "clearly behind cells=16." in opening
    for path in Path("grid").glob("*/metrics.json"):
        path.write_text(json.dumps({"dev/map": 1.0}))
    assert "the first of 3 that tie" in " ".join(cli("compare", "grid").out.split())


def test_runs_tested_on_different_data_are_not_paired(cli, tiny, trained):
    cli("run", *tiny, f"data.test={write_csv(Path('other.csv'), qa_rows(9, seed=4))}", "--out", "run")
    assert cli("compare", trained, "run", "--json").records[1]["difference"] is None
    assert "other test data" in cli("compare", trained, "run").out


def test_per_question_scores_average_to_the_metric(trained, metrics):
    values = json.loads((trained / "qa/per_example.json").read_text())["values"]
    assert statistics.mean(values) == pytest.approx(metrics(trained)["test/map"])


def test_further_metrics_join_the_table_and_the_plot(cli, variant, metrics):
    for cells, rows in ((0, 8000), (2, 4100), (16, 650), (64, 190)):
        variant(run := f"grid/{cells}", 0, cells, [0.5, 0.5 + cells / 1000])
        Path(run, "metrics.json").write_text(json.dumps(metrics(run) | {"rows": rows, "unasked": 1.0}))
        config = yaml.safe_load(Path(run, "config.yaml").read_text())
        Path(run, "config.yaml").write_text(yaml.safe_dump(config | {"plots": ["rows", "absent"]}))
    table = cli("compare", "grid", "--out", "both").out
    assert "4100" in table
    assert "unasked" not in table
    assert 'alt="map and rows by model.cells"' in Path("both/report.html").read_text()


@pytest.fixture
def in_process(monkeypatch):
    """A sweep's points run in this process. Returns their commands."""
    commands = []

    def run(command, **_):
        commands.append(command)
        main(command[3:])

    monkeypatch.setattr(sweep, "subprocess", SimpleNamespace(**vars(subprocess) | {"run": run}))
    return commands


@pytest.mark.slow
def test_points_share_a_stage_unless_they_change_it_or_what_it_reads(cli, toy, in_process, metrics):
    cli("sweep", "toy.yaml", "grow.peak=2,3", "factor=1,10", "--out", "grid")
    taken = [[text.split(".")[1] for text in command if ".from=" in text] for command in in_process]
    assert taken == [[], ["grow"], [], ["grow"]]
    assert sorted(metrics(run)["test/value"] for run in Path("grid").glob("grow*")) == [2, 3, 20, 30]


OWN = """
from pathlib import Path
from lightning import LightningDataModule
import own_scale
from tests.runs import toy

class Grow(toy.Grow):
    def provenance(self):
        return {"revision": Path("revision.txt").read_text()}

class Scale(toy.Scale): ...

class Ones(LightningDataModule):
    def __init__(self, train: Path, test: Path, seed: int):
        super().__init__()

    train_dataloader = val_dataloader = test_dataloader = toy.Ones.train_dataloader
"""


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("photos/new.txt", "the input files.train"),
        ("test.txt", "the input files.test"),
        ("revision.txt", "the input revision"),
        ("own_toy.py", "the code"),
        ("own_scale.py", "the code"),
    ],
)
@pytest.mark.slow
def test_a_finished_point_runs_again_when_what_made_it_changes(cli, in_process, monkeypatch, file, named):
    for name in ("own_toy", "own_scale"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    write_experiment("own_toy")
    Path("photos").mkdir()
    for name, text in {"own_toy.py": OWN, "own_scale.py": "", "revision.txt": "", "photos/a.txt": ""}.items():
        Path(name).write_text(text)
    line = ["sweep", "toy.yaml", "data.train=photos", "trainer.max_epochs=1", "--out", "grid"]
    cli(*line)
    Path("unrelated.py").touch()
    assert "done before" in cli(*line).err
    with Path(file).open("a") as changed:
        changed.write("# more")
    assert f"{named} has changed" in cli(*line).err
    assert (len(in_process), len(list(Path("grid").glob("outdated/*/run/metrics.json")))) == (2, 1)


def test_a_point_of_other_settings_is_neither_reused_nor_replaced(cli, toy, in_process, metrics):
    cli("sweep", "toy.yaml", "--out", "grid")
    assert "model.factor was 10 and is now 1" in cli("sweep", "toy.yaml", "factor=1", "--out", "grid", fails=True).err
    assert metrics("grid/run")["test/value"] == 20
