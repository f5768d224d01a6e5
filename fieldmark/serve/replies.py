"""How the server answers: JSON, or a refusal with a status and one plain message."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response
from typing_extensions import TypedDict


class Error(TypedDict):
    error: str


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def response(self) -> Response:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(self.status)
        return reply(Error(error=str(self)), self.status, headers)


def busy() -> Refusal:
    return Refusal(503, "The server has too much to do. Try again in a moment.")


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, since a photo's path need not be Unicode."""
    return Response(json.dumps(content), status, headers, "application/json")


def public_score(score: float) -> float:
    """A text that equals a training row scores almost exactly 1 or 0, which would tell a stranger that it is one."""
    return min(max(score, 0.01), 0.99)


def returns(model: Any) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, for OpenAPI."""
    meanings = {
        400: "The model cannot take this",
        401: "The token is missing or wrong",
        403: "It came from another site's page",
        413: "It is too large",
        422: "It does not fit the schema",
        503: "The server is overloaded, or the model's folder cannot be written",
    }
    return {200: {"model": model}, **{code: {"model": Error, "description": own} for code, own in meanings.items()}}
