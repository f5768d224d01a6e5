"""A question with its answer or label, and what a list of such entries must agree on."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from fieldmark.evidence.rows import Record, Row
from fieldmark.faq.labels import NoAnswerLabels, in_words, members, plain_label
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest

MAX_CHARACTERS = 100_000  # in a text


@dataclass(frozen=True)
class Entry(Row):
    """Where a file has only labels or only answers, each serves as the other too."""

    TEXTS = ("question",)
    NOUN = "question"

    question: str
    label: str = ""  # empty for a question that is only asked
    answer: str = ""
    details: dict[str, str] | None = None  # the file's other columns that belong to its answer, such as a URL
    sibling: str = ""  # in a lesson, the `mark` of a row that had the label already

    @property
    def mark(self) -> str:
        return digest(self.identity)[:12]

    @classmethod
    def replayed(cls, taught: Sequence[Self], rows: Sequence[Self], answers: Mapping[str, str]) -> Sequence[Self]:
        """A taught row whose label is gone gets its sibling's.

        A label that is only an answer's text goes when the file rewords that answer, or when an edit of it is undone.
        """
        labels = {row.label for row in rows if not row.taught} | answers.keys()
        if all(row.label in labels or not row.sibling for row in taught):
            return taught
        latest, followed = {row.mark: row for row in rows}, []
        for row in taught:
            if row.label not in labels and (sibling := latest.get(row.sibling)):
                row = replace(row, label=sibling.label, answer=sibling.answer)
            latest[row.mark] = row
            followed.append(row)
        return followed

    def corrected(self, by: Self) -> Self:
        details = by.details or (self.details if by.label == self.label else None)
        return self.changed(label=by.label, answer=by.answer, details=details, taught=True)

    def quote(self) -> Record:
        return super().quote() | ({"labels": list(own)} if len(own := members(self.label)) > 1 else {})

    def cell(self, column: str) -> Any:
        return super().cell(column) if column in ("question", "answer", "label") else (self.details or {}).get(column)


class Passage(NamedTuple):
    """A text that can vote."""

    text: str
    label: str


def descriptions(entries: Sequence[Entry]) -> dict[str, list[str]]:
    """For each label, its name in words and its answer. They vote on behalf of the label's first entry."""
    answers: dict[str, str] = {}
    for entry in entries:
        answers.setdefault(entry.label, entry.answer)
    texts = {label: dict.fromkeys([in_words(label), in_words(answer)]) for label, answer in answers.items()}
    return {label: [text for text in own if re.search(r"[^\W\d_]{2}", text)] for label, own in texts.items()}


def passages(entries: Sequence[Entry]) -> list[Passage]:
    """Every question, and then the labels' `descriptions`."""
    described = [Passage(text, label) for label, texts in descriptions(entries).items() for text in texts]
    return [Passage(entry.question, entry.label) for entry in entries] + described


def split_by_scope(entries: Sequence[Entry], no_answer_labels: Sequence[str]) -> tuple[list[Entry], list[Entry]]:
    """The entries that have an answer, and those that should get none."""
    refused = NoAnswerLabels(tuple(no_answer_labels))
    return [e for e in entries if e.label not in refused], [e for e in entries if e.label in refused]


def with_answers(entries: Sequence[Entry], source: object) -> list[Entry]:
    """An answer need stand in only one of its label's rows. A label or an answer that is alone serves as both.

    Spellings of a label become its commonest one, unless they have different answers.
    """
    entries = [entry if entry.label else replace(entry, label=entry.answer) for entry in entries]
    answered: dict[str, Entry] = {}
    for entry in entries:
        if entry.answer and (first := answered.setdefault(entry.label, entry)).answer != entry.answer:
            raise InputError(
                f"{source}, rows {first.row} and {entry.row}: the label '{entry.label[:40]}' has two answers. "
                "Make them one, or give each a label of its own."
            )
    spellings = defaultdict(list)
    for label, _ in Counter(entry.label for entry in entries).most_common():
        spellings[plain_label(label)].append(label)
    fields = {}
    for own in spellings.values():
        answers = {label: answered[label].answer for label in own if label in answered}
        is_one = len(set(map(plain_label, answers.values()))) <= 1
        for label in own:
            answer = next(iter(answers.values()), own[0]) if is_one else answers.get(label, label)
            fields[label] = own[0] if is_one else label, answer
    return [replace(entry, label=fields[entry.label][0], answer=fields[entry.label][1]) for entry in entries]


def asked(questions: Iterable[object], source: object) -> list[Entry]:
    """Questions as a caller gave them, numbered from 1."""
    entries = []
    for row, question in enumerate(questions, 1):
        if not isinstance(question, str):
            raise InputError(f"{source}, row {row}: the question is {str(question)[:40]}, which is not text.")
        if fault := fault_of(question):
            raise InputError(f"{source}, row {row}: {fault}")
        entries.append(Entry(row, question.encode(errors="replace").decode().strip()))
    return entries


def fault_of(question: str) -> str | None:
    """Why it cannot be asked, if it cannot."""
    if len(question) > MAX_CHARACTERS:
        return f"the question has more than {MAX_CHARACTERS:,} characters."
    return None if question.strip() else "the question is empty."
