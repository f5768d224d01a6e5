"""What the LightningModules of QA, FAQs and regions share: saving a model for `fieldmark.load`, and checking it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from fieldmark.api.loading import load
from fieldmark.encoders.own import OwnEncoder, OwnVectors
from fieldmark.io.errors import InputError
from fieldmark.io.imports import dotted_path, imported
from fieldmark.runs.model_folder import ModelFolder, saving_model

from .stage import StageModule

CHECKED_ROWS = 32  # before a model is saved, its saved form scores this many rows from their texts
SCORE_TOLERANCE = 0.02  # the mean gap between two scores of a row
METRIC_TOLERANCE = 0.01
VECTOR_TOLERANCE = 0.2  # the share of their length by which rounding can move vectors that are encoded twice
NEAR_TIE = 0.05  # rounding may put two logits, or two shares of a vote, in either order if they are this close


class EvidenceModule(StageModule):
    """A subclass writes its trained model with `_write`, and compares it with the module in `_check_served`.

    Attributes:
        imports: The arguments that may be dotted paths. `fieldmark test` imports those only under `--trust`.
        scores: What it has logged on dev and test since its weights last changed.
        given_as_code: The arguments that were classes, functions or vectors. A checkpoint holds only their names.
        data: The DataModule whose training rows are the evidence.
        asked: The DataModule of the current action. If it is another one, it brings rows to score and no evidence.
    """

    imports: ClassVar[tuple[str, ...]] = ("loss", "own_encoder")
    KIND: ClassVar[str]  # as in model.json
    DATA: ClassVar[type]
    DEFAULTS: ClassVar[Mapping[str, Any]]

    def __init__(self, own_encoder: str | OwnEncoder | None) -> None:
        super().__init__()
        self.own_vectors: OwnVectors | None = None
        if own_encoder is not None:
            source = imported(own_encoder, "own_encoder")
            if not (callable(source) or isinstance(source, Mapping)):
                raise InputError("own_encoder is a function that gives vectors, or a mapping to them.")
            self.own_vectors = OwnVectors(source, dotted_path(own_encoder))
        self.scores: dict[str, float] = {}
        self.given_as_code: list[str] = []

    def save(self, folder: str | Path) -> None:
        """Write the model with its evidence, for `fieldmark.load`, `teach` and `export`. Only the first rank writes.

        It is read back first, and refused unless it scores as this module does.
        """
        self._save(Path(folder).expanduser(), with_lessons=True)

    def export(self, folder: str | Path) -> None:
        self._save(Path(folder, "export"), with_lessons=False)  # a run keeps its lessons at its top

    def _save(self, folder: Path, *, with_lessons: bool) -> None:
        if self._trainer is None or not hasattr(self, "data"):
            raise InputError(f"{type(self).__name__} has no evidence yet. Call trainer.fit(model, datamodule) first.")
        if not self.trainer.is_global_zero:
            return
        lessons = ModelFolder.open(self.data.lessons) if with_lessons and self.data.lessons else None
        with saving_model(folder, self.KIND, lessons) as scratch:
            self._write(scratch)
            own = self.own_vectors and self.own_vectors.source
            device = str(self.trainer.strategy.root_device)
            self._check_served(load(scratch, device=device, precision=self._checked_precision(), own_encoder=own))

    def setup(self, stage: str) -> None:
        asked = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(asked, self.DATA):
            raise InputError(
                f"{type(self).__name__} needs a {self.DATA.__name__}, as in trainer.fit(model, datamodule)."
            )
        self.asked: Any = asked
        if stage == "fit" or not hasattr(self, "data") or not self.data.has_training_table:
            self.data: Any = asked

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["given_as_code"] = self.given_as_code

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Without this check, the default would silently take the place of the user's head, loss or encoder."""
        for name in checkpoint.get("given_as_code", []):
            if name not in self.given_as_code and self.hparams[name] == self.DEFAULTS[name]:
                raise InputError(
                    f"This checkpoint was trained with your code as `{name}`, and a checkpoint holds no code.\n"
                    f"Give it again: {type(self).__name__}.load_from_checkpoint(path, {name}=…)."
                )

    def on_test_end(self) -> None:
        is_whole = self.trainer.limit_test_batches == 1.0 and isinstance(self.trainer.limit_test_batches, float)
        if is_whole and self.asked is self.data:
            self.scores |= {name: float(value) for name, value in self.trainer.callback_metrics.items()}

    def _refuse_other_training_rows(self, split: str) -> None:
        raise InputError(
            "The model's evidence is the rows that it was trained on, and this DataModule has other training rows.\n"
            f"To score those rows, give them as {self.DATA.__name__}({split}=rows)."
        )

    def _write(self, folder: Path) -> None:
        raise NotImplementedError

    def _check_served(self, served: Any) -> None:
        raise NotImplementedError

    def _checked_precision(self) -> str | None:
        """The encoder's precision in that check, if it is not the saved one."""
        return None

    def _refuse_unless_between(self, metric: str, low: float, high: float) -> None:
        """The served model's metric is between the two, however its near ties fall."""
        self._refuse_gap(metric, max(low - self.scores[metric], self.scores[metric] - high), METRIC_TOLERANCE)

    def _refuse_gap(self, what: str, gap: float, tolerance: float) -> None:
        if not gap <= tolerance:
            raise InputError(
                f"The model is not saved: it would not score as {type(self).__name__} does, "
                f"and {what} would be off by {gap:.3f}.\n"
                "A saved model cannot run a LightningModule's own code. "
                "Put the change in a head, a loss or an encoder: see docs/extending.md."
            )


def unless_rounded(served: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The served vectors, or the module's own if they differ only by rounding, which could swap two voters."""
    is_rounding = served.shape == own.shape and np.linalg.norm(served - own) <= VECTOR_TOLERANCE * np.linalg.norm(own)
    return own if is_rounding else served


def code_among(**arguments: object) -> list[str]:
    """The names of the arguments that are code or data, and so have no place among a checkpoint's hyperparameters."""
    return [
        name
        for name, value in arguments.items()
        if callable(value) or (name == "own_encoder" and isinstance(value, Mapping))
    ]
