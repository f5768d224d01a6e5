"""Measuring an FAQ model: cross-validation on its own rows, a test file, and the baselines beside both."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from fieldmark.encoders.text_features import Encode
from fieldmark.evidence.core import Tally, cell_usage, query_cost
from fieldmark.evidence.estimates import wilson_interval
from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.rows import Record, rows_digest, seen_in
from fieldmark.faq.asking import Asker
from fieldmark.faq.calibration import SIGNALS, Calibration, calibrate_on_traffic, signals
from fieldmark.faq.entries import Entry
from fieldmark.faq.label_vote import LabelVotes
from fieldmark.faq.labels import members
from fieldmark.faq.measures import auroc, calibration_error, micro_f1
from fieldmark.faq.metric import Metric
from fieldmark.faq.predictor import CrossValidation, FAQPredictor, label_vote_of
from fieldmark.faq.trials import Trial, split
from fieldmark.faq.voters import READ_WHOLE, KeysOf, faq_evidence, lookup
from fieldmark.io.errors import InputError
from fieldmark.io.results import QueryCost

log = logging.getLogger(__name__)

BLOCK = 512  # queries compared with every row at once


def unseen(train: Sequence[Entry], test: Sequence[Entry]) -> np.ndarray:
    """For each test question, whether it counts in the scores. One that is also in train does not."""
    is_new = ~np.array(seen_in(train, test))
    if not is_new.any():
        raise InputError("The test questions are all in train, so they can measure nothing. Give other questions.")
    return is_new


def entries_digest(entries: Sequence[Entry]) -> str:
    return rows_digest(entries, "question", "label", "answer")


class Outcomes(NamedTuple):
    """What became of questions that the model had not seen."""

    asked: list[Entry]
    label: np.ndarray  # (asked,): the one that won
    signals: np.ndarray  # (asked, SIGNALS)
    rows_read: np.ndarray  # (asked,)
    votes: Sequence[LabelVotes] = ()  # under a vote for each label

    @classmethod
    def of(cls, asked: list[Entry], tally: Tally) -> "Outcomes":
        leaders = tally.leaders()
        return cls(asked, leaders.label, signals(leaders), tally.ballots.rows_read)

    @classmethod
    def of_each_label(cls, asked: list[Entry], votes: list[LabelVotes]) -> "Outcomes":
        best = [(own, own.shares.argmax()) for own in votes]
        labels, found = np.array([own.labels[i] for own, i in best], object), [own.signals[i] for own, i in best]
        return cls(asked, labels, np.array(found), np.array([own.tally.ballots.rows_read[0] for own in votes]), votes)

    @classmethod
    def join(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        if not parts:
            return cls([], np.zeros(0, object), np.zeros((0, SIGNALS)), np.zeros(0))
        asked, labels, found, rows_read, votes = zip(*parts, strict=True)
        arrays = np.concatenate(labels), np.concatenate(found), np.concatenate(rows_read)
        return cls(list(chain(*asked)), *arrays, list(chain(*votes)))

    @property
    def right(self) -> np.ndarray:
        return are_right(self.label, self.asked)

    @property
    def by_label(self) -> tuple[np.ndarray, np.ndarray]:
        """The signals of every label that was voted on, and whether its row has it."""
        right = [name in members(e.label) for e, own in zip(self.asked, self.votes, strict=True) for name in own.labels]
        return np.concatenate([own.signals for own in self.votes]), np.array(right)


@dataclass(frozen=True)
class Tested:
    """A test file's outcomes. A question whose label the model lacks should get no answer.

    `records` has every row. The other fields leave out those that are also in train.
    """

    outcomes: Outcomes
    answerable: np.ndarray  # (asked,)
    scores: np.ndarray  # (asked,)
    records: list[Record]
    mishandled: list[tuple[Record, bool]]  # each with whether it is answerable
    metrics: dict[str, float]


def labels_of(entries: Sequence[Entry]) -> np.ndarray:
    return np.array([entry.label for entry in entries], object)


def are_right(labels: Iterable[str | None], asked: Sequence[Entry]) -> np.ndarray:
    """Whether each first answer is among its question's labels."""
    pairs = zip(labels, asked, strict=True)
    return np.array([bool(label) and members(label or "")[0] in members(entry.label) for label, entry in pairs], bool)


