"""Fitting the vote of regions, once the cells are written: each cell's metric, and the regions' weights.

The weights are fitted on held-out votes, and the scores come from the same cross-validation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import softplus

from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.vote import Rule
from fieldmark.regions.cells import Cells, Regions
from fieldmark.regions.vote import Metrics, RegionBallots, RegionVote, Weighing

SHRINKAGE = 0.4  # of the covariance within a class, towards a sphere
POOLED_REGIONS = 150  # a cell's covariance is mixed with this many regions' worth of that over all cells
OTHER_DIRECTIONS = 0.2  # the emphasis of the directions that tell no classes apart
SPARE_DIRECTIONS, MOST_DIRECTIONS = 48, 128  # a key has one for each class and these spare ones, up to the most
BIAS_PENALTY, SLOPE_PENALTY = 0.1, np.array([1e-3, 4e-5])  # the first is for all photos together, the second for each
LEAST_SHARE = 0.01  # added to the right class's share in the loss, so that a hopeless photo has little say


class HeldOut(NamedTuple):
    """Each training photo, as the other folds voted on it."""

    ballots: RegionBallots
    weights: np.ndarray  # (photos, cells)
    linear: np.ndarray  # (photos,): the baseline's class


class Fitted(NamedTuple):
    metrics: Metrics
    weighing: Weighing
    held_out: HeldOut


class Scatter(NamedTuple):
    """Vectors of several classes."""

    means: np.ndarray  # (the classes that have any, width)
    classes: np.ndarray  # their numbers
    within: np.ndarray  # (width, width): the sum of squares about each class's mean
    size: int  # how many vectors

    @classmethod
    def of(cls, vectors: np.ndarray, labels: np.ndarray) -> "Scatter":
        classes, places, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        members = (places == np.arange(len(classes))[:, None]).astype(np.float32)
        means = members @ vectors / sizes[:, None].astype(np.float32)
        residuals = vectors - means[places]
        return cls(means, classes, residuals.T @ residuals, len(vectors))


def fit_vote(photos: list[Regions], labels: np.ndarray, folds: np.ndarray, cells: Cells, rule: Rule) -> Fitted:
    """`labels` number the classes from 0, and `folds` has each photo's fold."""
    wholes = np.stack([np.bincount(each.grid, minlength=len(cells))[each.cells] @ each.vectors for each in photos])
    linear, parts = linear_probe(unit(wholes.astype(np.float32)), labels, folds), []
    for fold in np.unique(folds):
        kept, asked = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        metrics = fit_metrics([photos[place] for place in kept], labels[kept], len(cells))
        keyed = metrics.keyed(photos)
        ballots = RegionVote(keyed.only(kept), labels[kept], rule, metrics.emphasis)(keyed.only(asked))
        parts.append(ballots._replace(rows=kept[ballots.rows]))
    order = np.argsort(np.argsort(folds, kind="stable"))
    ballots = RegionBallots(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))

    own_cells = RegionBallots(*(column[:, : cells.first_mark] for column in ballots))
    weights = np.zeros(ballots.sizes.shape)
    for fold in np.unique(folds):  # so that no photo is scored by weights that were fitted on it
        weights[folds == fold] = _fit_weighing(own_cells, labels, folds != fold)(ballots)[folds == fold]
    weighing = _fit_weighing(own_cells, labels, folds >= 0)
    return Fitted(fit_metrics(photos, labels, len(cells)), weighing, HeldOut(ballots, weights, linear))


