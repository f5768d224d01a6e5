"""The stage that learns an FAQ's metric, cross-validates it, and exports the model."""

import json
import logging
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fieldmark.datamodules import FAQDataModule
from fieldmark.encoders.settings import TextEncoderSettings
from fieldmark.encoders.text_encoder import TextEncoder, pin_text_encoder
from fieldmark.encoders.text_features import warn_about
from fieldmark.evidence.memory import EvidenceMemory, commit_writes, index_loss
from fieldmark.evidence.nca import LEFT_OUT, nca_loss, squared_distances
from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.vote import Rule
from fieldmark.faq import evaluation
from fieldmark.faq.calibration import Calibration, HeldOutSignals, calibrate, signals
from fieldmark.faq.entries import Entry, resolved
from fieldmark.faq.evaluation import Outcomes, Tested
from fieldmark.faq.metric import Metric
from fieldmark.faq.predictor import FAQPredictor, OutOfScope, exported_encoder, lookup
from fieldmark.faq.report import faq_sections
from fieldmark.faq.trials import PassageBatch, entries_digest, warn_of_overlap
from fieldmark.faq.voters import KeysOf, Voters
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import write_json, write_text
from fieldmark.report.sections import Section

from .stage import StageModule, warm_up_then_fall

log = logging.getLogger(__name__)

DEFAULTS = defaults("qa/faq", "model")
# In training a weight falls gently from the start, so that a row learns from many others and not from its nearest.
TRAINING_OFFSET, TRAINING_POWER = 2.0, 20.0
CELL_TEMPERATURE = 0.1  # divides eq. 1's cosines
REVIVE_AFTER = 20  # a cell that none of this many * K rows has picked is moved

Share = Annotated[float, Field(ge=0, lt=1)]


