"""Triage of a log, and a threshold from real messages."""

import csv
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import fieldmark
from fieldmark.evidence.vote import sigmoid
from fieldmark.faq.calibration import DEFAULT, calibrate_on_traffic
from tests.standins import FAQ_HEADER, TOPICS, intent_rows, write_csv

LARGE, SMALL = intent_rows(TOPICS[8:9], 9, seed=4), intent_rows(TOPICS[9:10], 5, seed=4)


@pytest.fixture
def log():
    messages = [row[0] for row in (*intent_rows(each=2, seed=4), *SMALL, *LARGE, LARGE[0])]
    return write_csv(Path("log.csv"), enumerate([*messages, "", "👍"]), ("id", "message"))


def test_new_topics_come_the_largest_first(cli, faq_run, log):
    result = cli("triage", faq_run, log, "--threshold", 0.9, "--json")
    first, second, *_ = result.records
    assert (first["size"], first["label"], sorted(first["rows"])) == (10, None, list(range(22, 32)))
    assert (second["size"], second["label"], second["examples"][0].split()[0]) == (5, None, TOPICS[9])
    answered = [not own["no_answer"] for own in cli("ask", faq_run, log, "--threshold", 0.9, "--json").records]
    assert f"Answered: {sum(answered)} of 33" in result.err and "unreadable: 1" in result.err


def test_a_known_answer_s_new_wordings_have_its_label(faq_run):
    found = fieldmark.load(faq_run).triage([row[0] for row in intent_rows(TOPICS[:1], 6, seed=4)], threshold=1)
    assert {group["label"] for group in found.groups} == {f"about_{TOPICS[0]}"}


def test_a_filled_sheet_is_taught(cli, faq_run, log):
    assert "fieldmark teach" in cli("triage", faq_run, log, "--threshold", 0.9, "--out", "sheet.xlsx").out
    assert "exists" in cli("triage", faq_run, log, "--out", "sheet.xlsx", fails=True).err
    assert "not filled in" in cli("teach", faq_run, "sheet.xlsx", "--out", "taught", fails=True).err
    book = openpyxl.load_workbook("sheet.xlsx")
    header, *lines = book.active.rows
    label, answer = ([cell.value for cell in header].index(name) for name in ("corrected_label", "answer"))
    assert [line[0].value for line in lines[:6]] == [1, 1, 1, 2, 2, 2]
    for line in lines[:6]:
        line[label].value = "large" if line[0].value == 1 else "out_of_scope"
    lines[1][answer].value = "A large group."
    lines[6][label].value, lines[6][answer].value = "about_owl", "Sent it, Bo."
    book.save("sheet.xlsx")
    assert "has an answer already" in cli("teach", faq_run, "sheet.xlsx", "--out", "taught", fails=True).err
    lines[6][label].value = lines[6][answer].value = None
    book.save("sheet.xlsx")
    assert "added: 6" in cli("teach", faq_run, "sheet.xlsx", "--out", "taught").out
    model = fieldmark.load("taught")
    assert {record["answer"] for record in model.ask([row[0] for row in LARGE])} == {"A large group."}
    assert model.triage(log, threshold=0.9).set_aside["like an out-of-scope row"] >= 3


def test_a_message_stays_text_in_the_sheet(faq_run):
    fieldmark.load(faq_run).triage(["=gull()"], out="sheet.csv", threshold=1)
    assert next(csv.DictReader(Path("sheet.csv").read_text("utf-8-sig").splitlines()))["question"] == "'=gull()"


def test_real_messages_give_the_precision_that_is_asked_for():
    rng = np.random.default_rng(0)
    logits = rng.normal(2, 2, 6000)
    right = rng.random(6000) < sigmoid(logits - 2)  # the model is too sure of them
    fitted = calibrate_on_traffic(DEFAULT, sigmoid(logits[:3000]), right[:3000], ~right[:3000])
    seen = np.array([fitted.on_traffic(score) for score in sigmoid(logits)])
    assert right[3000:][seen[3000:] >= fitted.threshold_for(0.9)].mean() == pytest.approx(0.9, abs=0.03)
    assert fitted.threshold == pytest.approx(0.5, abs=0.05)


def test_data_dev_sets_the_scores_and_does_not_vote(cli, tiny_faq, faq_run, metrics):
    rows = intent_rows(each=8, seed=5)
    rows = [[q, *(own if number % 2 else ["out_of_scope", ""])] for number, (q, *own) in enumerate(rows)]
    line = ["run", *tiny_faq, f"data.train={faq_run.parent}/train.csv", "--out", "run"]
    few, dev = write_csv(Path("few.csv"), rows[:9], FAQ_HEADER), write_csv(Path("dev.csv"), rows, FAQ_HEADER)
    assert "It needs 30" in cli(*line, f"data.dev={few}", fails=True).err
    wrong = write_csv(Path("wrong.csv"), [[row[0], "owl", ""] for row in rows], FAQ_HEADER)
    assert "such as owl" in cli(*line, f"data.dev={wrong}", fails=True).err
    assert "Of the answers that are given, right" in cli(*line, f"data.dev={dev}").out
    before, after = (fieldmark.load(run).ask("owl owl owl nest") for run in (faq_run, "run"))
    assert before["evidence"] == after["evidence"]
    assert before["score"] > 0.95 and after["score"] < 0.8  # half of such messages were labelled out of scope
    assert metrics("run")["dev/messages/no_answer/precision"] < 0.8


def test_a_sweep_says_that_cells_cannot_matter_in_a_small_file(cli, tiny_faq, faq_run):
    for cells in (0, 4):
        cli("run", *tiny_faq, f"data.train={faq_run.parent}/train.csv", f"cells={cells}", "--out", cells)
    said = " ".join(cli("compare", 0, 4).out.split())
    assert all(text in said for text in ("dev/accuracy", "memory/rows_read ms a query", "cells cannot change"))
    assert "Δ" not in said
