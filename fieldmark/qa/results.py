"""A finished model with its scores: what a run writes, and what its report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fieldmark.evidence.core import Evidence, Rows, cell_usage
from fieldmark.evidence.rows import Record
from fieldmark.io.files import digest
from fieldmark.io.results import write_per_example, write_predictions
from fieldmark.qa.measures import MEASURES, average_precision, mean_over_questions, per_question
from fieldmark.qa.pairs import Pair, by_question, question_numbers
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.scorers import Scorer
from fieldmark.qa.splits import pairs_digest

CONTROLS = ("zero_shot", "tuned_score", "memory_off", "shuffled_labels", "random_order")


def control_logits(
    scorer: Scorer, evidence: Evidence[Pair] | None, vectors: np.ndarray, *, is_frozen: bool, is_tuned: bool
) -> dict[str, np.ndarray]:
    """The logits of those `CONTROLS` that this model has. An encoder `is_tuned` by an earlier stage."""
    own_logit = vectors[:, -1].copy()
    logits = {"random_order": np.zeros_like(own_logit)}
    if is_frozen and own_logit.any():  # only a reranker has a score of its own
        logits["tuned_score" if is_tuned else "zero_shot"] = own_logit
    return logits | scorer.controls(evidence, vectors)


@dataclass(frozen=True)
class QAResults:
    model: QAPredictor
    test: Rows[Pair]
    scores: Mapping[str, float]
    flipped: Sequence[int] = ()  # positions of the training labels that were planted
    is_public: bool = False  # whether its rows may go to W&B unasked

    @classmethod
    def measure(cls, model: QAPredictor) -> "QAResults":
        """Score a vote on the dev and test rows that it carries, under the names that a Trainer logs."""
        test, encoder = model.held_out["test"], model.settings["encoder"]
        scores = ranking_scores("dev/", model.dev_decisions.logit, model.dev)
        scores |= ranking_scores("test/", model.decide(test.vectors).logit, test)
        kind = {"is_frozen": not (encoder and encoder["train_layers"]), "is_tuned": bool(model.settings["tuned"])}
        for name, logit in control_logits(model.scorer, model.evidence, test.vectors, **kind).items():
            scores |= ranking_scores(f"test/{name}/", logit, test)
        return cls(model, test, scores)

    @cached_property
    def predictions(self) -> list[Record]:
        return self.model.rank(self.test.rows, self.test.vectors)

    @cached_property
    def average_precisions(self) -> dict[int, float]:
        """By the number of each test question that has a correct answer."""
        logit = self.model.decide(self.test.vectors).logit
        return per_question(average_precision, logit, self.test.labels, question_numbers(self.test.rows))

    @cached_property
    def cells(self) -> list[list[Pair]]:
        return self.model.evidence.cells()

    def memory_metrics(self) -> dict[str, float]:
        metrics = cell_usage([len(rows) for rows in self.cells]) if self.cells else {}
        if tally := self.model.dev_decisions.tally:
            metrics["memory/rows_read"] = float(tally.ballots.rows_read.mean())
        return metrics

    def write(self, stage: Path) -> None:
        write_predictions(stage, self.predictions)
        questions = [self.test.rows[group[0]].question for group in by_question(self.test.rows)]
        by_content = sorted((digest(questions[number]), value) for number, value in self.average_precisions.items())
        write_per_example(stage, "test/map", pairs_digest(self.test.rows), (value for _, value in by_content))


def ranking_scores(prefix: str, logit: np.ndarray, split: Rows[Pair]) -> dict[str, float]:
    questions = question_numbers(split.rows)
    return {prefix + name: mean_over_questions(own, logit, split.labels, questions) for name, own in MEASURES.items()}
