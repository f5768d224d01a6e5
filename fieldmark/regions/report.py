"""What a vote of regions shows of itself: its accuracy, its likely shortcuts, and a sheet for each cell."""

from collections import Counter
from itertools import zip_longest

import numpy as np
from PIL import Image

from fieldmark.io.labelled_photos import spoken
from fieldmark.regions.pictures import voter_crop
from fieldmark.regions.predictor import RegionPredictor
from fieldmark.regions.scores import HEAVIEST, Outcomes
from fieldmark.report.pictures import encoded
from fieldmark.report.sections import Cell, Gallery, Panel, Section, Table

WEAKEST, CONFUSIONS = 12, 5  # classes and pairs in the summary
COLUMNS, ROWS, CROP = 3, 2, 84  # of a cell's sheet
SHEETS_IN_A_ROW = 4


def score_sections(held_out: Outcomes, tested: Outcomes | None, scenes: int, *, private: bool) -> list[Section]:
    """The classes are measured on test, if there is one."""
    main = tested or held_out
    return [_accuracy(held_out, tested, scenes), *_by_class(main, private), *_confusions(main, private)]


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
        text += f"\nIts share of a class's vote: {', '.join(serves)}."
    heading = " · ".join([f"Cell {cell}", *(tag for tag, applies in tags.items() if tag and applies)])
    return Panel(image=encoded(sheet), heading=heading, text=text, marks=[])


def _accuracy(held_out: Outcomes, tested: Outcomes | None, scenes: int) -> Table:
    splits, main = {"cross-validated": held_out} | ({"test": tested} if tested else {}), tested or held_out
    names = {
        "The vote of regions": "",
        "Baseline: a linear probe on the whole photo": "linear/",
        "Control: the voters' classes shuffled": "shuffled/",
    }
    rows: list[list[Cell]] = [
        [name, *(own.metrics.get(f"{own.split}/{prefix}class_accuracy") for own in splits.values())]
        for name, prefix in names.items()
    ]
    vote, area = (main.metrics[f"{main.split}/heaviest/{name}"] for name in ("vote", "area"))
    note = f"All {len(held_out.rows):,} training photos are evidence. "
    note += "In cross-validation, each was classed by the other folds"
    note += (
        f"; they show {scenes:,} scenes, and shots of one scene share a fold." if scenes < len(held_out.rows) else "."
    )
    note += f" A photo's {HEAVIEST} heaviest regions cast {vote:.0%} of its vote, and cover {area:.0%} of it."
    which = "test" if tested else "held-out"
    title = f"Accuracy: {main.right.sum():,} of {len(main.rows):,} {which} photos get the right class"
    return Table(title=title, note=note, columns=["", *splits], rows=rows, headline=True)


def _by_class(outcomes: Outcomes, private: bool) -> list[Table]:
    """A long list has only its start in the summary."""
    photos = Counter(row.label for row in outcomes.rows)
    right = Counter(row.label for row, is_right in zip(outcomes.rows, outcomes.right, strict=True) if is_right)
    names = sorted(photos, key=lambda name: (right[name] / photos[name], name))
    rows: list[list[Cell]] = [[name, right[name] / photos[name], photos[name]] for name in names]

    def table(title: str, shown: list[list[Cell]], *, headline: bool) -> Table:
        return Table(
            title=title,
            columns=["class", "accuracy", "test photos" if outcomes.split == "test" else "photos"],
            rows=shown,
            headline=headline,
            private=private,
        )

    if len(rows) <= WEAKEST:
        return [table("Accuracy by class", rows, headline=True)]
    weakest = table(f"Accuracy by class: the weakest {WEAKEST} of {len(rows):,}", rows[:WEAKEST], headline=True)
    return [weakest, table("Accuracy of every class", rows, headline=False)]


def _confusions(outcomes: Outcomes, private: bool) -> list[Table]:
    pairs = Counter(
        (row.label, name) for row, name in zip(outcomes.rows, outcomes.decided, strict=True) if name != row.label
    )
    rows: list[list[Cell]] = [
        [label, name or "no class", count] for (label, name), count in pairs.most_common(CONFUSIONS)
    ]
    columns = ["class", "taken for", "photos"]
    return (
        [Table(title="The most confused pairs", columns=columns, rows=rows, headline=True, private=private)]
        if rows
        else []
    )
