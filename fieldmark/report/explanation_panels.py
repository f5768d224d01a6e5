"""Photos with their phrases' boxes, as panels for a picture or a report."""

from collections.abc import Sequence

from datamodules.io.photos import Photo
from lightning_modules.explain.export import read_thumbnail
from lightning_modules.explain.predictor import ExplanationPredictor
from lightning_modules.explain.records import Counterfactual, Explanation, Grounded
from lightning_modules.sections import Mark, Panel

MAX_MARKS = 3  # on the other class's photo


def grounded_panel(photo: Photo, side: int, phrases: Sequence[Grounded], heading: str = "", text: str = "") -> Panel:
    marks = [
        Mark(text=phrase["text"], box=photo.fractions(phrase["box"]), note=f"{phrase['score']:.2f}", wrong=False)
        for phrase in phrases
    ]
    return Panel(image=photo.thumbnail(side), heading=heading, text=text, marks=marks)


def explanation_panel(photo: Photo, side: int, explanation: Explanation) -> Panel:
    heading = explanation["class"]
    if explanation["doubtful"]:
        heading += f"? Doubtful: {'; '.join(explanation['doubts'])}"
    return grounded_panel(photo, side, explanation["phrases"], heading, explanation["sentence"])


def counterfactual_panel(model: ExplanationPredictor, counterfactual: Counterfactual) -> Panel:
    """The other class's nearest photo, with the phrase that is denied, or else with its first phrases."""
    assert model.folder, "the thumbnails are in the model's export"
    number = counterfactual["nearest"]["number"]
    nearest = model.index.photos[number]
    marks = [
        Mark(text=phrase.text, box=box, note="", wrong=False)
        for phrase, box in zip(nearest.phrases, nearest.boxes, strict=True)
        if counterfactual["phrase"] in (None, phrase.text)
    ]
    return Panel(
        image=read_thumbnail(model.folder, number),
        heading=f"Why not {counterfactual['class']}?",
        text=counterfactual["sentence"],
        marks=marks[:MAX_MARKS],
    )
