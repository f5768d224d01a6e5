"""A question with one candidate answer, and how to find such pairs in a table."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from typing_extensions import TypedDict

from fieldmark.encoders.pair_features import TextPair
from fieldmark.io.arguments import Labelled, checked_text, listed
from fieldmark.io.errors import InputError, suggest
from fieldmark.io.files import existing
from fieldmark.io.tables.labels import ASNQ_LABELS, LABELS, likely_label, parse_label, possible_label
from fieldmark.io.tables.read import FileTable, TableRow, as_text, read_cells
from fieldmark.io.tables.roles import Roles, plain_name
from fieldmark.io.tables.text import read_text

log = logging.getLogger(__name__)

Format = Literal["auto", "asnq"]


Wanted = Mapping[str, Sequence[str]]


class Columns(TypedDict, total=False):
    """The user's names for columns that go by none of the usual ones."""

    question: str | None
    answer: str | None
    label: str | None
    question_id: str | None


USUAL_NAMES = {  # in order of preference, as `plain_name` spells them
    "question": ("question", "questiontext", "qtext", "query", "q", "sentence1", "texta"),
    "answer": (
        *("candidate", "candidateanswer", "sentence", "answer", "answertext", "atext", "passage", "response"),
        *("a", "sentence2", "textb", "candidates", "answers", "text"),
    ),
    "label": ("label", "labels", "correct", "iscorrect", "relevant", "isrelevant", "relevance", "gold", "target"),
    "question_id": ("questionid", "qid", "queryid"),
}
MAX_CHARACTERS = 1_000_000  # in a text
MAX_CANDIDATES = 100_000  # for a question
ASNQ_HINT = "If this is ASNQ, where only 4 is a positive, name the format: data.format=asnq or --format asnq."
FAQ_HINT = "For an FAQ or intents, run qa/faq."


@dataclass(frozen=True)
class Pair(TextPair):
    row: int  # among its file's data rows, from 1, before any filtering
    question: str
    answer: str
    label: int | None = None
    question_id: str = ""
    other: dict[str, str] = field(default_factory=dict)  # the file's other columns
    mined: bool = False  # a wrong answer that we took from elsewhere in an FAQ; `row` is its question's
    taught: bool = False  # added or corrected by `teach`; an added row's `row` is in the file that taught it

    def quote(self) -> dict[str, Any]:
        """The fields that every result shows of a row."""
        fields = {"row": self.row, "question": self.question, "answer": self.answer, "label": self.label}
        if self.mined:
            fields["mined"] = True
        if self.taught:
            fields["taught"] = True
        return fields


def question_numbers(pairs: Sequence[Pair]) -> list[int]:
    """For each pair, its question's number from 0. Candidates need not stand together."""
    numbers: dict[tuple[str, str], int] = {}
    return [numbers.setdefault((pair.question_id, pair.question), len(numbers)) for pair in pairs]


def by_question(pairs: Sequence[Pair]) -> list[list[int]]:
    """The positions of each question's candidates."""
    groups: dict[int, list[int]] = {}
    for position, number in enumerate(question_numbers(pairs)):
        groups.setdefault(number, []).append(position)
    return list(groups.values())


def read_pairs(
    name: str | Path,
    columns: Columns | None = None,
    format: Format = "auto",
    *,
    labelled: bool = True,
    faq: bool = False,
    also: Columns | None = None,
) -> list[Pair]:
    """Every row of a QA file. With `labelled`, each needs a label and both labels must occur.

    With `faq`, a file that gives each question its one right answer is read too, as all labelled 1.
    The file must have the `columns`. The names in `also` are only tried, ahead of the usual ones.
    """
    named = {role: str(column) for role, column in (columns or {}).items() if column}
    wanted = _wanted_names(named, also or {})
    table = _table(existing(name), wanted)
    found = match_columns(table.columns, wanted)
    is_faq = faq and _is_faq(table, found, format)
    needed = ["question", "answer", "label"] if labelled and not is_faq else ["question", "answer"]
    _check_columns(table, found, named, needed)
    pairs = [_pair(table, row, found, format, needed) for row in table.rows]
    check_lengths(pairs, table.path)
    if is_faq:
        if "label" not in found and (column := possible_label([pair.other for pair in pairs])):
            log.warning(
                f"{table.path} is read as an FAQ, in which every answer is right. "
                f"If '{column}' tells right from wrong, fill it with 1 and 0 and name it: data.columns.label={column}."
            )
        return [replace(pair, label=1) for pair in pairs]
    if labelled and len({pair.label for pair in pairs}) == 1:
        kind = "correct" if pairs[0].label else "wrong"
        raise InputError(
            f"{table.path}: all labels are alike (every answer is {kind}), and both kinds are needed. "
            + (ASNQ_HINT if format == "auto" else "In ASNQ only label 4 is a positive.")
        )
    return pairs


