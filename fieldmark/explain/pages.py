"""The page of explanations, with a card for each photo."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fieldmark.explain.explainer import Explainer
from fieldmark.explain.records import Explanation
from fieldmark.io.labelled_photos import class_named, spoken
from fieldmark.io.photos import Photo
from fieldmark.report.render import FILTERS, Thumbnails, render

PHOTO_SIDE = 560  # pixels
MANY_PHOTOS, SMALLER_SIDE = 1500, 320  # so that a browser still opens the page


class ExplanationPage:
    def __init__(self, path: Path, model: Explainer, title: str, photos: int, folders: Sequence[Path] = ()) -> None:
        """`photos` is how many are to come, and `folders` are those that were given for them."""
        self.path, self.model, self.title, self.expected = path, model, title, photos
        self.folders = folders
        self.cards: list[dict[str, Any]] = []
        self.errors: list[str] = []
        self._thumbnails = Thumbnails()

    def add(self, photo: Photo, record: Explanation) -> None:
        counterfactual, folder = record["counterfactual"], self._folder_class(record["image"])
        filed_under = None if folder == record["class"] else folder
        tags = {"doubtful": record["doubtful"], "unlike its folder": filed_under}
        side = PHOTO_SIDE if self.expected <= MANY_PHOTOS else SMALLER_SIDE
        card = {
            "record": record,
            "name": record["image"] or f"Photo {len(self.cards) + len(self.errors) + 1}",
            "filed_under": filed_under,
            "tags": [tag for tag, applies in tags.items() if applies],
            "denied_box": photo.fractions(counterfactual["box"]) if counterfactual["box"] else None,
        }
        self.cards.append(card | self.model.card(photo, record, side, self._thumbnails))

    def write(self) -> None:
        tags = Counter(tag for card in self.cards for tag in card["tags"])
        render(
            self.path,
            Path(__file__).with_name("explanations.html.j2"),
            [FILTERS],
            self._thumbnails.pictures,
            title=self.title,
            expected=self.expected,
            classes=sorted(Counter(card["record"]["class"] for card in self.cards).items()),
            tags=[*sorted(tags.items()), ("unreadable", len(self.errors))],
            cards=self.cards,
            errors=self.errors,
            spoken=spoken,
        )

    def _folder_class(self, image: str | None) -> str | None:
        """The class that the photo's folder is named after, or one above it, up to a folder that was given."""
        if not image:
            return None
        above = Path(image).expanduser().parents
        depth = max((place for place, folder in enumerate(above) if folder in self.folders), default=0)
        names = (Path(os.path.abspath(folder)).name for folder in above[: depth + 1])  # noqa: PTH100, which keeps links
        return next(filter(None, (class_named(name, self.model.classes) for name in names)), None)
