"""The stage that scores each tracer against the labels that were planted (the paper's Table 2, with controls)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor

from datamodules.io.errors import InputError
from lightning_modules.qa.influence import Influence
from lightning_modules.qa.predictor import QAPredictor
from lightning_modules.qa.tracing import METHODS, Tracer
from lightning_modules.sections import Table, write_sections

NAMES = {
    "influence": "Influence × suspicion (default)",
    "cell": "The error's cell, then cosine (paper)",
    "neighbours": "Nearest neighbours, no memory",
    "random": "Random rows",
    "random_positive": "Control: random rows labelled 1",
    "same_suspects": "Control: the same three suspects",
    "dealt_suspects": "Control: suspects dealt out in turn",
}
FIGURES = {
    "top1": "top-1",
    "top3": "top-3",
    "flipped_named": "flips named",
    "errors_gone": "gone",
    "errors_gone_matched": "gone, matched",
    "errors_new_matched": "new, matched",
}
DEPTH = 1000  # how far down each error's list to look for as many flipped rows as the default tracer names


class TracingStudy(LightningModule):
    """Reads the export of the stage `ranker`. The work is small, so every rank does all of it alike."""

    def __init__(self, ranker: str, seed: int) -> None:
        super().__init__()
        self.ranker, self.seed = ranker, seed

    def test_step(self, batch: Any) -> None:
        """The errors come from the export, not from batches."""

    def on_test_epoch_end(self) -> None:
        folder, flipped = Path(self.trainer.default_root_dir), self.trainer.datamodule.flipped  # type: ignore[attr-defined]
        tracer = Tracer(QAPredictor.load(folder.parent / self.ranker), self.seed)
        if not flipped or not len(tracer.errors):
            raise InputError(
                "There is nothing to trace: no label was flipped, or no dev row is wrong. Raise data.flip."
            )
        with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
            study = Study(tracer, flipped)
            figures = {method: study.measure(method) for method in METHODS}
        totals = {"errors": len(tracer.errors), "flipped": len(flipped), "errors_from_noise": study.mend(flipped)[0]}
        logged = totals | {f"{method}/{name}": value for method in METHODS for name, value in figures[method].items()}
        self.log_dict({f"test/{name}": float(value) for name, value in logged.items()}, rank_zero_only=True)
        if self.trainer.is_global_zero:
            note = (
                f"{totals['flipped']:,} training labels were flipped, and {totals['errors']} dev rows are wrong; "
                f"mending every flip removes {totals['errors_from_noise']} of those. Top-k: the share of errors with a "
                "flipped row among the first k. Gone: errors that go when the flips in the top 3 are mended and the "
                "head is refitted. Matched: going down each list until as many flips are mended as by the default."
            )
            rows: list[list[Any]] = [[NAMES[method], *figures[method].values()] for method in METHODS]
            table = Table(title="Tracing", note=note, columns=["", *FIGURES.values()], rows=rows, headline=True)
            write_sections(folder, [table])


class Study:
    """The only place where the tracers' answers meet the truth."""

    def __init__(self, tracer: Tracer, flipped: Sequence[int]) -> None:
        self.tracer, self.flipped = tracer, set(flipped)
        self.labels = tracer.model.train.labels
        self.dev_inputs = Influence.inputs(tracer.model.dev)
        self.unmended = tracer.influence.refit(self.labels)
        self.budget = len(self._flips_named(self._lists("influence", 3)))

    def measure(self, method: str) -> dict[str, float]:
        lists = self._lists(method, DEPTH)
        named = self._flips_named([rows[:3] for rows in lists])
        top1, top3 = (sum(not self.flipped.isdisjoint(rows[:k]) for rows in lists) / len(lists) for k in (1, 3))
        values = top1, top3, len(named), self.mend(named)[0], *self.mend(self._flips_named(lists)[: self.budget])
        return dict(zip(FIGURES, values, strict=True))

    def mend(self, rows: Sequence[int]) -> tuple[int, int]:
        """The dev errors that go, and that come, when the head is refitted with these labels turned back.

        Training stops short of the optimum. So that this is not counted as an effect of mending, the model's logits
        move by the difference between two refits, with and without the mend.
        """
        labels, dev = self.labels.clone(), self.tracer.model.dev
        labels[list(rows)] = 1 - labels[list(rows)]
        shift: Tensor = self.dev_inputs @ (self.tracer.influence.refit(labels) - self.unmended)
        was_wrong, is_wrong = ((logit > 0) != dev.labels.bool() for logit in (dev.logit, dev.logit + shift))
        return int((was_wrong & ~is_wrong).sum()), int((is_wrong & ~was_wrong).sum())

    def _lists(self, method: str, k: int) -> list[list[int]]:
        return [[row for row, _ in hits] for hits in self.tracer.causes(method, k)]

    def _flips_named(self, lists: Sequence[list[int]]) -> list[int]:
        """The different flipped rows: every error's first, then every error's second, and so on."""
        by_depth = sorted(((depth, row) for rows in lists for depth, row in enumerate(rows)), key=lambda hit: hit[0])
        return list(dict.fromkeys(row for _, row in by_depth if row in self.flipped))
