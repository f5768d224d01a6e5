"""A lesson, or a second training file, is read as the model's own file was, and fitted to its labels."""

from pathlib import Path

import pytest

import fieldmark
from fieldmark.datamodules import FAQDataModule
from tests.standins import FAQ_HEADER, TOPICS, contents, intent_rows, write_csv

ROWS = intent_rows(TOPICS[:4], 4)
OWLS = [question for question, label, _ in ROWS if label == "about_owl"]
LAYOUTS = {
    "both": (FAQ_HEADER, ROWS),
    "answers": (("question", "answer"), [(question, answer) for question, _, answer in ROWS]),
    "labels": (("question", "label"), [row[:2] for row in ROWS]),
    "heading": (("question", "answer", "category"), [(question, answer, "Birds") for question, _, answer in ROWS]),
    "topic": (("question", "category", "answer"), ROWS),
}


@pytest.fixture
def model_of(encoder):
    def load(layout):
        header, rows = LAYOUTS[layout]
        return fieldmark.load_table(write_csv(Path("faq.csv"), rows, header), encoder=str(encoder))

    return load


def answers(model, questions):
    return [record["answer"] for record in model.ask(list(questions))]


def test_a_heading_stays_a_heading(model_of):
    model, header = model_of("heading"), LAYOUTS["heading"][0]
    weeks = [write_csv(Path(f"{bird}.csv"), [(bird, f"No {bird}.", "Birds")], header) for bird in ("gull", "dove")]
    for week in weeks:
        model.teach(week)
    assert answers(model, ["gull", "dove"]) == ["No gull.", "No dove."]
    data = FAQDataModule(["faq.csv", *weeks])
    data.setup("fit")
    assert [entry.answer for entry in data.entries[-2:]] == ["No gull.", "No dove."]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_heading_beside_the_models_own_labels_replaces_no_answer(model_of, is_recorded):
    model = model_of("both")
    if not is_recorded:  # as in a run of format 2
        del model.predictor.settings["layout"]
    for bird, heading in (("gull", "About Owl"), ("dove", "Birds"), ("hawk", "Birds")):
        model.teach(write_csv(Path("new.csv"), [(bird, f"No {bird}.", heading)], LAYOUTS["heading"][0]))
    assert answers(model, [OWLS[0], "gull", "dove"]) == ["All on the owl.", "No gull.", "No dove."]


def test_teach_says_how_many_questions_a_new_answer_reaches(cli, model_of):
    model_of("both").save("model")
    lesson = write_csv(Path("new.csv"), [(OWLS[1], "Owls have moved.")], ("question", "answer"))
    assert "4 questions now get: Owls have moved." in cli("teach", "model", lesson).out


def test_a_topic_that_was_the_label_stays_the_label(model_of):
    model = model_of("topic")
    model.teach(write_csv(Path("new.csv"), [("gull", "about_gull", "No gull.")], LAYOUTS["topic"][0]))
    assert model.ask("gull")["label"] == "about_gull"
    with pytest.raises(fieldmark.InputError, match="has two answers"):
        model.teach(write_csv(Path("two.csv"), [("dove", "x", "A."), ("hawk", "x", "B.")], LAYOUTS["topic"][0]))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_new_answer_to_a_stored_question_reaches_its_paraphrases(model_of, layout):
    model = model_of(layout)
    before, labels = answers(model, OWLS), len(model.predictor.answers)
    lesson = write_csv(Path("new.csv"), [(OWLS[1], "Owls have moved.")], ("question", "answer"))
    assert model.teach(lesson) == {"added": [], "corrected": [1], "forgotten": []}
    model.save("taught")
    model = fieldmark.load("taught")
    assert (answers(model, OWLS), len(model.predictor.answers)) == (["Owls have moved."] * 4, labels)
    assert model.ask(OWLS[0])["label"] == ("Owls have moved." if layout in ("answers", "heading") else "about_owl")
    model.undo()
    assert answers(model, OWLS) == before

    data = FAQDataModule(["faq.csv", lesson])
    data.setup("fit")
    assert {entry.answer for entry in data.entries if entry.question in OWLS} == {"Owls have moved."}


def test_a_lesson_can_still_split_an_answer_or_move_a_question(model_of):
    model = model_of("answers")
    model.teach([(OWLS[0], "A barn owl."), (OWLS[1], "All on the owl."), (OWLS[2], "All on the wren.")])
    assert answers(model, OWLS) == ["A barn owl.", "All on the owl.", "All on the wren.", "All on the owl."]


def test_a_label_is_known_in_any_case_and_an_unknown_one_is_refused(cli, model_of):
    model_of("both").save("model")
    write_csv(Path("new.csv"), [("gull", "About Owl"), ("dove", "about_wrn")], ("question", "label"))
    before = contents("model")
    error = cli("teach", "model", "new.csv", fails=True).err
    assert "row 2: the model has no label 'about_wrn'. Did you mean 'about_wren'?" in error
    assert contents("model") == before
    cli("teach", "model", "new.csv", "--new-labels")
    assert answers(fieldmark.load("model"), ["gull", "dove"]) == ["All on the owl.", "about_wrn"]


def test_a_row_that_differs_by_an_accent_corrects_the_stored_one(model_of):
    model = model_of("both")
    taught = model.teach([{"question": OWLS[0].replace("o", "ó"), "label": "about_wren"}])
    assert (taught["added"], taught["corrected"], model.ask(OWLS[0])["label"]) == ([], [1], "about_wren")


def test_rows_that_the_encoder_cannot_tell_apart_are_refused(model_of):
    model = model_of("both")
    model.teach([("gull flock 👍", "Good.")])
    with pytest.raises(fieldmark.InputError, match="cannot tell this question from the model's row 17"):
        model.teach([("gull flock 👎", "Bad.")])


def test_a_tie_does_not_score_as_sure(encoder):
    model = fieldmark.load_table([("owl", "Yes."), ("Owl", "No."), ("wren", "Maybe.")], encoder=str(encoder))
    tied, clear = model.ask(["owl", "wren"])
    assert tied["score"] <= 0.51 and tied["no_answer"] and clear["score"] > 0.99


def test_rows_that_are_taught_one_at_a_time_are_numbered_on(model_of):
    model_of("both").save("model")
    for bird in ("gull", "dove"):
        model = fieldmark.load("model")
        model.teach([(bird, f"No {bird}.")])
        model.save()
    assert [record["evidence"][0]["row"] for record in fieldmark.load("model").ask(["gull", "dove"])] == [17, 18]


def test_a_log_with_personal_replies_is_not_taken_for_an_faq(cli, tiny_faq):
    rows = [(question, label, f"Dear customer {row}") for row, (question, label, _) in enumerate(ROWS)]
    log = write_csv(Path("tickets.csv"), rows, ("text", "category", "response"))
    line = ["run", *tiny_faq, f"data.train={log}", "--out", "run"]
    assert "data.columns.label=category" in cli(*line, fails=True).err
    cli(*line, "data.columns.label=category")
    cli(
        "teach",
        "run",
        write_csv(Path("new.csv"), [("gull", "about_owl", "Dear Ann")], ("text", "category", "response")),
    )
    assert answers(fieldmark.load("run"), [OWLS[0], "gull"]) == ["about_owl"] * 2