def label_column(name: str | Path, columns: Columns | None = None) -> tuple[FileTable, str]:
    """For a labelled file that `read_pairs` accepts: its table, with a row for each pair, and the label's column."""
    named = {role: str(column) for role, column in (columns or {}).items() if column}
    wanted = _wanted_names(named, {})
    table = _table(existing(name), wanted)
    return table, match_columns(table.columns, wanted)["label"]


def check_lengths(pairs: Sequence[Pair], source: object) -> None:
    for pair in pairs:
        if max(len(pair.question), len(pair.answer)) > MAX_CHARACTERS:
            raise InputError(f"{source}, row {pair.row}: a text has more than {MAX_CHARACTERS:,} characters. Split it.")
    if len(largest := max(by_question(pairs), key=len, default=[])) > MAX_CANDIDATES:
        raise InputError(
            f"{source}, row {pairs[largest[0]].row}: this question has more than {MAX_CANDIDATES:,} candidates. "
            "To search a bank, use `rank --answers`."
        )


def _wanted_names(named: Mapping[str, str], also: Columns) -> Wanted:
    if unknown := sorted(named.keys() - USUAL_NAMES.keys()):
        raise InputError(f"'{unknown[0]}' is not a kind of column. {suggest(unknown[0], USUAL_NAMES)}")
    taken = set(map(plain_name, named.values()))
    wanted = {}
    for role, usual in USUAL_NAMES.items():
        first = [plain_name(str(column))] if (column := also.get(role)) else []
        free = [name for name in (*first, *usual) if name not in taken]
        wanted[role] = [plain_name(named[role])] if role in named else free
    return wanted


def _is_faq(table: FileTable, found: Mapping[str, str], format: Format) -> bool:
    """Labels under an unknown name must not pass for none: they show as repeated questions, or by their column."""
    if format != "auto" or not table.has_header or not {"question", "answer"} <= found.keys():
        return False
    if "label" in found:
        return all(parse_label(row.cells[found["label"]]) == 1 for row in table.rows)
    pairs = {(row.cells[found["question"]], row.cells[found["answer"]]) for row in table.rows}
    questions = {question for question, _ in pairs}
    return len(questions) > 0.8 * len(pairs) and not likely_label(_other_cells(table, found))


def _other_cells(table: FileTable, found: Mapping[str, str]) -> list[dict[str, str]]:
    others = [column for column in table.columns if column not in found.values()]
    return [{column: row.cells[column] for column in others} for row in table.rows]


def _table(path: Path, wanted: Wanted) -> FileTable:
    if path.is_dir() or path.suffix == ".toks":
        return _parallel_files(path if path.is_dir() else path.parent)
    with path.open("rb") as file:
        if b"<QApairs" in file.read(100):
            raise InputError(f"{path} is jacana XML, which is not read. Convert it to question, answer, label columns.")
    table = read_cells(path, is_header=lambda cells: len(match_columns(cells, wanted)) >= 2)
    if not table.has_header:
        return _without_header(table)
    answer = match_columns(table.columns, wanted).get("answer")
    if answer and plain_name(answer) in ("candidates", "answers") and table.rows[0].cells[answer].startswith("["):
        rows = [replace(row, number=number) for number, row in enumerate(_unnest(table, answer), 1)]
        blank = {column: "" for row in rows for column in row.cells}
        return FileTable(path, list(blank), [replace(row, cells=blank | row.cells) for row in rows])
    return table


def _parallel_files(folder: Path) -> FileTable:
    """Castorini's layout: one file a column."""
    files = {"question": "a.toks", "answer": "b.toks", "label": "sim.txt", "question_id": "id.txt"}
    present = {role: folder / name for role, name in files.items() if (folder / name).exists()}
    if not {"question", "answer"} <= present.keys():
        raise InputError(f"{folder} is a folder without a.toks and b.toks. Name a file, or a folder that has those.")
    lines = {role: read_text(path).rstrip("\n").split("\n") for role, path in present.items()}
    if len({len(column) for column in lines.values()}) > 1:
        counts = ", ".join(f"{files[role]} {len(column)}" for role, column in lines.items())
        raise InputError(f"{folder}: the files differ in their number of lines ({counts}).")
    rows = (dict(zip(lines, map(str.strip, cells), strict=True)) for cells in zip(*lines.values(), strict=True))
    return FileTable(folder, list(lines), [TableRow(number, number, cells) for number, cells in enumerate(rows, 1)])


def _without_header(table: FileTable) -> FileTable:
    """Three columns that end in a label are question, answer, label, as in ASNQ and WikiQA's .txt files."""
    first = list(table.rows[0].cells.values())
    if len(first) != 3 or parse_label(first[2], LABELS | ASNQ_LABELS) is None:
        raise InputError(
            f"{table.path}: no header names the question and the answer. The first row is: {' | '.join(first)[:120]}\n"
            "Add a header, or name the columns: data.columns.question=NAME or --columns question=NAME,answer=NAME."
        )
    names = ["question", "answer", "label"]
    rows = [replace(row, cells=dict(zip(names, row.cells.values(), strict=True))) for row in table.rows]
    return FileTable(table.path, names, rows, has_header=False)


