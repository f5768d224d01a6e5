"""The loaded vote of regions, which explains photos and is taught. An export of it needs no torch."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

from fieldmark.encoders.vision.patches import PatchNetwork
from fieldmark.evidence.model import EncoderOptions, EvidenceModel, Home, ListedLesson
from fieldmark.evidence.steps import Taught
from fieldmark.evidence.stored import Stored
from fieldmark.explain.explainer import Options
from fieldmark.explain.model import ExplanationModel, load_classifier
from fieldmark.explain.records import Explanation
from fieldmark.explain.region_pictures import region_card, save_region_picture
from fieldmark.explain.region_records import region_explanation
from fieldmark.io.errors import InputError, PhotoError, checked_text, listed
from fieldmark.io.photos import Photo
from fieldmark.io.results import write_shortcuts
from fieldmark.io.saved import WORDS
from fieldmark.io.tables.read import TableSource
from fieldmark.photos.own_classifier import OwnClassifier
from fieldmark.photos.shortcuts import Shortcut
from fieldmark.regions.account import by_classifier, by_vote
from fieldmark.regions.cards import PhotoCards
from fieldmark.regions.cell_notes import as_answers, read_notes
from fieldmark.regions.predictor import RegionPredictor
from fieldmark.regions.rows import PhotoRow, forgotten_photos, is_photo, taught_photos
from fieldmark.regions.sheets import cell_sheets
from fieldmark.report.render import Thumbnails
from fieldmark.report.sections import Section

if TYPE_CHECKING:
    from fieldmark.explain.reasons import Words

LONGEST_NAME = 40  # of a cell, in characters
PHOTOS_AT_ONCE = 8


class CellSummary(TypedDict):
    cell: int
    name: str | None
    ignored: bool
    photos: int  # the training photos that have such a region


class RegionModel(ExplanationModel, EvidenceModel[RegionPredictor]):
    """Decides a photo's class by its regions. It is taught photos, and which cells to ignore and what to call them."""

    CARDS, CHANGED = PhotoCards(PhotoRow), "Photos that are now classed differently"

    def __init__(self, home: Home, options: EncoderOptions) -> None:
        self._device, self._words_lock = options.device, threading.Lock()
        self._words: tuple[object, Words] | None = None
        super().__init__(home, options)

    @property
    def cells(self) -> list[CellSummary]:
        """Each cell's number, name and use. The run's report shows what they look like."""
        ignored, names = self.predictor.notes
        return [
            {"cell": cell, "name": names.get(cell), "ignored": cell in ignored, "photos": len(members)}
            for cell, members in enumerate(self.predictor.voters.members)
        ]

    @property
    def shortcuts(self) -> list[Shortcut]:
        """Those that training found likely."""
        return list(self.predictor.settings["shortcuts"])

    def teach(self, rows: TableSource, *, columns: Mapping[str, Any] | None = None, new_labels: bool = False) -> Taught:
        """Add photos to the evidence, or give those that are there another class. Only `save` writes anything.

        `rows` is a folder with a folder of photos for each class, old or new; a table of image and class; a reviewed
        sheet; or a list of (path, class). Outside a folder, a new class needs `new_labels`.
        """
        is_folder = isinstance(rows, str | Path) and Path(rows).expanduser().is_dir()
        return super().teach(rows, columns=columns, new_labels=new_labels or is_folder)

    def teach_cells(
        self, *, ignore: Iterable[int] = (), restore: Iterable[int] = (), names: Mapping[int, str] | None = None
    ) -> None:
        """One lesson: silence cells, let silenced ones vote again, and name some. An empty name takes one away."""
        ignore, restore = listed(ignore, "ignore"), listed(restore, "restore")
        if both := set(ignore) & set(restore):
            raise InputError(f"Cell {both.pop()} is to be both ignored and restored. Choose one.")
        silent = dict.fromkeys(ignore, True) | dict.fromkeys(restore, False)
        named = {cell: _checked_name(name) for cell, name in (names or {}).items()}
        with self._lock:
            cells, (ignored, known) = self.predictor.cells, self.predictor.notes
            for cell in (*silent, *named):
                if not (isinstance(cell, Integral) and 0 <= int(cell) < len(cells)):
                    raise InputError(f"The model has no cell {cell!r}. Its cells are 0 to {len(cells) - 1}.")
            silent = {cell: is_silent for cell, is_silent in silent.items() if is_silent != (cell in ignored)}
            named = {cell: name for cell, name in named.items() if name != known.get(cell, "")}
            self._teach_answers(
                as_answers(cells, "ignored", silent) | as_answers(cells, "name", named), "notes on cells"
            )

    @property
    def lessons(self) -> list[ListedLesson]:
        """The history, the oldest first. `answers` has what a lesson said of cells."""
        lessons = super().lessons
        for lesson in lessons:
            lesson["rows"] = [PhotoRow.from_saved(row).quote() for row in lesson["rows"]]
            lesson["answers"] = {
                f"{note.title} {note.kind}": note.text for note in read_notes(self.predictor.cells, lesson["answers"])
            }
        return lessons

    def _explainer(self) -> "_RegionExplainer":
        return _RegionExplainer(self.predictor, self._load_words(), self._device)

    def _load_words(self) -> "Words | None":
        """Those that the run trained. Training again may have replaced them."""
        if not (folder := self._home.model / WORDS).is_dir():
            return None
        from fieldmark.explain.reasons import Words

        with self._words_lock:
            if not self._words or self._words[0] != self.predictor.metric_digest:
                precision = None if self._options.precision == "int8" else self._options.precision
                self._words = self.predictor.metric_digest, Words.load(folder, self._device, precision)
            return self._words[1]

    def _new_encoder(self, settings: Mapping[str, Any], options: EncoderOptions) -> PatchNetwork:
        if networks := self._home.networks(options.device, options.precision):
            return networks[0]
        from fieldmark.encoders.pretrained import pick_device
        from fieldmark.encoders.vision.patch_encoder import PatchEncoder, pin_backbone

        encoder = settings["encoder"] | ({"precision": options.precision} if options.precision else {})
        return PatchEncoder(pin_backbone(encoder), pick_device(options.device))

    def _check_exported_encoder(self) -> None:
        """Every export of photos has checksums, which were checked as it was read."""

    def _read(self, stored: Stored, encoder: Any) -> RegionPredictor:
        return RegionPredictor.read(stored, encoder)

    def _read_rows(self, rows: TableSource, columns: Any, *, labelled: bool) -> list[PhotoRow]:
        return taught_photos(rows, columns) if labelled else forgotten_photos(rows, columns, self.predictor.rows)

    def _source(self, rows: TableSource) -> Path:
        """The history outlives a forgotten photo, and so names only its folder."""
        return super()._source(rows).parent if is_photo(rows) else super()._source(rows)

    def _table(self) -> tuple[Sequence[str], Sequence[PhotoRow]]:
        return ["image", "label"], self.predictor.evidence.rows

    def _describe(self, stage: Path) -> tuple[dict[str, float], list[Section]]:
        model = self.predictor
        write_shortcuts(stage, model.settings["shortcuts"])
        sheets = cell_sheets(model, model.vote(model.photos, leave_out=True).weights, private=True)
        return {"photos": float(len(model.evidence))}, [*self.CARDS.taught(model.evidence), sheets]


