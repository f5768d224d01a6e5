"""FAQs and intents, from the file to `ask`, `teach`, `trace` and `audit`."""

import csv
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import fieldmark
from fieldmark.evidence.neighbours import unit
from fieldmark.faq.calibration import DEFAULT
from tests.standins import FAQ_HEADER, TOPICS, intent_rows, write_csv

KNOWN, UNKNOWN = TOPICS[:8], TOPICS[8:]


ROWS = intent_rows()


@pytest.fixture
def run(faq_run):
    return faq_run


def test_the_listed_rows_make_the_whole_decision(cli, run):
    records = cli("ask", run, run.parent / "test.csv", "--evidence", 16, "--json").records
    assert [record["row"] for record in records] == list(range(1, 37))
    for record in records:
        shares = {}
        for voter in record["evidence"]:
            assert ROWS[voter["row"] - 1][:2] == [voter["question"], voter["label"]]
            shares[voter["label"]] = shares.get(voter["label"], 0) + voter["weight"]
        first, *others = sorted(shares, key=shares.get, reverse=True)
        assert sum(shares.values()) == pytest.approx(1)
        assert (record["label"], record["weight"]) == (first, pytest.approx(shares[first]))
        assert (record["runner_up"] or {}).get("label") == (others[0] if others else None)
        assert record["answer"] == f"All on the {first.removeprefix('about_')}."


def test_it_answers_what_it_knows_and_refuses_the_rest(cli, run, metrics):
    scores = metrics(run)
    assert scores["dev/interval/low"] < scores["dev/accuracy"] > 0.9 < scores["test/accuracy"]
    assert scores["test/shuffled_labels/accuracy"] < 0.5
    assert scores["test/no_answer/accuracy"] > 0.85
    records = cli("ask", run, run.parent / "test.csv", "--json").records
    assert all(record["no_answer"] == (record["score"] < scores["threshold"]) for record in records)
    assert "No answer" in cli("ask", run, "gull gull gull").out
    assert "No answer" not in cli("ask", run, "gull gull gull", "--threshold", 0).out
    assert all(
        title in (run / "report.html").read_text() for title in ("against coverage", "most confused", "Typical rows")
    )


def test_a_precision_can_be_asked_for(run):
    model, questions = fieldmark.load(run), [row[0] for row in intent_rows(TOPICS, 5, seed=2)]
    lax, strict = ([r for r in model.ask(questions, min_precision=p) if not r["no_answer"]] for p in (0.3, 0.95))
    assert len(lax) == len(questions) > len(strict) > 20
    assert sum(r["label"] == f"about_{r['question'].split()[0]}" for r in strict) >= 0.9 * len(strict)


def test_a_finished_run_is_tested_again(cli, run, metrics):
    result = cli("test", run, "--json")
    assert result.records[0]["test/accuracy"] == pytest.approx(metrics(run)["test/accuracy"])


def test_a_test_question_that_is_also_in_train_is_not_scored(cli, run):
    assert "all in train" in cli("test", run, f"data.test={run.parent}/train.csv", fails=True).err
    wrong = [["owl owl owl nest nest nest", "about_wren", "All on the wren."]]
    result = cli("test", run, f"data.test={write_csv(Path('t.csv'), intent_rows() + wrong, FAQ_HEADER)}", "--json")
    assert "80 of 81 test questions are also in train" in result.err
    assert result.records[0]["test/accuracy"] == 0


def test_a_precision_that_was_not_measured_is_refused(cli, tiny_faq, encoder):
    few = write_csv(Path("few.csv"), intent_rows(each=2), FAQ_HEADER)
    assert "not measured" in cli("ask", few, "owl", "--encoder", encoder, "--min-precision", 0.9, fails=True).err
    assert "not measured" in cli("run", *tiny_faq, f"data.train={few}", "min_precision=0.9", fails=True).err


def all_alike(texts):
    """An encoder like e5, which gives any two texts a high cosine: a bag of words, plus one large constant."""
    words = [[np.random.default_rng(list(word.encode())).normal(size=64) for word in text.split()] for text in texts]
    return unit(np.array([np.mean(own, axis=0) for own in words])) + 0.4


