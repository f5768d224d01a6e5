"""MemoryQA in a user's own script, and its heads on worked examples."""

import math
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning import Trainer

from fieldmark.datamodules import QADataModule
from fieldmark.encoders.pair_encoder import Encoded
from fieldmark.io.errors import InputError
from fieldmark.io.tensors import as_arrays
from fieldmark.lightning_modules import MemoryQA
from fieldmark.qa.head import ranking_loss
from fieldmark.qa.pairs import Pair
from fieldmark.qa.paper_head import PaperHead
from fieldmark.qa.scorers import build_scorer
from fieldmark.qa.vote_head import VoteHead
from fieldmark.runs.config.compose import compose
from tests.standins import qa_rows, write_csv

PLAIN = {"components": 0, "epsilon": 0.5, "addressing": "dot", "temperature": 1.0}


PAPER, VOTE = {"name": "paper", "votes": False}, {"name": "vote", "votes": True}


def embedded(x, logit=0.0):
    x = torch.tensor(x)
    return Encoded(x, torch.full((len(x),), logit), *torch.zeros(2, len(x), dtype=torch.bool))


@pytest.mark.parametrize("options", [{}, {"head": "paper"}, {"head": "paper", "encoder": {"train_layers": 1}}])
def test_it_trains_tests_and_reloads_under_a_plain_trainer(encoder, options):
    write_csv(Path("mine.csv"), qa_rows())
    options = options | {"encoder": {"name": str(encoder)} | options.get("encoder", {})}
    trainer, model = Trainer(max_epochs=3, accelerator="cpu"), MemoryQA(cells=4, l2=1, **options)
    trainer.fit(model, QADataModule(train="mine.csv", batch_size=8))
    (scores,) = trainer.test(model, QADataModule(train="mine.csv"))
    assert scores["test/map"] > 0.9 > scores["test/random_order/map"]
    assert scores["test/mrr"] > 0.9
    reloaded = MemoryQA.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert Trainer(accelerator="cpu").test(reloaded, QADataModule(train="mine.csv")) == [pytest.approx(scores)]


def test_restating_a_default_changes_nothing():
    assert compose("demo", ["shortcut=true", "voters=auto"])["stages"] == compose("demo")["stages"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"shortcut": False}, "Add head=paper"), ({"encoder": {"train_layers": 1}}, "needs head=paper")],
)
def test_a_setting_of_the_papers_head_is_refused_under_the_vote(options, message):
    with pytest.raises(InputError, match=message):
        MemoryQA(**options)


def test_equation_6():
    head = PaperHead(True, dim=2, cells=1, **PLAIN).requires_grad_(False)
    head.memory.cells.copy_(torch.tensor([[0.0, 4.0]]))
    for weight in head.memory.gate.parameters():
        weight.zero_()  # so g = 0.25, and s = 0.25 x + 0.75 e = (1, 3)
    head.weight.copy_(torch.tensor([1.0, -2.0]))
    head.bias.fill_(0.5)
    x = embedded([[4.0, 0.0]], logit=10)
    scorer = build_scorer({"cells": 1, **PLAIN, **PAPER}, as_arrays(head.state_dict()))
    assert scorer.decide(None, scorer.embed(x.arrays())).logit == pytest.approx([(1 + 4) - 2 * 3 + 0.5 + 0.3 * 10])
    assert scorer.controls(None, scorer.embed(x.arrays()))["memory_off"] == pytest.approx([4 + 0.5 + 0.3 * 10])


@given(st.integers(0, 99), st.sampled_from([0, 1, 5]), st.sampled_from([0, 3]), st.sampled_from(["dot", "cosine"]))
def test_the_papers_head_scores_at_inference_as_in_training(seed, cells, components, addressing):
    torch.manual_seed(seed)
    settings = PLAIN | {"dim": 6, "cells": cells, "components": components, "addressing": addressing}
    head, encoded = PaperHead(True, **settings | {"temperature": 0.5}), embedded(torch.randn(9, 6).tolist(), logit=2.0)
    for weight in head.state_dict().values():
        weight.copy_(torch.randn(weight.shape))
    scorer = build_scorer(settings | {"temperature": 0.5} | PAPER, as_arrays(head.state_dict()))
    decisions = scorer.decide(None, scorer.embed(encoded.arrays()))
    logit, write, _ = head.training_scores(head.embed(encoded), torch.arange(9))
    assert decisions.logit == pytest.approx(logit.tolist(), abs=1e-4)
    assert decisions.cell.tolist() == (write.cell.tolist() if cells else [0] * 9)


def test_the_listwise_loss_is_a_softmax_within_each_question():
    logit, label = torch.tensor([math.log(3), 0, 0, 5]), torch.tensor([1.0, 0, 0, 0])
    question = torch.tensor([7, 7, 2, 2])  # the second has no correct answer, and adds nothing
    assert float(ranking_loss(logit, label, question, 1, pointwise=0)) == pytest.approx(-math.log(0.75) / 2)


def test_training_takes_the_same_vote_without_the_rows_own_question():
    torch.manual_seed(0)
    settings = {"voters": 6, "probes": 1, "power": 3, "separation": 0.5, "dim": 4, "cells": 0, **PLAIN}
    head = VoteHead(**settings)
    head.first_direction.normal_()
    x, labels, questions = torch.randn(40, 4), (torch.arange(40) % 3 == 0).float(), torch.arange(40) // 4
    own = embedded(x[:4].tolist())
    head.set_references(x, labels, questions)
    scorer = build_scorer(settings | VOTE, as_arrays(head.state_dict()))
    others = [Pair(row, "q", "a", int(label)) for row, label in enumerate(labels[4:])]
    evidence = scorer.evidence(others, scorer.embed(embedded(x[4:].tolist()).arrays()), None)
    served = scorer.decide(evidence, scorer.embed(own.arrays())).logit
    assert head.training_scores(own, questions[:4]).logit.tolist() == pytest.approx(served, abs=1e-3)


@pytest.mark.slow
def test_a_question_with_a_row_in_train_is_not_scored(cli, tiny, metrics):
    rows = qa_rows(noise=0.1)
    repeated = [[question.upper(), answer, 1 - label] for question, answer, label in rows if question == rows[0][0]]
    files = {"clean": qa_rows(4, 1), "mixed": qa_rows(4, 1) + repeated, "seen": rows}
    files = {name: write_csv(Path(f"{name}.csv"), own) for name, own in files.items()}
    dev = f"data.dev={files['clean']}"
    assert "1 of 5 test questions" in cli("run", *tiny, dev, f"data.test={files['mixed']}", "--out", "run").err
    for name in ("clean", "mixed"):
        (tested,) = cli("test", "run", f"data.test={files[name]}", "--json").records
        assert tested["test/random_order/map"] == pytest.approx(metrics("run")["test/random_order/map"])
    assert "can measure nothing" in cli("test", "run", f"data.test={files['seen']}", fails=True).err
    assert "cut from train" in cli("run", *tiny, dev, f"data.test={files['seen']}").err
