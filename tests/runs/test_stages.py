"""What stages read and write, taking one from another run, and the folder that holds them."""

import json
import shutil
from pathlib import Path

import pytest

from fieldmark.io.errors import InputError
from fieldmark.runs.folder import RunFolder
from tests.runs.toy import Grow


def test_a_stage_finds_what_it_reads_whatever_its_writer_is_called(cli, toy, metrics):
    Path("toy.yaml").write_text(Path("toy.yaml").read_text().replace("stages:\n  grow:", "stages:\n  other:"))
    cli(*toy, "--out", "run")
    assert metrics("run") == {"other/dev/score": 0, "test/value": 20}


def test_a_stage_that_reads_what_none_writes(cli, toy):
    Path("short.yaml").write_text("base: toy.yaml\nstages: {grow: null}")
    assert "reads 'weight', which no earlier stage writes" in cli("run", "short.yaml", fails=True).err
    assert not Path("runs").exists()


def test_a_runs_config_reproduces_it_from_anywhere(cli, toy, metrics, monkeypatch):
    cli(*toy, "grow.peak=3", "--out", "run")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    cli("run", "../run/config.yaml", "--out", "again")
    assert Path("again/config.yaml").read_text() == Path("../run/config.yaml").read_text()
    cli("run", "../run/config.yaml", "factor=2", "--out", "varied")
    assert [metrics(run)["test/value"] for run in ("again", "varied")] == [30, 6]


@pytest.fixture
def source(cli, toy):
    cli(*toy, "--out", "source")
    return "stages.grow.from=source"


def test_a_taken_stage_may_have_other_settings_and_other_test_data(cli, toy, source, metrics):
    Path("test.txt").write_text("other")
    assert "with peak=2" in cli(*toy, source, "grow.peak=3", "factor=3", "--out", "run").err
    assert metrics("run")["test/value"] == 6


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        (["data.train=test.txt"], "another data.train."),
        (["data.train=test.txt", "seed=1"], "another data.train."),
        (["seed=1"], "another data.train (cut with seed 0)"),
        (["grow.revision=second"], "another encoder.revision"),
    ],
)
def test_a_stage_made_from_other_inputs_is_not_taken(cli, toy, source, overrides, named):
    assert named in cli(*toy, source, *overrides, fails=True).err
    assert not Path("runs").exists()


def test_what_a_taken_stage_read_counts_too(cli, toy, source):
    error = cli(*toy, "stages.scale.from=source", "grow.revision=second", fails=True).err
    assert "the stage 'grow' was made from another encoder.revision" in error


def test_a_stage_is_taken_from_a_run_of_format_1_across_cell_counts(cli, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", "copy"))
    command = json.loads(Path("unfinished.json").read_text())["qa-unfinished"]["command"]
    line = ["run", *command, "cells=2", "trainer.max_epochs=1", "stages.features.from=qa-unfinished"]
    assert "another data.train" in cli(*line, "data.flip=0.2", fails=True).err
    cli(*line, "--out", "run")
    assert Path("run/features/precision.json").read_text() == Path("qa-unfinished/features/precision.json").read_text()


def test_a_damaged_stage_is_not_taken_and_a_source_is_not_overwritten(cli, toy, source):
    assert "own folder" in cli(*toy, source, "--out", "source", "--overwrite", fails=True).err
    Path("source/grow/export/weight.json").write_text("7")
    assert "weight.json is damaged" in cli(*toy, source, fails=True).err


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_run_remembers_its_best_epoch(cli, toy, stop_at, metrics, move):
    stop_at(4, *toy, "--out", "run")
    move("run", "moved")
    before = {path: path.read_bytes() for path in Path("run").rglob("*.ckpt")}
    cli(*toy, "--out", "moved", "--resume")
    assert metrics("moved")["test/value"] == 20
    assert {path: path.read_bytes() for path in Path("run").rglob("*.ckpt")} == before


def test_a_lost_best_checkpoint_is_trained_again(cli, toy, stop_at, metrics):
    stop_at(4, *toy, "--out", "run")
    Path("run/grow/checkpoints/best.ckpt").unlink()
    assert "best.ckpt is damaged or missing" in cli(*toy, "--out", "run", "--resume").err
    assert metrics("run")["test/value"] == 20


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("2")], ids=["missing", "cut"])
@pytest.mark.parametrize("name", ["grow/export/weight.json", "grow/history.json"])
@pytest.mark.slow
def test_resume_mends_a_damaged_file_without_training(cli, toy, monkeypatch, damage, name):
    cli(*toy, "--out", "run")
    whole = Path("run", name).read_text()
    damage(Path("run", name))
    monkeypatch.setattr(Grow, "training_step", lambda *_: pytest.fail("it trains again"))
    assert f"{Path(name)} is damaged or missing" in cli(*toy, "--out", "run", "--resume").err
    assert Path("run", name).read_text() == whole
    assert "already finished" in cli(*toy, "--out", "run", "--resume").err


def test_a_stage_that_must_train_again_takes_its_readers_along(cli, toy, metrics):
    cli(*toy, "--out", "run")
    shutil.rmtree("run/grow/checkpoints")
    Path("run/grow/files.json").unlink()  # as in format 1
    Path("run/grow/export/weight.json").write_text("")
    Path("run/scale/done.json").write_text('{"test/value": -1}')
    cli(*toy, "--out", "run", "--resume")
    assert metrics("run")["test/value"] == 20


def test_a_config_cut_at_any_line_is_called_damaged(cli, toy):
    cli(*toy, "--out", "run")
    whole = Path("run/config.yaml").read_text()
    lines = whole.splitlines(keepends=True)
    for kept in range(lines.index("  changed:\n") + 2):
        Path("run/config.yaml").write_text("".join(lines[:kept]))
        with pytest.raises(InputError, match="yaml is damaged"):
            _ = RunFolder.open("run").config
    Path("run/config.yaml").write_text(whole[: len(whole) // 2])
    for line in ([*toy, "--out", "run", "--resume"], ["test", "run"], ["compare", "run"], ["run", "run/config.yaml"]):
        assert "config.yaml is damaged" in cli(*line, fails=True).err


@pytest.mark.parametrize("text", ["", "[]", "{}", json.dumps({"format": 2})])
def test_a_damaged_manifest(cli, text):
    Path("run").mkdir()
    Path("run/run.json").write_text(text)
    assert "run.json is damaged" in cli("test", "run", fails=True).err


def test_latest_works_where_links_do_not(cli, toy, stop_at, monkeypatch):
    def refuse(*_, **__):
        raise OSError("A required privilege is not held by the client")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    cli(*toy)
    stop_at(2, *toy, "factor=3", "stages.grow.patience=9")
    cli(*toy, "factor=3", "stages.grow.patience=9", "--resume")
    cli(*toy, "factor=4", "stages.grow.from=runs/toy/latest")
    assert len(list(Path("runs/toy").iterdir())) == 3
    assert cli("compare", "runs/toy/latest", "--json").records[0]["metrics"]["test/value"]["mean"] == 8


@pytest.mark.slow
def test_a_live_run_is_neither_overwritten_nor_resumed(cli, toy, start, wait_for, metrics):
    live = start(*toy, "--out", "run", TOY_WAIT_AT="2")
    wait_for("waiting-*")
    assert "is in use" in cli(*toy, "factor=1", "--out", "run", "--overwrite", fails=True).err
    assert "is in use" in cli(*toy, "--out", "run", "--resume", fails=True).err
    Path("go").touch()
    assert live.wait(300) == 0
    assert metrics("run")["test/value"] == 20