@pytest.mark.parametrize(("answers", "each"), [(2, 1), (2, 4), (2, 40), (8, 1), (8, 10)])
def test_other_subjects_are_refused_as_often_as_is_reported(cli, tiny_faq, metrics, answers, each):
    train = write_csv(Path("faq.csv"), intent_rows(TOPICS[:answers], each), FAQ_HEADER)
    cli("run", *tiny_faq, f"data.train={train}", "own_encoder=tests.faq.test_ask.all_alike", "--out", "run")
    model, reported = fieldmark.load("run", own_encoder=all_alike), metrics("run")
    refused = np.mean([each["no_answer"] for each in model.ask([f"x{n} y{n} z{n}" for n in range(200)])])
    assert refused > 0.9 and not model.ask("owl owl owl nest")["no_answer"]
    assert reported.get("dev/no_answer/off_topic_refused", refused) == pytest.approx(refused, abs=0.1)
    assert ("dev/no_answer/out_of_scope_refused" in reported) == (answers > 2 and each > 1)


@pytest.mark.parametrize("question", [None, float("nan"), " ", "a" * 100_001, ["owl", None]])
def test_a_bad_question_is_refused_before_the_encoder_loads(run, monkeypatch, question):
    monkeypatch.setattr("transformers.AutoConfig.from_pretrained", Mock(side_effect=RuntimeError("it was loaded")))
    with pytest.raises(fieldmark.InputError, match=r"^The question"):
        fieldmark.load(run).ask(question)
    with pytest.raises(fieldmark.InputError, match="it was loaded"):
        fieldmark.load(run).ask("owl")


def test_mistakes_on_the_command_line(cli, run, trained):
    assert "does not exist" in cli("ask", run, "questoins.csv", fails=True).err
    assert "qa/faq" in cli("ask", trained, "owl", fails=True).err
    assert "from 0 to 1" in cli("ask", run, "owl", "--min-precision", 95, fails=True).err
    assert "paraphrase-multilingual" in cli("ask", run, "Где моя карта, и когда она придёт?").out


def test_a_taught_answer_is_there_at_once_and_forgetting_restores_every_score(cli, run):
    questions = [row[0] for row in intent_rows(TOPICS, 2, seed=3)]
    before = fieldmark.load(run).ask(questions)
    new = write_csv(Path("new.csv"), [["gull gull gull moor", "about_gull", "Gulls steal chips."]], FAQ_HEADER)
    cli("teach", run, new, "--out", "taught")
    record = fieldmark.load("taught").ask("gull gull gull reed")
    assert (record["answer"], record["evidence"][0]["taught"]) == ("Gulls steal chips.", True)
    Path("old.txt").write_text("Gull gull  gull moor\n")
    cli("teach", "taught", "old.txt", "--forget", "--out", "forgotten")
    assert fieldmark.load("forgotten").ask(questions) == before
    assert not any(b"gull" in path.read_bytes().lower() for path in Path("forgotten").rglob("*") if path.is_file())


def test_teaching_corrects_a_row_by_its_label_or_its_answer(run):
    model = fieldmark.load(run)
    rows = [{"question": ROWS[0][0].upper(), "label": "about_wren"}, (ROWS[1][0], "All on the tern.")]
    assert model.teach(rows) == {"added": [], "corrected": [1, 2], "forgotten": []}
    found = [(record["label"], record["answer"]) for record in model.ask([ROWS[0][0], ROWS[1][0]])]
    assert found == [("about_wren", "All on the wren."), ("about_tern", "All on the tern.")]
    with pytest.raises(fieldmark.InputError, match="one question two labels"):
        model.teach([("owl", "about_owl"), ("Owl", "about_wren")])
    with pytest.raises(fieldmark.InputError, match="does not have"):
        model.forget(["never seen"])


def test_a_row_taught_as_out_of_scope_gets_no_answer(run):
    model = fieldmark.load(run)
    assert not model.ask(ROWS[0][0])["no_answer"]
    model.teach([(ROWS[0][0], "out_of_scope")])
    model.save("taught")
    record, other = fieldmark.load("taught").ask([ROWS[0][0], ROWS[-1][0]])
    assert (record["no_answer"], record["label"], record["objection"]["row"]) == (True, "about_owl", 1)
    assert not other["no_answer"]


