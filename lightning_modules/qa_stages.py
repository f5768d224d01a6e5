"""The stages round a QA ranker: filling the cache, fine-tuning an encoder, and the tracing study."""

import logging
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fieldmark.datamodules import QADataModule, StreamedQADataModule
from fieldmark.encoders.frozen_pairs import FrozenEncoder
from fieldmark.encoders.pair_encoder import PairEncoder, listed, members, pin_pair_encoder, tuned_members
from fieldmark.encoders.precision import keep_freed_memory, resolve
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import write_json
from fieldmark.io.saved import write_settings
from fieldmark.qa.batches import Batch
from fieldmark.qa.head import ranking_loss
from fieldmark.qa.metrics import ranking_metrics
from fieldmark.qa.pairs import by_question
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.splits import keep_questions
from fieldmark.qa.tracing import Tracer
from fieldmark.qa.tracing_study import Study, study_sections
from fieldmark.qa.tuned import TUNED_ENCODER, distillation_loss, load_tuned, save_tuned, teacher_scores
from fieldmark.report.sections import Section
from fieldmark.runs.model_folder import ModelFolder

from .stage import StageModule, warm_up_then_fall

log = logging.getLogger(__name__)

ENCODER = defaults("qa/_base", "model")["encoder"]
TEMPERATURE = 2.0  # rerankers and readers are about this much too sure of themselves on a new set
BIAS_LR = 0.02
READOUT_LR = 1e-3


class FillCache(StageModule):
    """Fills the feature cache, shared among the ranks. A user's own encoder, and one that is fine-tuned, have no cache.

    Its arguments are `MemoryQA`'s.
    """

    def __init__(
        self, encoder: EncoderSettings, start_from: str | list[str] | None = None, own_encoder: str | None = None
    ) -> None:
        super().__init__()
        self.settings = None if encoder["train_layers"] or own_encoder else pin_pair_encoder(encoder)
        self.encoders: list[FrozenEncoder] = []
        self.reads = tuple(listed(start_from))
        self.may_read = (TUNED_ENCODER,) if self.settings and not start_from else ()

    def setup(self, stage: str) -> None:
        self.trainer.datamodule.predicts_every_row = True  # type: ignore[attr-defined]

    def teardown(self, stage: str) -> None:
        self.trainer.datamodule.predicts_every_row = False  # type: ignore[attr-defined]

    def on_predict_start(self) -> None:
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        if self.settings:
            members = tuned_members(self.settings, load_tuned(self.reads, self.inputs, self.settings))
            self.encoders = [FrozenEncoder(settings, self.device, tuned) for settings, tuned in members]
        if self.trainer.is_global_zero:
            for encoder in self.encoders:
                encoder.check_space(data.pairs)
            formats = {encoder.settings["name"]: encoder.number_format for encoder in self.encoders}
            write_json(Path(self.trainer.default_root_dir, "precision.json"), formats)

    def predict_step(self, batch: Batch) -> None:
        for encoder in self.encoders:
            encoder.fill(batch.pairs)


