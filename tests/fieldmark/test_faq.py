from pathlib import Path

import pytest
import torch

from datamodules.io.errors import InputError
from datamodules.qa import pairs
from datamodules.qa.datamodule import QADataModule
from datamodules.qa.faq import Bank
from lightning_modules.qa.extensions.search import no_answer_threshold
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


def test_train_on_an_faq_and_search_it(cli, tiny, faq):
    assert "mined" in cli("run", *tiny, f"data.train={faq}", "--out", "run").err
    Path("asked.txt").write_text("Does the owl nest, or not?\n\nswan wing\n")
    records = cli("rank", "run", "asked.txt", "--answers", faq, "--shortlist", 1, "--top", 1, "--json").records
    assert [(r["row"], r["answer"]) for r in records] == [(1, "The owl has a nest."), (2, "The swan has a wing.")]
    assert FAQ[records[1]["answer_row"] - 1][1] == records[1]["answer"]
    evidence = cli("rank", "run", "asked.txt", "--answers", faq, "--evidence", 9, "--json").records[0]["evidence"]
    assert {(row["label"], row.get("mined", False)) for row in evidence} <= {(0, True), (1, False)}
    assert (
        cli("rank", "run", "asked.txt", "--answers", faq, "--threshold", 1, "--shortlist", 3).out.count("No answer")
        == 2
    )


def test_the_threshold_parts_right_answers_from_the_best_wrong_ones():
    scored = [("a", 1, 0.9), ("a", 0, 0.5), ("a", 0, 0.1), ("b", 1, 0.7), ("b", 0, 0.2), ("c", 0, 0.6)]
    rows = [pairs.Pair(row, question, str(row), label) for row, (question, label, _) in enumerate(scored)]
    assert no_answer_threshold(rows, torch.tensor([score for *_, score in scored])) == pytest.approx(0.65)


def test_a_small_bank_is_reranked_whole():
    bank = Bank([pairs.Pair(row, *texts) for row, texts in enumerate(FAQ[:5] * 2, 1)])
    assert len(bank.shortlist("nothing in common", 30)) == 5


def test_limits(cli, trained, monkeypatch):
    long = write_csv(Path("long.csv"), [["q", "a" * (pairs.MAX_CHARACTERS + 1), 1]])
    assert "row 1: a text has more than 1,000,000" in cli("rank", trained, long, fails=True).err
    monkeypatch.setattr(pairs, "MAX_CANDIDATES", 4)
    assert "more than 4 candidates" in cli("audit", write_csv(Path("many.csv"), qa_rows()), fails=True).err
