"""From the account of a decision by regions to its explanation, with no trained words. It needs no torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fieldmark.explain.records import (
    MIN_PROBABILITY,
    Counterfactual,
    ExplainedPhrase,
    Explanation,
    Region,
    RegionVoter,
    Voter,
)
from fieldmark.io.labelled_photos import spoken
from fieldmark.io.photos import in_pixels
from fieldmark.regions.account import Account
from fieldmark.regions.cells import as_square, box_of
from fieldmark.regions.named_parts import PartReason, part_reasons
from fieldmark.regions.predictor import RegionPredictor
from fieldmark.text.english import listed

Size = tuple[int, int]  # of the upright photo, in pixels

FEWEST_REGIONS = 3  # that are listed


def region_explanation(
    model: RegionPredictor, account: Account, size: Size, other: str | None, evidence: int | None
) -> Explanation:
    """`other` is the class to deny, by default the runner-up. `evidence` voters are listed, or with None all."""
    doubts, reasons = _doubts(model, account), part_reasons(model, account, account.runner_up)
    has_say = account.ballots.sizes[0] > 0 if account.effects is None else account.effects != 0
    cells = [cell for cell in np.argsort(-account.weights, kind="stable").tolist() if has_say[cell]]
    cells = cells if evidence is None else cells[: max(evidence, FEWEST_REGIONS)]
    return {
        "image": None,
        "class": account.name,
        "probability": account.probability,
        "runner_up": account.runner_up,
        "doubtful": bool(doubts),
        "doubts": doubts,
        "sentence": statement(account.name, clauses_of(reasons), doubtful=bool(doubts)),
        "mended": False,
        "critic_score": None,
        "phrases": [_phrase(reason, size) for reason in reasons],
        "regions": [_region(model, account, cell, size, evidence) for cell in cells],
        "heat": _heat(account, account.runner_up if other in (None, account.name) else str(other)).round(5).tolist(),
        "evidence": _photos(model, account, evidence),
        "evidence_decides": account.effects is None,
        "counterfactual": _counterfactual(model, account, size, other or account.runner_up),
    }


def classed_as(name: str) -> str:
    """It takes no article, so it suits "healthy", "late blight" and "shoes" as well as "Poppy"."""
    return f"classed as {spoken(name)}"


def statement(name: str, reasons: Sequence[str], *, doubtful: bool) -> str:
    decision = f"This {'might be' if doubtful else 'is'} {classed_as(name)}"
    return f"{decision} because {listed(reasons)}." if reasons else f"{decision}."


def clauses_of(reasons: Sequence[PartReason]) -> list[str]:
    return [reason.clause for reason in reasons]


def cell_title(cell: int, name: str | None) -> str:
    return f"cell {cell} ({name})" if name else f"cell {cell}"


def _phrase(reason: PartReason, size: Size) -> ExplainedPhrase:
    """A part that is missing is missing from the whole photo."""
    return {
        "text": reason.text,
        "box": in_pixels(reason.box or [0, 0, 1, 1], size),
        "score": reason.rate,
        "effect": None,
    }


def _region(model: RegionPredictor, account: Account, cell: int, size: Size, evidence: int | None) -> Region:
    mask, weight = account.grid == cell, float(account.weights[cell])
    seats = zip(account.ballots.rows[0, cell].tolist(), account.ballots.weights[0, cell].tolist(), strict=True)
    region: Region = {
        "cell": cell,
        "name": model.notes.names.get(cell),
        "box": in_pixels(box_of(mask), size),
        "area": float(mask.mean()),
        "weight": weight,
        "patches": np.flatnonzero(mask).tolist(),
        "evidence": [_voter(model, number, cell, weight * share) for number, share in list(seats)[:evidence] if share],
    }
    if account.effects is not None:
        region["effect"] = float(account.effects[cell])
    return region


def _voter(model: RegionPredictor, number: int, cell: int, weight: float) -> RegionVoter:
    row = model.evidence.rows[number]
    box = in_pixels(box_of(model.photos.grids[number] == cell), (row.size[0], row.size[1]))
    return {"image": row.image, "class": row.label, "box": box, "weight": weight, "number": number}


def _photos(model: RegionPredictor, account: Account, count: int | None) -> list[Voter]:
    """The training photos that voted, each with the weights of all its regions."""
    cast = account.ballots.weights[0] * account.weights[:, None]
    weights = np.bincount(account.ballots.rows[0].ravel(), cast.ravel())
    voters = np.flatnonzero(weights)
    rows = model.evidence.rows
    return [
        {"image": rows[number].image, "class": rows[number].label, "weight": float(weights[number]), "number": number}
        for number in voters[np.argsort(-weights[voters], kind="stable")][:count].tolist()
    ]


def _heat(account: Account, other: str) -> np.ndarray:
    """Each region's lead over the other class, shared out among its patches."""
    sizes = np.bincount(account.grid, minlength=len(account.weights))
    return as_square((account.against(other) / sizes.clip(min=1))[account.grid])


