"""The stage that trains, tests and exports the evidence-memory ranker."""

import logging
import random
from pathlib import Path
from typing import Annotated, Any

import torch
from lightning import LightningModule
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn
from torchmetrics import MetricCollection
from torchmetrics.utilities.distributed import gather_all_tensors

from datamodules.io.errors import InputError
from datamodules.io.files import seed_from
from datamodules.io.progress import progress
from datamodules.qa.datamodule import Batch, QADataModule
from datamodules.qa.stream import StreamedQADataModule
from lightning_modules.backends.pair_cache import cached_features
from lightning_modules.backends.pair_encoder import Encoded, EncoderSettings, PairEncoder, members, pinned, report_cut
from lightning_modules.evidence.memory import Addressing, Write
from lightning_modules.qa.head import Head, ranking_loss
from lightning_modules.qa.metrics import MAP, MRR, PrecisionAt1
from lightning_modules.qa.predictor import QAPredictor, Rows
from lightning_modules.qa.results import write_results
from lightning_modules.schedule import warm_up_then_fall

log = logging.getLogger(__name__)

START_SAMPLE = 4096  # training rows that the projection is fitted to
SCALAR_LR = 0.02  # the bias and the shortcut have a long way to go, and cannot overfit


class MemoryQA(LightningModule):
    """The arguments are described in experiments/qa/_base.yaml."""

    def __init__(
        self,
        encoder: EncoderSettings,
        components: NonNegativeInt,
        cells: NonNegativeInt,
        epsilon: Annotated[float, Field(gt=0, le=1)],
        addressing: Addressing,
        temperature: PositiveFloat,
        revive_after: NonNegativeInt,
        shortcut: bool,
        listwise: NonNegativeFloat,
        l2: NonNegativeFloat,
        lr: PositiveFloat,
        encoder_lr: PositiveFloat,
        start_from: str | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        if start_from and encoder["train_layers"] != "all":
            raise InputError("start_from hands on a whole fine-tuned encoder. Set encoder.train_layers=all.")
        self.settings = pinned(encoder)
        self.encoder = PairEncoder(self.settings) if encoder["train_layers"] else None
        self.predicted: list[tuple[Tensor, ...]] = []
        self.cut: list[Tensor] = []
        self.is_restored = False
        self.scores: dict[str, Tensor] = {}
        self.summary: dict[str, float] = {}
        self.dev_metrics = _ranking_metrics("dev/")
        self.test_metrics = nn.ModuleDict({"model": _ranking_metrics("test/")})
        for control in ("zero_shot", "memory_off", "random_order"):
            self.test_metrics[control] = _ranking_metrics(f"test/{control}/")

    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> "MemoryQA":
        exported = QAPredictor.load(folder)
        ranker = cls(**arguments | {"encoder": exported.settings["encoder"]})
        ranker.head, ranker.is_restored = exported.head, True
        ranker.load_state_dict(exported.weights, strict=False)
        return ranker

    def provenance(self) -> dict[str, Any]:
        models = zip(("encoder", "partner"), members(self.settings), strict=False)
        return {role: {"name": own["name"], "revision": own["revision"]} for role, own in models}

    @property
    def data(self) -> QADataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        if not self.encoder and isinstance(self.data, StreamedQADataModule):
            raise InputError(
                "Streamed rows are not cached, so the encoder must be fine-tuned. Set encoder.train_layers."
            )
        if not self.encoder and not hasattr(self, "cached"):
            self.cached = cached_features(self.settings, self.data.pairs, self.trainer.strategy.root_device)
        dim = self.encoder.dim if self.encoder else self.cached.features.shape[1]
        self.has_zero_shot = not self.encoder and bool(self.cached.logit.any())  # only a frozen reranker has
        names = ("components", "cells", "epsilon", "addressing", "temperature", "shortcut")
        self.head_settings: dict[str, Any] = {"dim": dim} | {name: self.hparams[name] for name in names}
        if not hasattr(self, "head"):
            self.head = Head(**self.head_settings)
            if stage_name := self.hparams["start_from"]:
                earlier = QAPredictor.load(Path(self.trainer.default_root_dir).parent / stage_name).weights
                self.load_state_dict({k: v for k, v in earlier.items() if k.startswith("encoder.")}, strict=False)

    def encode(self, ids: Tensor) -> Encoded:
        if self.encoder:
            return self.encoder([self.data.pairs[i] for i in ids.tolist()])
        return self.cached.take(ids.cpu()).to(self.device)

    def embed(self, batch: Batch) -> Encoded:
        return self.head.embed(self.encoder(batch.pairs) if self.encoder else self.encode(batch.ids))

    @torch.no_grad()
    def on_fit_start(self) -> None:
        if self.head.projection and not self.head.projection.matrix.any():  # a resumed run has it already
            train = sorted(self.data.ids["train"], key=lambda i: self.data.pairs[i].key)
            sample = random.Random(seed_from(self.data.seed, "start")).sample(train, min(START_SAMPLE, len(train)))
            # A fine-tuned encoder's dropout stays on, or the projection would magnify its noise in quiet directions.
            chunks = progress("fitting the projection", None, "batch", iterable=torch.tensor(sample).split(256))
            self.head.start(torch.cat([self.encode(ids).features for ids in chunks]))

    def training_step(self, batch: Batch) -> Tensor:
        logit, _, self.write = self.head(self.embed(batch))
        loss = ranking_loss(logit, batch.labels, batch.questions, self.hparams["listwise"])
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(logit), sync_dist=True)
        return loss + self.penalty * self.head.weight.square().sum()

    @property
    def penalty(self) -> float:
        """A fixed prior on the weights: the fewer the rows, the nearer the model stays to the encoder's own score."""
        return float(self.hparams["l2"]) / self.data.training_rows

    def on_train_batch_end(self, *_: Any) -> None:
        """Commit every rank's writes on every rank. It waits until now, since the backward pass needs the old cells."""
        if memory := self.head.memory:
            write = Write(*map(self._gather, self.write))
            self.written += write.cell.bincount(minlength=len(memory.cells)).cpu()
            memory.commit(write)
            if self.hparams["revive_after"]:
                memory.revive(write, self.hparams["revive_after"] * len(memory.cells))

    def on_train_epoch_start(self) -> None:
        self.written = torch.zeros(self.hparams["cells"])  # rows for each cell, from all ranks

    def on_validation_epoch_end(self) -> None:
        if self.head.memory and self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self.log_dict(_usage(self.written), sync_dist=True)

    def _gather(self, tensor: Tensor) -> Tensor:
        return torch.cat(gather_all_tensors(tensor)) if self.trainer.world_size > 1 else tensor

    def validation_step(self, batch: Batch) -> None:
        self._measure(self.dev_metrics, self.head(self.embed(batch)).logit, batch)

    def test_step(self, batch: Batch) -> None:
        encoded = self.embed(batch)
        self.cut.append(encoded.cut)
        scores = {"model": self.head(encoded).logit, "random_order": torch.zeros_like(batch.labels)}
        if self.has_zero_shot:
            scores["zero_shot"] = encoded.logit
        if self.head.memory:
            scores["memory_off"] = self.head(encoded, with_memory=False).logit
        for name, logit in scores.items():
            self._measure(self.test_metrics[name], logit, batch)

    def _measure(self, metrics: Any, logit: Tensor, batch: Batch) -> None:
        metrics.update(logit, batch.labels, batch.questions, batch.ids)
        self.log_dict(metrics, batch_size=len(logit))

    def on_test_end(self) -> None:
        self.scores = dict(self.trainer.callback_metrics)
        if self.is_restored:  # a run reports it for all splits, with its export
            report_cut(self._gather(torch.cat(self.cut)))

    def predict_step(self, batch: Batch) -> None:
        self.predicted.append((batch.ids, *self.embed(batch)))

    def on_predict_end(self) -> None:
        ids, *parts = (self._gather(torch.cat(column)).cpu() for column in zip(*self.predicted, strict=True))
        self.predicted.clear()
        if len(ids) < len(self.data.pairs):
            log.warning("Not every row was predicted (fast_dev_run or limit_predict_batches), so no model is exported.")
        elif self.trainer.is_global_zero:
            self._export(Encoded(*parts).take(ids.argsort()))

    def _export(self, encoded: Encoded) -> None:
        report_cut(encoded.cut)
        rows = {
            name: (self.data.splits[name], encoded.take(slice(ids.start, ids.stop)))
            for name, ids in self.data.ids.items()
        }
        frozen = {name for name, weight in self.named_parameters() if not weight.requires_grad}
        weights = {
            name: value.cpu()
            for name, value in self.state_dict().items()
            if name.startswith("head.") or name not in frozen
        }
        loss = {"listwise": self.hparams["listwise"], "penalty": self.penalty}
        predictor = QAPredictor({"encoder": self.settings, "head": self.head_settings, "loss": loss}, weights, rows)
        folder = Path(self.trainer.default_root_dir)
        predictor.save(folder / "export")
        if self.head.memory:
            self.summary = _usage(predictor.train.cell.bincount())
        test = Rows(*rows["test"], predictor.head)
        scores = {name: float(value) for name, value in self.scores.items()}
        write_results(folder, predictor, test, scores, self.data.flipped, private=not self.data.is_public)

    def configure_optimizers(self) -> Any:
        scalars = [self.head.bias, self.head.shortcut]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in self.head.parameters() if weight.dim()], "lr": self.hparams["lr"]},
            {"params": scalars, "lr": SCALAR_LR},
        ]
        if self.encoder:
            tuned = [weight for weight in self.encoder.parameters() if weight.requires_grad]
            groups.append({"params": tuned, "lr": self.hparams["encoder_lr"], "weight_decay": 0.01})
        return warm_up_then_fall(torch.optim.AdamW(groups, weight_decay=0), self.trainer)


def _usage(rows: Tensor) -> dict[str, float]:
    """From the number of rows in each cell."""
    return {"memory/cells_used": float((rows > 0).sum()), "memory/largest_share": float(rows.max() / rows.sum())}


def _ranking_metrics(prefix: str) -> MetricCollection:
    metrics: dict[str, Any] = {"map": MAP(), "mrr": MRR(), "p_at_1": PrecisionAt1()}
    return MetricCollection(metrics, prefix=prefix, compute_groups=False)
