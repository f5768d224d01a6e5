"""The stage that scores each tracer against the labels that were planted (the paper's Table 2, with controls)."""

from collections.abc import Sequence
from typing import Any

import torch

from datamodules.io.errors import InputError
from lightning_modules.qa.extensions.tracing import METHODS, Tracer
from lightning_modules.qa.predictor import QAPredictor
from lightning_modules.stage import StageModule

FIGURES = ("top1", "top3", "flipped_named", "errors_gone", "errors_gone_matched", "errors_new_matched")
DEPTH = 1000  # how far down each error's list to look for as many flipped rows as the default tracer names


class TracingStudy(StageModule):
    """Reads the export of the stage `ranker`. The work is small, so every rank does all of it alike."""

    def __init__(self, ranker: str, seed: int) -> None:
        super().__init__()
        self.ranker, self.seed = ranker, seed
        self.reads = (ranker,)
        self.figures: dict[str, float] = {}

    def test_step(self, batch: Any) -> None:
        """The errors come from the export, not from batches."""

    def on_test_epoch_end(self) -> None:
        flipped = self.trainer.datamodule.flipped  # type: ignore[attr-defined]
        tracer = Tracer(QAPredictor.load(self.inputs[self.ranker]), self.seed)
        if not flipped or not len(tracer.errors):
            raise InputError(
                "There is nothing to trace: no label was flipped, or no dev row is wrong. Raise data.flip."
            )
        with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
            study = Study(tracer, flipped)
            self.figures = {"errors": len(tracer.errors), "flipped": len(flipped)}
            self.figures["errors_from_noise"] = study.mend(flipped)[0]
            self.figures |= study.linked()
            for method in METHODS:
                self.figures |= {f"{method}/{name}": value for name, value in study.measure(method).items()}
        self.log_dict({f"test/{name}": float(value) for name, value in self.figures.items()}, rank_zero_only=True)


class Study:
    """The only place where the tracers' answers meet the truth."""

    def __init__(self, tracer: Tracer, flipped: Sequence[int]) -> None:
        self.tracer, self.flipped = tracer, set(flipped)
        self.budget = len(self._flips_named(self._lists("influence", 3)))

    def measure(self, method: str) -> dict[str, float]:
        lists = self._lists(method, DEPTH)
        named = self._flips_named([rows[:3] for rows in lists])
        top1, top3 = (sum(not self.flipped.isdisjoint(rows[:k]) for rows in lists) / len(lists) for k in (1, 3))
        values = top1, top3, len(named), self.mend(named)[0], *self.mend(self._flips_named(lists)[: self.budget])
        return dict(zip(FIGURES, values, strict=True))

    def linked(self) -> dict[str, float]:
        """The errors whose link is not weak, and those of them whose first cause was flipped."""
        flipped = {self.tracer.model.train.pairs[i].row for i in self.flipped}
        first_causes = [record["causes"][0]["row"] for record in self.tracer.trace() if record["link"] != "weak"]
        return {"errors_linked": len(first_causes), "linked_to_flips": sum(row in flipped for row in first_causes)}

    def mend(self, rows: Sequence[int]) -> tuple[int, int]:
        """The dev errors that go, and that come, when these labels are turned back."""
        model = self.tracer.model
        was_wrong = (model.dev_decisions.logit > 0) != model.dev.labels
        is_wrong = (self.tracer.effects.dev_logits(rows) > 0) != model.dev.labels
        return int((was_wrong & ~is_wrong).sum()), int((is_wrong & ~was_wrong).sum())

    def _lists(self, method: str, k: int) -> list[list[int]]:
        return [[row for row, _ in hits] for hits in self.tracer.causes(method, k)]

    def _flips_named(self, lists: Sequence[list[int]]) -> list[int]:
        """The different flipped rows: every error's first, then every error's second, and so on."""
        by_depth = sorted(((depth, row) for rows in lists for depth, row in enumerate(rows)), key=lambda hit: hit[0])
        return list(dict.fromkeys(row for _, row in by_depth if row in self.flipped))