def _doubts(model: RegionPredictor, account: Account) -> list[str]:
    shortcuts = sorted(each["cell"] for each in model.settings["shortcuts"] if each["class"] == account.name)
    lead = account.against(account.runner_up)
    on_shortcut = [cell for cell in shortcuts if lead[cell] > 0]
    checks = {
        "it is unlike every training photo": model.is_strange(account.photo.fits[0], account.name),
        "no class is clearly the likeliest": account.probability < MIN_PROBABILITY,
        f"it rests on a likely shortcut, cell {listed(list(map(str, on_shortcut)))}": (
            2 * lead[on_shortcut].sum() > lead.sum()
        ),
        "no training photo is of that class": account.name not in model.classes,
    }
    return [doubt for doubt, holds in checks.items() if holds]


def _nearest(model: RegionPredictor, account: Account, cell: int, label: int) -> tuple[int, bool]:
    """A class's nearest photo in that cell, and whether it has any there. If not, the next heaviest region finds it."""
    voters = model.voters
    for each in (cell, *np.argsort(-account.weights, kind="stable").tolist()):
        if account.photo.keys[0, each].any() and (is_of_class := voters.labels[voters.members[each]] == label).any():
            distances = voters.squared_distances(each, account.photo.keys[0, each])
            return int(voters.members[each][is_of_class][distances[is_of_class].argmin()]), each == cell
    return int((voters.labels == label).argmax()), False


def _counterfactual(model: RegionPredictor, account: Account, size: Size, other: str) -> Counterfactual:
    """The region that speaks most against the other class, beside that class's nearest region of the same cell."""
    against = account.against(other)
    cell, label = int((against if against.any() else account.weights).argmax()), model.classes.index(other)
    number, has_part = _nearest(model, account, cell, label)
    row, title = model.evidence.rows[number], cell_title(cell, model.notes.names.get(cell))
    record: Counterfactual = {
        "class": other,
        "phrase": None,
        "box": None,
        "cell": None,
        "patches": [],
        "sentence": f"{spoken(other)} is the predicted class, so there is nothing to deny.",
        "conditional": None,
        "nearest": {"number": number, "name": Path(row.image).name, "image": row.image},
    }
    if other == account.name:
        return record
    if against[cell] <= 0:
        record["sentence"] = "Hiding a region hardly moves the classifier, so none speaks against that class."
        return record
    record["cell"], record["box"] = cell, in_pixels(box_of(account.grid == cell), size)
    record["patches"] = np.flatnonzero(account.grid == cell).tolist()
    if account.effects is not None:
        record["sentence"] = (
            f"Hiding the region of {title} lowers the classifier's trust in {spoken(account.name)} most."
        )
    elif has_part:
        own, others = (account.votes[cell, model.classes.index(name)] for name in (account.name, other))
        record["sentence"] = (
            f"The region of {title} speaks most against {spoken(other)}: "
            f"{own:.0%} of its vote goes to {spoken(account.name)}, and {others:.0%} to {spoken(other)}."
        )
    else:
        record["sentence"] = (
            f"The region of {title} speaks most against {spoken(other)}, whose photos have no such part."
        )
    return record
