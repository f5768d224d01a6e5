"""The routes of a vote of regions. A photo arrives as its bytes, and is never written to disk as it is."""

import re
from dataclasses import replace
from typing import Annotated, Any, NotRequired

from fastapi import APIRouter, Query, Request
from pydantic import Base64Bytes, Field
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartParser
from starlette.responses import Response
from typing_extensions import TypedDict

from fieldmark.evidence.predictor import Known
from fieldmark.evidence.steps import Taught
from fieldmark.explain.records import Explanation
from fieldmark.explain.region_model import LONGEST_NAME, CellSummary, RegionModel
from fieldmark.explain.region_pictures import region_card
from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.photos import photo_key, pixel_count, read_photo
from fieldmark.regions.rows import PhotoRow, picture_of
from fieldmark.regions.sheets import sheets_by_cell
from fieldmark.report.pictures import COLOURS
from fieldmark.report.render import Thumbnails
from fieldmark.serve.bodies import MOST_VOTERS, Body, GivenRow, Teaching, Text
from fieldmark.serve.replies import Refusal, public_score, reply, returns
from fieldmark.serve.service import Saved, Service, has_token
from fieldmark.serve.settings import LESSON_PHOTOS, PHOTO_BODY, PIXELS

MultiPartParser.spool_max_size = PHOTO_BODY  # or a large upload would pass through a temporary file

PHOTO = 10  # the size of its work, for a lane
SIDE = 560  # pixels, of the picture for the page
_BYTES = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"image": _BYTES}, "required": ["image"]}
UPLOAD = {
    "required": True,
    "content": {"application/octet-stream": {"schema": _BYTES}, "multipart/form-data": {"schema": _FORM}},
}


class GivenPhoto(GivenRow):
    """It needs an `id` or an `image`."""

    id: str | None = Field(None, max_length=64, description="Of a photo that the model has, as /rows lists it")
    image: Annotated[Base64Bytes, Field(strict=False)] | None = Field(None, description="The photo's file, in base 64")


class LabelledPhoto(GivenPhoto):
    label: Text = Field(description="Its class")
    name: str = Field("photo", max_length=255, description="What to call it")


class Teach(Teaching):
    rows: list[LabelledPhoto] = Field(min_length=1, max_length=LESSON_PHOTOS)


class Forget(Body):
    rows: list[GivenPhoto] = Field(min_length=1, max_length=LESSON_PHOTOS)


class CellNote(Body):
    cell: int = Field(ge=0)
    name: str | None = Field(None, max_length=LONGEST_NAME, description="An empty name takes one away")
    ignored: bool | None = None


class Pictured(Explanation):
    pictures: NotRequired[dict[str, Any]]


class CellSheet(CellSummary):
    shortcut: bool
    about: str
    picture: str


# What a caller without the token gets.
PublicClass = TypedDict("PublicClass", {"class": str, "probability": float, "doubtful": bool})


