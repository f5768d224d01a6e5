"""From a file's pairs to train, dev and test: filtering, holding out, and planting wrong labels."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from fieldmark.evidence.rows import rows_digest, seen_in
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest, seed_from
from fieldmark.qa.pairs import Pair, by_question, question_numbers

Keep = Literal["all", "answered", "mixed"]

# `pairs_digest`s of whole files. Only rows from these go to W&B unasked.
PUBLISHED = {
    "b8e35703fb5ef80dc9e00117da790149",  # TrecQA dev-clean.tsv
    "2174ffee46ab9dc37c9bfa9299e385c6",  # TrecQA test-clean.tsv
    "e52fc86f59c5482d274f9b98d791f8da",  # TrecQA train-all.tsv
    "f24789a2bd8b6ed8af713b667eb8dd96",  # WikiQA-dev.tsv
    "16238ae4b1e08b2e58b109b16ba31dc5",  # WikiQA-test.tsv
    "903d53cdd6a3a28157e6e2c1cfe4270c",  # WikiQA-train.tsv
    "45935ecbb3c70217d49501d316c8c13a",  # samples/qa.csv
}


def keep_questions(pairs: Sequence[Pair], keep: Keep) -> list[Pair]:
    """All questions, those with a correct answer (the paper's WikiQA), or those with both labels."""
    needed = {"all": set(), "answered": {1}, "mixed": {0, 1}}[keep]
    kept = (group for group in by_question(pairs) if needed <= {pairs[i].label for i in group})
    return [pairs[i] for i in sorted(i for group in kept for i in group)]


def is_new_question(pairs: Sequence[Pair], train: Sequence[Pair]) -> np.ndarray:
    """For each pair, whether no candidate of its question is in `train`. Only such questions are scored."""
    questions = np.array(question_numbers(pairs))
    return ~np.isin(questions, questions[seen_in(train, pairs)])


def thin_out(pairs: Sequence[Pair], most: int) -> list[Pair]:
    """At most `most` candidates of each question, chosen by their hashes. Wrong ones get two thirds of the places."""
    kept = []
    for group in by_question(pairs):
        group.sort(key=lambda i: pairs[i].key)
        wrong, right = ([i for i in group if pairs[i].label == label] for label in (0, 1))
        right = right[: max(1, most // 3, most - len(wrong))]
        kept += right + wrong[: most - len(right)]
    return [pairs[i] for i in sorted(kept)]


def hold_out(pairs: Sequence[Pair], names: Sequence[str], share: float) -> dict[str, list[Pair]]:
    """Cut the splits `names` from train, by question.

    The cut follows a hash of the question, so every seed and row order is tested on the same rows. Labels have a say
    only in a small file, if a split would otherwise get no question with both a correct and a wrong answer.
    """
    mixed = {pair.question for pair in keep_questions(pairs, "mixed")}
    for pool in ({pair.question for pair in pairs}, mixed):
        size = max(1, round(share * len(pool)))
        held = sorted(pool, key=digest)[: size * len(names)]
        split_of = {question: names[i // size] for i, question in enumerate(held)}
        if len({split_of.get(question, "train") for question in mixed}) > len(names):
            break
    else:
        raise InputError(
            f"{len(mixed)} questions with both a correct and a wrong answer are too few to cut "
            f"{' and '.join(names)} from. Add questions, or give data.dev and data.test."
        )
    return {
        name: [pair for pair in pairs if split_of.get(pair.question, "train") == name] for name in ("train", *names)
    }


def flip_labels(pairs: Sequence[Pair], rate: float, seed: int) -> list[Pair]:
    """The pairs, with a seeded share `rate` of their labels turned over (the paper's section 3.2)."""
    chosen = set(random.Random(seed_from(seed, "flip")).sample(range(len(pairs)), round(rate * len(pairs))))
    return [replace(pair, label=int(not pair.label)) if i in chosen else pair for i, pair in enumerate(pairs)]


def pairs_digest(pairs: Sequence[Pair]) -> str:
    return rows_digest(pairs, "question", "answer", "label")
