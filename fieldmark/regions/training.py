"""From photos to a trained vote of regions. The caller writes the cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fieldmark.evidence.core import Evidence, Rows
from fieldmark.evidence.neighbours import k_means, unit
from fieldmark.evidence.vote import Rule
from fieldmark.regions.cache import CachedPatches
from fieldmark.regions.cells import Cells
from fieldmark.regions.fitting import HeldOut, fit_vote
from fieldmark.regions.folds import folds_of, layout_of, scenes_of
from fieldmark.regions.predictor import KIND, RegionPredictor
from fieldmark.regions.rows import PhotoRow
from fieldmark.regions.shortcuts import Mark, background_shortcuts, find_marks, mark_shortcuts

SAMPLED_PATCHES = 40_000  # from which the cells are written
STAYS = 0.7  # a mark stays in its place if one patch has it in this share of the marked photos


@dataclass(frozen=True, eq=False)
class TrainingPhotos:
    rows: Sequence[PhotoRow]
    cache: CachedPatches
    seed: int

    @cached_property
    def labels(self) -> np.ndarray:
        return np.unique([row.label for row in self.rows], return_inverse=True)[1]

    @property
    def centre(self) -> np.ndarray:
        return self._sampled[0]

    @property
    def sample(self) -> np.ndarray:
        """(photos, some, dim): patches of each photo, centred and of unit length."""
        return self._sampled[1]

    def first_cells(self, count: int) -> np.ndarray:
        patches = self.sample.reshape(-1, len(self.centre))
        return patches[np.resize(np.random.default_rng(self.seed).permutation(len(patches)), count)]

    def cells_by_k_means(self, count: int) -> np.ndarray:
        """With no Trainer. They measure as well as the cells that equations 1 to 5 write."""
        return k_means(self.sample.reshape(-1, len(self.centre)), self.first_cells(count), rounds=15)

    @cached_property
    def _sampled(self) -> tuple[np.ndarray, np.ndarray]:
        rng, each = np.random.default_rng(self.seed), -(-SAMPLED_PATCHES // len(self.rows))
        sample = np.stack([rng.permutation(patches.features)[:each] for _, patches in self.cache.read(self.rows)])
        centre = sample.mean(axis=(0, 1), dtype=np.float64).astype(np.float32)
        return centre, unit(sample - centre)


class Trained(NamedTuple):
    predictor: RegionPredictor
    held_out: HeldOut
    scenes: int  # among the training photos


def train_regions(photos: TrainingPhotos, addresses: np.ndarray, settings: dict[str, Any]) -> Trained:
    """`settings` has what model.json says of the `encoder` and the `rule`. One address makes each photo one region."""

    def features_of(places: np.ndarray) -> np.ndarray:
        return photos.cache.features([photos.rows[place] for place in places]) - photos.centre

    marks = find_marks(features_of, photos.labels, np.random.default_rng(photos.seed)) if len(addresses) > 1 else []
    trained = _train(photos, addresses, marks, settings)
    likely = [mark for number, mark in enumerate(marks) if _is_shortcut(number, mark, trained)]
    return trained if len(likely) == len(marks) else _train(photos, addresses, likely, settings)


def _is_shortcut(number: int, mark: Mark, trained: Trained) -> bool:
    """By all photos. One that moves is none if classes share it, as a brand, or if it makes its class, as a defect."""
    model, (ballots, weights, _) = trained.predictor, trained.held_out
    labels, classes, first = model.voters.labels, len(model.classes), model.cells.first_mark
    marked = model.voters.members[first + number]
    if mark.is_at_rim and (model.photos.grids[marked] == first + number).sum(axis=0).max() > STAYS * len(marked):
        return True
    without_marks = ballots.shares(labels, weights * (np.arange(len(model.cells)) < first), classes)
    recall = np.mean(without_marks[labels == mark.label].argmax(axis=1) == mark.label)
    return bool(2 * np.sum(labels[marked] == mark.label) > len(marked) and recall >= (1 + 1 / classes) / 2)


def _train(photos: TrainingPhotos, addresses: np.ndarray, marks: Sequence[Mark], settings: dict[str, Any]) -> Trained:
    cache, labels, centre, rng = photos.cache, photos.labels, photos.centre, np.random.default_rng(photos.seed)
    cells = Cells.of(centre, addresses, [mark.addresses for mark in marks])
    rows, regions, layouts = [], [], []
    for row, patches in cache.read(photos.rows):
        rows.append(row)
        regions.append(cache.regions(row, patches, cells))
        layouts.append(layout_of(patches.features - centre))
    scenes = scenes_of(layouts, labels)
    rule = Rule(**settings["rule"], probes=1)
    folds = folds_of(scenes, labels, rng)
    metrics, weighing, held_out = fit_vote(regions, labels, folds, cells, rule)

    keyed, classes = metrics.keyed(regions), sorted({row.label for row in rows})
    shortcuts = list(mark_shortcuts(keyed.grids, labels, classes, cells.first_mark))
    shortcuts += background_shortcuts(regions, labels, classes, folds, held_out, cells.first_mark)
    settings = {"kind": KIND, "tuned": None, "own_encoder": None, "classes": classes, "shortcuts": shortcuts} | settings
    predictor = RegionPredictor(settings, Evidence(rows, keyed.vectors), {}, cache.encoder, cells, metrics, weighing)
    return Trained(predictor, held_out, len(np.unique(scenes)))


def encoded(rows: Sequence[PhotoRow], predictor: RegionPredictor, cache: CachedPatches) -> Rows[PhotoRow]:
    """Photos that do not vote, with their vectors. There must be at least one."""
    cache.fill(rows)
    read, regions = [], []
    for row, patches in cache.read(rows):
        read.append(replace(row, picture=""))
        regions.append(cache.regions(row, patches, predictor.cells))
    return Rows(read, predictor.metrics.keyed(regions).vectors)
