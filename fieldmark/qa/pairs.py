"""A question with one candidate answer, and how to find such pairs in a table."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from typing_extensions import TypedDict

from fieldmark.encoders.pair_features import TextPair
from fieldmark.evidence.review import label_twins, read_reviewed, with_corrections
from fieldmark.evidence.rows import Record, Row, plain_text
from fieldmark.io.errors import InputError, checked_text, listed
from fieldmark.io.files import existing
from fieldmark.io.tables.read import IN_MEMORY, FileTable, TableRow, TableSource, as_text, read_table
from fieldmark.io.tables.roles import ASNQ_LABELS, LABELS, Roles, likely_label, parse_label, plain_name
from fieldmark.io.tables.text import read_text
from fieldmark.io.tables.write import write_table

Format = Literal["auto", "asnq"]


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
class Pair(Row, TextPair):
    TEXTS = ("question", "answer")
    NOUN = "pair"

    question: str
    answer: str
    label: int | None = None
    question_id: str = ""
    mined: bool = False  # in a stored run: a wrong answer that its training took from another question

    def quote(self) -> Record:
        return super().quote() | ({"mined": True} if self.mined and not self.taught else {})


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
    source: TableSource,
    columns: Mapping[str, Any] | None = None,
    format: Format = "auto",
    *,
    labelled: bool = True,
    remembered: Mapping[str, Any] | None = None,
) -> list[Pair]:
    """Every row of a QA table. With `labelled`, each needs a label. `columns` and `remembered` are as in `Roles`."""
    table = _table(source, Roles(USUAL_NAMES, columns, remembered))
    needed = ["question", "answer", "label"] if labelled else ["question", "answer"]
    if labelled and "label" not in table.found and "label" not in table.roles.given:
        others = [column for column in table.columns if column not in table.found.values()]
        if likely := likely_label([{column: row.cells[column] for column in others} for row in table.rows]):
            raise InputError(
                f"{table.path} has no label column, but '{likely}' looks like the label.\n"
                f"If it is, name it: data.columns.label={likely} or --columns label={likely}. If not, remove it."
            )
    found = table.require(*needed, advice="" if table.path == IN_MEMORY else FAQ_HINT)
    pairs = [_pair(table, row, found, format, needed) for row in table.rows]
    check_lengths(pairs, table.path)
    return pairs


def check_both_labels(pairs: Sequence[Pair], source: object, format: Format) -> None:
    if len({pair.label for pair in pairs}) == 1:
        kind = "correct" if pairs[0].label else "wrong"
        advice = f"{FAQ_HINT} {ASNQ_HINT}" if format == "auto" else "In ASNQ only label 4 is a positive."
        raise InputError(
            f"{source}: all labels are alike (every answer is {kind}), and both kinds are needed. {advice}"
        )


def parse_correction(text: str) -> int:
    if (label := parse_label(text)) is None:
        raise ValueError(f"corrected_label '{text[:40]}' is not 0/1, true/false or yes/no.")
    return label


def write_corrected_pairs(
    file: str | Path, sheet: Path, out: Path, columns: Mapping[str, Any] | None, format: Format
) -> int:
    """A copy of the file with the sheet's labels, spelt as the file spells them. Returns how many changed."""
    pairs, table = read_pairs(file, columns, format), _table(file, Roles(USUAL_NAMES, columns))
    check_both_labels(pairs, file, format)
    column = table.found["label"]
    spelling = {pair.label: row.cells[column] for pair, row in zip(pairs[::-1], table.rows[::-1], strict=True)}
    corrected = with_corrections(pairs, read_reviewed(sheet, pairs, Pair, parse_correction), sheet)
    spellings = {column: spelling} | label_twins(table, column, [pair.label for pair in pairs])
    changes = {
        new.row: {name: texts[new.label] for name, texts in spellings.items()}
        for old, new in zip(pairs, corrected, strict=True)
        if new != old
    }
    write_table(table, out, changes=changes)
    return len(changes)


def check_lengths(pairs: Sequence[Pair], source: object) -> None:
    for pair in pairs:
        if max(len(pair.question), len(pair.answer)) > MAX_CHARACTERS:
            raise InputError(f"{source}, row {pair.row}: a text has more than {MAX_CHARACTERS:,} characters. Split it.")
    if len(largest := max(by_question(pairs), key=len, default=[])) > MAX_CANDIDATES:
        raise InputError(
            f"{source}, row {pairs[largest[0]].row}: this question has more than {MAX_CANDIDATES:,} candidates. "
            "To answer from a whole table, use `fieldmark ask TABLE QUESTION`."
        )


def _table(source: TableSource, roles: Roles) -> FileTable:
    if isinstance(source, str | Path):
        path = existing(source)
        if path.is_dir() or path.suffix == ".toks":
            return replace(_parallel_files(path if path.is_dir() else path.parent), roles=roles)
        with path.open("rb") as file:
            if b"<QApairs" in file.read(100):
                raise InputError(f"{path} is jacana XML, which is not read. Convert it to question, answer and label.")
    table = read_table(source, roles)
    if not table.has_header:
        return _without_header(table)
    answer = table.found.get("answer")
    if answer and plain_name(answer) in ("candidates", "answers") and table.rows[0].cells[answer].startswith("["):
        rows = [replace(row, number=number) for number, row in enumerate(_unnest(table, answer), 1)]
        blank = {column: "" for row in rows for column in row.cells}
        return replace(table, columns=list(blank), rows=[replace(row, cells=blank | row.cells) for row in rows])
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
    return replace(table, columns=names, rows=rows)


def _unnest(table: FileTable, column: str) -> Iterator[TableRow]:
    """One row for each candidate, where a row holds a question and its list of candidates."""
    for row in table.rows:
        try:
            candidates = json.loads(row.cells[column])
        except (ValueError, RecursionError):
            candidates = None
        if not isinstance(candidates, list) or not candidates:
            raise table.error(row, f"'{column}' should be a list of at least one candidate.")
        shared = {name: cell for name, cell in row.cells.items() if name != column}
        for candidate in candidates:
            fields = candidate if isinstance(candidate, dict) else {"answer": candidate}
            yield replace(row, cells=shared | {name: as_text(value) for name, value in fields.items()})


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
    return Pair(row.number, cells["question"], cells["answer"], label, cells.get("question_id", ""), other=other)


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
