"""A trained vote of regions: its photos as evidence, what it was taught, and its saved form."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from PIL import Image

from fieldmark.encoders.vision.patches import PatchNetwork
from fieldmark.evidence.core import Evidence
from fieldmark.evidence.predictor import Encodings, Known, Predictor, remembered
from fieldmark.evidence.rows import Record
from fieldmark.evidence.stored import TRAIN, Stored
from fieldmark.evidence.vote import Rule
from fieldmark.io.arrays import Arrays, under
from fieldmark.io.errors import InputError, suggest
from fieldmark.io.labelled_photos import class_named
from fieldmark.regions.cell_notes import CellNotes, read_notes
from fieldmark.regions.cells import Cells
from fieldmark.regions.hiding import painted_over
from fieldmark.regions.rows import PhotoRow
from fieldmark.regions.vote import Keyed, Metrics, RegionBallots, RegionVote, Weighing

KIND = "regions"
OPEN_PHOTOS = 32  # at once, while a lesson is encoded
OUTLIERS, SLACK = 0.01, 0.03  # a strange photo fits the cells worse than all but this share of the others, by so much


class Voted(NamedTuple):
    """Some photos, and the vote on each."""

    ballots: RegionBallots
    weights: np.ndarray  # (photos, cells)
    shares: np.ndarray  # (photos, classes); all 0 where no region has a say

    def of_photo(self, place: int) -> "Voted":
        own = slice(place, place + 1)
        return Voted(RegionBallots(*(column[own] for column in self.ballots)), self.weights[own], self.shares[own])


@dataclass(frozen=True, eq=False)
class RegionPredictor(Predictor[PhotoRow]):
    """A photo's vector has its grid and its regions' keys, so a taught photo votes with no training."""

    ROW: ClassVar[type[PhotoRow]] = PhotoRow

    encoder: PatchNetwork
    cells: Cells
    metrics: Metrics
    weighing: Weighing
    notes: CellNotes = field(default=CellNotes())

    @classmethod
    def read(cls, stored: Stored, encoder: PatchNetwork) -> Self:
        held_out, weights = stored.splits(PhotoRow), under("weights.", stored.arrays)
        train = held_out.pop(TRAIN)
        parts = [kind(**under(f"{name}.", weights)) for name, kind in PARTS.items()]
        return cls(stored.settings, Evidence(train.rows, train.vectors), held_out, encoder, *parts)

    @property
    def weights(self) -> Arrays:
        parts = vars(self.cells), self.metrics._asdict(), self.weighing._asdict()
        return {
            f"{part}.{name}": own for part, arrays in zip(PARTS, parts, strict=True) for name, own in arrays.items()
        }

    @cached_property
    def classes(self) -> list[str]:
        return sorted({row.label for row in self.evidence.rows})

    @cached_property
    def photos(self) -> Keyed:
        """The training photos."""
        return self.metrics.from_vectors(self.evidence.vectors)

    @cached_property
    def voters(self) -> RegionVote:
        numbers = {name: number for number, name in enumerate(self.classes)}
        labels = np.array([numbers[row.label] for row in self.evidence.rows])
        # A class that was taught since training may differ from the others in any direction.
        is_as_trained = set(self.classes) <= set(self.settings["classes"])
        emphasis = self.metrics.emphasis if is_as_trained else np.ones_like(self.metrics.emphasis)
        return RegionVote(self.photos, labels, Rule(**self.settings["rule"], probes=1), emphasis)

    def look(self, images: Sequence[Image.Image]) -> Keyed:
        """There must be at least one."""
        regions = [
            self.cells.regions(patches, lambda mask, own=image: self.encoder([painted_over(own, mask)])[0])  # type: ignore[misc]
            for image, patches in zip(images, self.encoder(images), strict=True)
        ]
        return self.metrics.keyed(regions)

    def vote(self, photos: Keyed, *, leave_out: bool = False) -> Voted:
        ballots = self.voters(photos, self.notes.ignored, leave_out=leave_out)
        weights = self.weighing(ballots)
        return Voted(ballots, weights, ballots.shares(self.voters.labels, weights, len(self.classes)))

    def is_strange(self, fit: float, name: str) -> bool:
        """Whether a photo is unlike the training photos. A class that was taught may fit the cells badly too."""
        fits = self.photos.fits
        usual = np.median(fits[self.voters.labels == self.classes.index(name)]) if name in self.classes else 1
        return bool(fit < min(np.quantile(fits, OUTLIERS), usual - SLACK) - SLACK)

    def decided(self, voted: Voted) -> list[str | None]:
        return [self.classes[shares.argmax()] if shares.any() else None for shares in voted.shares]

    def encodings(self, rows: Sequence[PhotoRow]) -> Encodings:
        starts = range(0, len(rows), OPEN_PHOTOS)
        parts = [self.look([row.read() for row in rows[start : start + OPEN_PHOTOS]]).vectors for start in starts]
        return Encodings(np.vstack(parts), np.zeros(len(rows), bool))

    def teach(self, rows: Sequence[PhotoRow], answers: Mapping[str, str], known: Known) -> Self:
        taught = super().teach(rows, answers, known) if rows else self
        return replace(taught, notes=self.notes.plus(read_notes(self.cells, answers)))

    def answer_names(self, answers: Collection[str]) -> Collection[object]:
        """No note on a cell quotes a photo, so all of them stay."""
        return answers

    def check(self, source: object) -> None:
        if len(self.classes) < 2:
            raise InputError(f"{source} would leave fewer than two classes, so there would be nothing to decide.")
        if self.notes.ignored and self.notes.ignored.issuperset(np.unique(self.photos.grids).tolist()):
            raise InputError("That would ignore every cell, so nothing could vote.")

    def changed_since(self, before: Self) -> list[Record]:
        """A training photo is decided by the others. One that was just taught, and a test photo, by all of them."""
        labels = {row.identity: row.label for row in before.evidence.rows}
        is_taught = np.array([labels.get(row.identity) != row.label for row in self.evidence.rows])
        asked = [self.evidence.keep(is_taught), *self.held_out.values()]
        then, now = dict(before._by_the_others), dict(self._by_the_others)
        for split in filter(len, asked):
            photos, identities = self.metrics.from_vectors(split.vectors), [row.identity for row in split.rows]
            for decisions, model in ((then, before), (now, self)):
                decisions.update(zip(identities, model.decided(model.vote(photos)), strict=True))
        return [
            row.quote() | {"voted_before": then[key], "voted": now[key]}
            for key, row in {row.identity: row for row in reversed(self.rows)}.items()
            if then[key] != now[key]
        ][::-1]

    def suspects(self) -> list[Record]:
        """A photo is judged by the vote of the others."""
        voted, sizes = self.vote(self.photos, leave_out=True), np.bincount(self.voters.labels)
        records = [
            row.quote() | {"suspicion": float(1 - shares[label]), "suggested_label": name, "conflict": False}
            for row, label, shares, name in zip(
                self.evidence.rows, self.voters.labels, voted.shares, self.decided(voted), strict=True
            )
            if name and sizes[label] > 1
        ]
        return sorted(records, key=lambda record: -record["suspicion"])

    def prepare(self) -> None:
        self.vote(self.photos.only(slice(1)))

    @cached_property
    def _by_the_others(self) -> dict[str, str | None]:
        decided = self.decided(self.vote(self.photos, leave_out=True))
        return dict(zip((row.identity for row in self.evidence.rows), decided, strict=True))

    def _twins(self, given: Sequence[PhotoRow], source: object, known: Known) -> dict[str, PhotoRow]:
        """Another file is another photo, however alike."""
        present = {row.identity for row in self.evidence.rows}
        if new := [row for row in given if row.identity not in present]:
            remembered(known, lambda row: row.identity, self.encode, new)
        return {}

    def _labelled(self, rows: list[PhotoRow], source: object, *, new_labels: bool) -> list[PhotoRow]:
        classes, names = list(self.classes), {}
        for row in rows:
            if row.label in names:
                continue
            if not (known := class_named(row.label, classes)) and not new_labels:
                raise InputError(
                    f"{source}, {row.place}: the model has no class '{row.label}'. {suggest(row.label, classes)}\n"
                    "To add it as a new class, pass --new-labels."
                )
            names[row.label] = known or row.label
            classes += [] if known else [row.label]
        return [replace(row, label=names[row.label]) for row in rows]


PARTS: dict[str, Any] = {"cells": Cells, "metrics": Metrics, "weighing": Weighing}
