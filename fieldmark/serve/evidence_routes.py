"""The routes that every task has: its rows, its labels, its suspects, and its history of lessons."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field
from starlette.responses import Response
from typing_extensions import TypedDict

from fieldmark.evidence.model import ListedLesson
from fieldmark.evidence.rows import Record, Row, plain_text
from fieldmark.faq.entries import Entry
from fieldmark.faq.labels import NO_LABEL, members, plain_label
from fieldmark.regions.rows import PhotoRow
from fieldmark.serve.bodies import Body
from fieldmark.serve.replies import reply, returns
from fieldmark.serve.service import Changes, Service, changes
from fieldmark.serve.settings import TEXT, TEXT_WITH_WORDS

Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=200)]
Search = Annotated[str, Query(max_length=TEXT, description="Words that must all occur, in any case")]
Exact = Annotated[bool, Query(description="Only the label that `search` spells")]


class Overview(TypedDict):
    name: str
    rows: int
    lessons: int
    can_teach: bool
    threshold: float | None  # the score from which an FAQ answers
    out_of_scope: str | None  # an FAQ's label for rows that should get no answer
    keep_days: float | None  # None without an inbox
    longest_with_words: int  # characters


class Rows(TypedDict):
    total: int
    rows: list[dict[str, Any]]


class Lessons(TypedDict):
    total: int
    lessons: list[ListedLesson]


class Undo(Body):
    lesson: str | None = Field(None, max_length=64, description="Its id; by default the last lesson's")


class Undone(Changes):
    undone: ListedLesson


def routes(service: Service[Any], private: APIRouter) -> None:
    @private.get("/model", responses=returns(Overview))
    async def overview() -> Response:
        """What the page needs to know of the model."""
        predictor, kind = service.model.predictor, service.live.kind
        found = Overview(
            name=service.settings.model.name,
            rows=len(predictor.evidence),
            lessons=len(service.model.history.lessons),
            can_teach=kind != "qa" or predictor.votes,
            threshold=predictor.calibration.threshold if kind == "faq" else None,
            out_of_scope=next(iter(predictor.settings["no_answer_labels"]), NO_LABEL) if kind == "faq" else None,
            keep_days=service.settings.keep_days,
            longest_with_words=TEXT_WITH_WORDS,
        )
        return reply(found)

    @private.get("/rows", responses=returns(Rows))
    async def rows(search: Search = "", offset: Offset = 0, limit: Limit = 50) -> Response:
        """The rows that vote. Those that were taught come first, the latest at the top."""

        def work() -> Rows:
            evidence = service.model.predictor.evidence
            found = [row for row in evidence.rows if _has_words(search, *_texts(row))] if search else evidence.rows
            found = [*(row for row in reversed(found) if row.taught), *(row for row in found if not row.taught)]
            return Rows(total=len(found), rows=[_listed(row, evidence) for row in found[offset : offset + limit]])

        return reply(await service.lists.run(work))

    @private.get("/labels", responses=returns(Rows))
    async def labels(search: Search = "", exact: Exact = False, offset: Offset = 0, limit: Limit = 50) -> Response:
        """Each `label` with its number of `rows` and, in an FAQ, its `answer`. The largest come first."""

        def fits(label: str, answer: str) -> bool:
            return plain_label(label) == plain_label(search) if exact else _has_words(search, label, answer)

        def work() -> Rows:
            predictor = service.model.predictor
            answers = predictor.answers if service.live.kind == "faq" else {}
            voting = (row.label for row in predictor.evidence.rows if row.label not in predictor.evidence.abstaining)
            counts = Counter(name for label in voting for name in (members(label) if answers else [label]))
            found = [
                {"label": label, "rows": count} | ({"answer": answers[label]} if answers else {})
                for label, count in counts.most_common()
                if fits(str(label), answers.get(label, ""))
            ]
            return Rows(total=len(found), rows=found[offset : offset + limit])

        return reply(await service.lists.run(work))

    @lru_cache(maxsize=1)
    def audit(loads: int) -> list[Record]:
        return service.model.suspects()

    @private.get("/suspects", responses=returns(Rows))
    async def suspects(offset: Offset = 0, limit: Limit = 50) -> Response:
        """The rows whose labels look wrong, the likeliest first. The first call audits, and may take a minute."""

        def work() -> Rows:
            found = _still_open(audit(service.live.loads), service.model.predictor.evidence)
            return Rows(total=len(found), rows=found[offset : offset + limit])

        return reply(await service.reviews.run(work))

    @private.get("/lessons", responses=returns(Lessons))
    async def lessons(offset: Offset = 0, limit: Limit = 50) -> Response:
        """The history, the latest first."""
        found = await service.lists.run(lambda: service.model.lessons[::-1])
        return reply(Lessons(total=len(found), lessons=found[offset : offset + limit]))

    @private.post("/undo", responses=returns(Undone))
    async def undo(body: Undo) -> Response:
        """Take back one lesson. The others stay."""
        undone, changed = await service.lessons.run(lambda: service.live.change(lambda model: model.undo(body.lesson)))
        return reply({"undone": undone, **changes(changed)})


def _texts(row: Row) -> list[str]:
    if isinstance(row, PhotoRow):
        return [row.place, row.label]
    return [*row.texts, row.label, row.answer] if isinstance(row, Entry) else row.texts


def _has_words(search: str, *texts: str) -> bool:
    """`card arrival` finds `card_arrival`, since each word is looked for alone."""
    text = " ".join(texts).casefold()
    return all(word in text for word in plain_text(search).split())


def _listed(row: Row, evidence: Any) -> Record:
    if isinstance(row, PhotoRow):
        return row.quote() | {"id": row.key, "picture": f"data:image/jpeg;base64,{row.picture}"}
    if isinstance(row, Entry):
        return row.quote() | {"answer": row.answer, "out_of_scope": row.label in evidence.abstaining}
    return row.quote()


def _still_open(audited: list[Record], evidence: Any) -> list[Record]:
    """The suspects that no lesson has settled since the audit. Every row that they quote is as it is now."""

    def name(record: Mapping[str, Any]) -> tuple[object, ...]:
        return tuple(record.get(field) for field in ("row", "file", "question", "image"))

    rows = {name(row.quote()): row for row in evidence.rows}
    answers = {row.label: row.answer if isinstance(row, Entry) else None for row in evidence.rows}
    found = []
    for record in audited:
        if not (row := rows.get(name(record))) or row.taught or record["suggested_label"] not in answers:
            continue
        others = [rows[own] for own in map(name, record.get("disagreeing", [])) if own in rows]
        others = [_listed(other, evidence) for other in others if other.label != row.label]
        if record["suggested_label"] != row.label or others:
            now = {"disagreeing": others, "suggested_answer": answers[record["suggested_label"]]}
            found.append(record | _listed(row, evidence) | now)
    return found
