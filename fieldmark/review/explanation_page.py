"""The page of `explain`: a card for each photo. Cards are added as photos are explained, so none is read twice."""

from collections import Counter
from pathlib import Path
from typing import Any

from datamodules.io.photos import Photo
from fieldmark.report.explanation_panels import counterfactual_panel, evidence_heading, grounded_marks, training_photo
from fieldmark.report.pictures import decoded
from fieldmark.review.pages.render import Thumbnails, embed, write_page
from lightning_modules.explain.predictor import ExplanationPredictor
from lightning_modules.explain.records import Explanation

PHOTO_SIDE = 560  # pixels
MANY_PHOTOS, SMALLER_SIDE = 1500, 320  # so that a browser still opens the page


class ExplanationPage:
    def __init__(self, path: Path, model: ExplanationPredictor, title: str, photos: int) -> None:
        """`photos` is how many are to come."""
        self.path, self.model, self.title, self.expected = path, model, title, photos
        self.cards: list[dict[str, Any]] = []
        self.errors: list[str] = []
        self._thumbnails = Thumbnails()

    def add(self, photo: Photo, record: Explanation) -> None:
        counterfactual, folder = record["counterfactual"], self._folder_class(record["image"])
        filed_under = None if folder == record["class"] else folder
        tags = {"doubtful": record["doubtful"], "unlike its folder": filed_under}
        card = {
            "record": record,
            "name": record["image"] or f"Photo {len(self.cards) + len(self.errors) + 1}",
            "filed_under": filed_under,
            "tags": [tag for tag, applies in tags.items() if applies],
            "picture": embed(photo.image, PHOTO_SIDE if self.expected <= MANY_PHOTOS else SMALLER_SIDE),
            "marks": grounded_marks(photo, record["phrases"]),
            "evidence_heading": evidence_heading(record),
            "voters": [self._thumbnail(voter["number"]) for voter in record["evidence"]],
            "denied_box": photo.fractions(counterfactual["box"]) if counterfactual["box"] else None,
            "nearest": self._thumbnail(counterfactual["nearest"]["number"]),
            "nearest_marks": counterfactual_panel(self.model, counterfactual)["marks"]
            if counterfactual["phrase"]
            else [],
        }
        self.cards.append(card)

    def write(self) -> None:
        tags = Counter(tag for card in self.cards for tag in card["tags"])
        write_page(
            self.path,
            "explanations.html.j2",
            "filters.js",
            self._thumbnails.pictures,
            title=self.title,
            expected=self.expected,
            classes=sorted(Counter(card["record"]["class"] for card in self.cards).items()),
            tags=[*sorted(tags.items()), ("unreadable", len(self.errors))],
            cards=self.cards,
            errors=self.errors,
        )

    def _thumbnail(self, number: int) -> int | None:
        return self._thumbnails.add(number, lambda: decoded(training_photo(self.model, number)))

    def _folder_class(self, image: str | None) -> str | None:
        """The class of the run that the photo's folder is named after, if any."""
        folder = Path(image).parent.name if image else None
        return folder if folder in self.model.classes else None
