import json
from pathlib import Path

import pytest

from fieldmark.datamodules import QADataModule
from fieldmark.io.errors import InputError
from fieldmark.qa.pairs import MAX_CHARACTERS, by_question, read_pairs
from tests.standins import qa_rows, write_csv

EXPECTED = [(1, "Why?", "Because.", 1), (2, "Why?", "NA", 0)]
NESTED = {"question": "Why?", "candidates": [{"label": 1, "sentence": "Because."}, {"label": 0, "sentence": "NA"}]}


def read(text, *arguments, **options):
    Path("qa.txt").write_text(text)
    return read_pairs("qa.txt", *arguments, **options)


def fields(pairs):
    return [(pair.row, pair.question, pair.answer, pair.label) for pair in pairs]


@pytest.mark.parametrize(
    "text",
    [
        "QUESTION,Answer,Label\nWhy?,Because.,Yes\nWhy?,NA,no\n",
        "qtext,label,atext\nWhy?,1.0,Because.\nWhy?,0.0,NA\n",
        "Query;Passage;Is correct\nWhy?;Because.;TRUE\nWhy?;NA;0,0\n",
        "Why?\tBecause.\t1\nWhy?\tNA\t0\n",
        json.dumps(NESTED),
    ],
)
def test_layouts(text):
    assert fields(read(text)) == EXPECTED


def test_one_file_a_column():
    for name, text in {"a.toks": "Why?\nWhy?\n", "b.toks": "Because.\nNA\n", "sim.txt": "1\n0\n"}.items():
        Path(name).write_text(text)
    assert fields(read_pairs(".")) == EXPECTED
    Path("sim.txt").write_text("1\n")
    with pytest.raises(InputError, match="differ in their number of lines"):
        read_pairs(".")


def test_named_columns_win_and_the_others_pass_through():
    pairs = read(
        "id,Frage,answer,Text,ok\n007,Why?,x,Because.,1\n8,Why?,y,NA,0\n",
        {"question": "frage", "answer": "Text", "label": "ok"},
    )
    assert fields(pairs) == EXPECTED
    assert pairs[0].other == {"id": "007", "answer": "x"}


def test_candidates_need_not_stand_together():
    assert by_question(read("qid,q,a,label\n1,A,x,1\n2,B,x,0\n1,A,y,0\n3,A,z,0\n")) == [[0, 2], [1], [3]]


def test_a_label_is_read_however_its_number_is_written():
    assert [pair.label for pair in read("q;a;label\nx;a;1,0\nx;b;1E+00\nx;c;0.00\n")] == [1, 1, 0]


def test_asnq_needs_its_format_named():
    assert [pair.label for pair in read("x\ta\t1\nx\tb\t3\nx\tc\t4\n", format="asnq")] == [0, 0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x\ty\t1\nx\tz\t4\n", "line 2: the label '4'.*ASNQ"),
        ("q,a,label\nx,y,1\n\nx,z,0.5\n", "line 4: the label '0.5'.*run qa/faq"),
        ("q,a,label\nx,y,1\nx,,0\n", "line 3: the answer is empty"),
        ("q,a,label\nx,y,1\nx,z,\n", "line 3: the label is empty"),
        ("question,answer,grade\nx,y,1\n", "no label column among: question, answer, grade"),
        ("Frage,Antwort,richtig\nx,y,1\n", "no header names the question"),
        ("<QApairs id='1'>\n<question>\n", "jacana XML"),
    ],
)
def test_errors_name_the_cause(text, cause):
    with pytest.raises(InputError, match=f"qa.txt.*{cause}"):
        read(text)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("castorini_toks/test", 65),
        ("hf_lucadiliello/test_clean.jsonl", 149),
        ("hf_wiki_qa/test.jsonl", 72),
        ("hf_wiki_qa/test-00000-of-00001.parquet", 72),
        ("lexdecomp_jsonl/test-filtered.jsonl", 149),
        ("qtext_label_atext_csv/test.csv", 62),
        ("three_column_tsv/WikiQA-test.txt", 72),
        ("wikiqa_crlf/WikiQA-test.tsv", 72),
    ],
)
def test_real_layouts(real_data, name, rows):
    if not (path := real_data / "qa_layouts" / name).exists():
        pytest.skip("no sample of this layout in the data root")
    assert len(read_pairs(path)) == rows


def faq_with(column, values):
    rows = [f"Question {number}?,Answer {number},{value}\n" for number, value in enumerate(values * 3)]
    return f"question,answer,{column}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("verdict", ["right", "wrong"]),
        ("checked", ["Good", "Bad", "unsure"]),
        ("solved", ["1", "0", ""]),
        ("Judgement", ["stimmt", "falsch"]),
    ],
)
def test_labels_under_another_name_are_pointed_out(column, values):
    with pytest.raises(InputError, match=f"'{column}' looks like the label.\n.*data.columns.label={column}"):
        read(faq_with(column, values))


def test_a_label_that_is_pointed_out_can_be_named():
    pairs = read(faq_with("verdict", ["right", "wrong"]), columns={"label": "verdict"})
    assert [pair.label for pair in pairs] == [1, 0] * 3


def test_training_needs_both_labels():
    Path("qa.txt").write_text("x\ty\t1\nx\tz\t1\n")
    with pytest.raises(InputError, match=r"qa.txt.*all labels are alike.*qa/faq.*ASNQ"):
        QADataModule("qa.txt").setup("fit")


def test_an_faq_is_sent_to_its_own_experiment():
    with pytest.raises(InputError, match=r"no label column(?s:.*)run qa/faq"):
        read("Question,Answer\nowl?,Owls hoot.\nwren?,Wrens sing.\n")


def test_a_corrected_copy_spells_labels_as_the_file_does(cli):
    rows = [[question, answer, "yes" if label else "no"] for question, answer, label in qa_rows(4)]
    wrong = next(row for row in rows if row[2] == "no")
    write_csv(Path("sheet.csv"), [[*wrong[:2], 1]], ("question", "answer", "corrected_label"))
    cli("audit", write_csv(Path("own.csv"), rows), "--apply", "sheet.csv", "--out", "copy.csv")
    wrong[2] = "yes"
    assert Path("copy.csv").read_bytes() == write_csv(Path("expected.csv"), rows).read_bytes()


def test_limits(cli, trained, monkeypatch):
    long = write_csv(Path("long.csv"), [["q", "a" * (MAX_CHARACTERS + 1), 1]])
    assert "row 1: a text has more than 1,000,000" in cli("rank", trained, long, fails=True).err
    monkeypatch.setattr("fieldmark.qa.pairs.MAX_CANDIDATES", 4)
    assert "more than 4 candidates" in cli("audit", write_csv(Path("many.csv"), qa_rows()), fails=True).err
