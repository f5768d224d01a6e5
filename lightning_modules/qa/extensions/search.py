"""Answering from a whole bank: shortlist, rerank, and say so when nothing fits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from datamodules.qa.faq import Bank
from datamodules.qa.pairs import Pair, by_question
from lightning_modules.qa.predictor import QAPredictor

QUESTIONS_AT_ONCE = 64


def no_answer_threshold(dev: Sequence[Pair], scores: Tensor) -> float:
    """The score that best tells dev questions as they are from the same questions without their right answers."""
    best: dict[int, list[float]] = {0: [], 1: []}
    for group in by_question(dev):
        for label in {dev[i].label or 0 for i in group}:
            best[label].append(max(float(scores[i]) for i in group if dev[i].label == label))
    wrong, right = (torch.tensor(sorted(best[label]), dtype=torch.float64) for label in (0, 1))
    edges = torch.cat([wrong, right, torch.tensor([0.0, 1.0])]).sort().values
    cuts = (edges[:-1] + edges[1:]) / 2
    balance = torch.searchsorted(wrong, cuts) / len(wrong) - torch.searchsorted(right, cuts) / len(right)
    return float(cuts[balance == balance.max()].quantile(0.5, interpolation="nearest"))


def search(
    model: QAPredictor, questions: Sequence[Pair], bank: Bank, shortlist: int, top: int, evidence: int, threshold: float
) -> Iterator[dict[str, Any]]:
    """Each question's `top` answers, best first. `row` is the question's, and `answer_row` the bank's."""
    for start in range(0, len(questions), QUESTIONS_AT_ONCE):
        asked = [
            (q, entry)
            for q in questions[start : start + QUESTIONS_AT_ONCE]
            for entry in bank.shortlist(q.question, shortlist)
        ]
        pairs = [replace(question, answer=entry.answer, question_id=str(question.row)) for question, entry in asked]
        records = model.rank(model.embed(pairs), evidence)
        for group in by_question(pairs):
            ranked = sorted(group, key=lambda i: records[i]["rank"])[:top]
            no_answer = records[ranked[0]]["score"] < threshold
            yield from (records[i] | {"answer_row": asked[i][1].row, "no_answer": no_answer} for i in ranked)
