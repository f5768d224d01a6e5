"""An FAQ's routes: asking, teaching and the inbox."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.responses import Response
from typing_extensions import TypedDict

from fieldmark.evidence.rows import identity_of
from fieldmark.evidence.steps import Taught
from fieldmark.faq.entries import MAX_CHARACTERS, Entry
from fieldmark.faq.labels import joined, label_in
from fieldmark.faq.model import Asked, FAQModel
from fieldmark.faq.triage import triage
from fieldmark.io.errors import InputError
from fieldmark.serve.bodies import Asking, Body, GivenRow, OptionalText, RowText, Teaching, Text
from fieldmark.serve.lanes import Batches
from fieldmark.serve.replies import public_score, reply, returns
from fieldmark.serve.service import Saved, Service, has_token, size_of
from fieldmark.serve.settings import LESSON_ROWS, TEXTS

SHORT = 500  # characters. A longer question does not hold up the short ones


class Ask(Asking):
    question: Text | Annotated[list[Text], Field(min_length=1, max_length=TEXTS)]
    threshold: float | None = Field(None, ge=0, le=1, description="In place of the model's own")


class Question(GivenRow):
    question: RowText


class Example(Question):
    """It needs a label, an answer, or both."""

    label: OptionalText | list[RowText] | None = None
    answer: OptionalText | None = None


class Teach(Teaching):
    rows: list[Example] = Field(min_length=1, max_length=LESSON_ROWS)


class Forget(Body):
    rows: list[Question] = Field(min_length=1, max_length=LESSON_ROWS)


class Edit(Body):
    label: str = Field(max_length=MAX_CHARACTERS)
    answer: RowText


class PublicRequest(TypedDict):
    label: str
    answer: str
    score: float
    span: list[int]


class PublicAnswer(TypedDict):
    """What a caller without the token gets. Under `no_answer`, `label` and `answer` are null."""

    row: int
    question: str
    label: str | None
    answer: str | None
    score: float
    no_answer: bool
    labels: list[PublicRequest]


class InboxMessage(TypedDict):
    question: str
    times: int


class InboxGroup(TypedDict):
    """`label` and `answer` are those that it resembles, or null for a new topic."""

    group: int
    size: int
    label: str | None
    answer: str | None
    messages: list[InboxMessage]


class InboxGroups(TypedDict):
    groups: list[InboxGroup]
    answered: int  # of the stored messages, since they were stored
    set_aside: dict[str, int]


class _Options(NamedTuple):
    evidence: int
    threshold: float | None
    words: bool


def routes(service: Service[FAQModel], public: APIRouter, private: APIRouter) -> None:
    def decide(questions: list[str], options: _Options) -> list[Asked]:
        records = (model := service.model).ask(questions, **options._asdict())
        for record in records:  # a caller's own threshold has no say in what is stored
            if record["score"] < model.predictor.calibration.threshold and "error" not in record:
                service.keep_unanswered(record["question"])
        return records

    batches = Batches(service.quick, decide)

    @public.post("/ask", responses=returns(Asked | PublicAnswer | list[Asked | PublicAnswer]))
    async def ask(body: Ask, request: Request) -> Response:
        """Answer a question, or each of a list. Without the token, the reply has no evidence."""
        is_holder, is_one = has_token(request), isinstance(body.question, str)
        options = _Options(body.evidence, body.threshold, body.words and is_holder)
        questions = [body.question] if isinstance(body.question, str) else body.question
        size = size_of(questions, words=options.words)
        if is_one and not options.words and len(questions[0]) <= SHORT:
            records = [await batches.run(questions[0], options)]
            records[0]["row"] = 1
        else:
            records = await service.slow.run(lambda: decide(questions, options), size)
        shown = records if is_holder else list(map(_public, records))
        return reply(shown[0] if is_one else shown)

    @private.post("/teach", responses=returns(Saved))
    async def teach(body: Teach) -> Response:
        """Add rows or correct them, as one lesson. It is on disk before the reply."""
        rows = [_entry(number, row) for number, row in enumerate(body.rows, 1)]
        return await service.lesson(lambda model: model.teach_rows(rows, **body.options))

    @private.post("/answer", responses=returns(Saved))
    async def edit(body: Edit) -> Response:
        """Give all of a label's questions a new answer."""
        return await service.lesson(lambda model: model.edit_answer(body.label, body.answer))

    @private.post("/forget", responses=returns(Saved))
    async def forget(body: Forget) -> Response:
        """Erase rows for good, from the model and from the inbox."""
        rows = [Entry(number, row.question) for number, row in enumerate(body.rows, 1)]

        def erase(model: FAQModel) -> Taught:
            service.store_messages()
            waiting = {identity_of([message.question]) for message in service.inbox.messages()}
            waiting &= {row.identity for row in rows}  # listing the stored rows reads a run's predictions
            only_waiting = waiting - {row.identity for row in model.stored_rows()} if waiting else waiting
            others = [row for row in rows if row.identity not in only_waiting]
            forgotten = model.forget_rows(others)["forgotten"] if others else []
            removed = service.inbox.remove(row.question for row in rows)
            numbers = {*forgotten, *(row.row for row, was in zip(rows, removed, strict=True) if was)}
            return Taught(added=[], corrected=[], forgotten=sorted(numbers))

        return await service.lesson(erase)

    @private.get("/inbox", responses=returns(InboxGroups))
    async def inbox() -> Response:
        """The stored messages that still get no answer, grouped as by `triage`, the most asked first."""
        return reply(await service.reviews.run(lambda: _grouped(service)))


def _public(record: Asked) -> PublicAnswer:
    return PublicAnswer(
        row=record["row"],
        question=record["question"],
        label=None if record["no_answer"] else record["label"],
        answer=None if record["no_answer"] else record["answer"],
        score=public_score(record["score"]),
        no_answer=record["no_answer"],
        labels=[
            PublicRequest(label=own["label"], answer=own["answer"], score=public_score(own["score"]), span=own["span"])
            for own in record["labels"]
        ],
    )


def _entry(number: int, row: Example) -> Entry:
    label = joined(row.label) if isinstance(row.label, list) else label_in(row.label or "")
    if not label and not row.answer:
        raise InputError(f"Row {number}: give it a label, an answer, or both.")
    return Entry(number, row.question, label, row.answer or "")


def _grouped(service: Service[FAQModel]) -> InboxGroups:
    service.store_messages()
    predictor, messages = service.model.predictor, service.inbox.purge(service.model.history)
    entries = [Entry(place, message.question) for place, message in enumerate(messages)]
    found, members = triage(predictor, entries, predictor.calibration.threshold)

    def listed(own: Sequence[Entry]) -> list[InboxMessage]:
        return [InboxMessage(question=entry.question, times=messages[entry.row].times) for entry in own]

    pairs = sorted(zip(found.groups, map(listed, members), strict=True), key=lambda pair: -_size(pair[1]))
    groups = [
        InboxGroup(
            group=number,
            size=_size(own),
            label=group["label"],
            answer=predictor.answers.get(group["label"] or ""),
            messages=own,
        )
        for number, (group, own) in enumerate(pairs, 1)
    ]
    return InboxGroups(groups=groups, answered=found.answered, set_aside=found.set_aside)


def _size(messages: Sequence[InboxMessage]) -> int:
    return sum(message["times"] for message in messages)
