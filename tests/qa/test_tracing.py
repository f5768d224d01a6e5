from pathlib import Path

import numpy as np
import pytest
import torch

import fieldmark
from fieldmark.cli.main import main
from fieldmark.qa.audit import suspicions
from fieldmark.qa.influence import Influence
from fieldmark.qa.pairs import Pair
from fieldmark.qa.tracing import METHODS, Tracer
from tests.standins import qa_rows, write_csv


@pytest.fixture(scope="module")
def model(tiny, tmp_path_factory):
    main(["run", *tiny, "head=paper", "--out", str(out := tmp_path_factory.mktemp("runs") / "paper")])
    return fieldmark.load(out).predictor


def test_influence_foretells_a_refit(model):
    influence, labels = Influence(model), torch.tensor(model.evidence.labels).float()
    influence.ridge += 30  # first order holds where one row cannot move the head far
    influence.weights = influence.refit(labels)
    del influence._inverse_hessian  # it was taken at the old weights
    dev = influence.inputs(model.dev.vectors)
    for row in (*labels.nonzero()[:2, 0], *(1 - labels).nonzero()[:2, 0]):
        turned = labels.clone()
        turned[row] = 1 - turned[row]
        real = dev @ (influence.refit(turned) - influence.weights)
        assert (influence.sensitivity(dev) @ influence.gradient_changes[row] - real).norm() < 0.25 * real.norm()


def test_the_papers_tracer_stays_in_the_errors_cell(model):
    tracer = Tracer(model)
    assert len(tracer.errors)
    for error, hits in zip(tracer.errors, tracer.causes("cell", 3), strict=True):
        assert {int(model.index.groups[row]) for row, _ in hits} == {int(model.dev_decisions.cell[error])}


def test_a_questions_other_candidates_reveal_a_missed_positive():
    """Every row looks the same. Only its question's lack of a positive marks the last group."""
    pairs = [Pair(0, str(q), str(a), int(a == 0 and q < 95)) for q in range(100) for a in range(3)]
    doubt = suspicions(pairs, np.zeros((300, 1), np.float32), np.zeros(300, np.float32))
    negatives = [i for i, pair in enumerate(pairs[:285]) if not pair.label]
    assert doubt[285:].min() > 2 * doubt[negatives].max()


@pytest.mark.parametrize("head", ["vote", "paper"])
@pytest.mark.slow
def test_no_tracer_sees_which_rows_were_flipped(cli, tiny, metrics, head):
    """A run that flips labels, and one that is merely given the flipped file, must trace alike."""
    files = [
        f"data.{name}={write_csv(Path(f'{name}.csv'), qa_rows(20, seed, 0.2))}"
        for seed, name in [(1, "dev"), (2, "test")]
    ]
    files.append(f"head={head}")
    clean = write_csv(Path("clean.csv"), qa_rows())
    cli("run", "qa/tracing", *tiny[1:], *files, f"data.train={clean}", "data.keep=all", "--out", "study")
    noisy = [[pair.question, pair.answer, pair.label] for pair in fieldmark.load("study").predictor.evidence.rows]
    assert noisy != qa_rows()
    cli("run", *tiny, *files, f"data.train={write_csv(Path('noisy.csv'), noisy)}", "--out", "blind")
    for method in METHODS:
        study, blind = (cli("trace", run, "--method", method, "--json").records for run in ("study", "blind"))
        assert study == blind != []

    flipped = {i + 1 for i, (given, true) in enumerate(zip(noisy, qa_rows(), strict=True)) if given != true}
    traced, logged = cli("trace", "study", "--json").records, metrics("study")
    top1 = sum(error["causes"][0]["row"] in flipped for error in traced) / len(traced)
    named = {cause["row"] for error in traced for cause in error["causes"]} & flipped
    assert logged["tracing/test/influence/top1"] == pytest.approx(top1)
    assert logged["tracing/test/influence/flipped_named"] == len(named)
    assert top1 > logged["tracing/test/random/top1"] + 0.3
