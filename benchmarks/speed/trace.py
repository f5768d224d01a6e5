"""`trace` beside Captum's TracIn on the paper's head, with 10% of the training labels flipped.

TracIn gets the final weights as its one checkpoint, which is its cheapest case.
"""

from functools import partial
from statistics import mean

import torch
from captum.influence import TracInCP, TracInCPFast
from torch import nn
from torch.utils.data import TensorDataset

import fieldmark
from benchmarks.speed.race import race, summary
from benchmarks.speed.rank import split_of
from benchmarks.tables import measured, print_table
from fieldmark.qa.influence import Influence
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.tracing import Tracer

TOP = 3


def ours(model: QAPredictor) -> list[list[int]]:
    return [[cause["row"] for cause in record["causes"]] for record in Tracer(model).trace("influence", TOP)]


def tracin(model: QAPredictor, fast: bool) -> list[list[int]]:
    """Each error's opponents: the rows whose training steps raise its loss most."""
    influence, errors = Influence(model), Tracer(model).errors
    head = nn.Sequential(nn.Linear(len(influence.weights), 1, bias=False))
    head[0].weight.data = influence.weights[None].clone()
    train = TensorDataset(influence.design, influence.labels[:, None])
    given = {"checkpoints": ["final"], "checkpoints_load_func": lambda *_: 1.0}
    if fast:
        loss = nn.BCEWithLogitsLoss(reduction="sum")
        tracer = TracInCPFast(head, head[0], train, **given, loss_fn=loss, batch_size=len(train))
    else:
        tracer = TracInCP(head, train, **given, loss_fn=nn.BCEWithLogitsLoss(reduction="none"))
    asked = influence.inputs(model.dev.vectors)[errors], torch.tensor(model.dev.labels[errors, None]).float()
    opponents, _ = tracer.influence(asked, k=TOP, proponents=False)
    return [[model.evidence.rows[at].row for at in own] for own in opponents.tolist()]


def main() -> None:
    runs = measured("qa/tracing", "head=paper", name="paper")[0].runs
    models = [fieldmark.load(run.path).predictor for run in runs]
    true = {pair.row: pair.label for pair in split_of(runs[0], "train")}
    flips = [{pair.row for pair in model.evidence.rows if pair.label != true[pair.row]} for model in models]
    contenders = {
        "`trace`": ours,
        "TracInCP, defaults": partial(tracin, fast=False),
        "TracInCPFast, in one batch": partial(tracin, fast=True),
    }
    torch.linalg.inv(torch.eye(2))  # loads the library, which is no one's work
    laps = race(contenders, models)

    def top(k: int, results: list[list[list[int]]]) -> str:
        shares = (mean(bool(own & set(rows[:k])) for rows in named) for own, named in zip(flips, results, strict=True))
        return f"{mean(shares):.2f}"

    rows = (
        [name, summary(own.seconds), own.over(laps["`trace`"], ".1f"), top(1, own.results), top(TOP, own.results)]
        for name, own in laps.items()
    )
    print_table("`trace` on WikiQA", ["", "Seconds", "Times as long", "top-1", f"top-{TOP}"], rows)