def cross_validate(
    entries: Sequence[Entry],
    trials: Sequence[tuple[Trial, Metric, KeysOf]],
    addresses: np.ndarray | None,
    settings: Mapping[str, Any],
) -> tuple[Outcomes, CrossValidation]:
    """Each trial comes with the metric that was trained without its rows."""
    outcomes, ballots = [], []
    for trial, metric, keys_of in trials:
        kept, asked = split(entries, trial)
        evidence, keys = faq_evidence(kept, keys_of, addresses, settings), keys_of([entry.question for entry in asked])
        if vote := label_vote_of(evidence, metric, settings):
            outcomes.append(Outcomes.of_each_label(asked, list(map(vote, keys))))
            continue
        tally = evidence.vote(keys)
        outcomes.append(Outcomes.of(asked, tally))
        positions = np.array([i for i in range(len(entries)) if i not in trial.held_out], np.int32)
        padding = (0, 0), (0, settings["rule"]["voters"] - tally.labels.shape[1])  # where fewer rows voted than may
        voters, weights = np.pad(positions[tally.ballots.rows], padding, "edge"), np.pad(tally.ballots.weights, padding)
        ballots.append((np.array(sorted(trial.held_out), np.int32), voters, weights.astype(np.float32)))
    if not ballots:
        return Outcomes.join(outcomes), CrossValidation.none()
    return Outcomes.join(outcomes), CrossValidation(*map(np.concatenate, zip(*ballots, strict=True)))


def summary(model: FAQPredictor) -> dict[str, float]:
    """The metrics that need no question to be asked."""
    sizes = [] if model.evidence.addresses is None else [len(cell.rows) for cell in model.evidence.voters.vote.cells]
    return {"threshold": model.calibration.threshold} | (cell_usage(sizes) if sizes else {})


def cost_of_a_query(model: FAQPredictor) -> QueryCost:
    evidence, by_label = model.evidence, model.label_vote
    if by_label:
        return query_cost(lambda keys: by_label(keys[0]), evidence.vectors, reads_every_row=True)
    return query_cost(evidence.vote, evidence.vectors, reads_every_row=len(evidence.voters.owners) <= READ_WHOLE)


def dev_metrics(
    answerable: Outcomes, left_out: Outcomes, off_topic: np.ndarray, calibration: Calibration
) -> dict[str, float]:
    """`off_topic` has the scores of the built-in messages."""
    low, high = wilson_interval(answerable.right)
    known, unknown = (calibration.seen(outcomes.signals) for outcomes in (answerable, left_out))
    metrics = {"accuracy": answerable.right.mean(), "interval/low": low, "interval/high": high}
    metrics |= _no_answer_metrics(known, answerable.right, unknown, calibration.threshold)
    if answerable.votes:
        given = [
            compress(own.labels, calibration.seen(own.signals) >= calibration.threshold) for own in answerable.votes
        ]
        metrics["micro_f1"] = micro_f1(given, map(members, labels_of(answerable.asked)))
    if len(off_topic):
        metrics["no_answer/off_topic_refused"] = (off_topic < calibration.threshold).mean()
    return {f"dev/{name}": float(value) for name, value in metrics.items()}


def calibrated_on(model: FAQPredictor, messages: Sequence[Entry], encode: Encode) -> Calibration:
    """The model's calibration, fitted again to real messages with their labels."""
    readings = Asker(model, encode).readings([entry.question for entry in messages])
    found = [
        (own, entry)
        for reading, entry in zip(readings, messages, strict=True)
        for own in reading.requests[: None if model.label_vote else 1]
    ]
    scores, entries = np.array([own.score for own, _ in found]), [entry for _, entry in found]
    right = are_right([own.label for own, _ in found], entries)
    unanswerable = ~right if model.label_vote else ~_are_answerable(model, entries)
    return calibrate_on_traffic(model.calibration, scores, right, unanswerable)


