"""Rows with a list of labels."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fieldmark
from fieldmark.cli.main import main
from fieldmark.faq.labels import joined, label_in, members
from fieldmark.faq.tables import read_entries
from tests.standins import FILLERS, TOPICS, files_with, write_csv


def write_messages(path, count, seed):
    rng = random.Random(seed)
    sets = [rng.sample(TOPICS[:6], rng.choice([0, 1, 2, 2, 3])) for _ in range(count)]
    rows = [{"text": " ".join(own + rng.sample(FILLERS, 3)), "intents": own} for own in sets]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def run(tiny_faq, tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    train, test = write_messages(folder / "train.jsonl", 200, 0), write_messages(folder / "test.jsonl", 60, 1)
    main(["run", *tiny_faq, f"data.train={train}", f"data.test={test}", "--out", str(folder / "run")])
    return folder / "run"


def labels(record):
    return sorted(own["label"] for own in record["labels"])


@given(st.sets(st.text(st.characters(codec="utf-8"), min_size=1).map(str.strip).filter(bool), min_size=2))
def test_a_list_survives_as_one_label(names):
    assert set(members(label_in(joined(names)))) == names


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("labels", "b|a", "ab"),
        ("intents", "a, b", "ab"),
        ("label", "['b', 'a']", "ab"),
        ("label", '["a"]', "a"),
        ("labels", "", ""),
    ],
)
def test_lists_as_people_write_them(heading, cell, expected):
    (entry,) = read_entries(write_csv(Path("rows.csv"), [["owl", cell]], ("text", heading)))
    assert members(entry.label) == tuple(expected)


def test_each_label_has_its_own_vote(cli, run, metrics):
    scores = metrics(run)
    assert scores["test/micro_f1"] > 0.95 > scores["test/nearest_row/micro_f1"]
    assert scores["test/shuffled_labels/micro_f1"] < scores["test/micro_f1"] - 0.3
    message = f"{TOPICS[0]} {FILLERS[0]}, {TOPICS[3]} {FILLERS[1]}"
    (record,) = cli("ask", run, message, "--evidence", 16, "--words", "--json").records
    assert labels(record) == sorted([TOPICS[0], TOPICS[3]])
    assert record["words"][0]["text"] == record["label"]
    assert record["weight"] == pytest.approx(
        sum(v["weight"] for v in record["evidence"] if v["label"] == record["label"])
    )
    for own in record["labels"]:
        assert message[slice(*own["span"])].startswith(own["label"]) and own["answer"] == own["label"]
    assert fieldmark.load(run).ask(" ".join(FILLERS[:3]))["no_answer"]


def test_lessons_are_followed_and_rows_come_back_as_lists(cli, run):
    model, message = fieldmark.load(run), f"{TOPICS[0]} {TOPICS[1]} {TOPICS[2]} {TOPICS[3]}"
    with pytest.raises(fieldmark.InputError, match="no label 'egret'"):
        model.teach([{"text": message, "labels": [TOPICS[5], "egret"]}])
    model.teach([{"text": message, "labels": [TOPICS[5], "egret"]}], new_labels=True)
    model.save("taught")
    assert labels(fieldmark.load(fieldmark.export("taught", "export")).ask(message)) == sorted(["egret", TOPICS[5]])
    cli("rows", "taught", "--out", "rows.csv")
    assert [entry.label for entry in read_entries("rows.csv")] == [row.label for row in model.predictor.rows]
    model = fieldmark.load("taught")
    model.forget([message])
    model.save()
    assert not files_with("egret", "taught")


def test_a_few_such_rows_vote_for_their_labels_together(encoder):
    rows = [
        ("owl owl owl", "On owls.", "owl"),
        ("wren wren wren", "On wrens.", "wren"),
        ("tern tern", "", ["wren", "owl"]),
    ]
    record = fieldmark.load_table(rows, encoder=str(encoder)).ask("tern tern")
    assert [(own["label"], own["answer"]) for own in record["labels"]] == [("owl", "On owls."), ("wren", "On wrens.")]
    assert record["evidence"][0]["labels"] == ["owl", "wren"]
