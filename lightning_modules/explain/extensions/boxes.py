"""The boxes that are shown. With `ties` and `margin` at 0 they are the paper's: each phrase's best region."""

from collections.abc import Sequence

import torch
from torch import Tensor

from datamodules.explain.chunker import Phrase
from datamodules.text.english import is_plural
from lightning_modules.backends.scene import Scene
from lightning_modules.explain.paper.grounding import Locator

INSTANCE_TIES = 1.0  # in logits: how much fainter than the best another petal or wing may be
LARGEST_PART = 0.5  # as a share of the subject's box


def phrase_boxes(
    locator: Locator, scene: Scene, phrases: Sequence[Phrase], ties: float, margin: float, *, nested: bool = False
) -> list[list[float]]:
    """In fractions of the photo. The best region is often half of a part, such as one mandible of an open beak.

    So it is joined with the regions beside it that score within `ties` of it, and gets a `margin`. With `nested`, one
    part cannot be the whole subject, and a part in the plural takes in all its instances.
    """
    if not phrases:
        return []
    logits = scene.regions.match(locator.encoder.embed(locator.targets(phrases)))  # (phrases, regions)
    boxes = scene.regions.boxes + logits.new_tensor([-margin, -margin, margin, margin])
    if nested:
        logits = _without_whole_subject(locator, scene, phrases, logits)
    top, best = logits.max(dim=1, keepdim=True)
    touching = ((boxes[:, :2] <= boxes[best, 2:]) & (boxes[:, 2:] >= boxes[best, :2])).all(dim=2)
    tied = touching & (logits >= top - ties)
    if nested:
        many = torch.tensor([is_plural(phrase.text) for phrase in phrases], device=logits.device)
        tied |= many[:, None] & (logits >= top - INSTANCE_TIES)
    members = torch.where(tied[..., None], boxes, boxes[best])  # (phrases, regions, 4)
    top_left, bottom_right = members[..., :2].amin(dim=1), members[..., 2:].amax(dim=1)
    return torch.cat([top_left, bottom_right], dim=1).clamp(0, 1).tolist()


def _without_whole_subject(locator: Locator, scene: Scene, phrases: Sequence[Phrase], logits: Tensor) -> Tensor:
    """Asked for a part that it hardly knows, a detector boxes the subject. So one part gets only smaller regions."""
    subject, boxes = locator.lexicon.subject, scene.regions.boxes
    whole = scene.regions.match(locator.encoder.embed([subject])).argmax()
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(dim=1)
    too_large = areas > LARGEST_PART * areas[whole]
    targets = zip(phrases, locator.targets(phrases), strict=True)
    is_one_part = [target != subject and not is_plural(phrase.text) for phrase, target in targets]
    ruled_out = torch.tensor(is_one_part, device=logits.device)[:, None] & too_large
    return logits if too_large.all() else logits.masked_fill(ruled_out, -torch.inf)