def test(model: FAQPredictor, given: list[Entry], encode: Encode, *, name: str = "test") -> Tested:
    """The messages are asked as `ask` asks them. Their metrics begin with `name`; only `test` gets the controls."""
    records, is_new = Asker(model, encode, warns=True).records(given), unseen(model.rows, given)
    records = [record | {"true_label": entry.label} for record, entry in zip(records, given, strict=True)]
    if not is_new.all():
        log.warning(f"{(~is_new).sum():,} of {len(given):,} {name} questions are also in train, and are not scored.")
    asked, scored = list(compress(given, is_new)), list(compress(records, is_new))
    questions = [entry.question for entry in asked]
    if model.label_vote:
        rows_read = np.full(len(asked), len(model.evidence))
    else:
        rows_read = model.evidence.vote(model.metric.keys(encode(questions).features, questions)).ballots.rows_read
    labels = np.array([record["label"] or "" for record in scored], object)
    outcomes, answerable = Outcomes(asked, labels, np.zeros((0, SIGNALS)), rows_read), _are_answerable(model, asked)
    scores, right = np.array([record["score"] for record in scored]), outcomes.right
    threshold = model.calibration.threshold
    handled = np.where([record["no_answer"] for record in scored], ~answerable, right)
    metrics = {"no_answer/accuracy": handled.mean()}
    metrics |= _no_answer_metrics(scores[answerable], right[answerable], scores[~answerable], threshold)
    if answerable.any():
        low, high = wilson_interval(right[answerable])
        metrics |= {"interval/low": low, "interval/high": high}
        metrics["calibration/error"] = calibration_error(scores[answerable], right[answerable])
        found = {"": _labels_in(scored)}
        if name == "test":
            texts = [entry.question for entry in model.entries] + questions
            plain = baselines(model.entries, asked, lookup(texts, encode(texts).features))
            found |= {f"{own}/": (first, list(map(members, first))) for own, first in plain.items()}
            found |= {f"{own}/": _labels_in(Asker(other, encode).records(asked, 0)) for own, other in _controls(model)}
        truth = [[own for own in members(e.label) if own not in model.evidence.abstaining] for e in asked]
        for scorer, (first, every) in found.items():
            metrics[f"{scorer}accuracy"] = are_right(first, asked)[answerable].mean()
            if any(len(own) > 1 for own in truth):
                metrics[f"{scorer}micro_f1"] = micro_f1(every, truth)
    mishandled = [(scored[i], bool(answerable[i])) for i in np.flatnonzero(~handled)]
    named = {f"{name}/{key}": float(value) for key, value in metrics.items()}
    return Tested(outcomes, answerable, scores, records, mishandled, named)


def _are_answerable(model: FAQPredictor, asked: Sequence[Entry]) -> np.ndarray:
    return np.array([any(name in model.answers for name in members(entry.label)) for entry in asked])


def _labels_in(records: Sequence[Record]) -> tuple[Any, list[Sequence[str]]]:
    """Each record's first label, and all that it gives."""
    return [record["label"] for record in records], [[own["label"] for own in record["labels"]] for record in records]


def baselines(rows: Sequence[Entry], asked: Sequence[Entry], features_of: KeysOf) -> dict[str, np.ndarray]:
    """The label of the best stored question: by the encoder's own cosine, and by BM25."""
    import bm25s

    stored, questions = ([entry.question for entry in entries] for entries in (rows, asked))
    keys, queries = (unit(features_of(texts)[:, 0]) for texts in (stored, questions))
    nearest = [(queries[start : start + BLOCK] @ keys.T).argmax(axis=1) for start in range(0, len(queries), BLOCK)]
    # Every text gets the empty word, so that none is without words.
    documents, searches = (
        [[*words, ""] for words in bm25s.tokenize(texts, stopwords=None, return_ids=False, show_progress=False)]
        for texts in (stored, questions)
    )
    index = bm25s.BM25()
    index.index(documents, show_progress=False)
    best = [index.get_scores(words).argmax() for words in searches]
    return {"nearest_row": labels_of(rows)[np.concatenate(nearest)], "bm25": labels_of(rows)[best]}


def _controls(model: FAQPredictor) -> list[tuple[str, FAQPredictor]]:
    evidence = model.evidence
    others = [evidence.rows[i] for i in np.random.default_rng(0).permutation(len(evidence))]
    rows = [replace(row, label=own.label, answer=own.answer) for row, own in zip(evidence.rows, others, strict=True)]
    controls = {"shuffled_labels": replace(evidence, rows=rows, descriptions={})}
    if evidence.addresses is not None and not model.label_vote:
        controls["memory_off"] = replace(evidence, addresses=None)
    return [(name, replace(model, evidence=own)) for name, own in controls.items()]


def _no_answer_metrics(known: np.ndarray, right: np.ndarray, unknown: np.ndarray, threshold: float) -> dict[str, float]:
    """From the scores of answerable questions, whether each was right, and the scores of unanswerable ones."""
    metrics = {}
    if len(known):
        metrics["no_answer/in_scope_right"] = (right & (known >= threshold)).mean()
    if len(unknown):
        metrics["no_answer/out_of_scope_refused"] = (unknown < threshold).mean()
    if len(known) and len(unknown):
        metrics["no_answer/auroc"] = auroc(known, unknown)
    if given := (known >= threshold).sum() + (unknown >= threshold).sum():
        metrics["no_answer/precision"] = (right & (known >= threshold)).sum() / given
    return metrics
