"""A question with its answer or label, and how to find such entries in a table."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from fieldmark.io.errors import InputError, suggest
from fieldmark.io.files import existing
from fieldmark.io.tables.labels import likely_label, parse_label
from fieldmark.io.tables.read import FileTable, read_cells
from fieldmark.io.tables.roles import plain_name
from fieldmark.io.tables.text import content_suffix, read_text
from fieldmark.qa.pairs import USUAL_NAMES as PAIR_NAMES
from fieldmark.qa.pairs import Wanted, match_columns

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
class Entry:
    """Where a file has only labels or only answers, each serves as the other too."""

    row: int  # among its file's data rows, from 1
    question: str
    label: str = ""  # empty for a question that is only asked
    answer: str = ""
    taught: bool = False  # added or corrected after training
    other: dict[str, str] = field(default_factory=dict)  # the file's other columns

    @property
    def key(self) -> str:
        """The same for questions that differ in case and spacing alone."""
        return " ".join(self.question.casefold().split())

    def quote(self) -> dict[str, Any]:
        """The fields that every result shows of a row."""
        fields = {"row": self.row, "question": self.question, "label": self.label}
        return fields | {"taught": True} if self.taught else fields


class Passage(NamedTuple):
    """A text that can vote."""

    text: str
    owner: int  # its entry's position


def passages(entries: Sequence[Entry]) -> list[Passage]:
    """Every question, then each label's name and its answer, which count for the label's first entry."""
    found = [Passage(entry.question, position) for position, entry in enumerate(entries)]
    first: dict[str, int] = {}
    for position, entry in enumerate(entries):
        first.setdefault(entry.label, position)
    for label, position in first.items():
        texts = dict.fromkeys([_in_words(label), _in_words(entries[position].answer)])
        found += [Passage(text, position) for text in texts if re.search(r"[^\W\d_]{2}", text)]
    return found


def _in_words(name: str) -> str:
    """`CARD_arrival` and `cardArrival` are `card arrival`. Running text stays as it is."""
    return name if " " in name else re.sub(r"(?<=[a-z])(?=[A-Z])|[_./-]+", " ", name).lower().strip()


def read_entries(
    name: str | Path, columns: EntryColumns | None = None, *, also: EntryColumns | None = None
) -> list[Entry]:
    """Every row of an FAQ or of a list of intents. The names in `also` are only tried, ahead of the usual ones."""
    table, found = read_entry_table(name, columns, also=also)
    entries = []
    for row in table.rows:
        cells = {role: row.cells[column] for role, column in found.items()}
        for role in ("question", "label" if "label" in found else "answer"):
            if not cells[role]:
                raise table.error(row, f"the {role} is empty.")
        if max(map(len, cells.values())) > MAX_CHARACTERS:
            raise table.error(row, f"a text has more than {MAX_CHARACTERS:,} characters. Shorten it.")
        other = {column: cell for column, cell in row.cells.items() if column not in found.values()}
        label = cells.get("label") or cells["answer"]
        entries.append(Entry(row.number, cells["question"], label, cells.get("answer", ""), other=other))
    return with_answers(entries, table.path)


def split_by_scope(entries: Sequence[Entry], no_answer_labels: Sequence[str]) -> tuple[list[Entry], list[Entry]]:
    """The entries that have an answer, and those that should get none."""
    marks = {plain_name(label) for label in no_answer_labels}
    refused = {label for label in {entry.label for entry in entries} if plain_name(label) in marks}
    return [e for e in entries if e.label not in refused], [e for e in entries if e.label in refused]


def read_entry_table(
    name: str | Path, columns: EntryColumns | None = None, *, also: EntryColumns | None = None
) -> tuple[FileTable, dict[str, str]]:
    """The table, and the column of each role that it has."""
    named = _named(columns)
    wanted = _wanted(named, also)
    table = read_cells(name, is_header=lambda cells: len(match_columns(cells, wanted)) >= 2 or _is_named(cells, wanted))
    found = match_columns(table.columns, wanted) if table.has_header else {}
    _check_named(table, found, named)
    if "question" not in found or len(found) < 2:
        role = "question" if "question" not in found else "label"
        seen = table.columns if table.has_header else table.rows[0].cells.values()
        raise InputError(
            f"{table.path} needs a question column, and an answer or a label column. It has: {' | '.join(seen)[:120]}\n"
            f"Add a header, or name the column: data.columns.{role}=NAME or --columns {role}=NAME."
        )
    if column := _verdict_column(table, found):
        raise InputError(
            f"{table.path}: '{column}' seems to mark answers as right or wrong, and an FAQ has only right ones. "
            "Train qa/custom on this file, or take the wrong rows out."
        )
    if {"answer", "label"} <= found.keys() and _verdicts(table, found["label"]) == {1: len(table.rows)}:
        del found["label"]  # it only says that every answer is right
    if {"answer", "label"} <= found.keys() and "label" not in named and _is_heading(table, found):
        log.info(f"{table.path}: '{found.pop('label')}' groups several answers, so it is not read as the label.")
    return table, found


def holds_entries(name: str | Path, columns: Any) -> bool:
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


def resolved(entries: Sequence[Entry], answers: dict[str, str]) -> list[Entry]:
    """Where an entry has only a label or only an answer, the other is looked up in `answers`, which are by label."""
    answers = answers | {entry.label: entry.answer for entry in entries if entry.answer != entry.label}
    labels = {answer: label for label, answer in answers.items()}
    found = [entry.label if entry.label in answers else labels.get(entry.answer, entry.label) for entry in entries]
    return [replace(e, label=label, answer=answers.get(label, label)) for e, label in zip(entries, found, strict=True)]


def read_asked(
    name: str | Path, columns: EntryColumns | None = None, *, also: EntryColumns | None = None
) -> list[Entry]:
    """A table with a question column, or a text file with a question on each line."""
    path = existing(name)
    named = {role: column for role, column in _named(columns).items() if role == "question"}
    wanted = {"question": _wanted(named, also)["question"]}
    if content_suffix(path) == ".txt":
        lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
        return asked(lines[1:] if lines and _is_named(lines[:1], wanted) else lines, path)
    table = read_cells(path, is_header=lambda cells: _is_named(cells, wanted))
    found = match_columns(table.columns, wanted)
    _check_named(table, found, named)
    if not found:
        raise InputError(f"{path} has no question column. Name it with --columns question=NAME, or give a .txt file.")
    entries = asked([row.cells[found["question"]] for row in table.rows], path)
    others = ({name: cell for name, cell in row.cells.items() if name != found["question"]} for row in table.rows)
    return [replace(entry, other=other) for entry, other in zip(entries, others, strict=True)]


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


def _named(columns: EntryColumns | None) -> dict[str, str]:
    named = {role: str(column) for role, column in (columns or {}).items() if column}
    if unknown := sorted(named.keys() - USUAL_NAMES.keys()):
        raise InputError(f"'{unknown[0]}' is not a kind of column in an FAQ. {suggest(unknown[0], USUAL_NAMES)}")
    return named


def _wanted(named: Mapping[str, str], also: EntryColumns | None) -> Wanted:
    tried = _named(also)
    taken = set(map(plain_name, named.values()))
    wanted = {}
    for role, usual in USUAL_NAMES.items():
        names = [plain_name(tried[role]), *usual] if role in tried else usual
        wanted[role] = [plain_name(named[role])] if role in named else [name for name in names if name not in taken]
    return wanted


def _is_named(cells: Sequence[str], wanted: Wanted) -> bool:
    return any(plain_name(cell) in wanted["question"] for cell in cells)


def _check_named(table: FileTable, found: Mapping[str, str], named: Mapping[str, str]) -> None:
    for role, column in named.items():
        if role not in found:
            seen = table.columns if table.has_header else table.rows[0].cells.values()
            raise InputError(f"{table.path} has no column '{column}'. {suggest(column, seen)}")


def _is_heading(table: FileTable, found: Mapping[str, str]) -> bool:
    answers = {(row.cells[found["label"]], row.cells[found["answer"]]) for row in table.rows}
    labels = [label for label, answer in answers if answer]
    has_gaps = any(answer and not label for label, answer in answers)
    return plain_name(found["label"]) in TOPICS and (has_gaps or len(set(labels)) < len(labels))


def _verdict_column(table: FileTable, found: Mapping[str, str]) -> str | None:
    """Wrong candidates must not be taken for answers. They show by their 0 and 1, or by several answers a question."""
    as_pairs = {**match_columns(table.columns, PAIR_NAMES), **found}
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
