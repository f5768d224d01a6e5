"""A photo's frozen features. Any number of phrases can be grounded in them without encoding it again."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

LEVELS = 4  # of red, green and blue in a colour histogram
STORED_IN_HALF = ("embeddings", "patches")  # the two large ones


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


class BackboneFeatures(NamedTuple):
    """The backbone's features of a photo, and of a window round its subject."""

    pooled: Tensor  # (2 * dim,): the class token's state for the photo, and for the window
    window: Tensor  # (4,): a box round the subject
    patches: Tensor  # (side, side, dim), over the window
    colours: Tensor  # (size, size, 3) in uint8, over the window

    def pool_boxes(self, boxes: Tensor) -> Tensor:
        """Each box's mean patch, and the histogram of its colours."""
        level = self.colours.long() * LEVELS // 256
        red, green, blue = level.unbind(dim=-1)
        bins = functional.one_hot((red * LEVELS + green) * LEVELS + blue, LEVELS**3)
        corner = self.window[:2].repeat(2)
        extent = (self.window[2:] - self.window[:2]).repeat(2)
        within = (boxes - corner) / extent  # in fractions of the window
        patches = functional.normalize(_pool(self.patches, within), dim=1)
        return torch.cat([patches, _pool(bins.float(), within).sqrt()], dim=1)


class Grounding(NamedTuple):
    """The paper's (R, s) for some phrases."""

    boxes: Tensor  # (phrases, 4)
    scores: Tensor  # (phrases,)
    features: Tensor  # (phrases, width)


class Scene(NamedTuple):
    regions: Regions
    backbone: BackboneFeatures | None = None

    def ground(self, phrases: Tensor, places: Tensor | None = None) -> Grounding:
        """Each phrase at its best region, or at the best region of its row of `places`."""
        logits = self.regions.match(phrases)
        best = (logits if places is None else self.regions.match(places)).argmax(dim=1)
        scores = logits.gather(1, best[:, None])[:, 0]
        return Grounding(self.regions.boxes[best], scores, self.region_features(best))

    def region_features(self, regions: Tensor) -> Tensor:
        """The features of these regions: the grounder's, joined with the backbone's where there is one."""
        distinct, inverse = regions.unique(return_inverse=True)
        parts = [self.regions.embeddings[distinct]]
        if self.backbone:
            parts.append(self.backbone.pool_boxes(self.regions.boxes[distinct]))
        return torch.cat(parts, dim=1)[inverse]

    def arrays(self) -> dict[str, np.ndarray]:
        """For the feature store."""
        fields = self.regions._asdict() | (self.backbone._asdict() if self.backbone else {})
        halved = {name: value.half() for name, value in fields.items() if name in STORED_IN_HALF}
        return {name: value.cpu().numpy() for name, value in (fields | halved).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], device: torch.device) -> "Scene":
        def read(name: str) -> Tensor:
            tensor = torch.tensor(arrays[name], device=device)
            return tensor.float() if tensor.is_floating_point() else tensor

        backbone = BackboneFeatures(*map(read, BackboneFeatures._fields)) if "patches" in arrays else None
        return cls(Regions(*map(read, Regions._fields)), backbone)


def _pool(grid: Tensor, boxes: Tensor) -> Tensor:
    """The mean of the cells of `grid` in each box, weighted by overlap. A box outside the grid gets zeros."""
    edges = torch.linspace(0, 1, len(grid) + 1, device=grid.device)
    starts = boxes[:, :2, None].maximum(edges[:-1])  # (boxes, x and y, side)
    ends = boxes[:, 2:, None].minimum(edges[1:])
    overlap = (ends - starts).clamp(min=0)
    weights = (overlap[:, 1, :, None] * overlap[:, 0, None, :]).flatten(1)  # (boxes, cells)
    return (weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-9)) @ grid.flatten(0, 1)
