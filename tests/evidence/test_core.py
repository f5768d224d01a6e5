"""The evidence of any task, on random vectors."""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fieldmark.evidence.core import Evidence
from fieldmark.evidence.left_out import LeftOut
from fieldmark.evidence.rows import Row, join_files
from fieldmark.evidence.vote import Rule


@dataclass(frozen=True)
class Word(Row):
    TEXTS = ("text",)
    NOUN = "word"

    text: str
    label: str


def encode(rows):
    return np.stack([np.random.default_rng(int(row.text)).normal(size=6) for row in rows]).astype(np.float32)


def evidence_of(rows, cells):
    addresses = np.random.default_rng(999).normal(size=(cells, 6)).astype(np.float32) if cells else None
    return Evidence(rows, encode(rows), Rule(voters=4, power=3.0, probes=2), addresses)


def decisions(evidence):
    tally = evidence.vote(QUERIES)
    voters = (evidence.quote_voters(tally, query) for query in range(len(QUERIES)))
    return [[(row["text"], row["label"], round(row["weight"], 4)) for row in rows] for rows in voters]


QUERIES = np.random.default_rng(1000).normal(size=(8, 6)).astype(np.float32)
LABELS = st.dictionaries(st.integers(0, 40).map(str), st.sampled_from("abc"), min_size=2)
WORDS = LABELS.map(lambda labels: [Word(row, *item) for row, item in enumerate(labels.items(), 1)])


@given(WORDS, WORDS, st.integers(0, 5), st.booleans())
def test_teaching_rows_is_having_had_them(rows, lesson, cells, has_voted):
    evidence = evidence_of(rows, cells)
    if has_voted:  # its cells are then reused
        decisions(evidence)
    joined = list({row.text: row for row in rows + lesson}.values())
    assert decisions(evidence.teach(lesson, encode)) == decisions(evidence_of(joined, cells))
    assert decisions(evidence) == decisions(evidence_of(rows, cells))


@given(WORDS, st.integers(0, 5))
def test_forgetting_rows_is_never_having_had_them(rows, cells):
    kept = np.arange(len(rows)) % 3 != 1
    left = [row for row, stays in zip(rows, kept, strict=True) if stays]
    assert decisions(evidence_of(rows, cells).keep(kept)) == decisions(evidence_of(left, cells))


@given(WORDS, WORDS)
def test_a_taught_row_is_saved_with_what_the_file_had(rows, lesson):
    taught = evidence_of(rows, 0).teach(lesson, encode).teach([replace(lesson[0], label="d")], encode).rows
    read = [Word.from_saved(row.saved()) for row in taught]
    assert read == taught
    assert [row.original or row for row in read[: len(rows)]] == rows


def test_a_later_file_replaces_a_row_of_an_earlier_one():
    files = [("old/a.csv", [Word(1, "Owl", "a"), Word(2, "wren", "a")]), ("b.csv", [Word(1, "owl ", "b")])]
    assert [(row.file, row.row, row.label) for row in join_files(files)] == [("a.csv", 2, "a"), ("b.csv", 1, "b")]


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "c", "forget", "describe"]), st.integers(0, 400)), max_size=6))
def test_counting_only_the_rows_that_a_lesson_reaches_is_counting_all(steps):
    evidence = evidence_of([Word(row, str(row), "abc"[row % 3]) for row in range(200)], 4)
    found = LeftOut.of(evidence)
    for action, number in steps:
        word = Word(number, str(number), action)
        if action == "forget":
            evidence = evidence.keep(np.array([row.text != word.text for row in evidence.rows]))
        elif action == "describe":
            evidence = replace(evidence, descriptions={"a": encode([replace(word, text=str(number + 500))])})
        else:
            evidence = evidence.teach([word], encode)
        found = LeftOut.of(evidence, found)
        assert found.labels == LeftOut.of(evidence).labels
