"""A photo as the frozen encoders saw it. Any number of phrases can be found in it without looking again."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

LEVELS = 4  # of red, green and blue in a colour histogram


class Regions(NamedTuple):
    """What a grounder proposes. Boxes are (x0, y0, x1, y1) in fractions of the photo."""

    boxes: Tensor  # (regions, 4)
    embeddings: Tensor  # (regions, dim), of unit length, in the space of the grounder's phrases
    shift: Tensor  # (regions,)
    scale: Tensor  # (regions,)

    def match(self, phrases: Tensor) -> Tensor:
        """The logit of each phrase at each region."""
        with torch.autocast(phrases.device.type, enabled=False):
            return (phrases @ self.embeddings.T + self.shift) * self.scale  # (phrases, regions)


class Look(NamedTuple):
    """What the backbone saw of the photo's subject."""

    whole: Tensor  # (2 * dim,): the first token's state for the photo, and for the window
    window: Tensor  # (4,): a box round the subject
    patches: Tensor  # (side, side, dim), over the window
    colours: Tensor  # (size, size, 3) in uint8, over the window

    def inside(self, boxes: Tensor) -> Tensor:
        """Each box's mean patch, and the histogram of its colours."""
        level = self.colours.long() * LEVELS // 256
        bins = torch.nn.functional.one_hot((level[..., 0] * LEVELS + level[..., 1]) * LEVELS + level[..., 2], LEVELS**3)
        corner, extent = self.window[:2].repeat(2), (self.window[2:] - self.window[:2]).repeat(2)
        within = (boxes - corner) / extent
        patches = torch.nn.functional.normalize(_pool(self.patches, within), dim=1)
        return torch.cat([patches, _pool(bins.float(), within).sqrt()], dim=1)


class Grounding(NamedTuple):
    """The paper's (R, s) for some phrases."""

    boxes: Tensor  # (phrases, 4)
    scores: Tensor  # (phrases,)
    features: Tensor  # (phrases, width)


class Scene(NamedTuple):
    regions: Regions
    look: Look | None = None

    def ground(self, phrases: Tensor, places: Tensor | None = None) -> Grounding:
        """Each phrase at its best region, or at the best region of its row of `places`."""
        logits = self.regions.match(phrases)
        best = (logits if places is None else self.regions.match(places)).argmax(dim=1)
        return Grounding(self.regions.boxes[best], logits.gather(1, best[:, None])[:, 0], self.describe(best))

    def describe(self, regions: Tensor) -> Tensor:
        """The features of these regions: the grounder's, joined with the backbone's where there is one."""
        distinct, places = regions.unique(return_inverse=True)
        parts = [self.regions.embeddings[distinct]]
        if self.look:
            parts.append(self.look.inside(self.regions.boxes[distinct]))
        return torch.cat(parts, dim=1)[places]

    def arrays(self) -> dict[str, np.ndarray]:
        """For the feature store. The two large tensors are kept in half precision."""
        named = self.regions._asdict() | (self.look._asdict() if self.look else {})
        halved = {name: value.half() for name, value in named.items() if name in ("embeddings", "patches")}
        return {name: value.cpu().numpy() for name, value in (named | halved).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], device: torch.device) -> "Scene":
        tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        tensors = {name: value.float() if value.is_floating_point() else value for name, value in tensors.items()}
        look = Look(*(tensors[name] for name in Look._fields)) if "whole" in tensors else None
        return cls(Regions(*(tensors[name] for name in Regions._fields)), look)


def _pool(grid: Tensor, boxes: Tensor) -> Tensor:
    """The mean of the cells of `grid` in each box, weighted by overlap. A box outside the grid gets zeros."""
    edges = torch.linspace(0, 1, len(grid) + 1, device=grid.device)
    overlap = (boxes[:, 2:, None].minimum(edges[1:]) - boxes[:, :2, None].maximum(edges[:-1])).clamp(min=0)
    weights = (overlap[:, 1, :, None] * overlap[:, 0, None, :]).flatten(1)  # (boxes, cells)
    return (weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-9)) @ grid.flatten(0, 1)
