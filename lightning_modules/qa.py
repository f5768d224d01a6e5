"""The LightningModule of evidence-memory QA."""

import logging
import random
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any, Self, cast

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fieldmark.datamodules import QADataModule, StreamedQADataModule
from fieldmark.encoders.pair_encoder import Encoded, PairEncoder, listed, members, pin_pair_encoder
from fieldmark.encoders.pair_features import report_cut
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.evidence.memory import Addressing, Write, cell_usage, commit_writes, gather
from fieldmark.io.arrays import under
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError, suggest
from fieldmark.io.files import seed_from
from fieldmark.io.tensors import as_arrays, as_tensors
from fieldmark.qa.batches import Batch
from fieldmark.qa.encoders import PretrainedEncoders
from fieldmark.qa.head import Head
from fieldmark.qa.heads import HEADS, build_head
from fieldmark.qa.metrics import ranking_metrics
from fieldmark.qa.predictor import QAPredictor, build_scorer
from fieldmark.qa.report import result_sections
from fieldmark.qa.results import CONTROLS, QAResults, control_logits
from fieldmark.qa.rows import Rows
from fieldmark.qa.scorers import Scorer
from fieldmark.qa.settings import HeadName, HeadSettings, QASettings
from fieldmark.qa.tuned import Weights, load_tuned
from fieldmark.qa.vectors import CachedVectors, LiveVectors, Vectors
from fieldmark.qa.vote_head import VoteHead
from fieldmark.report.sections import Section

from .stage import StageModule, warm_up_then_fall

log = logging.getLogger(__name__)

DEFAULTS = defaults("qa/_base", "model")
SAMPLE = 4096  # training rows that the projection is fitted to, and that vote in an epoch of training
SCALAR_LR = 0.02  # the bias and the shortcut have a long way to go, and cannot overfit