def routes(service: Service[RegionModel], public: APIRouter, private: APIRouter) -> None:
    @public.post("/explain", responses=returns(Pictured | PublicClass), openapi_extra={"requestBody": UPLOAD})
    async def explain(
        request: Request,
        evidence: Annotated[int, Query(ge=0, le=MOST_VOTERS, description="How many regions and voters")] = 5,
        why_not: Annotated[str | None, Query(max_length=255, description="By default, the runner-up")] = None,
        pictures: Annotated[bool, Query(description="Add what the page draws")] = False,
    ) -> Response:
        """Class the photo that is the body, or a form's one file. Without the token, the reply has no evidence."""
        content, is_holder = await _upload(request), has_token(request)

        def work() -> object:
            model = service.model
            _check_size(content)
            if not is_holder:
                found = model.explain(content, evidence=0, quick=True)
                score = public_score(found["probability"])
                return PublicClass({"class": found["class"], "probability": score, "doubtful": found["doubtful"]})
            record = model.explain(content, evidence=evidence, why_not=why_not)
            return {**record, "pictures": _pictures(model, content, record)} if pictures else record

        return reply(await service.slow.run(work, PHOTO))

    @private.post("/teach", responses=returns(Saved))
    async def teach(body: Teach) -> Response:
        """Add photos, or give stored ones another class, as one lesson. It is on disk before the reply."""

        def work(model: RegionModel) -> Taught:
            known = Known()
            rows = [_taught_row(model, number, row, known) for number, row in enumerate(body.rows, 1)]
            return model.teach_rows(rows, known=known, **body.options)

        return await service.lesson(work)

    @private.post("/forget", responses=returns(Saved))
    async def forget(body: Forget) -> Response:
        """Erase photos for good."""
        rows = [PhotoRow(n, _key(n, row), image=f"row {n}") for n, row in enumerate(body.rows, 1)]
        return await service.lesson(lambda model: model.forget_rows(rows))

    @private.get("/cells", responses=returns(list[CellSheet]))
    async def cells() -> Response:
        """Each cell that is in use, with a sheet of its typical regions. Likely shortcuts come first."""
        return reply(await service.reviews.run(lambda: _sheets(service.model)))

    @private.post("/cell", responses=returns(Saved))
    async def teach_cell(note: CellNote) -> Response:
        """Name a cell, ignore it, or let it vote again."""

        def work(model: RegionModel) -> Taught:
            model.teach_cells(
                ignore=[note.cell] if note.ignored else [],
                restore=[note.cell] if note.ignored is False else [],
                names={} if note.name is None else {note.cell: note.name},
            )
            return Taught(added=[], corrected=[], forgotten=[])

        return await service.lesson(work)


async def _upload(request: Request) -> bytes:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body()
    async with request.form(max_files=1, max_fields=8) as form:
        for value in form.values():
            if isinstance(value, UploadFile):
                return await value.read()
    raise InputError("The form has no file. Send the photo as one, or as the whole body.")


def _check_size(content: bytes) -> None:
    if pixel_count(content) > PIXELS:
        raise Refusal(413, f"The photo has more than {PIXELS // 10**6} megapixels. Make it smaller.")


def _key(number: int, given: GivenPhoto) -> str:
    if (given.id is None) == (given.image is None):
        raise InputError(f"Row {number}: give either a stored photo's `id`, or an `image` in base 64.")
    return photo_key(given.image) if given.image is not None else str(given.id)


def _taught_row(model: RegionModel, number: int, given: LabelledPhoto, known: Known) -> PhotoRow:
    """The model keeps only a small picture of an upload, so its vector is made `known` now, from the whole photo."""
    key = _key(number, given)
    if stored := next((row for row in model.predictor.evidence.rows if row.key == key), None):
        return replace(stored, row=number, label=given.label)
    if given.image is None:
        raise InputError(f"Row {number}: the model has no photo with that id.")
    try:
        _check_size(given.image)
        photo = read_photo(given.image)
    except PhotoError as error:
        raise PhotoError(f"Row {number}: {error}") from None
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", given.name)[-1])).lstrip(".") or "photo"
    row = PhotoRow(number, key, given.label, f"uploaded/{name}", photo.size, picture_of(photo))
    known[row.identity] = model.predictor.look([photo.image]).vectors[0]
    return row


def _pictures(model: RegionModel, content: bytes, record: Explanation) -> dict[str, Any]:
    """The card of an explanations page. Each of its crops has the `number` of one of the `crops`."""
    thumbnails = Thumbnails()
    card = region_card(model.predictor, read_photo(content), record, SIDE, thumbnails)
    urls = {"picture": card["picture"].url, "heat": card["heat"].url}
    return card | urls | {"crops": [each.url for each in thumbnails.pictures], "colours": COLOURS}


def _sheets(model: RegionModel) -> list[CellSheet]:
    predictor, cells, shortcuts = model.predictor, model.cells, {each["cell"] for each in model.shortcuts}
    sheets = sheets_by_cell(predictor, predictor.vote(predictor.photos, leave_out=True).weights)
    return [
        {
            **cells[cell],
            "shortcut": cell in shortcuts,
            "about": sheet["text"],
            "picture": f"data:image/jpeg;base64,{sheet['image']}",
        }
        for cell, sheet in sheets.items()
    ]
