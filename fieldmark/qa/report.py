"""A finished QA model's scores, and the sections of its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.evidence.cards import CELL, MOST_ROWS, SUSPICION, Fields, RowCards, word_tags
from fieldmark.evidence.core import Evidence, Rows, cell_usage
from fieldmark.evidence.estimates import wilson_interval
from fieldmark.evidence.rows import Record
from fieldmark.io.files import digest
from fieldmark.io.results import write_per_example, write_predictions
from fieldmark.qa.measures import MEASURES, average_precision, mean_over_questions, per_question
from fieldmark.qa.pairs import Pair, by_question, question_numbers
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.scorers import Scorer
from fieldmark.qa.splits import is_new_question, pairs_digest
from fieldmark.report.sections import Bars, Cards, Cell, Section, Table
from fieldmark.report.terms import defined, percent

CONTROLS = {
    "zero_shot": "Baseline: the encoder, untrained",
    "tuned_score": "Baseline: the fine-tuned encoder's own score",
    "memory_off": "Control: the same model without its memory",
    "no_credence": "Control: the same vote, believing every training label",
    "shuffled_labels": "Control: the same vote, training labels shuffled",
    "shuffled_rejudged": "Control: labels shuffled, and their credence judged again",
    "random_order": "Control: random order",
}
LABEL = {"label": "1 means that the answer is correct, and 0 that it is wrong."}
VOTE = {"vote": "the nearest correct and the nearest wrong training rows, its voters, score an answer by their labels."}
CREDENCE = {
    "credence": "how likely the fine-tuned encoder finds a training row's label. It scales that row's weight. "
    "So the encoder sets the order of answers, and the voters show which rows it goes by."
}
VOTE_TERMS = VOTE | {
    "score": "the share of the vote that goes to rows labelled 1. Above 0.5, the answer counts as correct. "
    "An answer can rank first with less, if the others are worse.",
    "weight": "a training row's share of the vote. The rows that are most like the pair weigh most. The encoder "
    "compares how an answer fits its question more than its subject, so a voter can be about anything.",
}
HEAD_TERMS = {
    "score": "how sure the model is that the answer is correct, from 0 to 1.",
    "similarity": "how like the pair a training row is, up to 1. These rows have no part in the score.",
}
FEW_QUESTIONS = 100
CARDS = RowCards(Pair, LABEL)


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
        scores = ranking_scores("dev/", model.dev_decisions.logit, model.dev.rows, model.evidence.rows)
        scores |= ranking_scores("test/", model.decide(test.vectors).logit, test.rows, model.evidence.rows)
        kind = {"is_frozen": not (encoder and encoder["train_layers"]), "is_tuned": bool(model.settings["tuned"])}
        for name, logit in control_logits(model.scorer, model.evidence, test.vectors, **kind).items():
            scores |= ranking_scores(f"test/{name}/", logit, test.rows, model.evidence.rows)
        return cls(model, test, scores)

    @cached_property
    def predictions(self) -> list[Record]:
        return self.model.rank(self.test.rows, self.test.vectors)

    @cached_property
    def is_new(self) -> np.ndarray:
        """For each test row, whether its question is new to the model."""
        return is_new_question(self.test.rows, self.model.evidence.rows)

    @cached_property
    def average_precisions(self) -> dict[int, float]:
        """By the number of each test question that is scored."""
        logit = self.model.decide(self.test.vectors).logit
        labels = self.test.labels * self.is_new
        return per_question(average_precision, logit, labels, question_numbers(self.test.rows))

    @cached_property
    def cells(self) -> list[list[Pair]]:
        return self.model.evidence.cells()

    def count_questions(self, chosen: np.ndarray) -> int:
        """Among the test rows that the mask `chosen` marks."""
        return len(set(compress(question_numbers(self.test.rows), chosen)))

    def memory_metrics(self) -> dict[str, float]:
        metrics = cell_usage([len(rows) for rows in self.cells]) if self.cells else {}
        if tally := self.model.dev_decisions.tally:
            metrics["memory/rows_read"] = float(tally.ballots.rows_read.mean())
        return metrics

    def write(self, stage: Path) -> None:
        write_predictions(stage, self.predictions)
        questions = [self.test.rows[group[0]].question for group in by_question(self.test.rows)]
        by_content = sorted((digest(questions[number]), value) for number, value in self.average_precisions.items())
        scored = list(compress(self.test.rows, self.is_new))
        write_per_example(stage, "test/map", pairs_digest(scored), (value for _, value in by_content))


def ranking_scores(prefix: str, logit: np.ndarray, pairs: Sequence[Pair], train: Sequence[Pair]) -> dict[str, float]:
    """Over the questions that are new to `train`. With none, there are no scores."""
    labels, questions = is_new_question(pairs, train) * [pair.label for pair in pairs], question_numbers(pairs)
    measures = MEASURES if labels.any() else {}
    return {prefix + name: mean_over_questions(own, logit, labels, questions) for name, own in measures.items()}


def result_sections(results: QAResults) -> list[Section]:
    from fieldmark.qa.tracing import Tracer, can_trace  # needs torch, which an export's commands do without

    model, tracer = results.model, Tracer(results.model)
    best = [record for record in results.predictions if record["rank"] == 1]
    relation = "that weigh most in its vote" if model.votes else "that are most like it"
    headlines: list[Section] = [
        ranked_cards(f"A typical {kind} first answer, and the training rows {relation}", own, headline=bool(label))
        for label, kind in ((1, "correct"), (0, "wrong"))
        if (own := _typical(best, label))
    ]
    if 0 < len(results.flipped) <= 3:
        headlines.append(_planted(model.evidence.rows, tracer.suspicion, results.flipped))
    errors = (
        [CARDS.errors(tracer.trace(), f"{len(model.dev):,} dev rows, which were held out of training,")]
        if can_trace(model)
        else []
    )
    details = [*CARDS.taught(model.evidence), *CARDS.typical(results.cells), *errors, _predictions(best)]
    for section in (*headlines, *details):
        section.private = not results.is_public
    return [_scores(results), *headlines, *_cell_usage(results), *details]


def _typical(records: Sequence[Record], label: int) -> list[Record]:
    """Among those with this label, the one with the median score, if there is any."""
    own = sorted((record for record in records if record["label"] == label), key=lambda record: record["score"])
    return own[len(own) // 2 :][:1]


def ranked_cards(title: str, records: Sequence[Fields], **options: Any) -> Cards:
    is_vote = any("weight" in row for record in records for row in record["evidence"])

    def tags(record: Fields) -> list[str]:
        if "error" in record and not record["evidence"]:
            return [f"not ranked: {record['error']}"]
        found = [f"rank {record['rank']}", f"score {record['score']:.3f}"]
        if record["cell"] is not None:
            found.append(f"cell {record['cell']}")
        if is_vote:
            found.append(_whole_vote(record))
        return found + ["only its start was read"] * (record.get("cut") is True) + word_tags(record["answer"], record)

    terms = LABEL | (VOTE_TERMS if is_vote else HEAD_TERMS)
    terms |= CELL if any(record["cell"] is not None for record in records) else {}
    return CARDS.cards(
        title, records, tags, "evidence", ["weight" if is_vote else "similarity"], terms=terms, **options
    )


def _whole_vote(record: Fields) -> str:
    """What all the voters add up to, and the part of those that are shown."""
    correct, shown = record["score"], sum(row["weight"] for row in record["evidence"])
    return (
        f"the vote is {percent(correct)} for correct and {percent(1 - correct)} for wrong; "
        f"these rows cast {percent(round(shown, 6))} of it"
    )


def _scores(results: QAResults) -> Table:
    names = {"test/": "This model"} | {f"test/{control}/": name for control, name in CONTROLS.items()}
    if results.model.votes:
        names["test/memory_off/"] = "Control: the same vote, reading every row"
    rows: list[list[Cell]] = [
        [name, *(results.scores[prefix + metric] for metric in ("map", "mrr", "p_at_1"))]
        for prefix, name in names.items()
        if prefix + "map" in results.scores
    ]
    seen = results.count_questions(~results.is_new)
    note = "The encoder is the pretrained network that reads a question with an answer. A control takes a part away."
    if "test/shuffled_rejudged/map" in results.scores:
        note += " Judging shuffled labels' credence again shows what the encoder achieves whatever the labels."
    if seen:
        note += f" {seen:,} more questions are left out, since the model was trained on or taught a row of theirs."
    terms = (VOTE if results.model.votes else {}) | (CREDENCE if results.model.evidence.credence else {})
    return Table(
        title=f"Scores on {len(results.average_precisions):,} test questions",
        opening=_opening(results),
        note=note,
        terms=defined("map", "mrr", "p_at_1") | terms,
        columns=["", "MAP", "MRR", "P@1"],
        rows=rows,
        headline=True,
    )


def _opening(results: QAResults) -> str:
    if "test/p_at_1" not in results.scores:
        return ""
    share, count = results.scores["test/p_at_1"], len(results.average_precisions)
    low, high = wilson_interval(np.arange(count) < round(share * count))
    doubt = f" With so few questions, the true share may be from {percent(low)} to {percent(high)}."
    unanswerable = results.count_questions(results.is_new) - count
    left_out = f" Left out are the test questions with no correct answer to rank: {unanswerable:,}."
    opening = (
        f"The model ranks a correct answer first for {share * count:,.0f} of {count:,} test questions "
        f"({percent(share)}). A random order would do so for {percent(results.scores['test/random_order/p_at_1'])}."
    )
    return opening + doubt * (count < FEW_QUESTIONS) + left_out * (unanswerable > 0)


def _cell_usage(results: QAResults) -> list[Section]:
    if not results.cells:
        return []
    sizes, correct = (
        [len(rows) for rows in results.cells],
        [sum(row.label == 1 for row in rows) for rows in results.cells],
    )
    wrong = [size - count for size, count in zip(sizes, correct, strict=True)]
    note = (
        f"{sum(map(bool, sizes))} of {len(sizes)} cells are in use. The largest holds "
        f"{max(sizes) / sum(sizes):.0%} of the {sum(sizes):,} training rows."
    )
    if rows_read := results.memory_metrics().get("memory/rows_read"):
        note += f" A query reads {rows_read:,.0f} rows to find its voters."
    stacks: dict[str, list[float]] = {"labelled correct": list(correct), "labelled wrong": list(wrong)}
    rows: list[list[Cell]] = [[cell, size, correct[cell] / size if size else None] for cell, size in enumerate(sizes)]
    return [
        Bars(title="Memory", note=note, terms=CELL, x="cell", y="training rows", stacks=stacks),
        Table(title="Cell usage", columns=["cell", "training rows", "share labelled correct"], rows=rows),
    ]


def _planted(pairs: Sequence[Pair], suspicion: np.ndarray, flipped: Sequence[int]) -> Cards:
    order, found = np.argsort(-suspicion, stable=True).tolist(), []
    for i in flipped:
        pair = pairs[i]
        place = f"suspect number {order.index(i) + 1} of {len(order):,} training rows"
        tags = [f"row {pair.row}", f"label turned to {pair.label}", place, f"suspicion {suspicion[i]:.3f}"]
        found.append({"heading": pair.question, "text": pair.answer, "tags": tags, "rows": []})
    title = "A wrong label was planted. Is it found?"
    return Cards(title=title, terms=SUSPICION, columns=[], cards=found, headline=True)


def _predictions(best: Sequence[Record]) -> Table:
    def line(row: Mapping[str, Any]) -> str:
        _, question, answer, label = CARDS.quoted(row)
        weight = f", weight {row['weight']:.2f}" if "weight" in row else ""
        return f"[{label}{weight}] {question} → {answer}"

    columns = ["question", "answer", "label", "score", "cell"]
    rows: list[list[Cell]] = [
        [*(record[column] for column in columns), "\n".join(map(line, record["evidence"]))]
        for record in best[:MOST_ROWS]
    ]
    note = "Each test question's best answer. Its evidence is training rows, each after its label."
    return Table(title="Predictions", note=note, columns=[*columns, "evidence"], rows=rows)
