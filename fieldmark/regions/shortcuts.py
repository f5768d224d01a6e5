"""Likely shortcuts: a mark that recurs in one class, and a background that decides one."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fieldmark.evidence.neighbours import unit
from fieldmark.photos.shortcuts import Shortcut
from fieldmark.regions.cells import MARK_COSINE, MIN_PATCHES, Regions, as_square, box_of
from fieldmark.regions.fitting import HeldOut, linear_probe

OWN_PHOTOS, OTHER_PHOTOS = 16, 32  # in which a class's marks are looked for
FEWEST_PHOTOS = 5  # of a class, below which anything may seem to recur
SOURCES, CANDIDATES = 4, 32  # the photos whose patches are tried as marks, and the patches that are looked at closely
REACH = 0.25  # of the photo's side: a mark is unlike all of its own photo that is farther away than this
RIM, STILL = 0.2, 0.08  # of its side: a mark is at the rim if it is so near the edge, and moves so little
# By how much a mark is more like its copies than like anything else. A class's own emblem, which lies in the
# middle of its photos, comes close to the second.
LEAD_AT_THE_RIM, LEAD_IN_THE_MIDDLE = 0.42, 0.57

DECIDING = 1 / 3  # the share of a class's vote that its background must carry
ON_THE_EDGE = 0.2  # the share of a region of the background that is in the outermost patches
SURROUNDING = 0.2  # the share of its photos that the background must cover
TELLING = 0.75  # the recall and the precision at which the background's colours alone must tell the class


class Mark(NamedTuple):
    label: int  # of the class that has it
    addresses: np.ndarray  # (addresses, dim)
    is_at_rim: bool


def find_marks(
    features_of: Callable[[np.ndarray], np.ndarray], labels: np.ndarray, rng: np.random.Generator
) -> list[Mark]:
    """Patches that are the same in most photos of a class, and like nothing else there or in the other classes.

    A part of the subject resembles its surroundings and other classes' parts. A stamp does neither.
    `features_of` gives the centred patches of the photos at some positions, as (photos, patches, dim).
    """
    marks: list[Mark] = []
    for label in np.unique(labels):
        own, others = (rng.permutation(np.flatnonzero((labels == label) == is_own)) for is_own in (True, False))
        if len(own) < FEWEST_PHOTOS:
            continue
        found, is_at_rim = _marks_among(unit(features_of(own[:OWN_PHOTOS])), unit(features_of(others[:OTHER_PHOTOS])))
        if len(found) and not any((mark.addresses @ found.T).max() > MARK_COSINE for mark in marks):
            marks.append(Mark(int(label), found, is_at_rim))
    return marks


def mark_shortcuts(
    grids: np.ndarray, labels: np.ndarray, classes: Sequence[str], first_mark: int
) -> Iterator[Shortcut]:
    """One for each mark's cell, and each class that has it in most photos. `grids` are the training photos'."""
    for cell in range(first_mark, int(grids.max()) + 1):
        if not (has_it := (grids == cell).sum(axis=1) >= MIN_PATCHES).any():
            continue
        shares = np.bincount(labels, has_it) / np.bincount(labels).clip(min=1)
        for label in np.flatnonzero(shares >= min(0.5, shares.max())).tolist():
            own = labels == label
            reason = (
                f"The same small mark is in {has_it[own].sum():,} of this class's {own.sum():,} photos, "
                f"and in {has_it[~own].sum():,} of the other {(~own).sum():,}."
            )
            yield {"cell": cell, "class": classes[label], "box": usual_box(grids[own] == cell), "reason": reason}


def background_shortcuts(
    photos: Sequence[Regions],
    labels: np.ndarray,
    classes: Sequence[str],
    folds: np.ndarray,
    held_out: HeldOut,
    cells: int,
) -> Iterator[Shortcut]:
    """A region is background if it lies along the photo's edge, and keeps out of its middle.

    Its patches' features know the subject, and may vote well by that. Its colours do not, so they must tell too.
    """
    (ballots, weights, _), grids = held_out, np.stack([photo.grid for photo in photos])
    places = _places(grids.shape[1])
    from_edge = np.minimum(places, 1 - places).min(axis=1)
    at_edge, in_middle = grids[:, from_edge == from_edge.min()], grids[:, from_edge > 1 / 3]
    is_background = np.zeros(weights.shape, bool)
    for cell in range(cells):
        is_outside = (at_edge == cell).sum(axis=1) > ON_THE_EDGE * ballots.sizes[:, cell]
        is_background[:, cell] = is_outside & ((in_middle == cell).sum(axis=1) <= 1)
    sizes, earned = ballots.sizes * is_background, weights * ballots.for_own_class(labels) * is_background
    colours = np.stack([own[photo.cells] @ photo.colours for own, photo in zip(sizes, photos, strict=True)])
    by_colour = linear_probe(unit(colours.astype(np.float32)), labels, folds)

    for label in np.flatnonzero(np.bincount(labels) >= FEWEST_PHOTOS).tolist():
        own, shares = labels == label, earned[labels == label].mean(axis=0)
        tells = (own & (by_colour == label)).sum() >= TELLING * max(own.sum(), (by_colour == label).sum())
        if not tells or shares.sum() < DECIDING or sizes[own].sum(axis=1).mean() < SURROUNDING * grids.shape[1]:
            continue
        for cell in np.flatnonzero(shares >= min(shares.max(), shares.sum() / 10)).tolist():
            reason = (
                f"The background gives this class {shares.sum():.0%} of the vote on its own photos, "
                f"and this cell gives {shares[cell]:.0%}."
            )
            box = usual_box(grids[labels == label] == cell)
            yield {"cell": cell, "class": classes[label], "box": box, "reason": reason}


def usual_box(masks: np.ndarray) -> list[float]:
    """Round the patches where a cell is at least half as common as anywhere. `masks` is (photos, patches)."""
    counts = masks.sum(axis=0)
    return box_of(2 * counts >= counts.max())


def _marks_among(own: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, bool]:
    """A mark's addresses, if any, and whether it is at the rim. Each argument is (photos, patches, dim)."""

    def likeness(patches: np.ndarray, photos: np.ndarray) -> np.ndarray:
        return (patches @ photos.reshape(-1, photos.shape[2]).T).reshape(len(patches), *photos.shape[:2])

    places = _places(own.shape[1])
    is_far = np.abs(places[:, None] - places).max(axis=2) > REACH  # (patches, patches)
    sources = own[:SOURCES]
    tried = sources.reshape(-1, own.shape[2])
    elsewhere = np.where(is_far, sources @ sources.swapaxes(1, 2), -1).max(axis=2).ravel()
    elsewhere = np.maximum(elsewhere, np.median(likeness(tried, others[:5]).max(axis=2), axis=1))
    recurring = np.median(likeness(tried, own[:10]).max(axis=2), axis=1)
    marks = tried[np.argsort(elsewhere - recurring)[:CANDIDATES]]
    for _ in range(2):  # each moves to the mean of its better matches
        found = likeness(marks, own)
        best, matches = found.max(axis=2), own[np.arange(len(own)), found.argmax(axis=2)]
        marks = unit((matches * (best >= np.median(best, axis=1, keepdims=True))[:, :, None]).sum(axis=1))

    found = likeness(marks, own)  # (marks, photos, patches)
    at = found.argmax(axis=2)
    in_own_photo = np.median(np.where(is_far[at], found, -1).max(axis=2), axis=1)
    in_other_classes = np.quantile(likeness(marks, others).max(axis=2), 0.85, axis=1)
    leads = np.median(found.max(axis=2), axis=1) - np.maximum(in_own_photo, in_other_classes)
    usual = np.median(places[at], axis=1)  # (marks, 2)
    stays = np.quantile(np.abs(places[at] - usual[:, None]).max(axis=2), 0.6, axis=1) < STILL
    is_at_rim = stays & (np.minimum(usual, 1 - usual).min(axis=1) < RIM)
    distinct: list[int] = []
    for number in np.argsort(-leads):
        is_mark = leads[number] >= (LEAD_AT_THE_RIM if is_at_rim[number] else LEAD_IN_THE_MIDDLE)
        if is_mark and (marks[distinct] @ marks[number] < 0.9).all():
            distinct.append(number)
    at_rim = [number for number in distinct if is_at_rim[number]]
    return marks[at_rim or distinct], bool(at_rim)


def _places(patches: int) -> np.ndarray:
    """(patches, 2): the centre of each, in fractions of the photo."""
    side = len(as_square(np.empty(patches)))
    return (np.stack(np.divmod(np.arange(patches), side), axis=1) + 0.5) / side
