"""Replacing a run removes what Fieldmark wrote, and nothing else."""

import json
import shutil
from pathlib import Path

import pytest

from tests.standins import FAQ_HEADER, contents, intent_rows, write_csv
from tests.test_release import FIXTURES as FORMAT_1

PLACES = (
    *("notes.txt", "mine/done.json", "mine/checkpoints/best.ckpt", "wandb/notes.txt"),
    *("faq/notes.json", "faq/export/card.json", "faq/checkpoints/good.ckpt"),
)


def put_own_files(run, places=PLACES):
    for place in places:
        Path(run, place).parent.mkdir(parents=True, exist_ok=True)
        Path(run, place).write_text("mine")
    return lambda: all(Path(run, place).read_text() == "mine" for place in places)


@pytest.mark.slow
def test_the_users_files_stay_through_every_way_of_replacing_a_run(cli, tiny_faq, faq_run):
    run = shutil.copytree(faq_run, Path("run"))
    are_kept, train = put_own_files(run), write_csv(run / "faq/train.csv", intent_rows(), FAQ_HEADER)
    line = ["run", *tiny_faq, f"data.train={train}", "--out", run, "--overwrite"]
    for _ in range(2):
        cli(*line)
        assert are_kept()
    assert not (run / "faq/predictions.jsonl").exists()  # the new run has no test file

    Path("gone.txt").write_text(intent_rows()[0][0])
    cli("teach", run, "gone.txt", "--forget")
    for _ in range(2):
        cli("run", run / "config.yaml", "--out", run)
        assert are_kept() and train.exists()
    assert not any("notes" in name for name in json.loads((run / "faq/files.json").read_text()))


def test_a_copy_of_a_stage_stays(cli, toy):
    cli(*toy, "--out", "run")
    before = contents(shutil.copytree("run/grow", "run/grow-backup"))
    cli(*toy, "--out", "run", "--overwrite")
    assert contents("run/grow-backup") == before


def test_a_file_that_is_put_there_during_training_stays(cli, toy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tests.runs.toy.Grow.on_train_end", lambda _: Path("run/grow/notes.txt").write_text("mine"))
        cli(*toy, "--out", "run")
    cli(*toy, "--out", "run", "--overwrite")
    assert Path("run/grow/notes.txt").read_text() == "mine"


def test_an_unfinished_run_starts_afresh(cli, toy, stop_at, metrics):
    stop_at(4, *toy, "grow.peak=3", "--out", "run")
    are_kept = put_own_files("run", ["grow/notes.json"])
    cli(*toy, "--out", "run", "--overwrite")
    assert are_kept() and metrics("run")["test/value"] == 20


def test_a_run_of_format_1_leaves_none_of_its_rows(cli, toy):
    run = shutil.copytree(FORMAT_1 / "qa-run", Path("run"))
    put_own_files(run, ["qa/notes.json"])
    cli(*toy, "--out", run, "--overwrite")
    assert [path.name for path in (run / "qa").rglob("*")] == ["notes.json"]


@pytest.mark.parametrize("key", ["train", "test"])
def test_a_result_file_that_is_an_input_is_not_removed(cli, tiny_faq, faq_run, key):
    run = shutil.copytree(faq_run, Path("run"))
    files = {"train": faq_run.with_name("train.csv"), key: run / "faq/predictions.jsonl"}
    before = (run / "faq/predictions.jsonl").read_bytes()
    line = ["run", *tiny_faq, *(f"data.{name}={file}" for name, file in files.items()), "--out", run, "--overwrite"]
    assert "overwriting would remove" in cli(*line, fails=True).err
    assert (run / "faq/predictions.jsonl").read_bytes() == before
