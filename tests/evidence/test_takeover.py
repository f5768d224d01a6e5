"""Undoing any lesson, and giving a new model the lessons of an old one. Every test runs for QA and for FAQs."""

import shutil
from pathlib import Path

import pytest

import fieldmark
from tests.standins import contents, files_with, intent_rows, write_csv


def texts(task, folder):
    return [[task.text(row) for row in lesson["rows"]] for lesson in fieldmark.load(folder).lessons]


def test_an_earlier_lesson_is_undone_and_the_later_ones_stay(cli, task, folder):
    first, second, forgotten = task.new(), task.new("nest okapi"), task.old()
    for row in (first, second):
        cli("teach", folder, task.file(row))
    cli("teach", folder, task.file(forgotten), "--forget")
    assert "forgetting cannot be undone" in cli("teach", folder, "--undo", "--lesson", 3, fails=True).err
    assert "no lesson 4" in cli("teach", folder, "--undo", "--lesson", 4, fails=True).err
    assert "Lesson 1 is undone" in cli("teach", folder, "--undo", "--lesson", 1).out
    assert texts(task, folder) == [[task.text(second)], []]
    assert task.label(folder, second) == second["label"]
    assert files_with("zebra", folder) == files_with(task.text(forgotten), folder) == []


def test_an_unsaved_lesson_among_others_is_undone_by_its_id(task, folder):
    model = fieldmark.load(folder)
    for word in ("zebra", "zebra", "nest okapi"):
        model.teach([task.new(word)])
    model.undo(model.lessons[0]["id"])
    model.save()
    assert texts(task, folder) == [[task.text(task.new("nest okapi"))]]


def test_a_new_model_takes_over_what_was_taught_undone_and_forgotten_since_it_was_made(cli, task):
    old, (shared, undone, later, secret) = task.copy("old"), map(task.new, ("red", "zebra", "nest okapi", "wing llama"))
    for row in (shared, undone, secret):
        cli("teach", old, task.file(row))
    new = fieldmark.export(old, "new")
    cli("teach", old, "--undo", "--lesson", 2)
    cli("teach", old, task.file(later))
    cli("teach", old, task.file(secret, task.old()), "--forget")
    cli("teach", new, task.file(own := task.new("song")))

    before = contents(old)
    assert "Lessons taken over from old: 2" in cli("teach", new, "--from", old).out
    assert texts(task, new) == [[task.text(shared)], [], [task.text(own)], [task.text(later)], []]
    assert task.label(new, later) == later["label"]
    assert [files_with(text, new) for text in ("llama", task.text(task.old()))] == [[], []]
    assert "zebra" not in str(fieldmark.load(new).predictor.rows)
    assert contents(old) == before

    cli("teach", new, "--undo", "--lesson", 4)
    assert cli("teach", new, "--from", old, "--json").records == [{"taken_over": 0}]
    assert not files_with("okapi", new)


def test_a_takeover_does_not_bring_back_what_the_new_model_forgot(cli, task, exported):
    old, new = (Path(shutil.copytree(exported, name)) for name in ("old", "new"))
    for folder in (old, new):
        cli("teach", folder, task.file(task.new()))
    cli("teach", new, task.file(task.new()), "--forget")
    cli("teach", new, "--from", old)
    assert not files_with("zebra", new)


def test_lessons_are_not_taken_from_another_kind_of_model(cli, trained, faq_run):
    run = shutil.copytree(faq_run, "run")
    assert "ranks answers" in cli("teach", run, "--from", trained, fails=True).err


def test_a_row_stays_forgotten_through_a_model_that_never_had_it(cli, task):
    first, second, third = map(task.copy, ("first", "second", "third"))
    for folder in (first, third):
        cli("teach", folder, task.file(task.new()))
    cli("teach", first, task.file(task.new()), "--forget")
    cli("teach", second, "--from", first)
    cli("teach", third, "--from", second)
    assert not files_with("zebra", third)


@pytest.mark.slow
def test_a_taught_question_follows_an_answer_that_has_no_label_when_that_is_reworded(cli, tiny_faq):
    def train(name, *more, wording="All on"):
        rows = [[question, answer.replace("All on", wording)] for question, _, answer in intent_rows()]
        cli(
            "run",
            *tiny_faq,
            f"data.train={write_csv(Path(f'{name}.csv'), rows, ('question', 'answer'))}",
            *more,
            "--out",
            name,
        )
        return fieldmark.load(name)

    model, paraphrase = train("old"), "gull gull gull red"
    model.edit_answer("All on the owl.", "Owls, anew.")
    model.teach([{"question": paraphrase, "answer": "Owls, anew."}])
    model.save()
    assert fieldmark.load("old").ask(paraphrase)["answer"] == "Owls, anew."
    model.undo(1)
    model.save()
    assert (model.ask(paraphrase)["answer"], len(model.predictor.answers)) == ("All on the owl.", 8)

    train("new", wording="More on")
    cli("teach", "new", "--from", "old")
    for each in (fieldmark.load("new"), train("again", "data.lessons=old", wording="More on")):
        assert (each.ask(paraphrase)["answer"], len(each.predictor.answers)) == ("More on the owl.", 8)