class MemoryFAQ(StageModule):
    """Answers a question by the vote of the nearest stored ones, in a metric that is learnt on a frozen encoder.

    Beside the model's own metric it trains one for each cross-validation trial, on the same batches less that trial's
    rows. Those give the accuracy, the calibration and the threshold, and no row is lost to a dev split.

    Args:
        encoder: A sentence encoder. Its keys are described in experiments/qa/faq.yaml.
        voters: The most rows that vote.
        power: A voter's weight falls as its squared distance to this power.
        cells: K, the memory cells that index the rows. With 0 a question reads every row.
        probes: The cells that a question reads.
        epsilon: The largest share of a cell that one row can overwrite (ε in eq. 3).
        dropout: The share of the features that are dropped in training.
        lr: Adam's peak learning rate.
        unanswerable_share: The share of real questions that are expected to have no answer.
        threshold: The score below which there is no answer. By default, the one that handles most questions rightly.
        min_precision: In its place, the share of the given answers that must be right.
    """

    def __init__(
        self,
        encoder: TextEncoderSettings = DEFAULTS["encoder"],
        voters: Annotated[int, Field(ge=1, le=16)] = DEFAULTS["voters"],
        power: PositiveFloat = DEFAULTS["power"],
        cells: NonNegativeInt = DEFAULTS["cells"],
        probes: PositiveInt = DEFAULTS["probes"],
        epsilon: Annotated[float, Field(gt=0, le=1)] = DEFAULTS["epsilon"],
        dropout: Share = DEFAULTS["dropout"],
        lr: PositiveFloat = DEFAULTS["lr"],
        unanswerable_share: Share = DEFAULTS["unanswerable_share"],
        threshold: Annotated[float, Field(ge=0, le=1)] | None = DEFAULTS["threshold"],
        min_precision: Annotated[float, Field(gt=0, le=1)] | None = DEFAULTS["min_precision"],
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        if threshold is not None and min_precision is not None:
            raise InputError("min_precision chooses the threshold. Set one of the two.")
        self.settings = pin_text_encoder(DEFAULTS["encoder"] | encoder)
        self.rule = Rule(voters, power, probes)
        self.exported: FAQPredictor | None = None
        self.tested: Tested | None = None
        self.scores: dict[str, float] = {}

    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> "MemoryFAQ":
        """A finished stage's model, which can be tested but not trained."""
        arguments["encoder"] = exported_encoder(folder / "export")
        module = cls(**arguments)
        module.exported = FAQPredictor.load(folder / "export", TextEncoder(module.settings, torch.device("cpu")))
        return module

    def provenance(self) -> dict[str, Any]:
        return {"encoder": {"name": self.settings["name"], "revision": self.settings["revision"]}}

    @property
    def data(self) -> FAQDataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        if not hasattr(self, "encoder"):  # each action sets up again
            self.encoder = TextEncoder(self.settings, self.trainer.strategy.root_device)
        if self.exported and not self.data.test:
            raise InputError("This run has no test file. Name one: data.test=FILE.")
        if self.exported:
            warn_of_overlap(self.exported.entries, self.data.test)
        if self.exported or hasattr(self, "changes"):
            return
        self.data.setup("fit")
        self.texts = [passage.text for passage in self.data.passages]
        embedded = self.encoder.cached(self.texts)
        warn_about([entry.question for entry in self.data.entries], embedded)
        self.features = embedded.features
        self.start = Metric.untrained(self.features[: len(self.data.entries)])
        self.metric_inputs = self.start.inputs(self.features)
        # What training adds to the untrained metric: first the model's own, then one for each trial.
        self.changes = nn.Parameter(torch.zeros(1 + len(self.data.trials), *self.start.matrix.shape))
        width, cells = self.start.matrix.shape[1], self.hparams["cells"]
        self.memory = (
            EvidenceMemory(width, cells, self.hparams["epsilon"], "cosine", CELL_TEMPERATURE) if cells else None
        )

    def training_step(self, batch: PassageBatch) -> Tensor:
        inputs = torch.from_numpy(self.metric_inputs[batch.ids.cpu().numpy()]).to(self.changes)
        inputs = F.dropout(inputs, self.hparams["dropout"])
        last_layer = inputs[:, : self.changes.shape[2]]
        keys = F.normalize((last_layer + inputs @ self.changes).float(), dim=2)  # (metrics, batch, hidden)
        with torch.autocast(self.device.type, enabled=False):  # near rows differ in their last bits
            losses = [_nca(own, batch, present) for own, present in zip(keys, batch.present, strict=True)]
            self.log("train/loss", losses[0], on_step=False, on_epoch=True, batch_size=len(inputs), sync_dist=True)
            if self.memory:
                gate_loss, self.write = index_loss(self.memory, keys[0].to(self.changes))
                losses.append(gate_loss)
        return torch.stack(losses).sum()

    def on_train_batch_end(self, *_: Any) -> None:
        if self.memory:
            commit_writes(self.memory, self.write, REVIVE_AFTER)
        for stale in ("predictor", "answerable", "left_out"):
            self.__dict__.pop(stale, None)

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.parameters(), self.hparams["lr"], fused=self.device.type == "cpu")
        return warm_up_then_fall(optimizer, self.trainer)

    def validation_step(self, _: Tensor) -> None:
        if not self.data.trials:
            return
        if self.trainer.state.fn == "fit":
            self.log("dev/accuracy", float(self.answerable.right.mean()), batch_size=1, sync_dist=True)
        else:
            self._log(evaluation.dev_metrics(self.answerable, self.left_out, self.predictor.calibration))
            self._log(self._dev_baselines())

    def test_step(self, _: Tensor) -> None:
        if not self.data.test:
            return
        questions = [entry.question for entry in self.data.test + self.predictor.entries]
        embedded = self.encoder.cached(questions)
        warn_about(questions[: len(self.data.test)], embedded)
        asked = resolved(self.data.test, self.predictor.voters.answers)
        self.tested = evaluation.test(self.predictor, asked, lookup(questions, embedded.features))
        if not self.tested.answerable.any():
            log.warning("No test row has a label that the training file has, so all count as out of scope.")
        self._log(self.tested.metrics)

    def _log(self, metrics: dict[str, float]) -> None:
        self.scores |= metrics
        self.log_dict({name: float(value) for name, value in metrics.items()}, batch_size=1, sync_dist=True)

    @cached_property
    def predictor(self) -> FAQPredictor:
        """The model as it stands."""
        if self.exported:
            return self.exported
        metric = self._metric(0)
        voters = Voters(self.data.entries, self._keys_in(metric), self._addresses(), self.rule)
        keys = voters.keys[:0]
        if questions := [entry.question for entry in self.data.out_of_scope]:
            keys = metric.keys(self.encoder.cached(questions).features)
        out_of_scope = OutOfScope(self.data.no_answer_labels, self.data.out_of_scope, keys)
        calibration = self._calibrate(signals(voters.decide(keys)) if questions else np.zeros((0, 3)))
        held_out = self.answerable.held_out(self.data.entries)
        return FAQPredictor(self.settings, self.encoder, metric, voters, out_of_scope, calibration, held_out)

    @cached_property
    def answerable(self) -> Outcomes:
        """Each row, as it was answered without its own fold."""
        return self._cross_validate(answerable=True)

    @cached_property
    def left_out(self) -> Outcomes:
        """Each row, as it was answered without any row of its answer."""
        return self._cross_validate(answerable=False)

    def _cross_validate(self, answerable: bool) -> Outcomes:
        run = partial(evaluation.run_trial, self.data.entries, addresses=self._addresses(), rule=self.rule)
        trials = [(number, trial) for number, trial in enumerate(self.data.trials, 1) if trial.answerable == answerable]
        return Outcomes.join([run(trial, self._keys_in(self._metric(number))) for number, trial in trials])

    def _calibrate(self, out_of_scope: np.ndarray) -> Calibration:
        trials = HeldOutSignals(self.answerable.signals, self.answerable.right, self.left_out.signals, out_of_scope)
        calibration = calibrate(trials, self.hparams["unanswerable_share"])
        threshold = self.hparams["threshold"]
        if precision := self.hparams["min_precision"]:
            threshold = calibration.threshold_for(precision)
        return calibration if threshold is None else replace(calibration, threshold=threshold)

    def _dev_baselines(self) -> dict[str, float]:
        features_of = lookup(self.texts, self.features)
        splits = [evaluation.split(self.data.entries, trial) for trial in self.data.trials if trial.answerable]
        found = [evaluation.baselines(kept, asked, features_of) for kept, asked in splits]
        truth = evaluation.labels_of(self.answerable.asked)
        return {f"dev/{name}/accuracy": (np.concatenate([f[name] for f in found]) == truth).mean() for name in found[0]}

    def _metric(self, number: int) -> Metric:
        return replace(self.start, matrix=self.start.matrix + _to_numpy(self.changes[number]))

    def _keys_in(self, metric: Metric) -> KeysOf:
        return lookup(self.texts, unit(self.metric_inputs @ metric.matrix))

    def _addresses(self) -> np.ndarray | None:
        return _to_numpy(self.memory.addresses) if self.memory else None

    def export(self, folder: Path) -> None:
        self.predictor.save(folder / "export")
        self.summary = evaluation.summary(self.predictor)
        outcomes = self.tested.outcomes if self.tested else self.answerable
        if outcomes.asked:
            self.summary["memory/rows_read"] = float(outcomes.rows_read.mean())

    def write_results(self, folder: Path) -> None:
        if self.tested:
            lines = (json.dumps(record) + "\n" for record in self.tested.records)
            write_text(folder / "predictions.jsonl", "".join(lines))
            outcomes = self.tested.outcomes
            _write_per_example(folder, "test/accuracy", outcomes.asked, outcomes.right, self.tested.answerable)
        elif asked := self.answerable.asked:
            _write_per_example(folder, "dev/accuracy", asked, self.answerable.right, np.ones(len(asked), bool))

    def sections(self) -> list[Section]:
        return faq_sections(
            self.predictor, self.answerable, self.tested, self.scores, self.features, is_public=self.data.is_public
        )


def _nca(keys: Tensor, batch: PassageBatch, present: Tensor) -> Tensor:
    """The rows that are `present` vote on each other."""
    keys, labels = keys[present], batch.labels[present]
    itself = torch.eye(len(keys), dtype=torch.bool, device=keys.device)
    same_label = (labels[:, None] == labels) & ~itself  # (rows, rows)
    asked = batch.trains[present] & same_label.any(dim=1)
    if not asked.any():
        return 0 * keys.sum()
    squared = squared_distances(keys[asked], keys).masked_fill(itself[asked], LEFT_OUT)
    return nca_loss(squared + TRAINING_OFFSET, same_label[asked], TRAINING_POWER)


def _write_per_example(folder: Path, metric: str, asked: list[Entry], right: np.ndarray, counted: np.ndarray) -> None:
    """What `compare` pairs two runs by."""
    order = sorted(np.flatnonzero(counted), key=lambda i: (asked[i].question, asked[i].label))
    data = entries_digest([asked[i] for i in order])
    write_json(
        folder / "per_example.json", {"metric": metric, "data": data, "values": right[order].astype(int).tolist()}
    )


def _to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()
