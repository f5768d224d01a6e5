"""Measuring an FAQ model: cross-validation on its own rows, a test file, and the baselines beside both."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fieldmark.evidence.core import Evidence, Tally, cell_usage
from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.predictor import Encodings
from fieldmark.evidence.rows import Record, rows_digest, seen_in
from fieldmark.evidence.vote import Vote
from fieldmark.faq.calibration import SIGNALS, Calibration, signals
from fieldmark.faq.entries import Entry
from fieldmark.faq.predictor import CrossValidation, FAQPredictor, KeysOf, faq_evidence
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest

log = logging.getLogger(__name__)

ENOUGH_HELD_OUT = 2000  # rows; a large file gets only as many of its folds as hold so many
MIN_ANSWERS = 5  # for some to be left out; with fewer, what remains is a model of another kind
CALIBRATION_BINS = 15
BLOCK = 512  # queries compared with every row at once


class Trial(NamedTuple):
    """Rows that are put to a model which was trained without them."""

    held_out: frozenset[int]  # positions among the entries
    answerable: bool  # False where whole answers were left out


def plan_trials(entries: Sequence[Entry], folds: int, seed: int) -> list[Trial]:
    """Cross-validation twice over: leaving out rows, and leaving out whole answers.

    A label's questions are spread over the folds, and copies of a question stay together. A label's only question is
    never held out as answerable, so with one row an answer there are no trials.
    """
    questions = defaultdict(set)
    for entry in entries:
        questions[entry.label].add(entry.identity)
    labels = sorted(questions, key=lambda label: digest(seed, label))
    question_fold: dict[str, int] = {}
    for label in labels:
        if len(questions[label]) > 1:
            for key in sorted(questions[label], key=lambda key: digest(seed, key)):
                question_fold.setdefault(key, len(question_fold) % folds)
    if not question_fold:
        return []
    label_fold = {label: number % folds for number, label in enumerate(labels)}
    by_row = [question_fold[entry.identity] if len(questions[entry.label]) > 1 else None for entry in entries]
    by_answer = [label_fold[entry.label] if len(labels) >= MIN_ANSWERS else None for entry in entries]
    enough = math.ceil(ENOUGH_HELD_OUT * folds / len(entries))
    trials = [
        Trial(frozenset(i for i, own in enumerate(dealt) if own == fold), answerable=dealt is by_row)
        for dealt in (by_row, by_answer)
        for fold in range(min(folds, enough))
    ]
    return [trial for trial in trials if trial.held_out]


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

    @classmethod
    def of(cls, asked: list[Entry], tally: Tally) -> "Outcomes":
        leaders = tally.leaders()
        return cls(asked, leaders.label, signals(leaders), tally.ballots.rows_read)

    @classmethod
    def join(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        if not parts:
            return cls([], np.zeros(0, object), np.zeros((0, SIGNALS)), np.zeros(0))
        asked, *arrays = zip(*parts, strict=True)
        return cls([entry for part in asked for entry in part], *map(np.concatenate, arrays))

    @property
    def right(self) -> np.ndarray:
        return self.label == labels_of(self.asked)


@dataclass(frozen=True)
class Tested:
    """A test file's outcomes. A question whose label the model lacks should get no answer.

    `records` has every row. The other fields leave out those that are also in train.
    """

    outcomes: Outcomes
    answerable: np.ndarray  # (asked,)
    scores: np.ndarray  # (asked,)
    records: list[Record]
    metrics: dict[str, float]


def labels_of(entries: Sequence[Entry]) -> np.ndarray:
    return np.array([entry.label for entry in entries], object)


def split(entries: Sequence[Entry], trial: Trial) -> tuple[list[Entry], list[Entry]]:
    """The rows that vote in a trial, and those that are asked."""
    kept = [entry for position, entry in enumerate(entries) if position not in trial.held_out]
    return kept, [entries[position] for position in sorted(trial.held_out)]


def cross_validate(
    entries: Sequence[Entry],
    trials: Sequence[tuple[Trial, KeysOf]],
    addresses: np.ndarray | None,
    settings: Mapping[str, Any],
) -> tuple[Outcomes, CrossValidation]:
    """Each trial comes with the metric that was trained without its rows."""
    outcomes, ballots = [], []
    for trial, keys_of in trials:
        kept, asked = split(entries, trial)
        tally = faq_evidence(kept, keys_of, addresses, settings).vote(keys_of([entry.question for entry in asked]))
        outcomes.append(Outcomes.of(asked, tally))
        positions = np.array([i for i in range(len(entries)) if i not in trial.held_out], np.int32)
        padding = (0, 0), (0, settings["rule"]["voters"] - tally.labels.shape[1])  # where fewer rows voted than may
        voters, weights = np.pad(positions[tally.ballots.rows], padding, "edge"), np.pad(tally.ballots.weights, padding)
        ballots.append((np.array(sorted(trial.held_out), np.int32), voters, weights.astype(np.float32)))
    if not trials:
        return Outcomes.join([]), CrossValidation.none()
    return Outcomes.join(outcomes), CrossValidation(*map(np.concatenate, zip(*ballots, strict=True)))


def summary(model: FAQPredictor) -> dict[str, float]:
    """The metrics that need no question to be asked."""
    sizes = [] if model.evidence.addresses is None else [len(cell.rows) for cell in model.evidence.voters.vote.cells]
    return {"threshold": model.calibration.threshold} | (cell_usage(sizes) if sizes else {})


def dev_metrics(
    answerable: Outcomes, left_out: Outcomes, off_topic: np.ndarray, calibration: Calibration
) -> dict[str, float]:
    """`off_topic` has the signals of the built-in messages."""
    low, high = wilson_interval(answerable.right)
    known, unknown = (calibration.scores(outcomes.signals) for outcomes in (answerable, left_out))
    metrics = {"accuracy": answerable.right.mean(), "interval/low": low, "interval/high": high}
    metrics |= _no_answer_metrics(known, answerable.right, unknown, calibration.threshold)
    if len(off_topic):
        metrics["no_answer/off_topic_refused"] = (calibration.scores(off_topic) < calibration.threshold).mean()
    return {f"dev/{name}": float(value) for name, value in metrics.items()}


def test(model: FAQPredictor, given: list[Entry], encodings: Encodings, features_of: KeysOf) -> Tested:
    """`features_of` gives the encoder's features of the test questions and of the model's own."""
    records, is_new = model.answer(given, encodings, evidence=3), unseen(model.rows, given)
    if not is_new.all():
        log.warning(f"{(~is_new).sum():,} of {len(given):,} test questions are also in train, and are not scored.")
    asked, queries = list(compress(given, is_new)), encodings.vectors[is_new]
    outcomes = Outcomes.of(asked, model.evidence.vote(queries))
    outcomes.label[encodings.unreadable[is_new]] = ""
    answerable = np.array([entry.label in model.answers for entry in asked])
    scores = np.array([record["score"] for record in records])[is_new]
    right, threshold = outcomes.right, model.calibration.threshold
    metrics = {"no_answer/accuracy": np.where(scores < threshold, ~answerable, right).mean()}
    metrics |= _no_answer_metrics(scores[answerable], right[answerable], scores[~answerable], threshold)
    if answerable.any():
        in_scope = [entry for entry, has_answer in zip(asked, answerable, strict=True) if has_answer]
        low, high = wilson_interval(right[answerable])
        metrics |= {"accuracy": right[answerable].mean(), "interval/low": low, "interval/high": high}
        metrics["calibration/error"] = calibration_error(scores[answerable], right[answerable])
        for name, labels in baselines(model.entries, in_scope, features_of).items():
            metrics[f"{name}/accuracy"] = (labels == labels_of(in_scope)).mean()
        for name, vote in _controls(model.evidence).items():
            metrics[f"{name}/accuracy"] = (
                model.evidence.vote(queries[answerable], vote).leaders().label == labels_of(in_scope)
            ).mean()
    records = [record | {"true_label": entry.label} for record, entry in zip(records, given, strict=True)]
    return Tested(outcomes, answerable, scores, records, {f"test/{name}": float(x) for name, x in metrics.items()})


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


def _controls(evidence: Evidence[Entry]) -> dict[str, Vote]:
    vote = evidence.voters.vote
    shuffled = vote.relabel(np.random.default_rng(0).permutation(vote.labels))
    return {"shuffled_labels": shuffled} | (
        {} if evidence.addresses is None else {"memory_off": evidence.reading_every_row()}
    )


def _no_answer_metrics(known: np.ndarray, right: np.ndarray, unknown: np.ndarray, threshold: float) -> dict[str, float]:
    """From the scores of answerable questions, whether each was right, and the scores of unanswerable ones."""
    metrics = {}
    if len(known):
        metrics["no_answer/in_scope_right"] = (right & (known >= threshold)).mean()
    if len(unknown):
        metrics["no_answer/out_of_scope_refused"] = (unknown < threshold).mean()
    if len(known) and len(unknown):
        metrics["no_answer/auroc"] = auroc(known, unknown)
    return metrics


def auroc(positives: np.ndarray, negatives: np.ndarray) -> float:
    negatives = np.sort(negatives)
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def calibration_error(scores: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over bins of equal width."""
    bins = (scores * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, scores - right)).sum() / len(scores))


def wilson_interval(right: np.ndarray) -> tuple[float, float]:
    """Around an accuracy, at 95%."""
    count, accuracy, z = len(right), float(right.mean()), 1.96
    centre = accuracy + z**2 / (2 * count)
    reach = z * math.sqrt(accuracy * (1 - accuracy) / count + z**2 / (4 * count**2))
    return (centre - reach) / (1 + z**2 / count), (centre + reach) / (1 + z**2 / count)
