"""What a run of regions keeps and shows of single photos: its test predictions, and its report's examples."""

from collections.abc import Sequence

import numpy as np

from fieldmark.evidence.core import Rows
from fieldmark.evidence.rows import Record
from fieldmark.explain.examples import Example
from fieldmark.explain.model import EVIDENCE
from fieldmark.explain.records import Explanation
from fieldmark.explain.region_pictures import report_row
from fieldmark.explain.region_records import region_explanation
from fieldmark.io.errors import PhotoError
from fieldmark.io.photos import Photo, photo_key
from fieldmark.regions.account import by_vote
from fieldmark.regions.predictor import RegionPredictor, Voted
from fieldmark.regions.rows import PhotoRow
from fieldmark.regions.scores import Outcomes
from fieldmark.report.sections import Gallery

SHOWN = 6  # photos in each gallery


def photo_rows(examples: Sequence[Example], first: int = 1) -> list[PhotoRow]:
    return [
        PhotoRow(number, photo_key(each.photo), each.label, str(each.photo.absolute()))
        for number, each in enumerate(examples, first)
    ]


def explained(model: RegionPredictor, photos: Rows[PhotoRow]) -> list[Record]:
    """Each photo's explanation with its true class, or why it has none."""
    records: list[Record] = []
    for row, vector in zip(photos.rows, photos.vectors, strict=True):
        source = {"row": row.row, "key": row.key, "image": row.image, "true_class": row.label}
        try:
            records.append({**_explanation(model, row, vector), **source})
        except PhotoError as error:
            records.append(source | {"error": str(error)})
    return records


def example_sections(model: RegionPredictor, outcomes: Outcomes, *, private: bool) -> list[Gallery]:
    """Photos of different classes that got the right class, and some that did not."""
    photos, galleries = outcomes.photos, []
    note = "Test photos." if outcomes.split == "test" else "Training photos, as the other folds voted on them."
    for title, is_right in (("Decisions, and their regions", True), ("Photos that were given the wrong class", False)):
        places = [place for place in np.flatnonzero(outcomes.right == is_right).tolist() if outcomes.decided[place]]
        places.sort(key=lambda place: photos.rows[place].key)
        one_of_each = {photos.rows[place].label: place for place in reversed(places)}
        rows = []
        for place in list(dict.fromkeys([*one_of_each.values(), *places]))[:SHOWN]:
            row = photos.rows[place]
            record = _explanation(model, row, photos.vectors[place], outcomes.voted.of_photo(place))
            rows.append(report_row(model, Photo(row.read(), (row.size[0], row.size[1])), record, row.label))
        galleries += [Gallery(title=title, note=note, rows=rows, private=private)] if rows else []
    return galleries


def _explanation(model: RegionPredictor, row: PhotoRow, vector: np.ndarray, voted: Voted | None = None) -> Explanation:
    account = by_vote(model, model.metrics.from_vectors(vector[None]), voted)
    return region_explanation(model, account, (row.size[0], row.size[1]), None, EVIDENCE)
