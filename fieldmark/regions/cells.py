"""Memory cells as parts: each patch is filed under a cell, and a photo's patches in one cell are a region."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isqrt
from typing import NamedTuple, Self

import numpy as np

from fieldmark.encoders.vision.patches import LEVELS, Patches
from fieldmark.evidence.neighbours import unit

MIN_PATCHES = 2  # of a region
COLOUR_WEIGHT = 0.3  # of a region's colours beside its features, which hardly tell a red carton from a blue one
MARK_COSINE = 0.5  # a patch is filed under a mark's cell only if it is this like the mark

WithoutPatches = Callable[[np.ndarray], Patches]  # the photo encoded again, with the patches of a mask painted over


class Regions(NamedTuple):
    """One photo's."""

    grid: np.ndarray  # (patches,): each one's cell, row by row
    cells: np.ndarray  # (regions,), in rising order
    vectors: np.ndarray  # (regions, width), of unit length
    fit: float  # its patches' mean cosine with their cells, which is low for a photo of something else

    @property
    def colours(self) -> np.ndarray:
        """(regions, colours): that part of the vectors."""
        return self.vectors[:, -(LEVELS**3) :]


@dataclass(frozen=True, eq=False)
class Cells:
    """Where patches are filed. The cells of recurring marks, such as a stamp, come after the memory's own.

    Attributes:
        centre: The training photos' mean patch, which is taken off every patch.
        addresses: (addresses, dim). A patch goes to the one with the largest cosine (eq. 1 and 2).
        mark_cells: The cell of each of the last addresses. A mark can have several, one for each of its sides.
    """

    centre: np.ndarray
    addresses: np.ndarray
    mark_cells: np.ndarray

    @classmethod
    def of(cls, centre: np.ndarray, addresses: np.ndarray, marks: Sequence[np.ndarray] = ()) -> Self:
        """Each of `marks` has one mark's addresses."""
        cells = [len(addresses) + number for number, own in enumerate(marks) for _ in own]
        return cls(centre, np.vstack([addresses, *marks]), np.array(cells, np.int64))

    @property
    def first_mark(self) -> int:
        return len(self.addresses) - len(self.mark_cells)

    @property
    def owners(self) -> np.ndarray:
        """The cell of each address."""
        return np.concatenate([np.arange(self.first_mark), self.mark_cells])

    def __len__(self) -> int:
        return int(self.owners[-1]) + 1

    def regions(self, patches: Patches, without: WithoutPatches) -> Regions:
        """Every patch's features know the whole photo, so a mark would sway all of its regions.

        A marked photo is therefore encoded again with the mark painted over. The mark then speaks only through its own
        cell, and ignoring that cell silences it.
        """
        features, colours = patches.features - self.centre, patches.colours
        cosines = unit(features) @ self.addresses.T
        cosines[:, self.first_mark :][cosines[:, self.first_mark :] < MARK_COSINE] = -1
        grid = self.owners[cosines.argmax(axis=1)]
        if (is_marked := grid >= self.first_mark).any():
            clean = without(is_marked)
            features = np.where(is_marked[:, None], features, clean.features - self.centre)
            colours = np.where(is_marked[:, None], colours, clean.colours)
            grid = np.where(is_marked, grid, (features @ self.addresses[: self.first_mark].T).argmax(axis=1))

        cells = np.flatnonzero(region_sizes(grid[None], len(self))[0])
        members = (grid == cells[:, None]).astype(np.float32)  # (regions, patches)
        counts = np.bincount((grid[:, None] * LEVELS**3 + colours).ravel(), minlength=len(self) * LEVELS**3)
        histograms = np.sqrt(counts.reshape(len(self), -1)[cells], dtype=np.float32)
        return Regions(
            grid,
            cells,
            unit(np.hstack([unit(members @ features), COLOUR_WEIGHT * unit(histograms)])),
            float(cosines.max(axis=1).mean()),
        )


def region_sizes(grids: np.ndarray, cells: int) -> np.ndarray:
    """(photos, cells): the patches in each region, or 0 where the photo has too few in that cell to make one."""
    numbered = grids + cells * np.arange(len(grids))[:, None]
    sizes = np.bincount(numbered.ravel(), minlength=len(grids) * cells).reshape(-1, cells)
    return sizes * (sizes >= sizes.max(axis=1, keepdims=True).clip(max=MIN_PATCHES))


def as_square(values: np.ndarray) -> np.ndarray:
    """From (…, patches) to (…, side, side)."""
    side = isqrt(values.shape[-1])
    return values.reshape(*values.shape[:-1], side, side)


def box_of(mask: np.ndarray) -> list[float]:
    """Round a region's patches, in fractions of the photo. Pieces under half the size of the largest are left out."""
    side, left = isqrt(len(mask)), set(np.flatnonzero(mask).tolist())
    pieces = []
    while left:
        piece = [left.pop()]
        for patch in piece:
            row, column = divmod(patch, side)
            across = range(max(column - 1, 0), min(column + 2, side))
            beside = left & {y * side + x for y in (row - 1, row, row + 1) for x in across}
            left -= beside
            piece += beside
        pieces.append(piece)
    largest = max(map(len, pieces))
    rows, columns = np.divmod([patch for piece in pieces if 2 * len(piece) >= largest for patch in piece], side)
    return [int(edge) / side for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]
