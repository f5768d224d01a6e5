"""Scoring each tracer against the labels that were planted: the paper's Table 2, with controls."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from fieldmark.qa.influence import PaperEffects
from fieldmark.qa.scorers import log_odds
from fieldmark.qa.tracing import METHODS, Tracer
from fieldmark.report.sections import Cell, Section, Table
from fieldmark.report.terms import percent

FIGURES = ("top1", "top3", "flipped_named", "errors_gone", "errors_gone_matched", "errors_new_matched")
DEPTH = 1000  # how far down each error's list to look for as many flipped rows as the default tracer names

NAMES = {
    "influence": "Effect × suspicion (default)",
    "cell": "The error's cell, then cosine (paper)",
    "neighbours": "Nearest neighbours, no memory",
    "random": "Control: random rows",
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
TERMS = {
    "top-1, top-3": "the share of the errors with a flipped row first, or among the first three rows blamed.",
    "flips named": "the different flipped rows in all those lists of three.",
    "gone": "the errors that go when those flips are mended. A control that never looks at the error does badly here.",
    "matched": "going down each list until as many flips are mended as by the default. New errors can then come.",
}


class Study:
    """Compares the rows that each tracer names with the labels that were flipped."""

    def __init__(self, tracer: Tracer, flipped: Sequence[int], seed: int) -> None:
        self.tracer, self.flipped, self.seed = tracer, set(flipped), seed
        self.budget = len(self._flips_named(self._lists("influence", 3)))

    def figures(self) -> dict[str, float]:
        figures: dict[str, float] = {"errors": len(self.tracer.errors), "flipped": len(self.flipped)}
        figures |= {"errors_from_noise": self.mend(sorted(self.flipped))[0]} | self.linked()
        for method in NAMES:
            figures |= {f"{method}/{name}": value for name, value in self.measure(method).items()}
        return figures

    def measure(self, method: str) -> dict[str, float]:
        lists = self._lists(method, DEPTH)
        named = self._flips_named([rows[:3] for rows in lists])
        top1, top3 = (sum(not self.flipped.isdisjoint(rows[:k]) for rows in lists) / len(lists) for k in (1, 3))
        values = top1, top3, len(named), self.mend(named)[0], *self.mend(self._flips_named(lists)[: self.budget])
        return dict(zip(FIGURES, values, strict=True))

    def linked(self) -> dict[str, float]:
        """The errors whose link is not weak, and those of them whose first cause was flipped."""
        flipped = {self.tracer.model.evidence.rows[i].row for i in self.flipped}
        first_causes = [record["causes"][0]["row"] for record in self.tracer.trace() if record["link"] != "weak"]
        return {"errors_linked": len(first_causes), "linked_to_flips": sum(row in flipped for row in first_causes)}

    def mend(self, rows: Sequence[int]) -> tuple[int, int]:
        """The dev errors that go, and that come, when these labels are turned back."""
        model = self.tracer.model
        was_wrong = (model.dev_decisions.logit > 0) != model.dev.labels
        is_wrong = (self._dev_logits(rows) > 0) != model.dev.labels
        return int((was_wrong & ~is_wrong).sum()), int((is_wrong & ~was_wrong).sum())

    def _dev_logits(self, turned: Sequence[int]) -> np.ndarray:
        model, effects = self.tracer.model, self.tracer.effects
        if isinstance(effects, PaperEffects):
            return effects.dev_logits(turned)
        return log_odds(effects.turning(turned, model.evidence.metric(model.dev.vectors)))

    def _lists(self, method: str, k: int) -> list[list[int]]:
        """For each error, the rows that a tracer or a control names. No control looks at the error."""
        if method in METHODS:
            return [[row for row, _ in hits] for hits in self.tracer.causes(method, k)]
        labels, count = self.tracer.model.evidence.labels, len(self.tracer.errors)
        k = min(k, len(labels))
        if method.startswith("random"):
            pool = np.flatnonzero(labels) if method == "random_positive" else np.arange(len(labels))
            rng = torch.Generator().manual_seed(self.seed)
            return [pool[torch.randperm(len(pool), generator=rng)[:k].numpy()].tolist() for _ in range(count)]
        suspects = np.argsort(-self.tracer.suspicion, stable=True)
        turns = np.arange(k * count).reshape(k, count).T if method == "dealt_suspects" else np.arange(k)
        return suspects[np.broadcast_to(turns, (count, k)) % len(suspects)].tolist()

    def _flips_named(self, lists: Sequence[list[int]]) -> list[int]:
        """The different flipped rows: every error's first, then every error's second, and so on."""
        by_depth = sorted(((depth, row) for rows in lists for depth, row in enumerate(rows)), key=lambda hit: hit[0])
        return list(dict.fromkeys(row for _, row in by_depth if row in self.flipped))


def study_sections(figures: Mapping[str, float]) -> list[Section]:
    opening = (
        f"{figures['flipped']:,} training labels were flipped on purpose. The first row that tracing blames is one of "
        f"them for {percent(figures['influence/top1'])} of {figures['errors']} errors."
    )
    note = (
        f"Mending every flip removes {figures['errors_from_noise']} errors. The default finds more than a weak link "
        f"for {figures['errors_linked']}, and the first cause of {figures['linked_to_flips']} of them was flipped."
    )
    rows: list[list[Cell]] = [
        [name, *(figures[f"{method}/{key}"] for key in COLUMNS)] for method, name in NAMES.items()
    ]
    columns = ["", *COLUMNS.values()]
    return [Table(title="Tracing", opening=opening, note=note, terms=TERMS, columns=columns, rows=rows, headline=True)]
