"""Training again with a model's lessons, and everything else leaving them alone. For QA and for FAQs."""

import json
import shutil
from itertools import count
from pathlib import Path

import pytest
import yaml

import fieldmark
from fieldmark.runs import runner, start
from fieldmark.runs.config.compose import compose
from fieldmark.runs.folder import RunFolder, remove_run_files
from tests.standins import contents, files_with

pytestmark = pytest.mark.slow


@pytest.fixture
def taught(cli, task):
    """A run that has forgotten one row, and was then taught a new one and a correction."""
    cli("run", *task.arguments, "--out", "run")
    cli("teach", "run", task.file(task.old(1)), "--forget")
    cli("teach", "run", task.file(task.new(), task.turned(task.old())))
    return Path("run")


def assert_has_the_lessons(task, run):
    assert task.label(run, task.new()) == task.new()["label"]
    assert task.label(run, task.old()) == task.turned(task.old())["label"]
    assert not files_with(task.text(task.old(1)), run)


def trained_on(run):
    inputs = json.loads(Path(run, "run.json").read_text())["inputs"]
    return next(iter(inputs.values()))["data"]["train"]["hash"]


@pytest.mark.parametrize("out", ["run", "other"])
def test_a_runs_config_trains_with_its_lessons(cli, task, taught, out):
    before, lessons = trained_on(taught), fieldmark.load(taught).lessons
    cli("run", "run/config.yaml", "--out", out)
    assert trained_on(out) != before
    assert fieldmark.load(out).lessons == lessons
    assert_has_the_lessons(task, out)

    if out != "run":
        shutil.rmtree("run")
    cli("run", f"{out}/config.yaml", "--out", "third")
    assert_has_the_lessons(task, "third")
    cli("teach", out, "--undo")
    assert task.label(out, task.old()) == task.old()["label"]
    assert "zebra" not in str(fieldmark.load(out).predictor.rows)


def test_training_that_fails_leaves_the_run_as_it_was(cli, task, taught, monkeypatch):
    def fail(*_):
        raise fieldmark.InputError("It broke.")

    before = contents(taught)
    with monkeypatch.context() as patch:
        patch.setattr(runner, "_finish_run", fail)
        cli("run", "run/config.yaml", "--out", "run", fails=True)
    assert before.items() <= contents(taught).items()
    cli("run", "run/config.yaml", "--out", "run", "--resume")
    assert_has_the_lessons(task, taught)
    assert not Path("run/.retraining").exists()


def test_a_replacement_that_is_interrupted_at_any_file_is_finished_by_the_next_command(cli, task, taught, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(start, "finish_replacing", lambda run: None)
        runner.run(compose("run/config.yaml"), taught)
    trained, move = trained_on("run/.replacing"), Path.replace
    for allowed in range(len(list(Path("run/.replacing").glob("[!.]*")))):
        run, moves = shutil.copytree("run", f"run-{allowed}"), count()

        def interrupted(path, target, moves=moves, allowed=allowed):
            if next(moves) == allowed:
                raise KeyboardInterrupt
            return move(path, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", interrupted)
            fieldmark.load(run)
        assert_has_the_lessons(task, run)
        assert trained_on(run) == trained


def test_a_loaded_model_saves_its_lesson_after_an_interrupted_replacement(task, taught, monkeypatch):
    model = fieldmark.load(taught)
    with monkeypatch.context() as patch:
        patch.setattr(start, "finish_replacing", lambda run: None)
        runner.run(compose("run/config.yaml"), taught)
    remove_run_files(RunFolder(taught))
    model.teach([new := task.new("nest okapi")])
    model.save()
    assert task.label(taught, new) == new["label"]
    assert_has_the_lessons(task, taught)


def test_a_run_without_lessons_is_not_replaced_unasked(cli, task):
    before = contents(run := task.copy())
    assert "--overwrite" in cli("run", *task.arguments, "data.lessons=run", "--out", run, fails=True).err
    assert contents(run) == before


def test_a_run_does_not_depend_on_the_folder_whose_lessons_were_all_undone(cli, task):
    cli("teach", run := task.copy(), task.file(task.new()))
    cli("teach", run, "--undo")
    cli("run", "run/config.yaml", "trainer.max_epochs=1", "--out", "second")
    shutil.rmtree(run)
    cli("run", "second/config.yaml", "--out", "third")
    assert trained_on("third") == trained_on(task.run)


@pytest.mark.parametrize("out", ["run", "other"])
def test_lessons_given_during_training_are_kept(cli, task, taught, monkeypatch, out):
    finish = runner._finish_run

    def teach_and_finish(*arguments):
        model = fieldmark.load("run")
        model.teach([task.new("nest okapi")])
        model.forget([task.old(2)])
        model.save()
        finish(*arguments)

    monkeypatch.setattr(runner, "_finish_run", teach_and_finish)
    cli("run", "run/config.yaml", "--out", out)
    assert task.label(out, task.new("nest okapi")) == task.new("nest okapi")["label"]
    assert not files_with(task.text(task.old(2)), out)


def test_nothing_else_replaces_a_folder_with_lessons(cli, task, taught):
    before = contents(taught)
    for line in (
        ["run", *task.arguments, "--out", "run", "--overwrite"],
        ["run", "run/config.yaml", "data.lessons=null", "--out", "run", "--overwrite"],
    ):
        assert "holds lessons" in cli(*line, fails=True).err
    cli("export", task.run, "--out", "run", fails=True)
    cli("teach", task.run, task.file(task.new()), "--out", "run", fails=True)
    assert contents(taught) == before


def test_a_sweep_does_not_replace_a_taught_point_that_is_out_of_date(cli, task):
    line = ["sweep", *task.arguments, "trainer.max_epochs=1", "probes=1,2", "--out", "sweep"]
    cli(*line)
    point = next(Path("sweep").glob("*/run.json"))
    point.write_text(json.dumps(json.loads(point.read_text()) | {"code": "older"}))
    cli("teach", point.parent, task.file(task.new()))
    assert "holds lessons" in cli(*line, fails=True).err
    assert task.label(point.parent, task.new()) == task.new()["label"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_an_exports_rows_go_back_into_training(cli, task, exported, suffix):
    odd = task.new() | {"question": '=SUM(A1), "-007"\n+ zebra é'}
    model = fieldmark.load(shutil.copytree(exported, "export"))
    model.teach([task.new(), task.turned(task.old()), odd])
    model.forget([task.old(1)])
    model.save()
    cli("rows", "export", "--out", f"rows{suffix}")
    assert "exists" in cli("rows", "export", "--out", f"rows{suffix}", fails=True).err
    cli("run", *task.arguments, f"data.train=rows{suffix}", "trainer.max_epochs=1", "--out", "run")

    def rows(model):
        return {(*row.texts, row.answer, row.label) for row in model.predictor.rows}

    assert rows(fieldmark.load("run")) == rows(model)


def test_training_takes_several_files(cli, task):
    first = yaml.safe_load((task.run / "config.yaml").read_text())["data"]["train"]
    second = task.file(task.new(), task.turned(task.old()), name="more.csv")
    cli("run", *task.arguments, f"data.train=[{first},{second}]", "trainer.max_epochs=1", "--out", "run")
    rows = fieldmark.load("run").predictor.rows
    assert len(rows) == len(fieldmark.load(task.run).predictor.rows) + 1
    assert {(row.row, row.label) for row in rows if row.file == "more.csv"} == {
        (1, task.new()["label"]),
        (2, task.turned(task.old())["label"]),
    }
