"""Which of a table's columns make a message's text: one, a subject with its body, or an article's title."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from fieldmark.faq.bot_files import bot_table, is_bot
from fieldmark.faq.labels import listed_in
from fieldmark.io.errors import InputError, suggest
from fieldmark.io.tables.read import FileTable, TableRow, TableSource, read_table
from fieldmark.io.tables.roles import Roles, parse_label, plain_name

log = logging.getLogger(__name__)


class EntryColumns(TypedDict, total=False):
    """The user's names for columns that go by none of the usual ones. Several columns can make the question."""

    question: str | list[str] | None
    answer: str | None
    label: str | None


TOPICS = ("category", "class", "topic", "tag")  # may name an answer, or a heading over several
LISTS = ("questions", "patterns", "examples", "utterances", "phrases", "trainingphrases")  # a cell may hold several
PLURAL_LABELS = ("labels", "intents")
TITLES, BODIES = ("subject", "title", "headline"), ("body", "description", "content", "text", "message")
LINKS = ("url", "htmlurl", "link", "permalink")
QUESTIONS = (
    *("question", "questiontext", "questions", "query", "q", "text", "sentence", "utterance", "message"),
    *("example", "phrase", *LISTS),
)
USUAL_NAMES = {  # in order of preference, as `plain_name` spells them
    "question": (*QUESTIONS, *TITLES, "body"),
    "answer": ("answer", "answertext", "answers", "response", "responses", "reply", "a"),
    "label": ("intent", "intentname", "labeltext", "labelname", "label", *PLURAL_LABELS, *TOPICS),
}


class MessageTable(NamedTuple):
    table: FileTable
    text_columns: list[str]
    has_articles: bool = False  # then the answers are the articles' bodies

    def text(self, row: TableRow) -> str:
        return "\n\n".join(filter(None, (row.cells[column] for column in self.text_columns)))

    def questions(self, row: TableRow) -> list[str]:
        """Its text or, in a column of lists, each item of that."""
        text = self.text(row)
        items = listed_in(text) if plain_name(self.text_columns[0]) in LISTS else None
        return [text] if items is None else items


def read_messages(
    source: TableSource,
    columns: Mapping[str, Any] | None,
    remembered: Mapping[str, Any] | None,
    layout: Mapping[str, str] | None = None,
    *,
    asked: bool = False,
    advice: str = "",
) -> MessageTable:
    """`columns` and `remembered` are as in `Roles`. `layout` is that of the model's training file, if there is one.

    In a file that is `asked`, every row is a message.
    """
    if is_bot(source):
        return MessageTable(replace(bot_table(source), roles=Roles(USUAL_NAMES)), ["question"])
    named, known = (_spellings((own or {}).get("question")) for own in (columns, remembered))
    usual = USUAL_NAMES | {"question": (*(plain_name(own[0]) for own in named + known), *USUAL_NAMES["question"])}
    others = [{role: name for role, name in (own or {}).items() if role != "question"} for own in (columns, remembered)]
    table = read_table(source, Roles(usual, others[0], others[1], key="question"))
    present = {plain_name(column): column for column in reversed(table.columns)}
    for names in named or known:
        if all(plain_name(name) in present for name in names):
            return _with_text(table, [present[plain_name(name)] for name in names])
    if named and table.roles.named is not None:  # it is None in Fieldmark's own tables
        absent = next(name for name in named[-1] if plain_name(name) not in present)
        header = table.columns if table.has_header else list(table.rows[0].cells.values())
        raise InputError(f"{table.path} has no column '{absent}'. {suggest(absent, header)[:200]}")
    found = table.require("question", advice=advice)
    free = {name: column for name, column in present.items() if column not in (found.get("answer"), found.get("label"))}
    title, body = (next((free[name] for name in names if name in free), None) for names in (TITLES, BODIES))
    was_alone = bool(layout and "body" not in layout and plain_name(found["question"]) in QUESTIONS)
    if not (title and body and found["question"] in (title, body)) or was_alone:
        return MessageTable(table, [found["question"]])
    if not asked and _has_articles(found, title, present):
        return _articles(table, title, body)
    log.info(f"{table.path}: a message is its '{title}' and its '{body}'.")
    return _with_text(table, [title, body])


def _spellings(name: Any) -> list[list[str]]:
    """The lists of columns that a name may mean: `a+b` is one column's name, or else two."""
    if isinstance(name, list | tuple):
        return [list(map(str, name))] if name else []
    return [[str(name)], [part.strip() for part in str(name).split("+")]] if name else []


def _with_text(table: FileTable, text_columns: list[str], **named: str) -> MessageTable:
    roles = replace(table.roles, named={**(table.roles.named or {}), "question": text_columns[0], **named})
    return MessageTable(replace(table, roles=roles), text_columns)


def _has_articles(found: Mapping[str, str], title: str, present: Mapping[str, str]) -> bool:
    """Articles have no label. A category beside their links is a heading."""
    if "answer" in found or plain_name(title) == "subject":
        return False
    return "label" not in found or (plain_name(found["label"]) in TOPICS and any(name in present for name in LINKS))


def _articles(table: FileTable, title: str, body: str) -> MessageTable:
    """Drafts and empty articles are left out."""

    def is_published(row: TableRow) -> bool:
        cells = {plain_name(column): cell.lower() for column, cell in row.cells.items()}
        return parse_label(cells.get("draft", "")) != 1 and "draft" not in (cells.get("state"), cells.get("status"))

    rows = [replace(row, cells=row.cells | {body: _as_text(row.cells[body])}) for row in table.rows]
    rows = [row for row in rows if row.cells[body] and is_published(row)]
    if not rows:
        raise InputError(f"{table.path} has no published article with a '{body}'.")
    left_out = f" Drafts and empty ones are left out: {gone:,}." if (gone := len(table.rows) - len(rows)) else ""
    log.info(f"{table.path} is read as articles: '{title}' is the question, and '{body}' the answer.{left_out}")
    return _with_text(replace(table, rows=rows), [title], answer=body)._replace(has_articles=True)


def _as_text(body: str) -> str:
    """HTML becomes Markdown, which keeps its links and lists."""
    if "</" not in body and "<br" not in body:
        return body
    from markdownify import markdownify

    plain = ["b", "strong", "i", "em", "img", *(f"h{level}" for level in range(1, 7))]
    return markdownify(body, strip=plain, escape_asterisks=False, escape_underscores=False, bullets="-").strip()
