from pathlib import Path

import pytest
from fieldmark.datamodules.qa import QADataModule

import fieldmark
from fieldmark.io.errors import InputError
from fieldmark.qa import pairs
from tests.standins import FILLERS, TOPICS, qa_rows, write_csv

FAQ = [[f"{topic} {word}?", f"The {topic} has a {word}."] for topic in TOPICS for word in FILLERS[:4]]


@pytest.fixture
def faq():
    return write_csv(Path("faq.csv"), FAQ, ("Question", "Answer"))


def test_negatives_are_hard_marked_and_never_held_out_answers(faq):
    data = QADataModule(faq, negatives=3)
    data.setup("fit")
    train = data.splits["train"]
    assert all(pair.mined == (pair.label == 0) for pair in data.pairs)
    assert sum(pair.mined for pair in data.pairs) == 3 * len(FAQ)
    assert {pair.answer for pair in train} == {pair.answer for pair in train if pair.label}
    for pair in (pair for pair in train if pair.mined):
        assert [pair.question, pair.answer] not in FAQ
        assert any(word in pair.answer for word in pair.question[:-1].split())


@pytest.mark.parametrize("rows", [qa_rows(), [[*row, number % 2] for number, row in enumerate(FAQ)]])
def test_labels_under_an_unknown_name_do_not_pass_for_an_faq(rows):
    with pytest.raises(InputError, match="no label column"):
        QADataModule(write_csv(Path("own.csv"), rows, ("question", "answer", "solved"))).setup("fit")


def test_train_on_an_faq_and_search_it(cli, tiny, faq, encoder):
    assert "mined" in cli("run", *tiny, f"data.train={faq}", "--out", "run").err
    Path("asked.txt").write_text("owl nest?\n\nswan wing?\n")
    search = "rank", "run", "asked.txt", "--answers", faq, "--encoder", encoder
    records = cli(*search, "--top", 1, "--evidence", 16, "--json").records
    assert [(r["row"], r["answer"]) for r in records] == [(1, "The owl has a nest."), (2, "The swan has a wing.")]
    assert FAQ[records[1]["answer_row"] - 1][1] == records[1]["answer"]
    assert all(FAQ[row["row"] - 1] == [row["question"], row["answer"]] for row in records[0]["evidence"])
    assert cli(*search, "--threshold", 1.1).out.count("No answer") == 2
    scores = [record["score"] for record in cli(*search, "--top", 40, "--json").records if record["row"] == 1]
    assert len(scores) == 40
    assert scores == sorted(scores, reverse=True)


def test_the_ranker_settles_a_close_call(trained, encoder):
    bank = write_csv(Path("bank.csv"), [["owl nest", "hardly hardly"], ["owl nest", "indeed indeed"]], "qa")
    best, other = fieldmark.load(trained).search(["owl nest"], bank, encoder=str(encoder))
    assert (best["answer"], best["pair_score"] > other["pair_score"]) == ("indeed indeed", True)


def test_a_corrected_copy_of_pairs_spells_labels_as_the_file_does(cli):
    rows = [[question, answer, "yes" if label else "no"] for question, answer, label in qa_rows(4)]
    wrong = next(row for row in rows if row[2] == "no")
    write_csv(Path("sheet.csv"), [[*wrong[:2], 1]], ("question", "answer", "corrected_label"))
    cli("audit", write_csv(Path("own.csv"), rows), "--apply", "sheet.csv", "--out", "copy.csv")
    wrong[2] = "yes"
    assert Path("copy.csv").read_bytes() == write_csv(Path("expected.csv"), rows).read_bytes()


def test_a_small_bank_is_reranked_whole():
    bank = Bank([pairs.Pair(row, *texts) for row, texts in enumerate(FAQ[:5] * 2, 1)])
    assert len(bank.shortlist("nothing in common", 30)) == 5


def test_limits(cli, trained, monkeypatch):
    long = write_csv(Path("long.csv"), [["q", "a" * (pairs.MAX_CHARACTERS + 1), 1]])
    assert "row 1: a text has more than 1,000,000" in cli("rank", trained, long, fails=True).err
    monkeypatch.setattr(pairs, "MAX_CANDIDATES", 4)
    assert "more than 4 candidates" in cli("audit", write_csv(Path("many.csv"), qa_rows()), fails=True).err
