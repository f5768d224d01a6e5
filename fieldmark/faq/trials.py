"""Which of an FAQ's rows are held out, in each fold of its cross-validation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fieldmark.faq.entries import Entry
from fieldmark.io.files import digest

ENOUGH_HELD_OUT = 2000  # rows; a large file gets only as many of its folds as hold so many
MIN_ANSWERS = 5  # for some to be left out; with fewer, what remains is a model of another kind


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


def split(entries: Sequence[Entry], trial: Trial) -> tuple[list[Entry], list[Entry]]:
    """The rows that vote in a trial, and those that are asked."""
    kept = [entry for position, entry in enumerate(entries) if position not in trial.held_out]
    return kept, [entries[position] for position in sorted(trial.held_out)]
