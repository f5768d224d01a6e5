"""A sheet of typical regions for each cell. It needs no torch."""

from itertools import zip_longest

import numpy as np
from PIL import Image

from fieldmark.io.labelled_photos import spoken
from fieldmark.regions.pictures import voter_crop
from fieldmark.regions.predictor import RegionPredictor
from fieldmark.report.pictures import encoded
from fieldmark.report.sections import Gallery, Panel

COLUMNS, ROWS, CROP = 3, 2, 84  # of a cell's sheet
SHEETS_IN_A_ROW = 4


def sheets_by_cell(model: RegionPredictor, weights: np.ndarray) -> dict[int, Panel]:
    """Likely shortcuts come first, and then the weightiest cells.

    `weights` has those of the training photos' regions, as the other photos voted on them.
    """
    shortcuts = {each["cell"] for each in model.settings["shortcuts"]}
    used = [cell for cell, members in enumerate(model.voters.members) if len(members)]
    used.sort(key=lambda cell: (cell not in shortcuts, -weights[:, cell].mean()))
    return {cell: _sheet(model, weights[:, cell], cell, cell in shortcuts) for cell in used}


def cell_sheets(model: RegionPredictor, weights: np.ndarray, *, private: bool) -> Gallery:
    sheets = list(sheets_by_cell(model, weights).values())
    note = (
        "A cell is a kind of part. Each photo's patches are filed under the cells, and its patches in one cell are a "
        "region. Here are typical regions of each cell, the weightiest cell first. "
        "To name one: fieldmark teach MODEL --name-cell 7=lesion. To silence some: --ignore-cells 3,7."
    )
    rows = [sheets[start : start + SHEETS_IN_A_ROW] for start in range(0, len(sheets), SHEETS_IN_A_ROW)]
    return Gallery(title="The cells", note=note, rows=rows, private=private)


def _sheet(model: RegionPredictor, weights: np.ndarray, cell: int, is_shortcut: bool) -> Panel:
    labels, members = model.voters.labels, model.voters.members[cell]
    by_class = np.bincount(labels, weights) / np.bincount(labels)
    counts = np.bincount(labels[members], minlength=len(by_class))
    served = [label for label in np.lexsort((-counts, -by_class)) if counts[label]][: COLUMNS * ROWS]
    members = members[np.lexsort((-model.voters.sizes[members, cell], -weights[members].round(2)))]
    in_turn = zip_longest(*(members[labels[members] == label][: COLUMNS * ROWS] for label in served))
    shown = [int(number) for numbers in in_turn for number in numbers if number is not None][: COLUMNS * ROWS]
    sheet = Image.new("RGB", (COLUMNS * (CROP + 2), ROWS * (CROP + 2)), "white")
    for place, number in enumerate(shown):
        sheet.paste(
            voter_crop(model, number, cell, CROP), (place % COLUMNS * (CROP + 2), place // COLUMNS * (CROP + 2))
        )

    tags = {model.notes.names.get(cell): True, "likely shortcut": is_shortcut, "ignored": cell in model.notes.ignored}
    text = f"{weights.mean():.1%} of the vote, in {len(members):,} of {len(labels):,} photos."
    if serves := [
        f"{spoken(model.classes[each])} {by_class[each]:.0%}" for each in served[:3] if by_class[each] >= 0.005
    ]:
        text += f"\nIt matters most for: {', '.join(serves)}."
    heading = " · ".join([f"Cell {cell}", *(tag for tag, applies in tags.items() if tag and applies)])
    return Panel(image=encoded(sheet), heading=heading, text=text, marks=[])
