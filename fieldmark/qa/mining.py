"""An FAQ: questions, each with its right answer. Mining wrong answers from it, and reading questions to ask."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from fieldmark.io.errors import InputError
from fieldmark.io.files import digest, existing
from fieldmark.io.tables.read import read_cells
from fieldmark.io.tables.roles import plain_name
from fieldmark.io.tables.text import content_suffix, read_text
from fieldmark.qa.pairs import USUAL_NAMES, Columns, Pair, check_lengths, match_columns

STEM = 5  # letters: `refunds` finds `refunded`
COMMON = 2000  # a word in more answers than this is not looked up: it tells little, and costs most


class Bank:
    """The different answers of an FAQ, searched by BM25 over each answer and the questions that it answers."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        import bm25s

        by_answer: dict[str, list[Pair]] = defaultdict(list)
        for pair in pairs:
            by_answer[pair.answer].append(pair)
        answers = sorted(by_answer, key=digest)  # so that ties do not follow the file's order
        self.entries = [by_answer[answer][0] for answer in answers]
        documents = [_terms(" ".join([answer, *(pair.question for pair in by_answer[answer])])) for answer in answers]
        frequencies = Counter(term for document in documents for term in set(document))
        self.terms = {term for term, frequency in frequencies.items() if frequency <= COMMON}
        self.index = bm25s.BM25(k1=1.2, b=0.75, dtype="float64")
        if self.terms:
            self.index.index(documents, show_progress=False)

    def shortlist(self, question: str, size: int, leaving_out: Collection[str] = ()) -> list[Pair]:
        """The best `size` entries. Where few share a word with the question, others fill the list."""
        import numpy as np

        wanted = min(size + len(leaving_out), len(self.entries))
        terms = sorted(self.terms.intersection(_terms(question)))
        scores = self.index.get_scores(terms) if terms else np.zeros(wanted)
        is_candidate = scores > 0
        is_candidate[:wanted] = True
        candidates = np.flatnonzero(is_candidate)
        best = candidates[np.argsort(-scores[candidates], kind="stable")[:wanted]]
        entries = [self.entries[number] for number in best]
        return [entry for entry in entries if entry.answer not in leaving_out][:size]


def with_negatives(pairs: Sequence[Pair], bank: Bank, count: int) -> list[Pair]:
    """The pairs, and for each question the `count` wrong answers that a search would most likely offer."""
    right: dict[str, set[str]] = defaultdict(set)
    for pair in pairs:
        right[pair.question].add(pair.answer)
    first_rows = {pair.question: pair for pair in reversed(pairs)}
    mined = [
        replace(first_rows[question], answer=wrong.answer, label=0, other={}, mined=True)
        for question, answers in right.items()
        for wrong in bank.shortlist(question, count, answers)
    ]
    return [*pairs, *mined]


def read_questions(name: str | Path, columns: Columns | None = None) -> list[Pair]:
    """A table with a question column, or a text file with a question on each line. The answers are left empty."""
    path = existing(name)
    named = (columns or {}).get("question")
    names = [plain_name(named), *USUAL_NAMES["question"]] if named else USUAL_NAMES["question"]
    if content_suffix(path) == ".txt":
        lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
        has_header = bool(lines) and plain_name(lines[0]) in names
        rows = [{"question": line} for line in (lines[1:] if has_header else lines)]
    else:
        table = read_cells(path, is_header=lambda cells: any(plain_name(cell) in names for cell in cells))
        rows = [row.cells for row in table.rows]
    column = match_columns(list(rows[0]), {"question": names}).get("question") if rows else None
    if not column:
        raise InputError(
            f"{path} has no questions. Give it a question column, or name a .txt file with one on each line."
        )
    pairs = []
    for number, cells in enumerate(rows, 1):
        if not cells[column]:
            raise InputError(f"{path}, row {number}: the question is empty.")
        other = {key: cell for key, cell in cells.items() if key != column}
        pairs.append(Pair(number, cells[column], "", other=other))
    check_lengths(pairs, path)
    return pairs


def _terms(text: str) -> list[str]:
    return [word[:STEM] for word in re.findall(r"\w+", text.casefold())]
