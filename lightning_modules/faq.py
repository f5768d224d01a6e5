"""The stage that learns an FAQ's metric, cross-validates it, and exports the model."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fieldmark.api.loading import load
from fieldmark.datamodules import FAQDataModule
from fieldmark.encoders.own import OwnEncoder
from fieldmark.encoders.settings import TextEncoderSettings
from fieldmark.encoders.text_encoder import TextEncoder, encoder_that_reads, pin_text_encoder
from fieldmark.encoders.text_features import Embedded, EncodesTexts, check_questions, is_in_its_language
from fieldmark.evidence.core import Evidence
from fieldmark.evidence.memory import EvidenceMemory, commit_writes, index_loss
from fieldmark.evidence.neighbours import unit
from fieldmark.evidence.rows import Record
from fieldmark.faq import evaluation
from fieldmark.faq.asking import Asker
from fieldmark.faq.calibration import NO_PRECISION, Calibration, HeldOutSignals, calibrate, calibrate_labels
from fieldmark.faq.coordinates import Coordinates
from fieldmark.faq.entries import Entry, asked
from fieldmark.faq.evaluation import Outcomes, Tested, entries_digest
from fieldmark.faq.labels import members
from fieldmark.faq.later_rows import with_known_labels
from fieldmark.faq.metric import Metric
from fieldmark.faq.model import FAQModel
from fieldmark.faq.off_topic import messages, ordinary_features, unrelated
from fieldmark.faq.predictor import (
    CrossValidation,
    FAQPredictor,
    cached_keys,
    default_calibration,
    faq_settings,
    has_long_rows,
    signals_of,
)
from fieldmark.faq.report import faq_sections
from fieldmark.faq.training import MetricLoss, PassageBatch, Questions, batch_loss, default_loss, fit_coordinates
from fieldmark.faq.trials import split
from fieldmark.faq.voters import KeysOf, answer_weight, faq_evidence, lookup
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.imports import imported
from fieldmark.io.results import write_per_example, write_predictions, write_query_cost
from fieldmark.report.sections import Section
from fieldmark.runs.model_folder import ModelFolder

from .evidence_module import CHECKED_ROWS, NEAR_TIE, SCORE_TOLERANCE, EvidenceModule, code_among, unless_rounded
from .stage import warm_up_then_fall

log = logging.getLogger(__name__)

DEFAULTS = defaults("qa/faq", "model")
CELL_TEMPERATURE = 0.1  # divides eq. 1's cosines
REVIVE_AFTER = 20  # a cell that none of this many * K rows has picked is moved

Share = Annotated[float, Field(ge=0, lt=1)]


class MemoryFAQ(EvidenceModule):
    """Answers a question by the vote of the nearest stored ones, in a metric that is learnt on a frozen encoder.

    Beside the model's own metric it trains one for each cross-validation trial, on the same batches less that trial's
    rows. Those give the accuracy, the calibration and the threshold, and no row is lost to a dev split.
    `predict` gives the test questions' records as `ask` does, and `save` writes a model for `fieldmark.load`.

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
        min_precision: In its place, the share of the given answers that must be right. It needs 30 held-out rows.
        loss: In place of neighbourhood components analysis, a function of (squared distances, same label), or its
            dotted path.
        own_encoder: In place of `encoder`, a function from a list of texts to their vectors, a mapping from each
            question to its vector, or the dotted path of either. With a mapping, labels' names and answers do not vote.
        other_languages: The encoder that takes the default one's place, if that cannot read the rows.
        reads_clauses: Whether typos are mended, and a message's requests are looked for among its clauses.
            With an `own_encoder`, or where most rows are long, a message is always read as written.
        coordinates: Whether a key has a learnt coordinate for each label. `auto` learns them where rows are long, or
            often have several labels.
    """

    KIND, DATA, DEFAULTS = "faq", FAQDataModule, DEFAULTS

    data: FAQDataModule
    asked: FAQDataModule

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
        loss: str | MetricLoss | None = DEFAULTS["loss"],
        own_encoder: str | OwnEncoder | None = DEFAULTS["own_encoder"],
        other_languages: str | None = DEFAULTS["other_languages"],
        reads_clauses: bool = DEFAULTS["reads_clauses"],
        coordinates: Literal["auto", "always", "never"] = DEFAULTS["coordinates"],
    ) -> None:
        super().__init__(own_encoder)
        self.given_as_code = code_among(loss=loss, own_encoder=own_encoder)
        self.save_hyperparameters(ignore=self.given_as_code, logger=False)
        if threshold is not None and min_precision is not None:
            raise InputError("min_precision chooses the threshold. Set one of the two.")
        self.encoder_settings = None if self.own_vectors else pin_text_encoder(DEFAULTS["encoder"] | encoder)
        self.loss: MetricLoss = imported(loss, "loss") or default_loss
        self.restored: FAQPredictor | None = None  # a finished run's model, in `fieldmark test`
        self.tested: Tested | None = None
        self.register_load_state_dict_post_hook(_outdate)

    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> Self:
        """A finished stage's model with its lessons, which can be tested but not trained."""
        predictor = load(ModelFolder.of_stage(folder).path, trust=bool(arguments.get("own_encoder"))).predictor
        arguments["encoder"] = predictor.settings["encoder"] or {}
        module = cls(**arguments)
        module.restored, module.encoder_settings = predictor, predictor.settings["encoder"]
        return module

    def provenance(self) -> dict[str, Any]:
        settings = self.encoder_settings
        return {"encoder": {"name": settings["name"], "revision": settings["revision"]}} if settings else {}

    def setup(self, stage: str) -> None:
        is_prepared = hasattr(self, "features")
        if is_prepared and stage == "fit" and self.trainer.datamodule is not self.data:  # type: ignore[attr-defined]
            raise InputError("A MemoryFAQ keeps the rows that it was first given. Make a new one for other rows.")
        super().setup(stage)
        if not hasattr(self, "encoder"):
            device = self.trainer.strategy.root_device
            encoder = self.encoder_settings and TextEncoder(self.encoder_settings, device)
            self.encoder = cast(EncodesTexts, encoder or self.own_vectors)
        if self.restored:
            if not self.asked.test:
                raise InputError("This run has no test file. Name one: data.test=FILE.")
        elif not is_prepared:
            self._prepare()
        elif stage != "predict" and self.asked is not self.data and not (stage == "test" and self.asked.test):
            self.asked.setup("fit")
            if self.asked.entries != self.data.entries:
                self._refuse_other_training_rows("test")

    def _prepare(self) -> None:
        self.data.setup("fit")
        if self.hparams["min_precision"] and not (self.data.can_calibrate or self.data.dev):
            raise InputError(NO_PRECISION)
        count, self.texts = len(self.data.entries), [passage.text for passage in self.data.passages]
        if isinstance(self.encoder, TextEncoder):
            self.encoder = encoder_that_reads(self.texts[:count], self.encoder, self.hparams["other_languages"])
            self.encoder_settings = self.encoder.settings
        read_as = self.data.no_answer_labels, self.data.columns, self.data.layout, self.data.entries
        self._settings = faq_settings(self.encoder_settings, self.own_vectors, self.hparams, *read_as)
        embedded = self.encoder.cached(self.texts if self._settings["descriptions_vote"] else self.texts[:count])
        check_questions(self.texts[:count], [entry.row for entry in self.data.entries], embedded)
        self.is_in_its_language = is_in_its_language(embedded)
        self.features = embedded.features
        self.texts = self.texts[: len(self.features)]
        self.ordinary = ordinary_features(self.encoder, self.features)
        self.off_topic = unrelated(self.ordinary, self.features)
        self.start = Metric.untrained(self.features[:count], self.ordinary)
        self.metric_inputs = self.start.inputs(self.features)
        if self._settings["descriptions_vote"]:
            self._settings["answer_weight"] = answer_weight(self.data.entries, self._keys_in(self.start))
        wanted = self.hparams["coordinates"]
        is_suited = self.data.has_several_labels or has_long_rows(self.data.entries)
        self.has_coordinates = self.data.can_calibrate and (is_suited if wanted == "auto" else wanted == "always")
        self._settings["votes_for_each_label"] = self.has_coordinates and self.data.has_several_labels
        self._coordinates: dict[int, Coordinates] = {}  # by metric. Training does not change them
        if not hasattr(self, "changes"):
            self._build(1 + len(self.data.trials), *self.start.matrix.shape)

    def _build(self, metrics: int, inputs: int, width: int) -> None:
        # What training adds to the untrained metric: first the model's own, then one for each trial.
        self.changes = nn.Parameter(torch.zeros(metrics, inputs, width))
        cells, epsilon = self.hparams["cells"], self.hparams["epsilon"]
        self.memory = EvidenceMemory(width, cells, epsilon, "cosine", CELL_TEMPERATURE) if cells else None

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if not hasattr(self, "changes"):  # under `load_from_checkpoint`, which comes before `setup`
            self._build(*checkpoint["state_dict"]["changes"].shape)

    def training_step(self, batch: PassageBatch) -> Tensor:
        if not self._settings["descriptions_vote"]:
            asks = batch.ids < len(self.texts)
            batch = PassageBatch(batch.ids[asks], batch.labels[asks], batch.present[:, asks], batch.trains[asks])
        inputs = torch.from_numpy(self.metric_inputs[batch.ids.cpu().numpy()]).to(self.changes)
        inputs = F.dropout(inputs, self.hparams["dropout"])
        last_layer = inputs[:, : self.changes.shape[2]]
        keys = F.normalize((last_layer + inputs @ self.changes).float(), dim=2)  # (metrics, batch, hidden)
        with torch.autocast(self.device.type, enabled=False):  # near rows differ in their last bits
            losses = [
                batch_loss(own, batch, present, self.loss) for own, present in zip(keys, batch.present, strict=True)
            ]
            self.log("train/loss", losses[0], on_step=False, on_epoch=True, batch_size=len(inputs), sync_dist=True)
            if self.memory:
                gate_loss, self.write = index_loss(self.memory, keys[0].to(self.changes))
                losses.append(gate_loss)
        return torch.stack(losses).sum()

    def on_train_batch_end(self, *_: Any) -> None:
        if self.memory:
            commit_writes(self.memory, self.write, REVIVE_AFTER)
        _outdate(self)

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.parameters(), self.hparams["lr"], fused=self.device.type == "cpu")
        return warm_up_then_fall(optimizer, self.trainer)

    def validation_step(self, _: Tensor) -> None:
        if self.trainer.state.fn == "fit":
            if self.data.trials:
                self.log("dev/accuracy", float(self.answerable.right.mean()), batch_size=1, sync_dist=True)
            return
        if self.data.trials:
            # An English encoder refuses English messages beside another language, whatever their subject.
            ordinary = messages() if len(self.ordinary) and self.is_in_its_language else []
            off_topic = np.array([record["score"] for record in self(asked(ordinary, ""))])
            self._log(evaluation.dev_metrics(self.answerable, self.left_out, off_topic, self.predictor.calibration))
            self._log(self._dev_baselines())
        if self.data.dev:
            dev = with_known_labels(self.data.dev, self.predictor.answers)
            self._log(evaluation.test(self.predictor, dev, self.encoder.cached, name="dev/messages").metrics)

    def test_step(self, _: Tensor) -> None:
        if not self.asked.test:
            return
        given = with_known_labels(self.asked.test, self.predictor.answers)
        self.tested = evaluation.test(self.predictor, given, self.encoder.cached)
        if not self.tested.answerable.any():
            log.warning("No test row has a label that the training file has, so all count as out of scope.")
        self._log(self.tested.metrics)

    def predict_step(self, batch: Questions) -> list[Record]:
        return self(batch.entries)

    def forward(self, questions: Sequence[Entry]) -> list[Record]:
        return Asker(self.predictor, self.encoder.cached).records(questions)

    def _log(self, metrics: dict[str, float]) -> None:
        self.scores |= metrics
        self.log_dict({name: float(value) for name, value in metrics.items()}, batch_size=1, sync_dist=True)

    @cached_property
    def predictor(self) -> FAQPredictor:
        """The model as it stands."""
        if self.restored:
            return self.restored
        metric, out_of_scope = self._metric(0), self.data.out_of_scope
        texts, keys = list(self.texts), self._keys_in(metric)(self.texts)
        if questions := [entry.question for entry in out_of_scope]:
            texts, keys = texts + questions, np.vstack([keys, cached_keys(self.encoder, metric, questions)])
        evidence = faq_evidence(
            self.data.entries + out_of_scope, lookup(texts, keys), self._addresses(), self._settings
        )

        def calibrated(calibration: Calibration) -> FAQPredictor:
            settings = self._settings | {"calibration": asdict(calibration)}
            return FAQPredictor.of(settings, evidence, self.encoder, metric, self._held_out[1])

        calibration = self._calibrate(evidence, metric)
        if self.data.dev:
            on_rows = calibrated(calibration)
            dev = with_known_labels(self.data.dev, on_rows.answers)
            calibration = evaluation.calibrated_on(on_rows, dev, self.encoder.cached)
        threshold = self.hparams["threshold"]
        if precision := self.hparams["min_precision"]:
            threshold = calibration.threshold_for(precision)
        return calibrated(calibration if threshold is None else replace(calibration, threshold=threshold))

    @property
    def answerable(self) -> Outcomes:
        """Each row, as it was answered without its own fold."""
        return self._held_out[0]

    @cached_property
    def left_out(self) -> Outcomes:
        """Each row, as it was answered without any row of its answer."""
        return self._cross_validate(answerable=False)[0]

    @cached_property
    def _held_out(self) -> tuple[Outcomes, CrossValidation]:
        return self._cross_validate(answerable=True)

    def _cross_validate(self, answerable: bool) -> tuple[Outcomes, CrossValidation]:
        numbered = [
            (number, trial) for number, trial in enumerate(self.data.trials, 1) if trial.answerable == answerable
        ]
        trials = [(trial, metric := self._metric(number), self._keys_in(metric)) for number, trial in numbered]
        return evaluation.cross_validate(self.data.entries, trials, self._addresses(), self._settings)

    def _calibrate(self, evidence: Evidence[Entry], metric: Metric) -> Calibration:
        held_out, keys_of = self.answerable, partial(cached_keys, self.encoder, metric)
        if held_out.votes:
            return calibrate_labels(*held_out.by_label)
        refused = [entry.question for entry in self.data.out_of_scope]
        off_topic, own = (signals_of(texts, keys_of, evidence) for texts in (self.off_topic, refused))
        if not self.data.can_calibrate:
            return default_calibration(evidence, off_topic)
        trials = HeldOutSignals(held_out.signals, held_out.right, self.left_out.signals, off_topic, own)
        return calibrate(trials, self.hparams["unanswerable_share"])

    def _dev_baselines(self) -> dict[str, float]:
        features_of = lookup(self.texts, self.features)
        splits = [split(self.data.entries, trial) for trial in self.data.trials if trial.answerable]
        found = [evaluation.baselines(kept, held_out, features_of) for kept, held_out in splits]
        labels = {name: np.concatenate([own[name] for own in found]) for name in found[0]}
        return {
            f"dev/{n}/accuracy": evaluation.are_right(own, self.answerable.asked).mean() for n, own in labels.items()
        }

    def _metric(self, number: int) -> Metric:
        """The model's own is number 0, and the trials' follow."""
        if self.has_coordinates and number not in self._coordinates:
            self._coordinates[number] = self._fit_coordinates(self.data.present[number].numpy()[: len(self.texts)])
        matrix = self.start.matrix + _to_numpy(self.changes[number])
        return replace(self.start, matrix=matrix, coordinates=self._coordinates.get(number))

    def _fit_coordinates(self, present: np.ndarray) -> Coordinates:
        """Out-of-scope rows and the built-in messages speak against every label."""
        texts, features = list(compress(self.texts, present)), self.features[present]
        labels = [members(passage.label) for passage in compress(self.data.passages, present)]
        if refused := [entry.question for entry in self.data.out_of_scope] + self.off_topic:
            features = np.vstack([features, self.encoder.cached(refused).features])
        return fit_coordinates(self.start.layers(features), texts + refused, labels + [()] * len(refused))

    def _keys_in(self, metric: Metric) -> KeysOf:
        if metric.coordinates:
            return lookup(self.texts, metric.keys(self.features, self.texts))
        return lookup(self.texts, unit(self.metric_inputs @ metric.matrix))

    def _addresses(self) -> np.ndarray | None:
        return _to_numpy(self.memory.addresses) if self.memory else None

    def write_results(self, folder: Path) -> None:
        outcomes = self.tested.outcomes if self.tested else self.answerable
        self.summary = evaluation.summary(self.predictor)
        write_query_cost(folder, evaluation.cost_of_a_query(self.predictor))
        if not outcomes.asked:
            return
        self.summary["memory/rows_read"] = float(outcomes.rows_read.mean())
        counted = [i for i in range(len(outcomes.asked)) if not self.tested or self.tested.answerable[i]]
        order = sorted(counted, key=lambda i: (outcomes.asked[i].question, outcomes.asked[i].label))
        metric, data = (
            f"{'test' if self.tested else 'dev'}/accuracy",
            entries_digest([outcomes.asked[i] for i in order]),
        )
        write_per_example(folder, metric, data, outcomes.right[order])
        if self.tested:
            write_predictions(folder, self.tested.records)

    def _write(self, folder: Path) -> None:
        self.predictor.stored().write(folder)

    def _check_served(self, served: FAQModel) -> None:
        predictor, questions = served.predictor, (self.asked.test or self.data.entries)[:CHECKED_ROWS]

        def encode(texts: Sequence[str]) -> Embedded:
            own = self.encoder.cached(texts)
            return own._replace(features=unless_rounded(predictor.encoder(texts).features, own.features))

        records = zip(self(questions), Asker(predictor, encode).records(questions), strict=True)
        gaps = [_gap(own, other, predictor.calibration.threshold) for own, other in records]
        self._refuse_gap("a question's score", float(np.mean(gaps)), SCORE_TOLERANCE)
        if self.tested and "test/accuracy" in self.tested.metrics:
            answerable = list(compress(self.tested.outcomes.asked, self.tested.answerable))
            found = Asker(predictor, self.encoder.cached).records(answerable, evidence=0)
            right = evaluation.are_right([record["label"] for record in found], answerable)
            is_tied = np.array([bool(own := r["runner_up"]) and r["weight"] - own["weight"] < NEAR_TIE for r in found])
            self._refuse_unless_between("test/accuracy", (right & ~is_tied).mean(), (right | is_tied).mean())

    def sections(self) -> list[Section]:
        return faq_sections(
            self.predictor, self.answerable, self.tested, self.scores, self.features, is_public=self.data.is_public
        )


def _gap(own: Record, served: Record, threshold: float) -> float:
    """How far the served record is from the module's own, from 0 to 1."""
    if own["label"] != served["label"]:
        return float(own["score"])
    is_near_threshold = abs(served["score"] - threshold) <= SCORE_TOLERANCE
    if own["answer"] != served["answer"] or (own["no_answer"] != served["no_answer"] and not is_near_threshold):
        return 1.0
    return float(abs(own["score"] - served["score"]))


def _to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()


def _outdate(model: MemoryFAQ, _: object = None) -> None:
    """The weights have changed."""
    model.scores, model.tested = {}, None
    for name in ("predictor", "_held_out", "left_out"):
        vars(model).pop(name, None)
