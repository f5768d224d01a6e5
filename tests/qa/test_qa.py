"""rank, trace and audit, as commands and from Python."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fieldmark
from fieldmark.encoders.pair_encoder import PairEncoder
from tests.standins import FILLERS, RIGHT, TOPICS, WRONG, qa_rows, write_csv


def test_rank_gives_every_row_with_evidence_from_the_training_file(cli, trained):
    rows = [
        ["007", "owl", f"{WRONG} {WRONG} red", "x"],
        ["8", "wren", "nest " * 99, "y"],
        ["9", "owl", f"{RIGHT} {RIGHT} red", "z"],
    ]
    result = cli("rank", trained, write_csv(Path("new.csv"), rows, ("id", "Question", "Answer", "score")), "--json")
    shown = [(r["row"], r["rank"], r["label"], r["id"], r["input_score"]) for r in result.records]
    assert shown == [(1, 2, None, "007", "x"), (2, 1, None, "8", "y"), (3, 1, None, "9", "z")]
    assert "were cut" not in result.err
    for evidence in result.records[2]["evidence"]:
        assert qa_rows(noise=0.1)[evidence["row"] - 1] == [evidence[key] for key in ("question", "answer", "label")]


def test_the_papers_evidence_is_the_nearest_rows_of_the_same_cell(cli, tiny, table):
    cli("run", *tiny, "head=paper", "--out", "run")
    records = {record["row"]: record for record in cli("rank", "run", table, "--json").records}
    for record in records.values():
        assert {records[row["row"]]["cell"] for row in record["evidence"]} == {record["cell"]}
        assert "weight" not in record["evidence"][0]
    quoted = {row["row"] for record in records.values() for row in record["evidence"]}
    assert all(records[row]["evidence"][0]["similarity"] == pytest.approx(1, abs=1e-3) for row in quoted)
    assert "head=vote" in cli("teach", "run", table, "--out", "new", fails=True).err
    assert not Path("new").exists()


@pytest.fixture(scope="module")
def model(trained):
    return fieldmark.load(trained, device="cpu")


WORDS = st.lists(st.sampled_from([RIGHT, WRONG, *TOPICS, *FILLERS, "unheard"]), min_size=1, max_size=6).map(" ".join)


@given(WORDS, st.lists(WORDS, min_size=1, max_size=4))
def test_the_listed_voters_are_the_whole_score(model, question, answers):
    for record in model.rank(question, answers, evidence=64):
        weights, labels, distances = (
            np.array([row[key] for row in record["evidence"]]) for key in ("weight", "label", "distance")
        )
        assert (len(weights), labels.sum()) == (64, 32)
        assert weights.sum() == pytest.approx(1)
        assert record["score"] == pytest.approx(weights @ labels, abs=1e-12)
        by_distance = (distances**2 + 0.001) ** -4
        assert weights == pytest.approx(by_distance / by_distance.sum())
        assert (np.diff(weights) <= 0).all()


def test_shuffled_labels_empty_the_vote(trained, metrics):
    scores = metrics(trained)
    assert scores["test/map"] > scores["test/shuffled_labels/map"] + 0.2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.rank("owl", ["red", None]), "Answer 2 is None, not text"),
        (lambda model: model.rank("owl", [float("nan")]), "Answer 1 is nan"),
        (lambda model: model.rank("owl", "red"), "is a list"),
        (lambda model: model.rank(" ", ["red"]), "question is empty"),
        (lambda model: model.rank("owl", ["red"], evidence=-1), "whole number"),
        (lambda model: model.teach([("owl", "red", 2)]), "row 1: the label '2'"),
        (lambda model: model.teach([{"question": "owl"}]), "no answer column"),
        (lambda model: model.teach([("owl", "red")]), "no label"),
    ],
)
def test_bad_arguments_are_refused_before_the_encoder_loads(trained, monkeypatch, call, message):
    monkeypatch.delattr(PairEncoder, "frozen")
    with pytest.raises(fieldmark.InputError, match=message):
        call(fieldmark.load(trained))


def test_a_score_does_not_depend_on_the_other_rows(trained, table):
    model = fieldmark.load(trained, device="cpu")
    for record in model.rank_file(table)[::40]:
        (alone,) = model.rank(record["question"], [record["answer"]])
        assert (alone["score"], alone["cell"]) == (pytest.approx(record["score"], abs=1e-5), record["cell"])


def test_escape_codes_do_not_reach_the_terminal(cli, trained):
    out = cli("rank", trained, write_csv(Path("new.csv"), [["\x1b[2Jowl", "[bold]日本\x07", 1]])).out
    assert "\\x1b[2Jowl" in out
    assert "[bold]日本\\x07" in out


@pytest.mark.slow
def test_inference_needs_no_lightning_checkpoint_or_cache_and_runs_nothing_from_the_config(trained, monkeypatch):
    run = Path(shutil.copytree(trained, "moved", ignore=shutil.ignore_patterns("checkpoints")))
    Path("trap.py").write_text("raise SystemExit('imported')")
    (run / "config.yaml").write_text((run / "config.yaml").read_text().replace("qa.ranker", "trap.MemoryQA"))
    monkeypatch.setenv("FIELDMARK_CACHE", "empty")
    code = (
        "import fieldmark, sys; model = fieldmark.load('moved');"
        "print(len(model.rank('owl', ['red'])), bool(model.trace()), 'lightning' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "1 True False\n"


def test_trace_lists_the_dev_errors(cli, trained):
    errors = cli("trace", trained, "--top", 2, "--json").records
    assert errors
    for error in errors:
        assert (error["score"] > 0.5) != error["label"] == qa_rows(noise=0.1)[error["row"] - 1][2]
        assert len(error["causes"]) == 2
    assert cli("trace", trained).out.count(" link · ") == len(errors)


def test_an_effect_is_what_turning_that_label_does_to_the_score(trained):
    def score_after(error, causes):
        taught = fieldmark.load(trained)
        taught.teach([cause | {"label": 1 - cause["label"]} for cause in causes])
        return next((e["score"] for e in taught.trace() if e["row"] == error["row"]), None)

    errors = fieldmark.load(trained).trace(top=2)[:3]
    assert errors
    for error in errors:
        assert error["would_turn"] == (score_after(error, error["causes"]) is None)
        for cause in error["causes"]:
            expected = error["score"] + cause["effect"] * (0.5 - error["score"])
            assert score_after(error, [cause]) == (None if cause["effect"] > 1 else pytest.approx(expected, abs=1e-5))


def test_clean_labels_are_not_blamed(cli, tiny):
    """Only the dev file is noisy, so its errors have no cause in training."""
    train, dev = write_csv(Path("train.csv"), qa_rows()), write_csv(Path("dev.csv"), qa_rows(20, 1, noise=0.2))
    cli("run", *tiny, f"data.train={train}", f"data.dev={dev}", "--out", "run")
    links = [error["link"] for error in cli("trace", "run", "--json").records]
    assert links.count("weak") == len(links) > 5
    text = " ".join(cli("trace", "run").out.split())
    assert text.count("no training label is to blame") == len(links)
    assert "No suspect training label explains any of them." in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trace", "RUN", "--method", "cel"], "Did you mean 'cell'"),
        (["trace", "RUN", "--device", "abacus"], "Cannot use the device 'abacus'"),
        (["trace", "."], "is not a run folder"),
        (["rank", "RUN", "none.csv"], "none.csv does not exist"),
        (["rank", "RUN", "FILE", "--columns", "question=Questoin"], "Did you mean 'question'"),
        (["audit", "FILE", "--out", "FILE"], "exists and is left as it is"),
        (["audit", "FILE", "--out", "sheet.pdf"], "ends in .csv or .xlsx"),
    ],
)
def test_mistakes(cli, trained, table, arguments, message):
    assert message in cli(*({"RUN": trained, "FILE": table}.get(text, text) for text in arguments), fails=True).err


@pytest.fixture
def noisy():
    """A file in which the rows `wrong` have lost their label, one of them with an answer that looks like a formula."""
    rows = qa_rows(100)
    wrong = [i for i, row in enumerate(rows) if row[2]][::11]  # not 12, which would be every question of one topic
    for i in wrong:
        rows[i][2] = 0
    rows[wrong[0]][1] = "=" + rows[wrong[0]][1]
    return write_csv(Path("noisy.csv"), rows), rows, {i + 1 for i in wrong}


def test_audit_puts_wrong_labels_first(cli, encoder, noisy):
    path, rows, wrong = noisy
    records = cli("audit", path, "--encoder", encoder, "--json").records
    assert sorted(record["row"] for record in records) == list(range(1, len(rows) + 1))
    assert {record["row"] for record in records[: len(wrong)]} == wrong
    assert sum(record["suspicion"] for record in records) == pytest.approx(len(wrong), rel=0.5)
    assert {row["label"] for row in records[0]["disagreeing"]} == {1} == {records[0]["suggested_label"]}


def test_audit_suggests_no_change_that_it_does_not_believe(cli, encoder):
    rows = [[question, answer.replace(RIGHT, WRONG), 0] for question, answer, _ in qa_rows(10)]
    rows[0][2] = 1
    for record in cli("audit", write_csv(Path("rare.csv"), rows), "--encoder", encoder, "--json").records:
        assert (record["suggested_label"] != record["label"]) == (record["suspicion"] > 0.5)


def test_identical_pairs_with_different_labels_are_always_listed(cli, encoder, noisy):
    path, rows, _ = noisy
    write_csv(path, [*rows, [rows[-1][0].upper(), rows[-1][1], 1 - rows[-1][2]]])
    out = cli("audit", path, "--encoder", encoder, "--top", 1).out
    assert " ".join(out.split()).count("the same pair is labelled") == 2


@pytest.mark.parametrize("sheet", ["review.csv", "review.xlsx"])
@pytest.mark.slow
def test_a_reviewed_sheet_corrects_training_by_content(cli, tiny, encoder, noisy, sheet):
    path, rows, wrong = noisy
    original = path.read_bytes()
    cli("audit", path, "--encoder", encoder, "--top", len(wrong), "--out", sheet)
    assert path.read_bytes() == original
    if sheet.endswith("csv"):
        header, *lines = csv.reader(Path(sheet).read_text("utf-8-sig").splitlines(keepends=True))
        lines[0][2] = "mangled by a spreadsheet"
        write_csv(Path(sheet), [[*line[:5], "yes", *line[6:]] for line in reversed(lines)], header)
    else:
        book = openpyxl.load_workbook(sheet)
        for line in book.active.iter_rows(min_row=2):
            line[5].value = line[4].value
        book.save(sheet)
    write_csv(path, rows[::-1])
    held_out = write_csv(Path("held.csv"), qa_rows(10, seed=1))
    files = [f"data.train={path}", f"data.dev={held_out}", f"data.test={held_out}", f"data.corrections={sheet}"]
    assert f"{len(wrong)} training labels changed" in cli("run", *tiny, *files, "--out", "run").err
    trained_on = fieldmark.load("run").predictor.evidence.rows
    assert all(pair.label == (RIGHT in pair.answer) for pair in trained_on)
