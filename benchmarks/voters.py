"""MAP against the number of voters, by cross-validation over train and dev. No test question is read.

The plot goes to runs/bench/voters.png.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import fieldmark
from benchmarks.tables import RUNS, measured, print_table
from fieldmark.io.files import digest, write_json
from fieldmark.qa.measures import average_precision, per_question
from fieldmark.qa.pairs import question_numbers, read_pairs
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.scorers import log_odds
from fieldmark.qa.splits import keep_questions, thin_out
from fieldmark.report.page import SideBySide, draw
from fieldmark.report.sections import Series
from fieldmark.runs.config.compose import compose

NAMES = {"qa/wikiqa": "WikiQA", "qa/trecqa": "TrecQA"}
VOTERS = (2, 4, 8, 16, 32, 64)
CANDIDATES = {"qa/wikiqa": 32, "qa/trecqa": 10}  # of a held-out question; WikiQA has no more


def fold_models(experiment: str) -> Iterator[QAPredictor]:
    """Each is trained on half of the questions, and has the other half as its test rows."""
    data = compose(experiment)["data"]
    pairs = keep_questions([pair for split in ("train", "dev") for pair in read_pairs(data[split])], "mixed")
    halves = [[pair for pair in pairs if int(digest(pair.question), 16) % 2 == half] for half in (0, 1)]
    for fold in (0, 1):
        files = []
        for split, rows in (("train", halves[1 - fold]), ("test", thin_out(halves[fold], CANDIDATES[experiment]))):
            path = RUNS / "folds" / f"{NAMES[experiment]}-{fold}-{split}.json"
            write_json(path, [{"question": own.question, "answer": own.answer, "label": own.label} for own in rows])
            files.append(f"data.{split}={path}")
        (group,) = measured(experiment, *files, "data.dev=null", "data.hold_out=0.02", seeds=[0], name=f"fold {fold}")
        yield fieldmark.load(group.runs[0].path).predictor


def precisions(model: QAPredictor, logit: np.ndarray) -> list[float]:
    test = model.held_out["test"]
    return list(per_question(average_precision, logit, test.labels, question_numbers(test.rows)).values())


def with_voters(models: list[QAPredictor], voters: int, *, with_credence: bool = True) -> tuple[float, float]:
    """MAP, and the three heaviest voters' share of the vote."""
    found, shares = [], []
    for model in models:
        vote = model.evidence.voters.vote
        vote = vote if with_credence else vote.with_credence(None)
        keys = model.evidence.metric(model.held_out["test"].vectors)
        tally = model.evidence.vote(keys, vote.under(replace(vote.rule, voters=voters)))
        found += precisions(model, log_odds(tally))
        shares += tally.ballots.weights[:, :3].sum(axis=1).tolist()
    return float(np.mean(found)), float(np.mean(shares))


def main() -> None:
    rows, panels, shares = [], [], {}
    for experiment, name in NAMES.items():
        models = list(fold_models(experiment))
        own = [value for model in models for value in precisions(model, model.held_out["test"].vectors[:, -1])]
        maps, heaviest = zip(*(with_voters(models, voters) for voters in VOTERS), strict=True)
        rows.append([f"{name}, MAP of {len(own):,} questions", *(f"{value:.3f}" for value in (*maps, np.mean(own)))])
        alike = [with_voters(models, voters, with_credence=False)[0] for voters in VOTERS]
        rows.append(["… believing every label", *(f"{value:.3f}" for value in alike), ""])
        rows.append(["… the three heaviest voters' share", *(f"{share:.2f}" for share in heaviest), ""])
        shares[name] = heaviest
        lines = {
            "the vote": [[str(voters), value] for voters, value in zip(VOTERS, maps, strict=True)],
            "believing every label": [[str(voters), value] for voters, value in zip(VOTERS, alike, strict=True)],
            "the encoder's own score": [[str(voters), float(np.mean(own))] for voters in VOTERS],
        }
        panels.append(Series(title=name, x="voters", y=f"MAP on {name}", lines=lines))
    print_table("Voters", ["", *map(str, VOTERS), "Own score"], rows)
    points = [[str(voters), share] for voters, share in zip(VOTERS, shares["WikiQA"], strict=True)]
    panels.append(Series(title="", x="voters", y="top three's share, on WikiQA", lines={"the vote": points}))
    plot = SideBySide(title="Accuracy against the number of voters, in cross-validation", panels=panels)
    (RUNS / "voters.png").write_bytes(draw(plot, "png", wide=True))
