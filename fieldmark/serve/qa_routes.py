"""A ranker's routes."""

from typing import Annotated, Literal, NotRequired

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.responses import Response
from typing_extensions import TypedDict

from fieldmark.qa.model import QAModel, Ranked
from fieldmark.qa.pairs import Pair
from fieldmark.serve.bodies import Asking, Body, GivenRow, OptionalText, RowText, Teaching, Text
from fieldmark.serve.replies import public_score, reply, returns
from fieldmark.serve.service import Saved, Service, has_token, size_of
from fieldmark.serve.settings import LESSON_ROWS, TEXT, TEXTS


class Rank(Asking):
    question: Text
    answers: list[Annotated[str, Field(max_length=TEXT)]] = Field(min_length=1, max_length=TEXTS)


class Candidate(GivenRow):
    question: RowText
    answer: OptionalText


class LabelledCandidate(Candidate):
    answer: RowText
    label: Literal[0, 1] | bool = Field(description="1 for a correct answer")


class Teach(Teaching):
    rows: list[LabelledCandidate] = Field(min_length=1, max_length=LESSON_ROWS)


class Forget(Body):
    rows: list[Candidate] = Field(min_length=1, max_length=LESSON_ROWS)


class PublicRanked(TypedDict):
    """What a caller without the token gets."""

    row: int
    question: str
    answer: str
    score: float
    rank: int
    error: NotRequired[str]


def routes(service: Service[QAModel], public: APIRouter, private: APIRouter) -> None:
    @public.post("/rank", responses=returns(list[Ranked | PublicRanked]))
    async def rank(body: Rank, request: Request) -> Response:
        """Score a question's candidate answers, the best first. Without the token, the reply has no evidence."""
        words = body.words and has_token(request)
        size = size_of([body.question + answer for answer in body.answers], words=words)  # as the encoder reads them
        records = await service.slow.run(
            lambda: service.model.rank(body.question, body.answers, evidence=body.evidence, words=words), size
        )
        return reply(records if has_token(request) else list(map(_public, records)))

    @private.post("/teach", responses=returns(Saved))
    async def teach(body: Teach) -> Response:
        """Add rows or correct them, as one lesson. It is on disk before the reply."""
        rows = [Pair(number, row.question, row.answer, int(row.label)) for number, row in enumerate(body.rows, 1)]
        return await service.lesson(lambda model: model.teach_rows(rows, **body.options))

    @private.post("/forget", responses=returns(Saved))
    async def forget(body: Forget) -> Response:
        """Erase rows for good."""
        rows = [Pair(number, row.question, row.answer) for number, row in enumerate(body.rows, 1)]
        return await service.lesson(lambda model: model.forget_rows(rows))


def _public(record: Ranked) -> dict[str, object]:
    shown = {name: own for name, own in record.items() if name in PublicRanked.__annotations__}
    return shown | {"score": public_score(record["score"])}
