"""The stage that writes the memory's cells from patches, fits the vote of regions, and exports the model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import torch
from lightning.pytorch.utilities import rank_zero_only
from pydantic import Field, NonNegativeInt, PositiveFloat
from torch import Tensor

from fieldmark.api.loading import load
from fieldmark.datamodules import BaseExplainDataModule
from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.image_classifier import check_image_classifier
from fieldmark.encoders.vision.patch_encoder import PatchEncoder, PatchSettings, pin_backbone
from fieldmark.evidence.core import Rows
from fieldmark.evidence.memory import EvidenceMemory, commit_writes, index_loss
from fieldmark.evidence.rows import Record
from fieldmark.explain.examples import Example
from fieldmark.explain.region_model import RegionModel
from fieldmark.explain.region_results import example_sections, explained, photo_rows
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.photos import photo_key
from fieldmark.io.results import write_per_example, write_predictions, write_shortcuts
from fieldmark.photos.batches import PhotoBatch, no_inputs
from fieldmark.photos.shortcuts import shortcut_sections
from fieldmark.regions import scores
from fieldmark.regions.cache import CachedPatches
from fieldmark.regions.cell_notes import read_notes
from fieldmark.regions.predictor import KIND, RegionPredictor
from fieldmark.regions.report import score_sections
from fieldmark.regions.rows import PhotoRow
from fieldmark.regions.sheets import cell_sheets
from fieldmark.regions.training import Trained, TrainingPhotos, encoded, train_regions
from fieldmark.report.sections import Section
from fieldmark.runs.model_folder import ModelFolder

from .evidence_module import CHECKED_ROWS, SCORE_TOLERANCE, EvidenceModule
from .stage import warm_up_then_fall

log = logging.getLogger(__name__)

DEFAULTS = defaults("explain/_base", "model.regions")
CELL_TEMPERATURE = 0.1  # divides eq. 1's cosines
REVIVE_AFTER = 200  # a cell that none of this many * K patches has picked is moved
GATE_LR = 0.001
ADVICE = (
    "Look at the cell's sheet in the report. If it is a shortcut, silence it: fieldmark teach RUN --ignore-cells CELL"
)


class MemoryRegions(EvidenceModule):
    """Decides a photo's class by a vote on each of its regions, on a frozen backbone.

    `fit` writes the memory's cells from the training photos' patches (eq. 1 to 5). The metrics and the regions' weights
    then have closed forms or few numbers. `validate` gives the scores of a cross-validation, so every training and dev
    photo is evidence. `predict` explains the test photos, and `save` writes a model for `fieldmark.load`.

    Args:
        encoder: The backbone. Its keys are described in experiments/explain/_base.yaml.
        cells: K, the kinds of part. With 0 the whole photo is one region.
        voters: The most training regions that vote on one region.
        power: A voter's weight falls as its squared distance to this power.
        epsilon: The largest share of a cell that one patch can overwrite (ε in eq. 3).
        classifier: A Hugging Face image classifier, by name or folder, that `explain` explains in the vote's place.
    """

    KIND, DATA, DEFAULTS = KIND, BaseExplainDataModule, DEFAULTS
    imports = ()
    writes = ("regions",)

    data: BaseExplainDataModule
    asked: BaseExplainDataModule

    def __init__(
        self,
        encoder: PatchSettings = DEFAULTS["encoder"],
        cells: Annotated[NonNegativeInt, Field(le=256)] = DEFAULTS["cells"],
        voters: Annotated[int, Field(ge=1, le=64)] = DEFAULTS["voters"],
        power: PositiveFloat = DEFAULTS["power"],
        epsilon: Annotated[float, Field(gt=0, le=1)] = DEFAULTS["epsilon"],
        classifier: str | None = DEFAULTS["classifier"],
    ) -> None:
        super().__init__(None)
        self.save_hyperparameters(logger=False)
        self.backbone = pin_backbone(DEFAULTS["encoder"] | encoder)
        if classifier:
            check_image_classifier(classifier)
        self.restored: RegionPredictor | None = None  # a finished run's model, in `fieldmark test`
        self.tested: scores.Outcomes | None = None
        self.register_load_state_dict_post_hook(_outdate)

    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> Self:
        """A finished stage's model with its lessons, which can be tested but not trained."""
        predictor = load(ModelFolder.of_stage(folder).path).predictor
        arguments.update(encoder=predictor.settings["encoder"], classifier=None)
        module = cls(**arguments)
        module.restored = predictor
        return module

    def provenance(self) -> dict[str, Any]:
        return {"encoder": {"name": self.backbone["name"], "revision": self.backbone["revision"]}}

    def setup(self, stage: str) -> None:
        asked = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(asked, BaseExplainDataModule):
            raise InputError("MemoryRegions needs an ExplainDataModule, as in trainer.fit(model, datamodule).")
        if stage == "fit" and getattr(self, "data", asked) is not asked:
            raise InputError("A MemoryRegions keeps the photos that it was first given. Make a new one for others.")
        self.asked = asked
        if not hasattr(self, "data"):
            self.data = asked
            self._prepare()
        if self.restored and not asked.test:
            raise InputError("This run has no test photos. Name some: data.test=FOLDER.")
        asked.attach(self._patches_of if stage == "fit" else no_inputs, ["test"], scores_at_once=True)

    def _prepare(self) -> None:
        """Each rank encodes its share of the photos, and then reads them all from the cache."""
        encoder, trainer = PatchEncoder(self.backbone, self.trainer.strategy.root_device), self.trainer
        if not self.restored:
            self.data.setup("fit")
        kept, added = (
            ([], []) if self.restored else self.data.history.applied_to(photo_rows(self.data.evidence), PhotoRow)
        )
        rows = kept + [replace(row, row=number) for number, row in enumerate(added, len(self.data.evidence) + 1)]
        CachedPatches(encoder).fill([*rows, *photo_rows(self.data.test)][trainer.global_rank :: trainer.world_size])
        trainer.strategy.barrier()
        self.cache = CachedPatches(encoder)
        if self.restored:
            return
        self.photos = TrainingPhotos(rows, self.cache, self.data.seed)
        self._places = {row.key: place for place, row in enumerate(rows)}
        if not hasattr(self, "memory"):
            self._build(len(self.photos.centre))
            self.memory.cells.copy_(torch.from_numpy(self.photos.first_cells(len(self.memory.cells))))

    def _build(self, dim: int) -> None:
        cells, epsilon = max(self.hparams["cells"], 1), self.hparams["epsilon"]
        self.memory = EvidenceMemory(dim, cells, epsilon, "cosine", CELL_TEMPERATURE)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not hasattr(self, "memory"):  # under `load_from_checkpoint`, which comes before `setup`
            self._build(checkpoint["state_dict"]["memory.cells"].shape[1])

    def _patches_of(self, items: Sequence[Example], *, training: bool) -> Tensor:
        """The sampled patches of a batch's photos, in turn, so that no photo overwrites a cell all at once."""
        patches = self.photos.sample[[self._places[photo_key(item.photo)] for item in items]]
        return torch.from_numpy(patches.swapaxes(0, 1).reshape(-1, patches.shape[2]))

    def training_step(self, batch: PhotoBatch[Example, Tensor]) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            loss, self.write = index_loss(self.memory, batch.inputs.to(self.memory.cells))
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch), sync_dist=True)
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        commit_writes(self.memory, self.write, REVIVE_AFTER)
        _outdate(self)

    def configure_optimizers(self) -> Any:
        return warm_up_then_fall(torch.optim.Adam(self.parameters(), GATE_LR), self.trainer)

    def validation_step(self, _: Tensor) -> None:
        """The cross-validation takes seconds, so `fit` leaves it to `validate`."""
        if self.trainer.state.fn != "fit":
            self._log(self.held_out.metrics)

    def test_step(self, _: Tensor) -> None:
        if test := self._test_photos(self.asked.test):
            self.tested = scores.tested(self.predictor, test)
            self._log(self.tested.metrics)

    def predict_step(self, batch: PhotoBatch[Example, None]) -> list[Record]:
        return explained(self.predictor, encoded(photo_rows(batch.items), self.predictor, self.cache))

    def _log(self, metrics: dict[str, float]) -> None:
        self.scores |= metrics
        self.log_dict(metrics, batch_size=1, sync_dist=True)

    @cached_property
    def trained(self) -> Trained:
        rule = {name: self.hparams[name] for name in ("voters", "power")}
        classifier = pretrained.pin(name) if (name := self.hparams["classifier"]) else None
        settings = {"encoder": self.backbone, "rule": rule, "classifier": classifier}
        addresses = self.memory.addresses.detach().float().cpu().numpy()
        return train_regions(self.photos, addresses, settings)

    @cached_property
    def held_out(self) -> scores.Outcomes:
        return scores.cross_validated(self.trained)

    @cached_property
    def predictor(self) -> RegionPredictor:
        """The model as it stands, with what its lessons said of cells."""
        if self.restored:
            return self.restored
        model, answers = self.trained.predictor, self.data.history.answers
        for note in read_notes(model.cells, answers):
            what = "ignored" if note.kind == "ignored" else f"named '{note.value}'"
            if note.value and note.cell is None:
                rank_zero_only(log.warning)(
                    f"No new cell is like one that was {what}. Find it in the report, and teach that again."
                )
            elif note.value:
                rank_zero_only(log.info)(f"The part that was {what} is now cell {note.cell}.")
        return model.teach([], answers, {})

    def _test_photos(self, examples: Sequence[Example]) -> Rows[PhotoRow] | None:
        """Those that are not evidence. They are numbered on from its last row."""
        known, first = (
            {row.key for row in self.predictor.evidence.rows},
            max(row.row for row in self.predictor.rows) + 1,
        )
        rows = [row for row in photo_rows(examples, first) if row.key not in known]
        if len(rows) < len(examples) and self.trainer.is_global_zero:
            log.warning(
                f"{len(examples) - len(rows):,} of {len(examples):,} test photos are evidence, and are left out."
            )
        return encoded(rows, self.predictor, self.cache) if rows else None

    @cached_property
    def _own_test(self) -> Rows[PhotoRow] | None:
        return self._test_photos(self.data.test)

    def _write(self, folder: Path) -> None:
        """The test photos' vectors come along, so that a lesson can say which of their classes it changes."""
        replace(self.predictor, held_out={"test": self._own_test} if self._own_test else {}).stored().write(folder)

    def _check_served(self, served: RegionModel) -> None:
        model, photos = served.predictor, self.predictor.photos.only(slice(CHECKED_ROWS))
        gaps = replace(model, notes=self.predictor.notes).vote(photos).shares - self.predictor.vote(photos).shares
        self._refuse_gap("a class's share", float(np.abs(gaps).max(axis=1).mean()), SCORE_TOLERANCE)

    def write_results(self, folder: Path) -> None:
        outcomes, model = self.tested or self.held_out, self.predictor
        self.summary = {"photos": len(model.evidence), "shortcuts": len(model.settings["shortcuts"])}
        self.summary["memory/cells_used"] = sum(len(members) > 0 for members in model.voters.members)
        order = np.argsort([row.key for row in outcomes.rows])
        data = digest(sorted((row.key, row.label) for row in outcomes.rows))
        write_per_example(folder, f"{outcomes.split}/class_accuracy", data, outcomes.right[order])
        write_shortcuts(folder, model.settings["shortcuts"])
        if self._own_test:
            write_predictions(folder, explained(model, self._own_test))

    def sections(self) -> list[Section]:
        model, private = self.predictor, not self.data.is_public
        heeded = [each for each in model.settings["shortcuts"] if each["cell"] not in model.notes.ignored]
        return [
            *score_sections(self.held_out, self.tested, self.trained.scenes, private=private),
            *shortcut_sections(heeded, ADVICE, private=private),
            cell_sheets(model, self.trained.held_out.weights, private=private),
            *example_sections(model, self.tested or self.held_out, private=private),
        ]


def _outdate(model: MemoryRegions, _: object = None) -> None:
    """The cells have changed."""
    model.scores, model.tested = {}, None
    for name in ("trained", "held_out", "predictor", "_own_test"):
        vars(model).pop(name, None)
