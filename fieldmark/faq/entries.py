"""A question with its answer or label, and how to find such entries in a table."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from typing_extensions import TypedDict

from fieldmark.evidence.rows import Row
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.tables.read import IN_MEMORY, FileTable, TableSource, read_table
from fieldmark.io.tables.roles import Roles, likely_label, parse_label, plain_name
from fieldmark.io.tables.text import content_suffix, read_text
from fieldmark.qa.pairs import USUAL_NAMES as PAIR_NAMES

log = logging.getLogger(__name__)


class EntryColumns(TypedDict, total=False):
    """The user's names for columns that go by none of the usual ones."""

    question: str | None
    answer: str | None
    label: str | None


TOPICS = ("category", "class", "topic", "tag")  # may name an answer, or a heading over several
USUAL_NAMES = {  # in order of preference, as `plain_name` spells them
    "question": (
        *("question", "questiontext", "questions", "query", "q", "text", "sentence", "utterance", "message"),
        *("example", "phrase"),
    ),
    "answer": ("answer", "answertext", "answers", "response", "reply", "a"),
    "label": ("intent", "intentname", "labeltext", "labelname", "label", "labels", *TOPICS),
}
MAX_CHARACTERS = 100_000  # in a text


@dataclass(frozen=True)
class Entry(Row):
    """Where a file has only labels or only answers, each serves as the other too."""

    TEXTS = ("question",)
    NOUN = "question"

    question: str
    label: str = ""  # empty for a question that is only asked
    answer: str = ""

    def corrected(self, by: Self) -> Self:
        return self.changed(label=by.label, answer=by.answer, taught=True)


class Passage(NamedTuple):
    """A text that can vote."""

    text: str
    label: str


def descriptions(entries: Sequence[Entry]) -> dict[str, list[str]]:
    """For each label, its name in words and its answer. They vote on behalf of the label's first entry."""
    answers: dict[str, str] = {}
    for entry in entries:
        answers.setdefault(entry.label, entry.answer)
    texts = {label: dict.fromkeys([_in_words(label), _in_words(answer)]) for label, answer in answers.items()}
    return {label: [text for text in own if re.search(r"[^\W\d_]{2}", text)] for label, own in texts.items()}


def passages(entries: Sequence[Entry]) -> list[Passage]:
    """Every question, and then the labels' `descriptions`."""
    described = [Passage(text, label) for label, texts in descriptions(entries).items() for text in texts]
    return [Passage(entry.question, entry.label) for entry in entries] + described


def _in_words(name: str) -> str:
    """`CARD_arrival` and `cardArrival` are `card arrival`. Running text stays as it is."""
    return name if " " in name else re.sub(r"(?<=[a-z])(?=[A-Z])|[_./-]+", " ", name).lower().strip()


def read_entries(
    source: TableSource, columns: Mapping[str, Any] | None = None, *, remembered: Mapping[str, Any] | None = None
) -> list[Entry]:
    """Every row of an FAQ or of a list of intents. `columns` and `remembered` are as in `Roles`."""
    table, found = read_entry_table(source, columns, remembered=remembered)
    entries = []
    for row in table.rows:
        cells = {role: row.cells[column] for role, column in found.items()}
        needs_label = "label" in found and not (table.path == IN_MEMORY and cells.get("answer"))
        for role in ("question", "label" if needs_label else "answer"):
            if not cells[role]:
                raise table.error(row, f"the {role} is empty.")
        if max(map(len, cells.values())) > MAX_CHARACTERS:
            raise table.error(row, f"a text has more than {MAX_CHARACTERS:,} characters. Shorten it.")
        other = {column: cell for column, cell in row.cells.items() if column not in found.values()}
        label = cells.get("label") or cells["answer"]
        entries.append(Entry(row.number, cells["question"], label, cells.get("answer", ""), other=other))
    return with_answers(entries, table.path)


@dataclass(frozen=True)
class NoAnswerLabels:
    """The labels that mark a row as out of scope. Case and punctuation make no difference."""

    names: tuple[str, ...]

    def __contains__(self, label: object) -> bool:
        return _is_among(str(label), self.names)


@lru_cache(maxsize=1 << 16)
def _is_among(label: str, names: tuple[str, ...]) -> bool:
    return plain_name(label) in map(plain_name, names)


def split_by_scope(entries: Sequence[Entry], no_answer_labels: Sequence[str]) -> tuple[list[Entry], list[Entry]]:
    """The entries that have an answer, and those that should get none."""
    refused = NoAnswerLabels(tuple(no_answer_labels))
    return [e for e in entries if e.label not in refused], [e for e in entries if e.label in refused]


def read_entry_table(
    source: TableSource, columns: Mapping[str, Any] | None = None, *, remembered: Mapping[str, Any] | None = None
) -> tuple[FileTable, dict[str, str]]:
    """The table, and the column of each role that it has."""
    table = read_table(source, Roles(USUAL_NAMES, columns, remembered, key="question"))
    found = dict(table.require("question"))
    if len(found) < 2:
        table.require("label", advice="An answer column will do too.")
    if column := _verdict_column(table, found):
        raise InputError(
            f"{table.path}: '{column}' seems to mark answers as right or wrong, and an FAQ has only right ones. "
            "Train qa/custom on this file, or take the wrong rows out."
        )
    if {"answer", "label"} <= found.keys() and _verdicts(table, found["label"]) == {1: len(table.rows)}:
        del found["label"]  # it only says that every answer is right
    if {"answer", "label"} <= found.keys() and "label" not in table.roles.given and _is_heading(table, found):
        log.info(f"{table.path}: '{found.pop('label')}' groups several answers, so it is not read as the label.")
    return table, found


