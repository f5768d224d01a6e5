"""Reasons in the words that a user gave to cells: a part is there, is missing, or is like the class's."""

from typing import NamedTuple

import numpy as np

from fieldmark.io.labelled_photos import spoken
from fieldmark.regions.account import Account
from fieldmark.regions.cells import box_of
from fieldmark.regions.predictor import RegionPredictor
from fieldmark.text.english import indefinite, is_plural

CARRIES_WEIGHT = 0.1  # the least that a reason's regions add to the class's lead over the other
TELLS = 0.5  # by this share of their photos, one class has the part more often than the other


class PartReason(NamedTuple):
    clause: str  # as in "it has no lesion"
    text: str  # as in "no lesion"
    box: list[float] | None  # in fractions of the photo; None for a part that is missing
    rate: float  # the share of the class's training photos of which it holds


def part_reasons(model: RegionPredictor, account: Account, other: str) -> list[PartReason]:
    """What tells the class from `other`, the weightiest first. Cells that share a name are one part."""
    if account.name not in model.classes or account.name == other:
        return []
    names = {cell: name for cell, name in model.notes.names.items() if cell not in model.notes.ignored}
    labels, lead, reasons = model.voters.labels, account.against(other), []
    alike = []
    for name in dict.fromkeys(names.values()):
        cells = [cell for cell in names if names[cell] == name]
        has_it = model.voters.sizes[:, cells].sum(axis=1) > 0
        own, others = (float(has_it[labels == model.classes.index(each)].mean()) for each in (account.name, other))
        mask, weight = np.isin(account.grid, cells), float(lead[cells].sum())
        if weight >= CARRIES_WEIGHT and own - others >= TELLS:
            reasons.append((weight, PartReason(f"it has {indefinite(name)}", name, box_of(mask), own)))
        elif weight >= CARRIES_WEIGHT and own >= TELLS and account.effects is None:
            looks = "look" if is_plural(name) else "looks"
            clause = f"its {name} {looks} more like {spoken(account.name)} than {spoken(other)}"
            alike.append((weight, PartReason(clause, name, box_of(mask), own)))
        elif not mask.any() and others - own >= TELLS and _carries_weight(model, cells, other, account):
            reasons.append((0, PartReason(f"it has no {name}", f"no {name}", None, 1 - own)))
    reasons += sorted(alike, key=lambda pair: -pair[0])[:1]
    return [reason for _, reason in sorted(reasons, key=lambda pair: -pair[0])]


def _carries_weight(model: RegionPredictor, cells: list[int], name: str, account: Account) -> bool:
    """Whether a part weighs in that class's photos, by its cells and its area. Only the vote is known to miss it."""
    sizes = model.voters.sizes[model.voters.labels == model.classes.index(name)]
    weights = model.weighing(account.ballots._replace(sizes=sizes, similarities=np.ones(sizes.shape)))
    return account.effects is None and bool(weights[:, cells].sum(axis=1).mean() >= CARRIES_WEIGHT)
