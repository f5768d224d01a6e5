"""Finding an FAQ's questions, labels and answers in a table."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fieldmark.faq.columns import BODIES, LINKS, PLURAL_LABELS, TOPICS, USUAL_NAMES, MessageTable, read_messages
from fieldmark.faq.entries import MAX_CHARACTERS, Entry, with_answers
from fieldmark.faq.labels import label_in, listed_in
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.tables.limits import check_size
from fieldmark.io.tables.read import IN_MEMORY, FileTable, TableSource
from fieldmark.io.tables.roles import Roles, likely_label, parse_label, plain_name
from fieldmark.io.tables.text import content_suffix, read_text
from fieldmark.qa.pairs import USUAL_NAMES as PAIR_NAMES

log = logging.getLogger(__name__)


class AmbiguousColumns(InputError):
    """The table can be read in two ways."""


FAQ_NAMES = {"question", "questiontext", "questions", "q"}, {"answer", "answertext", "answers", "a"}

# The column of each role, and under `body` a second column of the question.
# One that has a usual name and was set aside is under `not_label` or `not_answer`.
Layout = dict[str, str]


class Earlier(NamedTuple):
    """What a model was trained on. A later table is read as that was."""

    layout: Layout | None  # None if the model did not record it
    entries: Sequence[Entry]


class EntryTable(NamedTuple):
    """A table's rows as they stand there, where a label or an answer may be blank."""

    path: Path
    layout: Layout
    given: list[Entry]

    @property
    def entries(self) -> list[Entry]:
        return with_answers(self.given, self.path)


def read_entries(source: TableSource, columns: Mapping[str, Any] | None = None) -> list[Entry]:
    """Every row of an FAQ or of a list of intents, each with a label and an answer."""
    return read_given(source, columns).entries


def read_given(
    source: TableSource,
    columns: Mapping[str, Any] | None = None,
    *,
    remembered: Mapping[str, Any] | None = None,
    earlier: Earlier | None = None,
) -> EntryTable:
    """`columns` and `remembered` are as in `Roles`."""
    messages, found = read_entry_table(source, columns, remembered=remembered, earlier=earlier)
    table, used = messages.table, {*found.values(), *messages.text_columns}
    has_plural_labels = plain_name(found.get("label", "")) in PLURAL_LABELS
    has_plural_answers = plain_name(found.get("answer", "")) in ("answers", "responses")
    entries = []
    for row in table.rows:
        label, answer = (row.cells[found[role]] if role in found else "" for role in ("label", "answer"))
        text, label = messages.text(row), label_in(label, is_plural=has_plural_labels)
        if has_plural_answers and (several := listed_in(answer)) is not None:
            answer = next(iter(several), "")
        needs_label = "label" in found and not (table.path == IN_MEMORY and answer)
        for role, cell in (("question", text), ("label", label) if needs_label else ("answer", answer)):
            if not cell:
                raise table.error(row, f"the {role} is empty.")
        if max(map(len, (text, label, answer))) > MAX_CHARACTERS:
            raise table.error(row, f"a text has more than {MAX_CHARACTERS:,} characters. Shorten it.")
        other = {column: cell for column, cell in row.cells.items() if column not in used}
        entries += [Entry(row.number, own, label, answer, other=other) for own in messages.questions(row)]
    if not entries:
        raise InputError(f"{table.path} has no questions.")
    layout = found | {f"not_{role}": column for role, column in table.found.items() if role not in found}
    layout |= {"body": messages.text_columns[1]} if messages.text_columns[1:] else {}
    return EntryTable(
        table.path, layout, _with_details(entries, found, earlier, table.path) if "answer" in found else entries
    )


def _with_details(entries: Sequence[Entry], layout: Layout, earlier: Earlier | None, source: Path) -> list[Entry]:
    """Links belong to the answers, unless an answer has two. Any other column may be about a customer.

    So it must be the same in all of an answer's rows. With one row an answer that shows nothing, and the file must
    be an FAQ or articles, and no log of messages. A few later rows bring only the columns that the model has.
    """
    cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        for column, cell in entry.other.items():
            cells[column][entry.label or entry.answer].append(cell)
    known = {column for entry in earlier.entries for column in entry.details or ()} if earlier else None
    question, answer = (plain_name(layout[role]) for role in ("question", "answer"))
    is_faq = (question in FAQ_NAMES[0] and answer in FAQ_NAMES[1]) or answer in BODIES

    def belongs(column: str, by_answer: Collection[list[str]]) -> bool:
        if plain_name(column) in LINKS or (known is not None and column in known):
            return all(len(set(own) - {""}) <= 1 for own in by_answer)
        if known is not None or column == "taught" or any(len(set(own)) > 1 for own in by_answer):
            return False
        repeated = [own for own in by_answer if own[1:]]
        return any(own[0] for own in repeated) if 2 * len(repeated) > len(by_answer) else is_faq

    columns = [name for name, own in cells.items() if any(map(any, own.values())) and belongs(name, own.values())]
    if columns:
        log.info(f"{source}: these columns come back with an answer: {', '.join(columns)[:200]}.")
    return [
        replace(entry, details={name: cell for name, cell in entry.other.items() if cell and name in columns} or None)
        for entry in entries
    ]