class TuneEncoder(StageModule):
    """Fine-tunes a pair encoder on a `QADataModule`, for `MemoryQA`'s `start_from`.

    It logs `dev/map`, `dev/mrr` and `dev/p_at_1` of that score.

    Args:
        encoder: The later stage's settings. Training multiplies in bfloat16 where that is the device's fast path.
        member: Which is fine-tuned: 0 is the encoder itself, and 1 its first partner. With no such partner, nothing is.
        train_layers: At most this many of its last layers are. With `all`, so are its embeddings.
        lr: The encoder's learning rate.
        listwise: The weight of a softmax loss over each question's candidates, beside each pair's own loss.
        dropout: Whether the encoder's dropout is on. A single epoch has no need of it.
        start_from: Earlier stages, or their folders, that fine-tuned this encoder. Their weights are averaged.
        teacher: An earlier ranker's stage, or its folder, whose scores are learnt beside the labels.
        distillation: The weight of the squared gap to the teacher's scores.
        min_questions: With fewer training questions that have both a correct and a wrong answer, nothing is fine-tuned.
    """

    writes = (TUNED_ENCODER,)

    encoder: PairEncoder  # an idle stage loads none

    def __init__(
        self,
        encoder: EncoderSettings = ENCODER,
        member: NonNegativeInt = 0,
        train_layers: PositiveInt | Literal["all"] = "all",
        lr: PositiveFloat = 3e-5,
        listwise: NonNegativeFloat = 1.0,
        dropout: bool = False,
        start_from: str | list[str] | None = None,
        teacher: str | None = None,
        distillation: NonNegativeFloat = 1.0,
        min_questions: NonNegativeInt = 0,
    ) -> None:
        super().__init__()
        encoder = ENCODER | encoder
        self.save_hyperparameters(logger=False)
        self.is_idle = member >= len(members(encoder))
        own = members(encoder)[0 if self.is_idle else member]
        self.reads = (*listed(start_from), *listed(teacher))
        self.encoder_settings = pin_pair_encoder(own | {"train_layers": train_layers, "layers": 1, "means": False})
        self.bias = nn.Parameter(torch.zeros(()))
        self.changed: set[str] = set()  # the weights that differ from the pretrained model's
        self.has_inherited = False
        self.dev_metrics = ranking_metrics("dev/")

    def provenance(self) -> dict[str, Any]:
        return {"encoder": {"name": self.encoder_settings["name"], "revision": self.encoder_settings["revision"]}}

    @property
    def data(self) -> QADataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def configure_model(self) -> None:
        if self.is_idle or hasattr(self, "encoder"):
            return
        self.encoder = PairEncoder(self.encoder_settings | {"train_layers": 0})
        asked, separate = self.hparams["train_layers"], len(self.encoder.separate_layers)
        self.encoder.unfreeze(min(asked, separate) if asked != "all" and separate else "all")
        self.encoder.train(self.hparams["dropout"])
        has_score = self.encoder.transformer.is_reranker or self.encoder.transformer.is_reader
        self.readout = None if has_score else nn.Parameter(torch.zeros(self.encoder.dim))
        self.changed = {name for name, weight in self.encoder.named_parameters() if weight.requires_grad}

    def setup(self, stage: str) -> None:
        if stage == "fit" and not self.is_idle:
            self.is_idle = self._has_too_few_questions()
        if self.is_idle:
            self.trainer.limit_train_batches = self.trainer.limit_val_batches = 0
            return
        self.configure_model()
        if not self.has_inherited:
            inherited = load_tuned(listed(self.hparams["start_from"]), self.inputs, self.encoder_settings)
            self.encoder.load_state_dict(inherited, strict=False)
            self.changed |= inherited.keys()
            self.has_inherited = True
        keep_freed_memory()
        device = self.trainer.strategy.root_device
        if self.trainer.precision == "32-true" and resolve(self.encoder_settings["precision"], device) == "bfloat16":
            self.encoder.half_format = torch.bfloat16
        if stage == "fit" and (teacher := self.hparams["teacher"]):
            if isinstance(self.data, StreamedQADataModule):
                raise InputError("A teacher scores every training row ahead, so it cannot teach streamed rows.")
            saved = ModelFolder.of_stage(self.inputs.get(teacher, Path(teacher)))
            self.targets = teacher_scores(
                saved.stored(), saved.model, self.data.splits["train"], device
            )  # (training rows,)

    def _has_too_few_questions(self) -> bool:
        if not (least := self.hparams["min_questions"]):
            return False
        found = len(by_question(keep_questions(self.data.splits["train"], "mixed")))
        if found < least:
            log.info(f"The encoder is not fine-tuned: {found:,} training questions are too few. It needs {least:,}.")
        return found < least

    def forward(self, batch: Batch) -> Tensor:
        """The encoder's own score or, where it has none, a linear function of its class token."""
        encoded = self.encoder(batch.pairs)
        with torch.autocast(self.device.type, enabled=False):
            own = encoded.logit / TEMPERATURE if self.readout is None else encoded.features @ self.readout
            return own + self.bias

    def training_step(self, batch: Batch) -> Tensor:
        logit = self(batch)
        loss = ranking_loss(logit, batch.labels, batch.questions, self.hparams["listwise"])
        if self.hparams["teacher"]:
            targets = self.targets[batch.ids.cpu()].to(self.device)
            loss = loss + self.hparams["distillation"] * distillation_loss(logit, targets, batch.questions)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(logit), sync_dist=True)
        return loss

    def validation_step(self, batch: Batch) -> None:
        self.dev_metrics.update(self(batch), batch.labels, batch.questions, batch.ids)
        self.log_dict(self.dev_metrics, batch_size=len(batch.ids))

    def export(self, folder: Path) -> None:
        """Save the weights that differ from the pretrained model's."""
        weights = {} if self.is_idle else self.encoder.state_dict()
        save_tuned(folder / "export", {name: weights[name] for name in self.changed})
        write_settings(folder / "export", "encoder", {"encoder": self.encoder_settings})

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """By the norm, to 1 unless the Trainer says. In mixed precision, Lightning's own refuses a fused optimizer."""
        nn.utils.clip_grad_norm_(self.parameters(), gradient_clip_val or 1.0)

    def configure_optimizers(self) -> Any:
        if self.is_idle:
            return torch.optim.SGD([self.bias])
        tuned = [weight for weight in self.encoder.parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": tuned, "lr": self.hparams["lr"], "weight_decay": 0.01},
            {"params": [self.bias], "lr": BIAS_LR},
        ]
        if self.readout is not None:
            groups.append({"params": [self.readout], "lr": READOUT_LR})
        # On a CPU, the unfused step is a large part of a small batch's time.
        optimizer = torch.optim.AdamW(groups, weight_decay=0, fused=self.device.type == "cpu" or None)
        return warm_up_then_fall(optimizer, self.trainer)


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
        tracer = Tracer(QAPredictor.read(ModelFolder.of_stage(self.inputs[self.ranker]).stored(), []))
        if not flipped or not len(tracer.errors):
            raise InputError(
                "There is nothing to trace: no label was flipped, or no dev row is wrong. Raise data.flip."
            )
        with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
            self.figures = Study(tracer, flipped, self.seed).figures()
        self.log_dict({f"test/{name}": float(value) for name, value in self.figures.items()}, rank_zero_only=True)

    def sections(self) -> list[Section]:
        return study_sections(self.figures)
