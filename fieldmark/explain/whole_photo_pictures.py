"""A whole-photo decision for a person to look at: as panels of a picture or a report, and as a page's card."""

from pathlib import Path
from typing import Any

from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.explain.records import Counterfactual, Explanation, evidence_heading
from fieldmark.explain.saved import read_thumbnail
from fieldmark.io.photos import Photo
from fieldmark.photos.grounding import grounded_marks, grounded_panel
from fieldmark.report.pictures import Strip, decoded, save_panels
from fieldmark.report.render import Thumbnails, embed
from fieldmark.report.sections import Mark, Panel

MAX_MARKS = 3  # on the other class's photo


def save_explanation(path: Path, model: ExplanationPredictor, photo: Photo, side: int, record: Explanation) -> None:
    """The photo beside the other class's nearest one, above its voters."""
    voters = [
        (training_photo(model, voter["number"]), f"{voter['weight']:.2f} {voter['class']}")
        for voter in record["evidence"]
    ]
    panels = [explanation_panel(photo, side, record), counterfactual_panel(model, record["counterfactual"])]
    save_panels(path, panels, [Strip(evidence_heading(record), voters)] if voters else [])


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


def whole_photo_card(
    model: ExplanationPredictor, photo: Photo, record: Explanation, side: int, thumbnails: Thumbnails
) -> dict[str, Any]:
    """What the page's template needs beyond the record."""

    def thumbnail(number: int) -> int | None:
        return thumbnails.add(number, lambda: decoded(training_photo(model, number)))

    counterfactual = record["counterfactual"]
    return {
        "picture": embed(photo.image, side),
        "marks": grounded_marks(photo, record["phrases"]),
        "evidence_heading": evidence_heading(record),
        "voters": [thumbnail(voter["number"]) for voter in record["evidence"]],
        "nearest": thumbnail(counterfactual["nearest"]["number"]),
        "nearest_marks": counterfactual_panel(model, counterfactual)["marks"] if counterfactual["phrase"] else [],
    }
