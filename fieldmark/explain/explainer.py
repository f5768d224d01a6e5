"""What `explain` needs of a model, whether regions or the whole photo decide."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from fieldmark.explain.records import Explanation
from fieldmark.io.errors import PhotoError

if TYPE_CHECKING:
    from fieldmark.io.photos import Photo
    from fieldmark.photos.own_classifier import Probabilities
    from fieldmark.report.render import Thumbnails


class Options(NamedTuple):
    """Those of `ExplanationModel.explain`, checked."""

    why_not: str | None  # one of the model's classes
    evidence: int | None  # None lists every voter
    quick: bool
    classifier: "Probabilities | None"


class Explainer(Protocol):
    @property
    def classes(self) -> list[str]: ...

    @property
    def photos_at_once(self) -> int: ...

    def explain_each(self, photos: Sequence["Photo"], options: Options) -> Iterator[Explanation | PhotoError]: ...

    def save_picture(self, path: Path, photo: "Photo", side: int, record: Explanation) -> None: ...

    def card(self, photo: "Photo", record: Explanation, side: int, thumbnails: "Thumbnails") -> dict[str, Any]:
        """What the page's template needs beyond the record."""