def holds_entries(name: TableSource, columns: Any) -> bool:
    """Whether a file is an FAQ or a list of intents, and not pairs that are labelled right and wrong."""
    try:
        read_entry_table(name, columns)
    except InputError:
        return False
    return True


def with_answers(entries: Sequence[Entry], source: object) -> list[Entry]:
    """An answer need stand in only one of its label's rows. A label that has none serves as its own."""
    answered: dict[str, Entry] = {}
    for entry in entries:
        if entry.answer and (first := answered.setdefault(entry.label, entry)).answer != entry.answer:
            raise InputError(
                f"{source}, rows {first.row} and {entry.row}: the label '{entry.label[:40]}' has two answers. "
                "Make them one, or give each a label of its own."
            )
    return [replace(e, answer=answered[e.label].answer if e.label in answered else e.label) for e in entries]


def with_latest_answers(entries: Sequence[Entry], taught: Mapping[str, str]) -> list[Entry]:
    """Give all of a label's entries one answer: the `taught` one, or else that of its entries in the training file."""
    answers = {entry.label: entry.answer for entry in sorted(entries, key=lambda entry: not entry.taught)} | dict(
        taught
    )
    return [e if e.answer == answers[e.label] else e.changed(answer=answers[e.label]) for e in entries]


def resolved(entries: Sequence[Entry], answers: dict[str, str]) -> list[Entry]:
    """Where an entry has only a label or only an answer, the other is looked up in `answers`, which are by label."""
    answers = answers | {entry.label: entry.answer for entry in entries if entry.answer != entry.label}
    labels = {answer: label for label, answer in answers.items()}
    found = [entry.label if entry.label in answers else labels.get(entry.answer, entry.label) for entry in entries]
    return [replace(e, label=label, answer=answers.get(label, label)) for e, label in zip(entries, found, strict=True)]


def read_asked(
    source: TableSource, columns: Mapping[str, Any] | None = None, *, remembered: Mapping[str, Any] | None = None
) -> list[Entry]:
    """A table with a question column, or a text file with a question on each line."""
    named = Roles(USUAL_NAMES, columns).given.get("question")
    roles = Roles(USUAL_NAMES, {"question": named}, remembered, key="question")
    if isinstance(source, str | Path) and content_suffix(path := existing(source)) == ".txt":
        lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
        entries = asked(lines[1:] if roles.is_header(lines[:1]) else lines, path)
    else:
        table = read_table(source, roles)
        column = table.require("question", advice="A .txt file with a question on each line will do too.")["question"]
        others = ({name: cell for name, cell in row.cells.items() if name != column} for row in table.rows)
        questions = asked([row.cells[column] for row in table.rows], table.path)
        entries = [replace(entry, other=other) for entry, other in zip(questions, others, strict=True)]
    if not entries:
        raise InputError(f"{source} has no questions.")
    return entries


def asked(questions: Iterable[object], source: object) -> list[Entry]:
    """Questions as a caller gave them, numbered from 1."""
    entries = []
    for row, question in enumerate(questions, 1):
        if not isinstance(question, str):
            raise InputError(f"{source}, row {row}: the question is {str(question)[:40]}, which is not text.")
        if not question.strip():
            raise InputError(f"{source}, row {row}: the question is empty.")
        if len(question) > MAX_CHARACTERS:
            raise InputError(f"{source}, row {row}: the question has more than {MAX_CHARACTERS:,} characters.")
        entries.append(Entry(row, question.encode(errors="replace").decode().strip()))
    return entries


def _is_heading(table: FileTable, found: Mapping[str, str]) -> bool:
    answers = {(row.cells[found["label"]], row.cells[found["answer"]]) for row in table.rows}
    labels = [label for label, answer in answers if answer]
    has_gaps = any(answer and not label for label, answer in answers)
    return plain_name(found["label"]) in TOPICS and (has_gaps or len(set(labels)) < len(labels))


def _verdict_column(table: FileTable, found: Mapping[str, str]) -> str | None:
    """Wrong candidates must not be taken for answers. They show by their 0 and 1, or by several answers a question."""
    as_pairs = {**Roles(PAIR_NAMES).match(table.columns), **found}
    question, answer, label = (as_pairs.get(role) for role in ("question", "answer", "label"))
    if not question or not answer or answer == question:
        return None
    pairs = {(row.cells[question], row.cells[answer]) for row in table.rows}
    if len({text for text, _ in pairs}) < 0.8 * len(pairs):
        others = [name for name in table.columns if name not in (question, answer)]
        return label or likely_label([{name: row.cells[name] for name in others} for row in table.rows])
    if label and len({(row.cells[label], row.cells[answer]) for row in table.rows}) > 2:  # two intents may be 0 and 1
        verdicts = _verdicts(table, label)
        return label if verdicts[0] and verdicts[0] + verdicts[1] > 0.9 * len(table.rows) else None
    return None


def _verdicts(table: FileTable, column: str) -> Counter[int | None]:
    return Counter(parse_label(row.cells[column]) for row in table.rows)
