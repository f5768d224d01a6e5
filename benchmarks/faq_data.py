"""The data sets of the FAQ benchmarks."""

import csv
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.tables import DATA, RUNS
from fieldmark.faq.entries import Entry
from fieldmark.faq.tables import read_asked, read_entries

STACKFAQ = DATA / "stackfaq" / "faq.csv"


def intents(name: str, split: str) -> Path:
    return DATA / "intents" / f"{name}_{split}.csv"


def stackfaq() -> tuple[list[Entry], list[Entry]]:
    """The FAQ, and the queries with their entries' answers."""
    faq, queries = read_entries(STACKFAQ), read_asked(STACKFAQ.with_name("queries.csv"))
    entries = [faq[int(query.other["faq_row"]) - 1] for query in queries]
    return faq, [replace(q, label=entry.label, answer=entry.answer) for q, entry in zip(queries, entries, strict=True)]


def few_shot(entries: Sequence[Entry], shots: int, seed: int) -> list[Entry]:
    by_label = defaultdict(list)
    for entry in entries:
        by_label[entry.label].append(entry)
    rng = random.Random(seed)
    return [entry for own in by_label.values() for entry in rng.sample(own, shots)]


def written(name: str, entries: Sequence[Entry]) -> Path:
    """A file of questions and answers, where a label serves as its own answer."""
    path = RUNS / "faq-data" / f"{name}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("question", "answer"), *((entry.question, entry.answer) for entry in entries)])
    return path
