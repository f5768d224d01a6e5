"""The FastAPI application of one worker: its routes, its page, and how a fault becomes a reply."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.routing import Route
from typing_extensions import TypedDict

from fieldmark.io.errors import InputError
from fieldmark.io.tables.read import IN_MEMORY
from fieldmark.runs.model_folder import DOES
from fieldmark.serve import evidence_routes
from fieldmark.serve.guard import Guard
from fieldmark.serve.replies import Error, Refusal, reply, returns
from fieldmark.serve.service import Service
from fieldmark.serve.settings import Settings

PAGE = Path(__file__).parent / "page"
FILES = {
    "/": PAGE / "index.html",
    "/page/style.css": Path(__file__).parents[1] / "report/style.css",
    **{f"/page/{file.name}": file for file in PAGE.glob("*.*s")},
}
MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
TASKS = {"faq": ("faq_routes", "/ask"), "qa": ("qa_routes", "/rank"), "regions": ("photo_routes", "/explain")}


class Health(TypedDict):
    status: str
    kind: str  # faq, qa or regions
    version: str  # changes with every lesson and every new model, and is the same on workers that have caught up


def create_app(settings: Settings) -> FastAPI:
    """The model is loaded before this returns."""
    service = Service[Any](settings)
    kind = service.live.kind

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        service.stop()

    # FastAPI's own pages of documentation load scripts from the network.
    app = FastAPI(title="Fieldmark", version=version("fieldmark"), lifespan=lifespan, docs_url=None, redoc_url=None)
    public = APIRouter()
    private = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))])  # for OpenAPI; the guard checks it

    @public.get("/health", responses=returns(Health))
    async def health() -> Response:
        """It answers as long as the server does."""
        return reply(Health(status="ok", kind=kind, version=service.model.version))

    import_module(f"fieldmark.serve.{TASKS[kind][0]}").routes(service, public, private)
    evidence_routes.routes(service, private)
    app.include_router(public)
    app.include_router(private)
    app.routes.extend(map(_file_route, FILES))
    _handle_faults(app, kind)
    open_paths = {"/health", "/openapi.json", *(path for _, path in TASKS.values()), *FILES}
    with_photos = {"/explain", "/teach", "/forget"} if kind == "regions" else set()
    app.add_middleware(Guard, settings=settings, public=open_paths, with_photos=with_photos)
    if settings.origins:
        allowed = {"allow_methods": ["GET", "POST"], "allow_headers": ["Authorization"]}
        app.add_middleware(CORSMiddleware, allow_origins=settings.origins, **allowed)  # type: ignore[arg-type]
    return app


def _file_route(path: str) -> Route:
    content, media = FILES[path].read_bytes(), MEDIA[FILES[path].suffix]

    async def send(_: Request) -> Response:
        return Response(content, media_type=media)

    return Route(path, send, include_in_schema=False)


def _handle_faults(app: FastAPI, kind: str) -> None:
    """Every refusal is `{"error": …}`. None repeats what was sent."""

    @app.exception_handler(InputError)
    async def refused_by_the_model(_: Request, error: InputError) -> Response:
        message = str(error).replace(str(IN_MEMORY), "The request", 1)
        return Refusal(400, re.sub(r"--new-labels( \(in Python.*\))?", '"new_labels": true', message)).response

    @app.exception_handler(Refusal)
    async def refused(_: Request, error: Refusal) -> Response:
        return error.response

    @app.exception_handler(ModuleNotFoundError)
    async def not_installed(_: Request, error: ModuleNotFoundError) -> Response:
        return Refusal(501, f"This needs the package {error.name}, which the server lacks.").response

    @app.exception_handler(Exception)
    async def failed(_: Request, error: Exception) -> Response:
        return Refusal(500, "The server failed on this request. Its log has the cause.").response

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, error: HTTPException) -> Response:
        missing = f"There is no such route. This model {DOES[kind]}: POST to {TASKS[kind][1]}, or see /openapi.json."
        message = missing if error.status_code == 404 else error.detail
        return reply(Error(error=message), error.status_code, error.headers)

    @app.exception_handler(RequestValidationError)
    async def misshapen(_: Request, error: RequestValidationError) -> Response:
        faults = error.errors()  # where a field has two forms, each has one: the form that was meant says most
        fault = min(faults, key=lambda own: (own["type"].endswith("_type"), -len(own["loc"])))
        parts = (str(own + 1) if isinstance(own, int) else own for own in fault["loc"][1:])
        place = [part for part in parts if re.fullmatch(r"\w+", part) and part != "bool"]  # not pydantic's own names
        if fault["type"] == "json_invalid" or not place:
            return Refusal(422, "Send a JSON object, with the header `Content-Type: application/json`.").response
        cause = fault["msg"].removeprefix("Value error, ").replace("String should", "it should")
        return Refusal(422, f"{' '.join(place)[:80]}: {cause}.").response
