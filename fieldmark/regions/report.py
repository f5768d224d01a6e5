"""What a report shows of a vote of regions' accuracy."""

from collections import Counter

from fieldmark.regions.scores import HEAVIEST, Outcomes
from fieldmark.report.sections import Cell, Section, Table

WEAKEST, CONFUSIONS = 12, 5  # classes and pairs in the summary


def score_sections(held_out: Outcomes, tested: Outcomes | None, scenes: int, *, private: bool) -> list[Section]:
    """The classes are measured on test, if there is one."""
    main = tested or held_out
    return [_accuracy(held_out, tested, scenes), *_by_class(main, private), *_confusions(main, private)]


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