def test_a_table_is_asked_with_no_training(cli, run, encoder):
    table, asked = run.parent / "train.csv", write_csv(Path("asked.csv"), intent_rows(KNOWN, 3, seed=1), FAQ_HEADER)
    records = cli("ask", table, asked, "--encoder", encoder, "--json").records
    assert sum(record["label"] == record["input_label"] for record in records) >= 22
    assert records[0].keys() == cli("ask", run, asked, "--json").records[0].keys()
    assert "All on the wren." in cli("ask", table, "wren wren wren song", "--encoder", encoder).out
    assert "is a file" in cli("teach", table, asked, fails=True).err


def test_one_row_an_answer(cli, tiny_faq, metrics, encoder):
    faq = write_csv(Path("faq.csv"), [[f"{t} {t} {t}", f"Answer {t}."] for t in KNOWN], ("Question", "Answer"))
    said = " ".join(cli("run", *tiny_faq, f"data.train={faq}", "--out", "run").out.split())
    assert "nothing to cross-validate" in said
    assert metrics("run")["threshold"] == DEFAULT.threshold
    record = fieldmark.load("run").ask("wren wren wren song")
    assert record["label"] == record["answer"] == "Answer wren."
    assert "no label can be judged" in cli("audit", faq, "--encoder", encoder).out


@pytest.mark.parametrize("rows", [ROWS[9:11], ROWS[8:12], ROWS[:10] + ROWS[10::10]])
def test_very_small_files(cli, tiny_faq, encoder, rows):
    faq = write_csv(Path("faq.csv"), rows, FAQ_HEADER)
    cli("run", *tiny_faq, f"data.train={faq}", "cells=0", "--out", "run")
    assert [record["label"] for record in cli("ask", "run", faq, "--json").records] == [row[1] for row in rows]
    assert all(record["suspicion"] < 0.5 for record in cli("audit", faq, "--encoder", encoder, "--json").records)


def test_a_wrong_label_is_audited_traced_and_corrected(cli, tiny_faq, encoder):
    twin = [" ".join(ROWS[0][0].split()[:3] + ROWS[0][0].split()[:2:-1]) + " owl", "about_rook", "All on the rook."]
    outside = [[row[0], "out_of_scope", ""] for row in intent_rows(UNKNOWN, 2)]
    noisy = write_csv(Path("noisy.csv"), [*ROWS, twin, *outside], FAQ_HEADER)
    records = cli("audit", noisy, "--encoder", encoder, "--json", "--out", "sheet.csv").records
    assert (records[0]["row"], records[0]["suggested_label"]) == (81, "about_owl")
    assert sum(record["suspicion"] for record in records) == pytest.approx(1, abs=0.5)

    cli("run", *tiny_faq, f"data.train={noisy}", "--out", "run")
    errors = cli("trace", "run", "--json").records
    assert next(error for error in errors if error["row"] == 81)["suspicion"] > 0.5
    assert all(error["causes"][0]["row"] == 81 for error in errors if error["link"] == "strong")
    assert "its own label looks wrong" in cli("trace", "run").out

    header, *lines = csv.reader(Path("sheet.csv").read_text("utf-8-sig").splitlines(keepends=True))
    lines[0][header.index("corrected_label")] = "about_owl"
    write_csv(Path("reviewed.csv"), lines, header)
    cli("audit", noisy, "--apply", "reviewed.csv", "--out", "clean.csv")
    assert Path("clean.csv").read_text() == noisy.read_text().replace(
        ",".join(twin), f"{twin[0]},about_owl,All on the owl."
    )
    cli("teach", "run", "reviewed.csv", "--out", "taught")
    assert 81 not in [error["row"] for error in fieldmark.load("taught").trace()]


@pytest.mark.slow
def test_two_ranks(command, tiny_faq, run, metrics):
    ranks = ["trainer.devices=2", "trainer.strategy=ddp"]
    result = command("run", *tiny_faq, f"data.train={run.parent}/train.csv", *ranks, "--out", "run")
    assert result.code == 0, result.err
    assert metrics("run")["dev/accuracy"] == pytest.approx(metrics(run)["dev/accuracy"], abs=0.1)
