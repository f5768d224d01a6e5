"""The boxes that are shown. With `ties` and `margin` at 0 they are the paper's: each phrase's best region."""

from collections.abc import Sequence

import torch

from datamodules.explain.chunker import Phrase
from lightning_modules.backends.scene import Scene
from lightning_modules.explain.paper.grounding import Locator


def phrase_boxes(
    locator: Locator, scene: Scene, phrases: Sequence[Phrase], ties: float, margin: float
) -> list[list[float]]:
    """In fractions of the photo. The best region is often half of a part, such as one mandible of an open beak.

    So it is joined with the regions beside it that score within `ties` of it, and gets a `margin`.
    """
    if not phrases:
        return []
    logits = scene.regions.match(locator.encoder.embed(locator.targets(phrases)))  # (phrases, regions)
    boxes = scene.regions.boxes + logits.new_tensor([-margin, -margin, margin, margin])
    top, best = logits.max(dim=1, keepdim=True)
    touching = ((boxes[:, :2] <= boxes[best, 2:]) & (boxes[:, 2:] >= boxes[best, :2])).all(dim=2)
    tied = touching & (logits >= top - ties)
    members = torch.where(tied[..., None], boxes, boxes[best])  # (phrases, regions, 4)
    top_left, bottom_right = members[..., :2].amin(dim=1), members[..., 2:].amax(dim=1)
    return torch.cat([top_left, bottom_right], dim=1).clamp(0, 1).tolist()