def _unnest(table: FileTable, column: str) -> Iterator[TableRow]:
    """One row for each candidate, where a row holds a question and its list of candidates."""
    for row in table.rows:
        try:
            candidates = json.loads(row.cells[column])
        except ValueError:
            candidates = None
        if not isinstance(candidates, list) or not candidates:
            raise table.error(row, f"'{column}' should be a list of at least one candidate.")
        shared = {name: cell for name, cell in row.cells.items() if name != column}
        for candidate in candidates:
            fields = candidate if isinstance(candidate, dict) else {"answer": candidate}
            yield replace(row, cells=shared | {name: as_text(value) for name, value in fields.items()})


def _check_columns(table: FileTable, found: Mapping[str, str], named: Mapping[str, str], needed: Sequence[str]) -> None:
    for role, column in named.items():
        if role not in found:
            raise InputError(f"{table.path} has no column '{column}'. {suggest(column, table.columns)}")
    for role in needed:
        if role not in found:
            if role == "label" and (likely := likely_label(_other_cells(table, found))):
                raise InputError(
                    f"{table.path} has no label column, but '{likely}' looks like the label.\n"
                    f"If it is, name it: data.columns.label={likely} or --columns label={likely}. If not, remove it."
                )
            raise InputError(
                f"{table.path} has no {role} column among: {', '.join(table.columns)}.\n"
                f"Name it: data.columns.{role}=NAME or --columns {role}=NAME. {FAQ_HINT}"
            )


def _pair(table: FileTable, row: TableRow, found: Mapping[str, str], format: Format, needed: Sequence[str]) -> Pair:
    cells = {role: row.cells[column] for role, column in found.items()}
    for role in needed:
        if not cells[role]:
            raise table.error(row, f"the {role} is empty.")
    text = cells.get("label", "")
    label = parse_label(text, ASNQ_LABELS if format == "asnq" else LABELS)
    if text and label is None:
        valid = "1, 2, 3 or 4" if format == "asnq" else "0/1, true/false or yes/no"
        hint = ASNQ_HINT if text in ASNQ_LABELS else FAQ_HINT
        raise table.error(row, f"the label '{text[:40]}' is not {valid}. {hint}")
    taken = [column for role, column in found.items() if role != "question_id"]
    other = {column: cell for column, cell in row.cells.items() if column not in taken}
    return Pair(row.number, cells["question"], cells["answer"], label, cells.get("question_id", ""), other)


def plain_text(text: str) -> str:
    """What two copies of a text share, whatever their case and spacing."""
    return " ".join(text.casefold().split())


def conflicts(pairs: Sequence[Pair]) -> list[list[int]]:
    """The positions of identical pairs whose labels differ. Case and spacing make no difference."""
    plain, correct = cache(plain_text), np.array([bool(pair.label) for pair in pairs])
    # Copies share this number. It is quick to get, and leaves few answers to be compared word by word.
    rough = np.array([hash(plain(pair.question)) ^ pair.answer.casefold().count("e") for pair in pairs])
    copies = defaultdict(list)
    for position in np.isin(rough, np.intersect1d(rough[correct], rough[~correct])).nonzero()[0].tolist():
        copies[plain(pairs[position].question), plain_text(pairs[position].answer)].append(position)
    return [group for group in copies.values() if len(group) > 1 and len({pairs[i].label for i in group}) > 1]


def candidate_pairs(question: str, answers: Iterable[str]) -> list[Pair]:
    question = checked_text(question, "The question")
    pairs = [
        Pair(row, question, checked_text(answer, f"Answer {row}", may_be_empty=True))
        for row, answer in enumerate(listed(answers, "answers"), 1)
    ]
    check_lengths(pairs, "The answers")
    return pairs


def question_pairs(questions: Iterable[str]) -> list[Pair]:
    """The answers are left empty."""
    pairs = [
        Pair(row, checked_text(question, f"Question {row}"), "")
        for row, question in enumerate(listed(questions, "questions"), 1)
    ]
    check_lengths(pairs, "The questions")
    return pairs


def labelled_pairs(rows: Iterable[Labelled]) -> list[Pair]:
    """A row may lack its label."""
    pairs = []
    for number, row in enumerate(listed(rows, "rows"), 1):
        if isinstance(row, list | tuple) and len(row) in (2, 3):
            row = dict(zip(("question", "answer", "label"), row, strict=False))
        if not isinstance(row, Mapping):
            raise InputError(f"Row {number} should be a dict or a tuple of question, answer and label.")
        question, answer = (checked_text(row.get(key), f"Row {number}'s {key}") for key in ("question", "answer"))
        label = parse_label(str(row.get("label")))
        if label is None and row.get("label") is not None:
            raise InputError(f"Row {number}'s label is {repr(row['label'])[:40]}, not 0 or 1.")
        pairs.append(Pair(number, question, answer, label))
    check_lengths(pairs, "The rows")
    return pairs


def match_columns(columns: Sequence[str], wanted: Wanted) -> dict[str, str]:
    return Roles(wanted).match(columns)
