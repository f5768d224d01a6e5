"""The table of a tracing study."""

from lightning_modules.qa.evaluation.tracing_study import TracingStudy
from lightning_modules.sections import Cell, Section, Table

NAMES = {
    "influence": "Effect × suspicion (default)",
    "cell": "The error's cell, then cosine (paper)",
    "neighbours": "Nearest neighbours, no memory",
    "random": "Random rows",
    "random_positive": "Control: random rows labelled 1",
    "same_suspects": "Control: the same three suspects",
    "dealt_suspects": "Control: suspects dealt out in turn",
}
COLUMNS = {
    "top1": "top-1",
    "top3": "top-3",
    "flipped_named": "flips named",
    "errors_gone": "gone",
    "errors_gone_matched": "gone, matched",
    "errors_new_matched": "new, matched",
}


def sections(study: TracingStudy) -> list[Section]:
    figures = study.figures
    note = (
        f"{figures['flipped']:,} training labels were flipped, and {figures['errors']} dev rows are wrong; mending "
        f"every flip removes {figures['errors_from_noise']} of those. Top-k: the share of errors with a flipped row "
        "among the first k. Gone: errors that go when the flips in the top 3 are mended. Matched: going down each list "
        f"until as many flips are mended as by the default. That finds more than a weak link for "
        f"{figures['errors_linked']} errors, and the first cause of {figures['linked_to_flips']} of them was flipped."
    )
    rows: list[list[Cell]] = [
        [name, *(figures[f"{method}/{key}"] for key in COLUMNS)] for method, name in NAMES.items()
    ]
    return [Table(title="Tracing", note=note, columns=["", *COLUMNS.values()], rows=rows, headline=True)]