@dataclass(frozen=True)
class _RegionExplainer:
    model: RegionPredictor
    words: "Words | None"
    device: str | None

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @property
    def photos_at_once(self) -> int:
        return 1 if self.words else PHOTOS_AT_ONCE

    def explain_each(self, photos: Sequence[Photo], options: Options) -> Iterator[Explanation | PhotoError]:
        model, built_in = self.model, self.model.settings["classifier"]
        function = (
            load_classifier(*built_in, self.device) if built_in and options.classifier is None else options.classifier
        )
        own = None if function is None else OwnClassifier(function, model.classes)
        seen = model.look([photo.image for photo in photos])
        for place, photo in enumerate(photos):
            keyed = seen.only(slice(place, place + 1))
            try:
                account = by_classifier(model, keyed, photo.image, own) if own else by_vote(model, keyed)
            except PhotoError as error:
                yield error
                continue
            record = region_explanation(model, account, photo.size, options.why_not, options.evidence)
            yield self.words.added_to(record, model, account, photo, own, quick=options.quick) if self.words else record

    def save_picture(self, path: Path, photo: Photo, side: int, record: Explanation) -> None:
        save_region_picture(path, self.model, photo, side, record)

    def card(self, photo: Photo, record: Explanation, side: int, thumbnails: Thumbnails) -> dict[str, Any]:
        return region_card(self.model, photo, record, side, thumbnails)


def _checked_name(name: object) -> str:
    words = " ".join(checked_text(name, "A cell's name", may_be_empty=True).split())
    if len(words) > LONGEST_NAME or not words.isprintable():
        raise InputError(f"A cell's name is a word or a few, of at most {LONGEST_NAME} characters.")
    return words
