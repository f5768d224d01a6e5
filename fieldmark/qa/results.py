"""A finished model with its scores: what a run writes, and what its report is made from."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from fieldmark.encoders.pair_features import PairArrays
from fieldmark.evidence.memory import cell_usage
from fieldmark.io.files import digest, write_json, write_text
from fieldmark.qa.measures import MEASURES, average_precision, mean_over_questions, per_question
from fieldmark.qa.pairs import by_question
from fieldmark.qa.predictor import QAPredictor, Record
from fieldmark.qa.rows import Rows
from fieldmark.qa.scorers import Scorer
from fieldmark.qa.splits import pairs_digest

CONTROLS = ("zero_shot", "tuned_score", "memory_off", "shuffled_labels", "random_order")


def control_logits(scorer: Scorer, embedded: PairArrays, *, is_frozen: bool, is_tuned: bool) -> dict[str, np.ndarray]:
    """The logits of those `CONTROLS` that this model has. An encoder `is_tuned` by an earlier stage."""
    logits = {"random_order": np.zeros_like(embedded.logit)}
    if is_frozen and embedded.logit.any():  # only a reranker has a score of its own
        logits["tuned_score" if is_tuned else "zero_shot"] = embedded.logit
    return logits | scorer.controls(embedded)


@dataclass(frozen=True)
class QAResults:
    model: QAPredictor
    test: Rows
    scores: Mapping[str, float]
    flipped: Sequence[int] = ()  # positions of the training labels that were planted
    is_public: bool = False  # whether its rows may go to W&B unasked

    @classmethod
    def measure(cls, model: QAPredictor) -> "QAResults":
        """Score a vote on the dev and test rows that it carries, under the names that a Trainer logs."""
        test, is_frozen = model.splits["test"], not model.settings["encoder"]["train_layers"]
        scores = _scores("dev/", model.dev_decisions.logit, model.dev)
        scores |= _scores("test/", model.scorer.decide(test.embedded).logit, test)
        controls = control_logits(model.scorer, test.embedded, is_frozen=is_frozen, is_tuned=bool(model.encoders.tuned))
        for name, logit in controls.items():
            scores |= _scores(f"test/{name}/", logit, test)
        return cls(model, test, scores)

    @cached_property
    def predictions(self) -> list[Record]:
        return self.model.rank(self.test)

    @cached_property
    def average_precisions(self) -> dict[int, float]:
        """By the number of each test question that has a correct answer."""
        logit = self.model.scorer.decide(self.test.embedded).logit
        return per_question(average_precision, logit, self.test.labels, self.test.questions)

    def memory_metrics(self) -> dict[str, float]:
        metrics = cell_usage(torch.tensor(self.model.index.groups).bincount()) if self.model.scorer.has_memory else {}
        if ballots := self.model.dev_decisions.ballots:
            metrics["memory/rows_read"] = float(ballots.rows_read.mean())
        return metrics

    def write(self, folder: Path) -> None:
        write_text(folder / "predictions.jsonl", "".join(json.dumps(record) + "\n" for record in self.predictions))
        questions = [self.test.pairs[group[0]].question for group in by_question(self.test.pairs)]
        by_content = sorted((digest(questions[number]), value) for number, value in self.average_precisions.items())
        values = [value for _, value in by_content]
        paired = {"metric": "test/map", "data": pairs_digest(self.test.pairs), "values": values}
        write_json(folder / "per_example.json", paired)


def _scores(prefix: str, logit: np.ndarray, rows: Rows) -> dict[str, float]:
    return {
        prefix + name: mean_over_questions(measure, logit, rows.labels, rows.questions)
        for name, measure in MEASURES.items()
    }
