"""Photos with their phrases' boxes and their evidence, as panels for a picture, a page or a report."""

from collections.abc import Sequence
from pathlib import Path

from datamodules.io.photos import Photo
from fieldmark.report.pictures import Strip, save_panels
from lightning_modules.explain.export import read_thumbnail
from lightning_modules.explain.predictor import ExplanationPredictor
from lightning_modules.explain.records import Counterfactual, Explanation, Grounded
from lightning_modules.sections import Mark, Panel

MAX_MARKS = 3  # on the other class's photo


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


def grounded_marks(photo: Photo, phrases: Sequence[Grounded]) -> list[Mark]:
    return [
        Mark(text=each["text"], box=photo.fractions(each["box"]), note=_note(each), wrong=False) for each in phrases
    ]


def grounded_panel(photo: Photo, side: int, phrases: Sequence[Grounded], heading: str = "", text: str = "") -> Panel:
    return Panel(image=photo.thumbnail(side), heading=heading, text=text, marks=grounded_marks(photo, phrases))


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


def _note(phrase: Grounded) -> str:
    effect = phrase.get("effect")
    return f"{phrase['score']:.2f}" + ("" if effect is None else f", effect {effect:+.2f}")
