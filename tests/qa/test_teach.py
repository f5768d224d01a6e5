"""Teaching and forgetting, as a command and from Python."""

import csv
import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import fieldmark
from tests.standins import RIGHT, SURPRISE, contents, qa_rows, write_csv


def scores(model, table):
    return [record["score"] for record in model.rank_file(table)]


def a_training_row(run):
    row = fieldmark.load(run).predictor.evidence.rows[0]
    return [row.question, row.answer, row.label]


def test_a_taught_row_decides_and_is_marked_and_the_old_run_is_unchanged(cli, trained, metrics):
    before, file = contents(trained), write_csv(Path("more.csv"), [SURPRISE])
    assert cli("rank", trained, file, "--json").records[0]["score"] < 0.5
    assert "Rows added: 1; corrected: 0" in cli("teach", trained, file, "--out", "new").out
    (record,) = cli("rank", "new", file, "--json").records
    assert record["score"] > 0.99
    assert [row.get("taught") for row in record["evidence"]] == [True, None, None]
    assert "(taught)" in cli("rank", "new", file).out
    assert contents(trained) == before

    (origin,) = json.loads(Path("new/run.json").read_text())["taught"]
    assert origin["from"] == str(trained)
    (lesson,) = cli("lessons", "new", "--json").records
    assert (lesson["source"], lesson["added"]) == (str(file.absolute()), 1)
    assert metrics("new").keys() == metrics(trained).keys()
    assert cli("test", "new", "--json").records[0]["test/map"] == pytest.approx(metrics("new")["test/map"])
    assert len(cli("compare", trained, "new", "--json").records) == 2
    assert "zebra" in Path("new/report.html").read_text()


def test_saving_untaught_gives_the_runs_own_metrics(trained, metrics):
    assert fieldmark.load(trained).save("copy") == []
    assert metrics("copy") == pytest.approx(metrics(trained), abs=1e-6)


def test_teaching_and_forgetting_restores_every_score(trained, table):
    model = fieldmark.load(trained)
    before, rows = scores(model, table), [SURPRISE, *qa_rows(5, seed=7)]
    assert model.teach(rows)["added"] == list(range(1, len(rows) + 1))
    assert scores(model, table) != before
    model.forget([row[:2] for row in rows])
    assert scores(model, table) == before


def test_a_correction_replaces_the_label_of_its_row(trained):
    model, (question, answer, label) = fieldmark.load(trained), a_training_row(trained)
    assert model.teach([(question, answer, label)]) == {"added": [], "corrected": [], "forgotten": []}
    assert model.teach([(question.upper(), answer, 1 - label)])["corrected"] == [1]
    (record,) = model.rank(question, [answer], evidence=64)
    copies = [row for row in record["evidence"] if row["answer"] == answer]
    assert [(row["label"], row["taught"]) for row in copies] == [(1 - label, True)]
    assert round(record["score"]) == 1 - label


def test_the_dev_decisions_that_changed_are_listed(cli, trained):
    error = cli("trace", trained, "--json").records[0]
    file = write_csv(Path("fix.csv"), [[error["question"], error["answer"], error["label"]]])
    result = cli("teach", trained, file, "--out", "new", "--json")
    (changed,) = (record for record in result.records if record["row"] == error["row"])
    assert (changed["score_before"], round(changed["score"])) == (pytest.approx(error["score"]), error["label"])


@pytest.mark.parametrize("out", ["run", "new"])
def test_a_forgotten_row_leaves_neither_text_nor_vector(cli, tiny, out):
    rows = qa_rows(8)
    files = [
        f"data.{name}={write_csv(Path(f'{name}.csv'), qa_rows(4, seed))}" for seed, name in ((1, "dev"), (2, "test"))
    ]
    cli("run", *tiny, f"data.train={write_csv(Path('train.csv'), rows)}", *files, "cells=32", "--out", "run")
    saved = load_file("run/qa/export/evidence.safetensors")
    x = saved["vectors.train"][:, :-1]
    likeness = torch.cosine_similarity(x[:, None], saved["addresses"][:, :-1], dim=2).amax(dim=1)
    secret = int(likeness.argmax())
    assert likeness[secret] > 0.9999  # with so many cells, one is a copy of this row
    assert rows[secret][1].encode() in b"".join(contents("run").values())

    cli("teach", "run", write_csv(Path("secret.csv"), [rows[secret]]), "--forget", "--out", out)
    assert not any(rows[secret][1].encode() + end in b"".join(contents(out).values()) for end in (b'"', b"<"))
    left = [array for path in Path(out).rglob("*.safetensors") for array in load_file(path).values()]
    vectors = [array[:, : x.shape[1]] for array in left if array.dim() == 2 and array.shape[1] - x.shape[1] in (0, 1)]
    assert torch.cosine_similarity(torch.cat(vectors), x[secret][None]).max() < 0.9999


def test_a_review_sheet_is_taught(cli, trained, table, encoder):
    cli("audit", table, "--encoder", encoder, "--top", 8, "--out", "sheet.csv")
    header, *lines = csv.reader(Path("sheet.csv").read_text("utf-8-sig").splitlines(keepends=True))
    reviewed = [[*line[:5], 1 - int(line[3]), *line[6:]] for line in lines[:5]]
    cli("teach", trained, write_csv(Path("sheet.csv"), reviewed + lines[5:], header), "--out", "new")
    ranked = cli("rank", "new", table, "--json").records
    assert [round(ranked[int(line[0]) - 1]["score"]) for line in reviewed] == [line[5] for line in reviewed]
    assert sum(row.taught for row in fieldmark.load("new").predictor.evidence.rows) == 5


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([["owl", RIGHT, 1], ["wren", RIGHT, 1], ["Owl ", RIGHT, 0]], [], "rows 1 and 3 give one pair two labels"),
        ([["owl", RIGHT, 1], ["wren", RIGHT, ""]], [], "line 3: the label is empty"),
        ([SURPRISE], ["--forget"], "row 1: the model does not have this pair"),
        ([row for row in qa_rows(noise=0.1) if row[2]], ["--forget"], "without both correct and wrong"),
        ([SURPRISE], ["--out", "rows.csv"], "exists and is left as it is"),
    ],
)
def test_mistakes_write_nothing(cli, trained, rows, flags, message):
    assert message in cli("teach", trained, write_csv(Path("rows.csv"), rows), "--out", "new", *flags, fails=True).err
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]
