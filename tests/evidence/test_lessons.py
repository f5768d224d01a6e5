"""Lessons in a model's own folder: their history, undoing and forgetting. Every test runs for QA and for FAQs."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fieldmark
from fieldmark.evidence.lessons import LessonLog
from fieldmark.evidence.stored import Stored
from fieldmark.io.results import read_predictions
from tests.standins import contents, files_with


def test_a_lesson_is_one_small_write(cli, task, folder):
    before, row = contents(folder), task.new()
    assert task.label(folder, row) != row["label"]
    assert "Rows added: 1; corrected: 0. Saved in model" in cli("teach", folder, task.file(row)).out
    assert task.label(folder, row) == row["label"]
    after = contents(folder)
    assert len(after.pop(folder / "lessons.db")) < 50_000
    assert after == before


def test_nothing_is_written_until_save(task, folder):
    before, model = contents(folder), fieldmark.load(folder)
    model.teach([task.new()])
    assert task.label(model, task.new()) == task.new()["label"]
    assert contents(folder) == before
    model.save()
    assert task.scores(folder) == task.scores(model)


def test_teaching_what_it_knows_is_no_lesson(cli, task):
    run = task.copy()
    for _ in range(2):
        cli("teach", run, task.file(task.new(), task.old()))
    assert [lesson["added"] for lesson in fieldmark.load(run).lessons] == [1]


def test_the_history_says_when_from_where_and_what(cli, task, folder):
    cli("teach", folder, file := task.file(task.new()))
    model = fieldmark.load(folder)
    model.teach([task.turned(task.old())])
    model.save()
    first, second = cli("lessons", folder, "--json").records
    assert (first["lesson"], first["source"], first["added"], first["corrected"]) == (1, str(file.absolute()), 1, 0)
    assert (second["lesson"], second["source"], second["added"], second["corrected"]) == (2, "Python", 0, 1)
    assert first["time"] <= second["time"]
    assert first["rows"][0].items() >= task.new().items()
    assert "zebra" in cli("lessons", folder).out


def test_undo_takes_back_one_lesson_at_a_time(cli, task, folder):
    states = []
    for row in (task.new(), task.turned(task.old()), task.turned(task.new())):
        states.append(task.scores(folder))
        cli("teach", folder, task.file(row))
    for number in (3, 2, 1):
        assert f"Lesson {number} is undone" in cli("teach", folder, "--undo").out
        assert task.scores(folder) == states.pop()
    assert task.label(folder, task.old()) == task.old()["label"]
    assert "no lesson to undo" in cli("teach", folder, "--undo", fails=True).err
    assert not files_with("zebra", folder)


def test_forgetting_leaves_the_text_in_no_file_and_cannot_be_undone(cli, task, folder):
    taught, trained, kept = task.new(), task.old(), task.new("nest okapi")
    cli("teach", folder, task.file(taught, task.turned(trained), kept))
    assert len(files_with(task.text(trained), folder)) >= 2
    assert "Rows forgotten: 2" in cli("teach", folder, task.file(taught, trained), "--forget").out
    assert files_with("zebra", folder) == files_with(task.text(trained), folder) == []
    assert task.label(folder, kept) == kept["label"]
    assert "forgetting cannot be undone" in cli("teach", folder, "--undo", fails=True).err

    cli("teach", folder, task.file(taught))
    assert task.label(folder, taught) == taught["label"]
    cli("teach", folder, "--undo")
    assert not files_with("zebra", folder)


def test_forgetting_keeps_the_predictions_of_other_rows_and_reaches_a_test_row(cli, task):
    run = task.copy()
    before = read_predictions(stage := run / task.kind)
    voter, tested = before[0]["evidence"][0], before[-1]
    model = fieldmark.load(run)
    model.forget([{name: row[name] for name in ("question", "answer") if name in row} for row in (voter, tested)])
    model.save()
    assert [record["row"] for record in read_predictions(stage)] == [record["row"] for record in before[:-1]]
    assert files_with(task.text(voter), run) == files_with(task.text(tested), run) == []


def test_a_row_whose_lesson_was_undone_in_a_copy_can_be_forgotten(cli, task, folder):
    cli("teach", folder, file := task.file(task.new()), "--out", "copy")
    cli("teach", "copy", "--undo")
    assert "Rows forgotten: 1" in cli("teach", "copy", file, "--forget").out
    assert not files_with("zebra", "copy")


def test_rows_that_only_illustrate_the_papers_head_can_be_forgotten(cli, tiny, table):
    cli("run", *tiny, "head=paper", "trainer.max_epochs=1", "--out", "run")
    cli("export", "run", "--out", "export")
    for folder in ("run", "export"):
        model = fieldmark.load(folder)
        before = model.rank_file(table)
        model.forget([row := before[0]["evidence"][0]])
        model.save(f"{folder}-copy")
        model.save()
        assert files_with(row["answer"], folder) == files_with(row["answer"], f"{folder}-copy") == []
        assert [r["score"] for r in fieldmark.load(folder).rank_file(table)] == [r["score"] for r in before]


def test_an_answer_goes_with_its_last_question_from_earlier_lessons_too(faq_run):
    model = fieldmark.load(shutil.copytree(faq_run, "run"))
    model.teach([("gull one", "Ask the zebra."), ("gull two", "Ask the zebra.")])
    assert model.lessons[0]["answers"] == {"Ask the zebra.": "Ask the zebra."}
    model.teach([("gull one", "All on the crow.")])
    model.save()
    model.forget(["gull two"])
    model.save()
    assert not files_with("zebra", "run")
    assert fieldmark.load("run").ask("gull one")["answer"] == "All on the crow."


@pytest.mark.parametrize("out", [None, "copy"])
def test_saving_takes_up_what_another_writer_forgot(cli, task, folder, out):
    model = fieldmark.load(folder)
    cli("teach", folder, task.file(task.old()), "--forget")
    model.save(out)
    assert task.text(task.old()) not in {task.text(row.quote()) for row in model.predictor.rows}
    assert not files_with(task.text(task.old()), out or folder)


def test_forgetting_reaches_the_tables_that_were_logged_for_wandb(cli, task):
    cli("run", *task.arguments, "wandb.mode=offline", "wandb.upload_data=true", "--out", "run")
    rows = fieldmark.load("run").predictor.evidence.rows
    quoted = next(row.quote() for row in rows if files_with(task.text(row.quote()), "run/wandb"))
    model = fieldmark.load("run")
    model.forget([quoted])
    model.save()
    assert not files_with(task.text(quoted), "run")


def test_the_hash_of_a_forgotten_row_is_salted(cli, task):
    hashes = set()
    for name in ("first", "second"):
        cli("teach", task.copy(name), task.file(task.old()), "--forget")
        with closing(sqlite3.connect(Path(name, "lessons.db"))) as log:
            hashes.update(log.execute("SELECT hash FROM forgotten"))
    assert len(hashes) == 2


def test_two_writers_keep_each_others_rows(task, folder):
    words = ["zebra", "okapi", "tapir", "lemur"]
    models = [fieldmark.load(folder) for _ in range(len(words) + 1)]
    models[-1].forget([task.old()])
    for model, word in zip(models, words, strict=False):
        model.teach([task.new(word)])
    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(lambda model: model.save(), models))
    rows = [row.quote() for row in fieldmark.load(folder).predictor.evidence.rows]
    assert {task.text(row) for row in rows if row.get("taught")} == {task.text(task.new(word)) for word in words}
    assert not files_with(task.text(task.old()), folder)


@pytest.mark.slow
def test_two_commands_keep_each_others_rows(task, exported):
    shutil.copytree(exported, "model")
    files = [task.file(task.new(word), name=f"{word}.csv") for word in ("zebra", "okapi", "tapir", "lemur")]
    running = [subprocess.Popen([sys.executable, "-m", "fieldmark", "teach", "model", file]) for file in files]
    assert [process.wait() for process in running] == [0] * 4
    assert sorted(Path(lesson["source"]).name for lesson in fieldmark.load("model").lessons) == sorted(map(str, files))


def test_a_lesson_that_is_interrupted_leaves_no_trace(task, monkeypatch):
    run, add = task.copy(), LessonLog.add
    model = fieldmark.load(run)
    model.teach([task.new()])

    def add_and_fail(log, lesson):
        add(log, lesson)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LessonLog, "add", add_and_fail)
        model.save()
    assert fieldmark.load(run).lessons == []
    model.save()
    assert len(fieldmark.load(run).lessons) == 1


def test_an_interrupted_erasure_holds_and_is_finished_by_the_next_lesson(cli, task, folder, monkeypatch):
    def fail(*_):
        raise KeyboardInterrupt

    model, text = fieldmark.load(folder), task.text(task.old())
    model.forget([task.old()])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Stored, "write", fail)
        model.save()
    assert files_with(text, folder)
    assert text not in [task.text(row.quote()) for row in fieldmark.load(folder).predictor.rows]
    cli("teach", folder, task.file(task.new()))
    assert not files_with(text, folder)


def test_a_damaged_or_newer_log_is_refused(cli, task):
    cli("teach", run := task.copy(), task.file(task.new()))
    with closing(sqlite3.connect(run / "lessons.db")) as log:
        log.execute("PRAGMA user_version = 2")
    assert "newer Fieldmark" in cli("lessons", run, fails=True).err
    (run / "lessons.db").write_bytes(b"cut short" * 100)
    assert "lessons.db cannot be read" in cli("lessons", run, fails=True).err


def test_the_model_inside_a_run_does_not_open_without_the_runs_lessons(task):
    (inner,) = (path for path in task.run.glob("*/export") if path.parent.name != "tune")
    with pytest.raises(fieldmark.InputError, match="is a part of"):
        fieldmark.load(inner)


STEPS = st.lists(st.tuples(st.sampled_from(["teach", "turn", "forget", "undo", "save", "copy"]), st.integers(0, 3)))


@settings(max_examples=20)
@given(STEPS)
def test_a_saved_model_decides_as_the_one_in_memory_and_as_its_history_says(task, exported, tmp_path_factory, steps):
    scratch = tmp_path_factory.mktemp("steps")
    folder = shutil.copytree(exported, scratch / "model")
    model = fieldmark.load(folder)
    rows = [task.new(), task.new("nest okapi")] + [row.quote() for row in model.predictor.evidence.rows[:2]]
    rows = [{name: row[name] for name in ("question", "answer", "label") if name in row} for row in rows]
    labels, undoable = {number: rows[number]["label"] for number in (2, 3)}, []
    for action, number in steps:
        row = task.turned(rows[number]) if action == "turn" else rows[number]
        if action in ("teach", "turn") and any(model.teach([row]).values()):
            undoable.append(labels)
            labels = labels | {number: row["label"]}
        elif action == "forget" and number in labels:
            model.forget([row])
            labels, undoable = {other: label for other, label in labels.items() if other != number}, []
        elif action == "undo" and undoable:
            model.undo()
            labels = undoable.pop()
        elif action == "save":
            model.save()
        elif action == "copy":
            model.save(folder := Path(mkdtemp(dir=scratch), "copy"))
            model = fieldmark.load(folder)
    model.save()
    for each in (model, fieldmark.load(folder)):
        found = {task.text(row.quote()): row.label for row in each.predictor.evidence.rows}
        assert [found.get(task.text(row)) for row in rows] == [labels.get(number) for number in range(4)]
    assert task.scores(folder) == pytest.approx(task.scores(model), abs=1e-5)
