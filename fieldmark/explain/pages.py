"""Explanations for a person to look at: as panels of a picture or a report, and as a page with a card for each."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.explain.records import Counterfactual, Explanation
from fieldmark.explain.saved import read_thumbnail
from fieldmark.io.labelled_photos import class_named
from fieldmark.io.photos import Photo
from fieldmark.photos.grounding import grounded_marks, grounded_panel
from fieldmark.report.pictures import Strip, decoded, save_panels
from fieldmark.report.render import FILTERS, Thumbnails, embed, render
from fieldmark.report.sections import Mark, Panel

MAX_MARKS = 3  # on the other class's photo

PHOTO_SIDE = 560  # pixels
MANY_PHOTOS, SMALLER_SIDE = 1500, 320  # so that a browser still opens the page


def save_explanation(path: Path, model: ExplanationPredictor, photo: Photo, side: int, record: Explanation) -> None:
    """The photo beside the other class's nearest one, above its voters."""
    voters = [
        (training_photo(model, voter["number"]), f"{voter['weight']:.2f} {voter['class']}")
        for voter in record["evidence"]
    ]
    panels = [explanation_panel(photo, side, record), counterfactual_panel(model, record["counterfactual"])]
    save_panels(path, panels, Strip(evidence_heading(record), voters) if voters else None)


def evidence_heading(record: Explanation) -> str:
    if not record["evidence_decides"]:
        return "An illustration only: these training photos are like it, but had no part in the decision."
    count, share = len(record["evidence"]), sum(voter["weight"] for voter in record["evidence"])
    voters = "this training photo" if count == 1 else f"these {count} training photos"
    return f"Like {voters}, with {share:.0%} of the vote."


def training_photo(model: ExplanationPredictor, number: int) -> str:
    """Its thumbnail: a JPEG in base 64."""
    assert model.folder, "the thumbnails are in the model's export"
    return read_thumbnail(model.folder, number)


def explanation_panel(photo: Photo, side: int, explanation: Explanation) -> Panel:
    heading = explanation["class"]
    if explanation["doubtful"]:
        heading += f"? Doubtful: {'; '.join(explanation['doubts'])}"
    text = explanation["sentence"]
    if explanation["critic_score"] is not None:
        text += f"\nCritic score: {explanation['critic_score']:.2f}"
    return grounded_panel(photo, side, explanation["phrases"], heading, text)


def counterfactual_panel(model: ExplanationPredictor, counterfactual: Counterfactual) -> Panel:
    """The other class's nearest photo, with the phrase that is denied, or else with its first phrases."""
    number = counterfactual["nearest"]["number"]
    nearest = model.index.photos[number]
    marks = [
        Mark(text=phrase.text, box=box, note="", wrong=False)
        for phrase, box in zip(nearest.phrases, nearest.boxes, strict=True)
        if counterfactual["phrase"] in (None, phrase.text)
    ]
    return Panel(
        image=training_photo(model, number),
        heading=f"Why not {counterfactual['class']}?",
        text=counterfactual["sentence"],
        marks=marks[:MAX_MARKS],
    )


class ExplanationPage:
    def __init__(
        self, path: Path, model: ExplanationPredictor, title: str, photos: int, folders: Sequence[Path] = ()
    ) -> None:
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
        )

    def _thumbnail(self, number: int) -> int | None:
        return self._thumbnails.add(number, lambda: decoded(training_photo(self.model, number)))

    def _folder_class(self, image: str | None) -> str | None:
        """The class that the photo's folder is named after, or one above it, up to a folder that was given."""
        if not image:
            return None
        above = Path(image).expanduser().parents
        depth = max((place for place, folder in enumerate(above) if folder in self.folders), default=0)
        names = (Path(os.path.abspath(folder)).name for folder in above[: depth + 1])  # noqa: PTH100, which keeps links
        return next(filter(None, (class_named(name, self.model.classes) for name in names)), None)
