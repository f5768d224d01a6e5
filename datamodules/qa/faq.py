"""An FAQ: questions, each with its right answer. Searching it, and mining wrong answers from it."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from datamodules.io.errors import InputError
from datamodules.io.files import digest, existing
from datamodules.io.tables.read import plain_name, read_table
from datamodules.io.tables.text import read_text
from datamodules.qa.pairs import USUAL_NAMES, Columns, Pair, check_lengths

STEM = 5  # letters: `refunds` finds `refunded`
COMMON = 2000  # a word in more answers than this is not looked up, which keeps a search's cost bounded


class Bank:
    """The different answers of an FAQ, searched by BM25 over each answer and the questions that it answers."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        entries: dict[str, list[Pair]] = defaultdict(list)
        for pair in pairs:
            entries[pair.answer].append(pair)
        answers = sorted(entries, key=digest)  # so that ties do not follow the file's order
        self.entries = [entries[answer][0] for answer in answers]
        counts = [Counter(_terms(" ".join([a, *(pair.question for pair in entries[a])]))) for a in answers]
        usual = sum(count.total() for count in counts) / len(counts) or 1
        self.postings: dict[str, dict[int, float]] = defaultdict(dict)
        for number, count in enumerate(counts):
            damping = 1.2 * (0.25 + 0.75 * count.total() / usual)
            for term, times in count.items():
                self.postings[term][number] = times / (times + damping)

    def shortlist(self, question: str, size: int, leaving_out: Collection[str] = ()) -> list[Pair]:
        """The best `size` entries. Where few share a word with the question, others fill the list."""
        wanted = min(size + len(leaving_out), len(self.entries))
        scores = dict.fromkeys(range(wanted), 0.0)
        for term in sorted(set(_terms(question))):
            if 0 < len(found := self.postings.get(term, {})) <= COMMON:
                rarity = math.log(1 + (len(self.entries) - len(found) + 0.5) / (len(found) + 0.5))
                for number, weight in found.items():
                    scores[number] = scores.get(number, 0) + rarity * weight
        best = heapq.nsmallest(wanted, scores, key=lambda number: (-scores[number], number))
        return [self.entries[number] for number in best if self.entries[number].answer not in leaving_out][:size]


def with_negatives(pairs: Sequence[Pair], bank: Bank, count: int) -> list[Pair]:
    """The pairs, and for each question the `count` wrong answers that a search would most likely offer."""
    right: dict[str, set[str]] = defaultdict(set)
    for pair in pairs:
        right[pair.question].add(pair.answer)
    askers = {pair.question: pair for pair in reversed(pairs)}
    return [*pairs] + [
        replace(askers[question], answer=wrong.answer, label=0, other={}, mined=True)
        for question, answers in right.items()
        for wrong in bank.shortlist(question, count, answers)
    ]


def read_questions(name: str | Path, columns: Columns | None = None) -> list[Pair]:
    """A table with a question column, or a text file with a question on each line. The answers are left empty."""
    named = (columns or {}).get("question")
    wanted = [*([plain_name(named)] if named else []), *USUAL_NAMES["question"]]
    if (path := existing(name)).suffix.lower() == ".txt":
        rows = [{"question": line.strip()} for line in read_text(path).split("\n") if line.strip()]
        rows = rows[1:] if rows and plain_name(rows[0]["question"]) in wanted else rows
    else:
        rows = [row.cells for row in read_table(path, lambda cells: any(plain_name(c) in wanted for c in cells)).rows]
    found = [column for usual in wanted for column in (rows[0] if rows else ()) if plain_name(column) == usual]
    if not found:
        raise InputError(
            f"{path} has no questions. Give it a question column, or name a .txt file with one on each line."
        )
    if empty := [number for number, cells in enumerate(rows, 1) if not cells[found[0]]]:
        raise InputError(f"{path}, row {empty[0]}: the question is empty.")
    pairs = [
        Pair(number, cells[found[0]], "", other={key: cell for key, cell in cells.items() if key != found[0]})
        for number, cells in enumerate(rows, 1)
    ]
    check_lengths(pairs, path)
    return pairs


def _terms(text: str) -> list[str]:
    return [word[:STEM] for word in re.findall(r"\w+", text.casefold())]