def read_entry_table(
    source: TableSource,
    columns: Mapping[str, Any] | None = None,
    *,
    remembered: Mapping[str, Any] | None = None,
    earlier: Earlier | None = None,
) -> tuple[MessageTable, dict[str, str]]:
    """The table, and the column of each role that it has."""
    messages = read_messages(source, columns, remembered, earlier.layout if earlier else None)
    table = messages.table
    found = dict(table.require("question"))
    if messages.has_articles:
        return messages, {role: found[role] for role in ("question", "answer")}
    if len(found) < 2:
        table.require("label", advice="An answer column will do too.")
    if column := _verdict_column(table, found):
        raise InputError(
            f"{table.path}: '{column}' seems to mark answers as right or wrong, and an FAQ has only right ones. "
            "Train qa/custom on this file, or take the wrong rows out."
        )
    if {"answer", "label"} <= found.keys() and _verdicts(table, found["label"]) == {1: len(table.rows)}:
        del found["label"]  # it only says that every answer is right
    if {"answer", "label"} <= found.keys() and plain_name(found["label"]) in TOPICS:
        role = _unused_as_earlier(table, found, earlier) if earlier else _unused(table, found)
        if role:
            log.info(f"{table.path}: '{found[role]}' is not read as the {role}.")
            del found[role]
    return messages, found


def holds_entries(name: TableSource, columns: Any) -> bool:
    """Whether a file is an FAQ or a list of intents, and not pairs that are labelled right and wrong."""
    try:
        read_entry_table(name, columns)
    except AmbiguousColumns:
        return True
    except InputError:
        return False
    return True


def read_asked(
    source: TableSource,
    columns: Mapping[str, Any] | None = None,
    *,
    remembered: Mapping[str, Any] | None = None,
    layout: Layout | None = None,
    asked: bool = True,
) -> list[Entry]:
    """A table with a question column, or a text file with a question on each line. See `fault_of` for a bad row.

    Unless it is `asked`, it may be laid out as a training file, such as a list of articles.
    """
    named = {"question": Roles(USUAL_NAMES, columns).given and (columns or {}).get("question")}
    if isinstance(source, str | Path) and content_suffix(path := existing(source)) == ".txt":
        lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
        check_size(path, len(lines))
        roles = Roles(USUAL_NAMES, named, remembered, key="question")
        entries = [Entry(row, line) for row, line in enumerate(lines[1:] if roles.is_header(lines[:1]) else lines, 1)]
    else:
        advice = "A .txt file with a question on each line will do too."
        messages = read_messages(source, named, remembered, layout, asked=asked, advice=advice)
        entries = [
            Entry(row.number, own, other={k: cell for k, cell in row.cells.items() if k not in messages.text_columns})
            for row in messages.table.rows
            for own in messages.questions(row)
        ]
    if not entries:
        raise InputError(f"{source} has no questions.")
    return entries


def _unused(table: FileTable, found: Layout) -> str | None:
    """A topic that spans several answers is either a heading over them, or the label of a log with personal replies."""
    rows = [(row.cells[found["label"]], row.cells[found["answer"]]) for row in table.rows]
    answers = {(label, answer) for label, answer in rows if answer}
    labels, named = {label for label, _ in answers}, table.roles.given.keys() & {"label", "answer"}
    if len(named) == 2 or (len(labels) == len(answers) and all(labels)):
        return None
    if named:
        return "answer" if "label" in named else "label"
    is_faq = all(
        plain_name(found[role]) in names for role, names in zip(("question", "answer"), FAQ_NAMES, strict=True)
    )
    if is_faq or len(answers) <= len(rows) / 2 or labels == {""}:
        return "label"
    label, answer = found["label"], found["answer"]
    raise AmbiguousColumns(
        f"{table.path}: '{label}' spans several of '{answer}'. Which of the two should a new message get?\n"
        f"For its {label}, add data.columns.label={label}. To reuse a {answer} word for word, add "
        f"data.columns.answer={answer}. Commands other than run take --columns."
    )


def _unused_as_earlier(table: FileTable, found: Layout, earlier: Earlier) -> str | None:
    """A few rows cannot show what a topic is, so it is the label only if it was that in training."""
    layout, named = earlier.layout, table.roles.given
    if layout and "answer" not in named and plain_name(layout.get("not_answer", "")) == plain_name(found["answer"]):
        return "answer"
    if layout is None:  # then only the model's own labels can show it
        labels = {entry.label for entry in earlier.entries}
        was_label = any(row.cells[found["label"]] in labels for row in table.rows)
    else:
        was_label = plain_name(layout.get("label", "")) == plain_name(found["label"])
    return None if "label" in named or was_label else "label"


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
    answers = {(row.cells[label], row.cells[answer]) for row in table.rows if row.cells[answer]} if label else set()
    if label and len(answers) > max(2, len({own for own, _ in answers})):  # intents may be called yes and no
        verdicts = _verdicts(table, label)
        return label if verdicts[0] and verdicts[0] + verdicts[1] > 0.9 * len(table.rows) else None
    return None


def _verdicts(table: FileTable, column: str) -> Counter[int | None]:
    return Counter(parse_label(row.cells[column]) for row in table.rows)