def fit_metrics(photos: Sequence[Regions], labels: np.ndarray, cells: int) -> Metrics:
    """In each cell, whiten the spread within a class. Keep the class means' span, and the widest other directions."""
    homes, vectors = np.concatenate([each.cells for each in photos]), np.vstack([each.vectors for each in photos])
    owners = np.repeat(labels, [len(each.cells) for each in photos])
    scatters = {cell: Scatter.of(vectors[homes == cell], owners[homes == cell]) for cell in np.unique(homes)}
    pooled, width = sum(each.within for each in scatters.values()) / len(vectors), vectors.shape[1]
    dim = min(int(labels.max()) + SPARE_DIRECTIONS, MOST_DIRECTIONS, width)
    origins, matrices = (
        np.zeros((cells, width), np.float32),
        np.tile(np.eye(width, dim, dtype=np.float32), (cells, 1, 1)),
    )
    emphasis = np.full((cells, dim), OTHER_DIRECTIONS, np.float32)
    for cell, (means, _, within, count) in scatters.items():
        covariance = (within + POOLED_REGIONS * pooled) / (count + POOLED_REGIONS)
        whiten = _whitening(covariance)
        origins[cell] = means.mean(axis=0) if len(means) > 1 else 0
        between = np.linalg.svd((means - origins[cell]) @ whiten, full_matrices=False).Vh
        between = between[: min(max(len(means) - 1, 1), dim)]
        spread = whiten.T @ covariance @ whiten
        others = _widest(spread, between, dim - len(between))
        matrices[cell] = whiten @ np.hstack([between.T, others])
        emphasis[cell, : len(between)] = 1
    return Metrics(origins, matrices, emphasis)


def linear_probe(vectors: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each vector's class, by a linear discriminant analysis of the other folds."""
    decided = np.zeros_like(labels)
    for fold in np.unique(folds):
        means, classes, within, count = Scatter.of(vectors[folds != fold], labels[folds != fold])
        whiten = _whitening(within / count)
        centres = means @ whiten
        scores = vectors[folds == fold] @ whiten @ centres.T - np.square(centres).sum(axis=1) / 2
        decided[folds == fold] = classes[scores.argmax(axis=1)]
    return decided


def _whitening(covariance: np.ndarray) -> np.ndarray:
    sphere = (SHRINKAGE * covariance.diagonal().mean() + 1e-8) * np.eye(len(covariance))
    lower = torch.linalg.cholesky(torch.from_numpy((1 - SHRINKAGE) * covariance + sphere))
    inverse = torch.linalg.solve_triangular(lower, torch.eye(len(lower), dtype=lower.dtype), upper=False)
    return inverse.T.float().numpy()


def _widest(spread: np.ndarray, taken: np.ndarray, count: int) -> np.ndarray:
    """(width, count): about the directions of most spread, of those at right angles to the rows of `taken`."""
    directions = np.random.default_rng(0).standard_normal((len(spread), count), np.float32)
    for _ in range(4):  # power iteration, at a tenth of the cost of all eigenvectors
        directions = spread @ (spread @ directions) + 1e-6 * directions
        directions -= taken.T @ (taken @ directions)
    return np.linalg.qr(np.hstack([taken.T, directions])).Q[:, len(taken) :]


def _fit_weighing(ballots: RegionBallots, labels: np.ndarray, chosen: np.ndarray) -> Weighing:
    """The weights under which the `chosen` photos' own classes get most of the vote."""
    chosen, right = chosen & ballots.sizes.any(axis=1), ballots.for_own_class(labels)
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
        signals, own, is_silent = (torch.tensor(each[chosen]) for each in (ballots.signals, right, ballots.sizes == 0))
        biases, raw_slopes = (torch.zeros(size, dtype=torch.float64, requires_grad=True) for size in (own.shape[1], 2))
        optimizer = torch.optim.LBFGS([biases, raw_slopes], max_iter=60, line_search_fn="strong_wolfe")

        def loss() -> torch.Tensor:
            optimizer.zero_grad()
            slopes = softplus(raw_slopes)  # a larger or a more familiar region never weighs less for that
            weights = (biases + signals @ slopes).masked_fill(is_silent, -torch.inf).softmax(dim=1)
            misfit = -((weights * own).sum(dim=1) + LEAST_SHARE).log().sum() + BIAS_PENALTY * biases @ biases
            total = misfit / max(len(own), 1) + torch.tensor(SLOPE_PENALTY) @ slopes.square()
            total.backward()
            return total

        optimizer.step(loss)
    return Weighing(biases.detach().numpy(), softplus(raw_slopes).detach().numpy())
