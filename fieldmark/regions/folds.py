"""Folds of photos for cross-validation. Shots of one scene share a fold, so that none vouches for another."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from fieldmark.evidence.neighbours import unit
from fieldmark.regions.cells import as_square

FOLDS = 5
SIDE, WIDTH = 8, 24  # of a layout: its grid, and each place's features
RIVALS = 1000  # photos among which each one's nearest of another class is looked for
RIVAL_QUANTILE = 0.9  # two photos show one scene if they are more alike than this share are to their nearest rival
LEAST_LIKENESS = 0.5  # and at least this alike, since in an easy set a whole class passes that test


def layout_of(features: np.ndarray) -> np.ndarray:
    """What is where in a photo, in few numbers. `features` has its centred patches."""
    grid = as_square((unit(features) @ _projection(features.shape[1])).T)  # (WIDTH, side, side)
    edges = np.unique(np.linspace(0, grid.shape[1], SIDE, endpoint=False).astype(int))
    return np.add.reduceat(np.add.reduceat(grid, edges, axis=1), edges, axis=2).ravel()


def scenes_of(layouts: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """A number for each photo, which shots of one scene share. No scene takes more than a third of its class."""
    units = unit(np.array(layouts) - np.mean(layouts, axis=0))
    sample = np.arange(0, len(labels), 1 + len(labels) // RIVALS)
    rivals = np.where(labels[sample, None] != labels[sample], units[sample] @ units[sample].T, -1).max(axis=1)
    least, scenes = max(np.quantile(rivals, RIVAL_QUANTILE), LEAST_LIKENESS), np.arange(len(labels))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        own, likeness = members.copy(), units[members] @ units[members].T
        nearest = np.argsort(-likeness, axis=1)[:, :6]
        pairs = [(likeness[one, other], one, other) for one, row in enumerate(nearest) for other in row]
        for _, one, other in sorted((pair for pair in pairs if pair[0] > least), reverse=True):
            joined = (own == own[one]) | (own == own[other])
            if joined.sum() <= -(-len(members) // 3):
                own[joined] = own[one]
        scenes[members] = own
    return scenes


def folds_of(scenes: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each class's scenes are dealt out in turn."""
    distinct, places = np.unique(scenes, return_inverse=True)
    order = rng.permutation(len(distinct))
    order = order[np.argsort(labels[distinct[order]], kind="stable")]
    return (np.argsort(order) % FOLDS)[places]


@cache
def _projection(dim: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((dim, WIDTH), np.float32)