class MemoryQA(StageModule):
    """Ranks a question's candidate answers. Train it on a `QADataModule`.

    It logs MAP, MRR and P@1 as `dev/map`, `test/mrr`, `test/p_at_1` and so on, and controls as `test/zero_shot/map`.

    Args:
        encoder: The keys under `model.encoder` in experiments/qa/_base.yaml that you change, as in `{"name": "…"}`.
        components: The paper's x is the encoder's features on this many principal components; 0 leaves them alone.
        cells: K, the number of memory cells; 0 is no memory, under which the vote reads every row.
        epsilon: ε in eq. 3, the largest share of a cell that one row can overwrite.
        addressing: How eq. 1 compares x with a cell: `cosine`, or `dot` as printed.
        temperature: Divides eq. 1's similarities.
        revive_after: Move a cell that none of `revive_after` * K rows has picked; 0 never does.
        shortcut: Add a reranker's own logit to eq. 6. Giving it selects the paper's head.
        listwise: The weight of a softmax loss over each question's candidates.
        l2: The penalty on the head's weights, before it is divided by the number of training rows.
        lr: The head's learning rate.
        encoder_lr: The encoder's, if it is fine-tuned.
        start_from: Earlier stages, or their folders, that fine-tuned the encoder or its partners. The weights of
            several that fine-tuned the same model are averaged.
        head: `vote`, where the score is the weighted labels of training rows, or `paper`, which is eq. 6.
        voters: The most rows that vote, half of them correct and half wrong.
        probes: The cells whose rows a query reads.
        power: A voter's weight falls as its squared distance to this power.
        separation: How far apart the vote's metric puts likely and unlikely answers, beside their kind.
    """

    head: Head
    scorer: Scorer
    vectors: Vectors

    def __init__(
        self,
        encoder: EncoderSettings = DEFAULTS["encoder"],
        components: NonNegativeInt = DEFAULTS["components"],
        cells: NonNegativeInt = DEFAULTS["cells"],
        epsilon: Annotated[float, Field(gt=0, le=1)] = DEFAULTS["epsilon"],
        addressing: Addressing = DEFAULTS["addressing"],
        temperature: PositiveFloat = DEFAULTS["temperature"],
        revive_after: NonNegativeInt = DEFAULTS["revive_after"],
        shortcut: bool | None = None,
        listwise: NonNegativeFloat = DEFAULTS["listwise"],
        l2: NonNegativeFloat = DEFAULTS["l2"],
        lr: PositiveFloat = DEFAULTS["lr"],
        encoder_lr: PositiveFloat = DEFAULTS["encoder_lr"],
        start_from: str | list[str] | None = None,
        head: HeadName | None = None,
        voters: Annotated[int, Field(ge=2, le=64)] = DEFAULTS["voters"],
        probes: PositiveInt = DEFAULTS["probes"],
        power: Annotated[float, Field(gt=0, le=30)] = DEFAULTS["power"],
        separation: PositiveFloat = DEFAULTS["separation"],
    ) -> None:
        super().__init__()
        encoder = DEFAULTS["encoder"] | encoder
        head = head or (DEFAULTS["head"] if shortcut is None else "paper")
        shortcut = DEFAULTS["shortcut"] if shortcut is None else shortcut
        self.save_hyperparameters(logger=False)
        if head not in HEADS:
            raise InputError(f"Unknown head '{head}'. {suggest(head, HEADS)}")
        if start_from and encoder["train_layers"] not in (0, "all"):
            raise InputError("start_from hands on a whole fine-tuned encoder. Set encoder.train_layers to all, or 0.")
        self.reads = tuple(listed(start_from))
        self.tuned: Weights | None = None  # of a frozen encoder and its partners, from the stages that it reads
        self.references: tuple[Tensor, ...] | None = None  # the x, labels and questions that vote in this epoch
        self.encoder_settings = pin_pair_encoder(encoder)
        self.encoder = PairEncoder(self.encoder_settings) if encoder["train_layers"] else None
        self.head_settings: HeadSettings | None = None  # known with the width of the encoder's features
        self.is_restored = False
        self.evidence_is_stale = True
        self.register_load_state_dict_post_hook(_outdate_evidence)
        self.dev_metrics = ranking_metrics("dev/")
        self.test_metrics = nn.ModuleDict({"model": ranking_metrics("test/")})
        self.test_metrics.update({name: ranking_metrics(f"test/{name}/") for name in CONTROLS})
        self.write: Write | None = None  # of the batch in training
        self.writes_by_cell = torch.zeros(cells)  # in this epoch, on all ranks
        self.cut: list[Tensor] = []
        self.test_scores: dict[str, float] = {}
        self.predicted: list[tuple[Tensor, ...]] = []
        self.results: QAResults | None = None

    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> Self:
        exported = QAPredictor.load(folder)
        arguments["encoder"] = exported.settings["encoder"]
        model = cls(**arguments)
        model._build(exported.settings["head"])
        model.load_state_dict(as_tensors(exported.weights), strict=False)
        model.tuned = {} if model.encoder else as_tensors(exported.encoders.tuned)
        model.scorer, model.is_restored = exported.scorer, True
        return model

    def provenance(self) -> dict[str, Any]:
        roles = chain(("encoder", "partner"), (f"partner {number}" for number in count(2)))
        models = zip(roles, members(self.encoder_settings), strict=False)
        return {role: {"name": own["name"], "revision": own["revision"]} for role, own in models}

    @property
    def data(self) -> QADataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    @property
    def penalty(self) -> float:
        """A fixed prior on the weights: the fewer the rows, the nearer the model stays to the encoder's own score."""
        return float(self.hparams["l2"]) / self.data.training_rows

    def setup(self, stage: str) -> None:
        if not self.encoder and isinstance(self.data, StreamedQADataModule):
            raise InputError("Streamed rows are not cached, so fine-tune the encoder: set encoder.train_layers.")
        if self.hparams["head"] == "vote" and not self.is_restored:
            self.data.setup("fit")  # the training rows vote in a test too
        if self.tuned is None:
            self._inherit()
        if not hasattr(self, "vectors") or self.vectors.pairs is not self.data.pairs:
            self.evidence_is_stale = True
            if self.encoder:
                self.vectors = LiveVectors(self.encoder, self.data.pairs)
            else:
                device = self.trainer.strategy.root_device
                self.vectors = CachedVectors(self.encoder_settings, self.data.pairs, device, self.tuned or {})
        if not self.head_settings:
            own = ("voters", "probes", "power", "separation") if self.hparams["head"] == "vote" else ("shortcut",)
            names = ("components", "cells", "epsilon", "addressing", "temperature", *own)
            settings = {"name": self.hparams["head"], "dim": self.vectors.dim} | {n: self.hparams[n] for n in names}
            self._build(cast(HeadSettings, settings))

    def _inherit(self) -> None:
        """Take the weights of `start_from`. An encoder that is trained on has them in its checkpoints from then on."""
        self.tuned = {}
        if not self.encoder:
            self.tuned = load_tuned(self.reads, self.inputs, self.encoder_settings)
        elif not self.head_settings:
            self.encoder.load_state_dict(load_tuned(self.reads, self.inputs, self.encoder_settings), strict=False)

    def _build(self, settings: HeadSettings) -> None:
        self.head_settings, self.head = settings, build_head(settings)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["head_settings"] = self.head_settings
        checkpoint["references"] = self.references

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not self.head_settings:  # under `load_from_checkpoint`, which comes before `setup`
            self._build(checkpoint["head_settings"])
        self.references = checkpoint.get("references")

    @torch.no_grad()
    def on_fit_start(self) -> None:
        if self.head.needs_start:
            ids = self._sample("start")
            self.head.start(self.vectors.encode(ids), self.data.labels[ids].to(self.device))

    def _sample(self, *purpose: object) -> Tensor:
        """Training rows, drawn alike on every rank and whatever the file's order."""
        ids = sorted(self.data.ids["train"], key=lambda i: self.data.pairs[i].key)
        return torch.tensor(random.Random(seed_from(self.data.seed, *purpose)).sample(ids, min(SAMPLE, len(ids))))

    def on_train_start(self) -> None:
        if isinstance(self.head, VoteHead) and self.references:  # resumed, perhaps inside an epoch
            self.head.set_references(*(part.to(self.device) for part in self.references))

    def on_train_epoch_start(self) -> None:
        self.writes_by_cell.zero_()
        if isinstance(self.head, VoteHead):
            ids = self._sample("references", self.current_epoch)
            labels, questions = self.data.labels[ids].to(self.device), self.data.questions[ids].to(self.device)
            self.references = self.vectors.settled(ids, self.head), labels, questions
            self.head.set_references(*self.references)

    def training_step(self, batch: Batch) -> Tensor:
        embedded = self.vectors.embed(batch, self.head)
        loss, self.write = self.head.loss(embedded, batch.labels, batch.questions, self.hparams["listwise"])
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch.ids), sync_dist=True)
        return loss + self.penalty * self.head.weight.square().sum()

    def on_train_batch_end(self, *_: Any) -> None:
        self.evidence_is_stale = True
        if self.head.memory and self.write:
            self.writes_by_cell += commit_writes(self.head.memory, self.write, self.hparams["revive_after"])

    def on_validation_start(self) -> None:
        self._file_evidence()

    def on_test_start(self) -> None:
        self._file_evidence()

    def _file_evidence(self) -> None:
        """Score by the weights as they now are. The vote reads the training rows as those see them."""
        assert self.head_settings
        if not self.evidence_is_stale or self.is_restored:
            return
        self.evidence_is_stale = False
        if isinstance(self.head, VoteHead):
            self.on_fit_start()  # untrained, the vote follows the encoder's own score
        self.scorer = build_scorer(self.head_settings, as_arrays(self.head.state_dict()))
        if isinstance(self.head, VoteHead):
            ids = torch.tensor(self.data.ids["train"])
            x = self.vectors.settled(ids, self.head).cpu().numpy()
            self.scorer = self.scorer.reading(x, self.data.labels[ids].long().numpy())

    def validation_step(self, batch: Batch) -> None:
        self._measure(self.dev_metrics, self.scorer.decide(self.vectors.embed(batch, self.head).arrays()).logit, batch)

    def on_validation_epoch_end(self) -> None:
        if self.trainer.state.fn == "fit" and self.writes_by_cell.any():
            self.log_dict(cell_usage(self.writes_by_cell), sync_dist=True)

    def test_step(self, batch: Batch) -> None:
        embedded = self.vectors.embed(batch, self.head)
        self.cut.append(embedded.cut)
        logits = {"model": self.scorer.decide(embedded.arrays()).logit}
        logits |= control_logits(
            self.scorer, embedded.arrays(), is_frozen=self.encoder is None, is_tuned=bool(self.tuned)
        )
        for name, logit in logits.items():
            self._measure(self.test_metrics[name], logit, batch)

    def _measure(self, metrics: Any, logit: np.ndarray, batch: Batch) -> None:
        metrics.update(torch.from_numpy(logit).float().to(self.device), batch.labels, batch.questions, batch.ids)
        self.log_dict(metrics, batch_size=len(logit))

    def on_test_end(self) -> None:
        self.test_scores = {name: float(value) for name, value in self.trainer.callback_metrics.items()}
        if self.is_restored:  # a run reports it for all splits, with its export
            report_cut(gather(torch.cat(self.cut)).cpu().numpy())
        self.cut.clear()

    def predict_step(self, batch: Batch) -> None:
        self.predicted.append((batch.ids, *self.vectors.embed(batch, self.head)))

    def on_predict_end(self) -> None:
        ids, *columns = (gather(torch.cat(column)).cpu() for column in zip(*self.predicted, strict=True))
        self.predicted.clear()
        if len(ids) < len(self.data.pairs):
            log.warning("Not every row was predicted (fast_dev_run or limit_predict_batches), so no model is exported.")
        elif self.trainer.is_global_zero:
            self.results = self._results(Rows(self.data.pairs, Encoded(*columns).take(ids.argsort()).arrays()))
            self.summary = self.results.memory_metrics()

    def _results(self, rows: Rows) -> QAResults:
        assert self.head_settings
        report_cut(rows.embedded.cut)
        splits = {name: rows.take(list(ids)) for name, ids in self.data.ids.items()}
        test = splits["test"] if isinstance(self.head, VoteHead) else splits.pop("test")  # `teach` scores it again
        frozen = {name for name, weight in self.named_parameters() if not weight.requires_grad}
        trained = {k: v for k, v in self.state_dict().items() if k.startswith("head.") or k not in frozen}
        weights = as_arrays(trained | {f"encoder.{name}": weight for name, weight in (self.tuned or {}).items()})
        settings = QASettings(
            encoder=self.encoder_settings,
            head=self.head_settings,
            loss={"listwise": self.hparams["listwise"], "penalty": self.penalty},
        )
        encoders = PretrainedEncoders(self.encoder_settings, under("encoder.", weights))
        predictor = QAPredictor.of(settings, weights, splits, encoders)
        return QAResults(predictor, test, self.test_scores, self.data.flipped, self.data.is_public)

    def export(self, folder: Path) -> None:
        """Save the model with its evidence. It needs every row's vector, which `Trainer.predict` collects."""
        if self.results:
            self.results.model.save(folder / "export")

    def write_results(self, folder: Path) -> None:
        if self.results:
            self.results.write(folder)

    def sections(self) -> list[Section]:
        return result_sections(self.results) if self.results else []

    def configure_optimizers(self) -> Any:
        of_head = list(self.head.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in of_head if weight.dim()], "lr": self.hparams["lr"]},
            {"params": [weight for weight in of_head if not weight.dim()], "lr": SCALAR_LR},
        ]
        if self.encoder:
            tuned = [weight for weight in self.encoder.parameters() if weight.requires_grad]
            groups.append({"params": tuned, "lr": self.hparams["encoder_lr"], "weight_decay": 0.01})
        return warm_up_then_fall(torch.optim.AdamW(groups, weight_decay=0), self.trainer)


def _outdate_evidence(model: MemoryQA, _: object) -> None:
    model.evidence_is_stale = True
