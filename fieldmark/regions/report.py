"""What a report shows of a vote of regions' accuracy."""

from collections import Counter

from fieldmark.regions.scores import HEAVIEST, Outcomes
from fieldmark.report.sections import Cell, Section, Table
from fieldmark.report.terms import percent

WEAKEST, CONFUSIONS = 12, 5  # classes and pairs in the summary
TERMS = {
    "accuracy": "the share of the photos that get their own class.",
    "region": "a part of a photo. The most similar regions of the training photos vote on its class.",
    "cell": "a kind of region in the model's memory, such as petals or sky.",
    "cross-validated": "the training photos are dealt into folds, and each is classed by the other folds.",
    "linear probe": "a plain classifier on the same features, which shows no evidence.",
}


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
    note = f"All {len(held_out.rows):,} training photos are evidence."
    if scenes < len(held_out.rows):
        note += f" They show {scenes:,} scenes, and shots of one scene share a fold."
    note += f" A photo's {HEAVIEST} heaviest regions cast {vote:.0%} of its vote, and cover {area:.0%} of it."
    which = "test" if tested else "held-out"
    share = percent(main.right.mean())
    opening = f"{main.right.sum():,} of {len(main.rows):,} {which} photos get the right class ({share})."
    columns = ["", *splits]
    return Table(title="Accuracy", opening=opening, note=note, terms=TERMS, columns=columns, rows=rows, headline=True)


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
