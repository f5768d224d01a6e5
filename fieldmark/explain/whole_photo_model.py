"""The loaded model of a run in which the whole photo decides: the paper's, and those of earlier releases."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fieldmark.encoders.pretrained import pick_device
from fieldmark.explain.explainer import Options
from fieldmark.explain.model import ExplanationModel
from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.explain.records import Explanation
from fieldmark.explain.whole_photo_pictures import save_explanation, whole_photo_card
from fieldmark.io.photos import Photo
from fieldmark.io.saved import SavedModel
from fieldmark.report.render import Thumbnails


class WholePhotoModel(ExplanationModel):
    def __init__(self, saved: SavedModel, device: str | None, precision: str | None) -> None:
        self._device = device
        self._predictor = ExplanationPredictor.load(saved, pick_device(device), precision)

    def _explainer(self) -> "_WholePhotoExplainer":
        return _WholePhotoExplainer(self._predictor)


class _WholePhotoExplainer:
    photos_at_once = 1

    def __init__(self, model: ExplanationPredictor) -> None:
        self.model, self.classes = model, model.classes

    def explain_each(self, photos: Sequence[Photo], options: Options) -> Iterator[Explanation]:
        for photo in photos:
            record = self.model.explain(photo, options.why_not, quick=options.quick, classifier=options.classifier)
            record["evidence"] = record["evidence"][: options.evidence]
            yield record

    def save_picture(self, path: Path, photo: Photo, side: int, record: Explanation) -> None:
        save_explanation(path, self.model, photo, side, record)

    def card(self, photo: Photo, record: Explanation, side: int, thumbnails: Thumbnails) -> dict[str, Any]:
        return whole_photo_card(self.model, photo, record, side, thumbnails)
