"""The LightningModule of evidence-memory QA."""

import logging
import random
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fieldmark.api.loading import load
from fieldmark.datamodules import QADataModule, StreamedQADataModule
from fieldmark.encoders.frozen_pairs import cached_features
from fieldmark.encoders.own import OwnEncoder
from fieldmark.encoders.pair_encoder import Encoded, PairEncoder, listed, members, pin_pair_encoder
from fieldmark.encoders.pair_features import report_cut
from fieldmark.encoders.reading import check_readable
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.evidence.core import Evidence, Rows, cell_usage, query_cost
from fieldmark.evidence.memory import Addressing, Write, commit_writes
from fieldmark.evidence.rows import Record
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError, first_line, suggest
from fieldmark.io.files import seed_from
from fieldmark.io.imports import class_and_arguments, imported
from fieldmark.io.results import write_query_cost
from fieldmark.io.tensors import as_arrays
from fieldmark.qa.batches import Batch
from fieldmark.qa.head import Head, as_graph, evaluating, ranking_loss, run_head
from fieldmark.qa.metrics import ranking_metrics
from fieldmark.qa.model import QAModel
from fieldmark.qa.pairs import Pair
from fieldmark.qa.paper_head import PaperHead
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.report import CONTROLS, QAResults, control_logits, ranking_scores, result_sections
from fieldmark.qa.scorers import GRAPH, Scorer, build_scorer
from fieldmark.qa.splits import is_new_question
from fieldmark.qa.tuned import TUNED_ENCODER, Weights, load_tuned, read_tuned, save_tuned
from fieldmark.qa.vectors import FrozenVectors, LiveVectors, Vectors, as_vectors
from fieldmark.qa.vote_head import VoteHead
from fieldmark.report.sections import Section
from fieldmark.runs.model_folder import ModelFolder

from .evidence_module import CHECKED_ROWS, NEAR_TIE, SCORE_TOLERANCE, EvidenceModule, code_among, unless_rounded
from .stage import warm_up_then_fall

log = logging.getLogger(__name__)

DEFAULTS = defaults("qa/_base", "model")
HEADS: dict[str, type[Head]] = {"vote": VoteHead, "paper": PaperHead}
SAMPLE = 4096  # training rows that the projection is fitted to, and that vote in an epoch of training
VOTERS = {"learnt": 64, "fixed": 8}  # under `voters=auto`, by the coordinate
SCALAR_LR = 0.02  # the bias and the shortcut have a long way to go, and cannot overfit

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


class MemoryQA(EvidenceModule):
    """Ranks a question's candidate answers. Train it on a `QADataModule`.

    It logs MAP, MRR and P@1 as `dev/map`, `test/mrr`, `test/p_at_1` and so on, and controls as `test/zero_shot/map`.
    `predict` gives the test split's rows as `rank` does, and `save` writes a model for `fieldmark.load`.

    Args:
        encoder: The keys under `model.encoder` in experiments/qa/_base.yaml that you change, as in `{"name": "…"}`.
        components: The paper's x is the encoder's features on this many principal components; 0 leaves them alone.
        cells: K, the number of memory cells; 0 is no memory, under which the vote reads every row.
        epsilon: ε in eq. 3, the largest share of a cell that one row can overwrite.
        addressing: How eq. 1 compares x with a cell: `cosine`, or `dot` as printed.
        temperature: Divides eq. 1's similarities.
        revive_after: Move a cell that none of `revive_after` * K rows has picked; 0 never does.
        shortcut: Under the paper's head, add a reranker's own logit to eq. 6.
        listwise: The weight of a softmax loss over each question's candidates.
        l2: The penalty on the head's weights, before it is divided by the number of training rows.
        lr: The head's learning rate.
        encoder_lr: The encoder's, if it is fine-tuned.
        start_from: Earlier stages, or their folders, that fine-tuned the encoder or its partners. The weights of
            several that fine-tuned the same model are averaged. In a run, it defaults to the last such stage.
        head: `vote`, where the score is the weighted labels of training rows; `paper`, which is eq. 6; or a subclass of
            `Head`, as a class, a dotted path, or `{class_path: …, init_args: {…}}`.
        voters: The most rows that vote, half of them correct and half wrong. `auto` is 8 under a fixed `coordinate`,
            and else 64.
        probes: The cells whose rows a query reads.
        power: A voter's weight falls as its squared distance to this power.
        separation: How far apart the vote's metric puts likely and unlikely answers, beside their kind.
        loss: In place of the ranking loss, a function of (logits, labels, questions), or its dotted path.
        own_encoder: In place of `encoder`, a function from a list of (question, answer) tuples to their vectors, a
            mapping from those tuples to vectors, or the dotted path of either.
        coordinate: Whether the vote's coordinate is `learnt`, or stays `fixed` along the encoder's own score. `auto`
            fixes it after fine-tuning: the encoder has then fitted the training rows, so they would mislead it.
            A head or a loss of your own always learns it.
            Under a fixed one, a row weighs less the less likely that score makes its label.
        whitening: How far the `components` are evened out: 0 keeps their spreads, and 1 makes them equal.
    """

    imports = ("head", *EvidenceModule.imports)
    KIND, DATA, DEFAULTS = "qa", QADataModule, DEFAULTS

    data: QADataModule
    asked: QADataModule
    head: Head
    vectors: Vectors  # of `data`
    asked_vectors: Vectors

    def __init__(
        self,
        encoder: EncoderSettings = DEFAULTS["encoder"],
        components: NonNegativeInt = DEFAULTS["components"],
        cells: NonNegativeInt = DEFAULTS["cells"],
        epsilon: Annotated[float, Field(gt=0, le=1)] = DEFAULTS["epsilon"],
        addressing: Addressing = DEFAULTS["addressing"],
        temperature: PositiveFloat = DEFAULTS["temperature"],
        revive_after: NonNegativeInt = DEFAULTS["revive_after"],
        shortcut: bool = DEFAULTS["shortcut"],
        listwise: NonNegativeFloat = DEFAULTS["listwise"],
        l2: NonNegativeFloat = DEFAULTS["l2"],
        lr: PositiveFloat = DEFAULTS["lr"],
        encoder_lr: PositiveFloat = DEFAULTS["encoder_lr"],
        start_from: str | list[str] | None = None,
        head: str | type[Head] | dict[str, Any] = DEFAULTS["head"],
        voters: Annotated[int, Field(ge=2, le=64)] | Literal["auto"] = DEFAULTS["voters"],
        probes: PositiveInt = DEFAULTS["probes"],
        power: Annotated[float, Field(gt=0, le=30)] = DEFAULTS["power"],
        separation: PositiveFloat = DEFAULTS["separation"],
        loss: str | Loss | None = DEFAULTS["loss"],
        own_encoder: str | OwnEncoder | None = DEFAULTS["own_encoder"],
        coordinate: Literal["auto", "learnt", "fixed"] = DEFAULTS["coordinate"],
        whitening: Annotated[float, Field(ge=0, le=1)] = DEFAULTS["whitening"],
    ) -> None:
        super().__init__(own_encoder)
        encoder = DEFAULTS["encoder"] | encoder
        self.given_as_code = code_among(head=head, loss=loss, own_encoder=own_encoder)
        self.save_hyperparameters(ignore=self.given_as_code, logger=False)
        self.head_class, self.head_arguments = _head_class(head)
        self.votes = issubclass(self.head_class, VoteHead)
        _check_combination(self.head_class, encoder, shortcut, start_from, own_encoder)
        self.loss: Loss = imported(loss, "loss") or partial(
            ranking_loss, listwise=listwise, pointwise=self.head_class.POINTWISE
        )
        self._is_built_in = self.head_class is VoteHead and loss is None
        self.reads = tuple(listed(start_from))
        self.may_read = () if start_from or own_encoder is not None or encoder["train_layers"] else (TUNED_ENCODER,)
        self.tuned: Weights | None = None  # of a frozen encoder and its partners, from the stages that it reads
        self.references: tuple[Tensor, ...] | None = None  # the x, labels and questions that vote in this epoch
        self.encoder_settings = None if self.own_vectors else pin_pair_encoder(encoder)
        self.encoder = PairEncoder(self.encoder_settings) if self.encoder_settings and encoder["train_layers"] else None
        self.head_settings: dict[str, Any] = {}  # known with the width of the encoder's features
        self.restored: QAPredictor | None = None  # a finished run's model, in `fieldmark test`
        self._scored: tuple[Batch, np.ndarray] | None = None  # the last batch that was scored, with its vectors
        self.register_load_state_dict_post_hook(_outdate)

        self.dev_metrics = ranking_metrics("dev/")
        self.test_metrics = nn.ModuleDict({"model": ranking_metrics("test/")})
        self.test_metrics.update({name: ranking_metrics(f"test/{name}/") for name in CONTROLS})
        self.write: Write | None = None  # of the batch in training
        self.writes_by_cell = torch.zeros(cells)  # in this epoch, on all ranks

    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> Self:
        """A finished stage's model with its lessons, which can be tested but not trained."""
        saved = ModelFolder.of_stage(folder)
        predictor = load(saved.path, trust=bool(arguments.get("own_encoder"))).predictor
        encoder = predictor.settings["encoder"] or {}
        if encoder.get("train_layers"):  # it is frozen now, and as exact as it was in training
            encoder = encoder | {"train_layers": 0, "precision": "float32"}
        arguments |= {"encoder": encoder, "start_from": None}
        model = cls(**arguments)
        model.restored, model.tuned = predictor, read_tuned(saved.model) if predictor.settings["tuned"] else {}
        return model

    def provenance(self) -> dict[str, Any]:
        roles = chain(("encoder", "partner"), (f"partner {number}" for number in count(2)))
        models = zip(roles, members(self.encoder_settings) if self.encoder_settings else [], strict=False)
        return {role: {"name": own["name"], "revision": own["revision"]} for role, own in models}

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if self.restored:
            self.data = self.asked  # the evidence is the saved model's
        else:
            if not self.encoder and isinstance(self.data, StreamedQADataModule):
                raise InputError("Streamed rows are not cached, so fine-tune the encoder: set encoder.train_layers.")
            if self.votes or stage == "predict":
                self.data.setup("fit")  # the training rows are the evidence in a test too
        if self.tuned is None:
            self._inherit()
        if not hasattr(self, "vectors") or self.vectors.pairs is not self.data.pairs:
            _outdate(self)
            self.vectors = self._new_vectors(self.data.pairs)
        self.asked_vectors = self.vectors if self.asked is self.data else self._other_vectors(stage)
        self._is_scored = self._find_new_questions(stage)
        if not self.head_settings and not self.restored:
            self._build(self._new_head_settings())
        if stage == "fit":
            self._warn_of_idle_settings()
        self._untrained = self._score_untrained() if stage == "test" else None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["head_settings"] = self.head_settings
        checkpoint["references"] = self.references

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if not self.head_settings:  # under `load_from_checkpoint`, which comes before `setup`
            self._build(checkpoint["head_settings"])
        self.references = checkpoint.get("references")

    # Training

    @torch.no_grad()
    def on_fit_start(self) -> None:
        if self.head.needs_start:
            ids = self._sample("start")
            self.head.start(self.vectors.encode(ids), self.data.labels[ids].to(self.device))

    def on_train_start(self) -> None:
        if self.head_class not in HEADS.values():
            as_graph(self.head)  # a head that could not be saved is refused before it is trained
        if isinstance(self.head, VoteHead) and self.references:  # resumed inside an epoch
            self.head.set_references(*(part.to(self.device) for part in self.references))

    def on_train_epoch_start(self) -> None:
        self.writes_by_cell.zero_()
        if isinstance(self.head, VoteHead):
            ids = self._sample("references", self.current_epoch)
            parts = self.vectors.at_inference(ids, self.head).features, self.data.labels[ids], self.data.questions[ids]
            self.references = tuple(part.to(self.device) for part in parts)
            self.head.set_references(*self.references)

    def training_step(self, batch: Batch) -> Tensor:
        embedded = self.vectors.embed(batch, self.head)
        with self.head.in_float32():
            logit, self.write, memory_loss = self.head.training_scores(embedded, batch.questions)
            loss = self.loss(logit.reshape(len(batch.ids)), batch.labels, batch.questions)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch.ids), sync_dist=True)
        return loss + memory_loss + self._penalty * self.head.weight.square().sum()

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        _outdate(self)
        if self.head.memory and self.write:
            self.writes_by_cell += commit_writes(self.head.memory, self.write, self.hparams["revive_after"])
        if self.trainer.is_last_batch:
            self.references = None  # so that the epoch's checkpoints hold no row's vector

    def configure_optimizers(self) -> Any:
        fixed = [self.head.weight] if self._has_fixed_coordinate else []
        of_head = [weight for weight in self.head.parameters() if not (fixed and weight is self.head.weight)]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in of_head if weight.dim()], "lr": self.hparams["lr"]},
            {"params": [weight for weight in of_head if not weight.dim()], "lr": SCALAR_LR},
        ]
        if fixed:  # without a memory it is the only weight, and Lightning needs one to optimise
            groups.append({"params": fixed, "lr": 0.0})
        if self.encoder:
            tuned = [weight for weight in self.encoder.parameters() if weight.requires_grad]
            groups.append({"params": tuned, "lr": self.hparams["encoder_lr"], "weight_decay": 0.01})
        return warm_up_then_fall(torch.optim.AdamW(groups, weight_decay=0), self.trainer)

    # Scoring

    def forward(self, batch: Batch) -> Tensor:
        """Each pair's logit, by the weights as they now are."""
        return self._as_tensor(self._scorer.decide(self._evidence, self._vectors_of(batch)).logit)

    def validation_step(self, batch: Batch) -> None:
        self._measure(self.dev_metrics, self(batch), batch)

    def on_validation_epoch_end(self) -> None:
        if self.trainer.state.fn == "fit" and self.writes_by_cell.any():
            self.log_dict(cell_usage(self.writes_by_cell.tolist()), sync_dist=True)

    def test_step(self, batch: Batch) -> None:
        self._measure(self.test_metrics["model"], self(batch), batch)
        kind = {"is_frozen": not self._train_layers, "is_tuned": bool(self.tuned)}
        for name, logit in control_logits(self._scorer, self._evidence, self._vectors_of(batch), **kind).items():
            self._measure(self.test_metrics[name], self._as_tensor(logit), batch)
        if self._untrained is not None:
            self._measure(self.test_metrics["zero_shot"], self._untrained[batch.ids.cpu()].to(self.device), batch)

    def predict_step(self, batch: Batch) -> list[Record]:
        predictor, vectors = self.restored or self.results.model, self._vectors_of(batch)
        decisions = predictor.decide(vectors)
        if type(self).forward is not MemoryQA.forward:  # a subclass's scores are those that were tested
            decisions = decisions._replace(logit=self(batch).float().cpu().numpy())
        return predictor.records(batch.pairs, vectors, decisions)

    # The trained model

    @cached_property
    def results(self) -> QAResults:
        """The model as it stands, with the dev and test rows that it carries."""
        splits = {name: self._split(name) for name in self.data.ids}
        train = splits.pop("train")
        test = splits["test"] if self.votes else splits.pop("test")  # a taught vote is scored on it again
        evidence = self._evidence or self._scorer.evidence(train.rows, train.vectors, self._scorer.addresses)
        settings = {
            "kind": "qa",
            "encoder": self.encoder_settings,
            "own_encoder": self.own_vectors.path if self.own_vectors else None,
            "tuned": "",
            "head": self.head_settings,
            "loss": {"listwise": self.hparams["listwise"], "penalty": self._penalty},
            "columns": self.data.columns,
            "label_format": self.data.format,
            "cut_from_train": [name for name, tables in self.data.tables.items() if not tables],
        }
        predictor = QAPredictor(settings, evidence, splits, self._scorer, [])
        return QAResults(predictor, test, self.scores, self.data.flipped, self.data.is_public)

    def write_results(self, folder: Path) -> None:
        self.summary = self.results.memory_metrics()
        self.results.write(folder)
        if (model := self.results.model).votes:
            keys = model.evidence.metric(model.dev.vectors)
            write_query_cost(folder, query_cost(model.evidence.vote, keys, reads_every_row=False))

    def sections(self) -> list[Section]:
        return result_sections(self.results)

    def _write(self, folder: Path) -> None:
        if "train" not in self.data.ids:
            raise InputError("The model's training rows are its evidence. Call trainer.fit or trainer.validate first.")
        predictor, tuned = self.results.model, self.tuned or {}
        if self.encoder:
            frozen = {name for name, weight in self.encoder.named_parameters() if not weight.requires_grad}
            tuned = {name: weight for name, weight in self.encoder.state_dict().items() if name not in frozen}
        if predictor.scorer.live:
            weights = {**predictor.scorer.weights, GRAPH: as_graph(self.head)}
            predictor = replace(predictor, scorer=build_scorer(self.head_settings, weights))
        replace(predictor, settings=predictor.settings | {"tuned": save_tuned(folder, tuned)}).stored().write(folder)

    def _checked_precision(self) -> str | None:
        return "float32" if self.encoder else None

    @torch.no_grad()
    def _check_served(self, served: QAModel) -> None:
        predictor, test = served.predictor, self.results.test
        self.asked, self.asked_vectors = self.data, self.vectors
        ids = list(self.data.ids["dev"][:CHECKED_ROWS])
        batch = self.data.batch_of(ids).to(self.device)
        with evaluating(self):
            scored = self(batch).sigmoid().cpu().numpy()
            vectors = unless_rounded(predictor.encode(batch.pairs), self._vectors_of(batch))
        self._refuse_gap("a dev row's score", abs(predictor.decide(vectors).score - scored).mean(), SCORE_TOLERANCE)
        if "test/map" in self.scores and not self.encoder:  # a fine-tuned encoder was tested in the Trainer's precision
            logit, nudge = predictor.decide(test.vectors).logit, NEAR_TIE * test.labels
            train = predictor.evidence.rows
            low, high = (ranking_scores("", logit + sign * nudge, test.rows, train)["map"] for sign in (-1, 1))
            self._refuse_unless_between("test/map", low, high)

    @cached_property
    def _scorer(self) -> Scorer:
        if self.restored:
            return self.restored.scorer
        self.on_fit_start()  # untrained, a head follows the encoder's own score
        live = None if self.head_class in HEADS.values() else partial(run_head, self.head)
        return build_scorer(self.head_settings, as_arrays(self.head.state_dict()), live)

    @cached_property
    def _evidence(self) -> Evidence[Pair] | None:
        """The training rows, if they vote."""
        if self.restored or not self.votes:
            return self.restored.evidence if self.restored else None
        scorer, train = self._scorer, self._split("train")
        return scorer.evidence(train.rows, train.vectors, scorer.addresses)

    def _split(self, name: str) -> Rows[Pair]:
        _ = self._scorer  # which starts the head
        embedded = self.vectors.at_inference(torch.tensor(self.data.ids[name]), self.head)
        return Rows(self.data.splits[name], as_vectors(embedded))

    def _vectors_of(self, batch: Batch) -> np.ndarray:
        scorer = self._scorer
        if self.restored:
            return scorer.embed(self.asked_vectors.encode(batch.ids).arrays())
        if self._scored is None or self._scored[0] is not batch:  # the controls need a test batch's vectors again
            self._scored = batch, as_vectors(self.asked_vectors.embed(batch, self.head))
        return self._scored[1]

    def _as_tensor(self, logit: np.ndarray) -> Tensor:
        return torch.from_numpy(logit).float().to(self.device)

    def _measure(self, metrics: Any, logit: Tensor, batch: Batch) -> None:
        labels = batch.labels * self._is_scored[batch.ids.cpu()].to(self.device)  # it skips a question with no positive
        metrics.update(logit, labels, batch.questions, batch.ids)
        self.log_dict(metrics, batch_size=len(logit))

    # Setting up

    @property
    def _train_layers(self) -> object:
        encoder = self.restored.settings["encoder"] if self.restored else self.encoder_settings
        return encoder and encoder["train_layers"]

    @property
    def _has_fixed_coordinate(self) -> bool:
        if self.hparams["coordinate"] == "auto":
            return self._is_built_in and bool(self.tuned)
        return self.votes and self.hparams["coordinate"] == "fixed"

    @property
    def _penalty(self) -> float:
        """A fixed prior on the weights: the fewer the rows, the nearer the model stays to the encoder's own score."""
        return float(self.hparams["l2"]) / self.data.training_rows

    def _find_new_questions(self, stage: str) -> Tensor:
        """For each row that is asked, whether its question counts in the scores: none of its rows is in train."""
        train = self.restored.evidence.rows if self.restored else self.data.splits.get("train", [])
        is_new = torch.ones(len(self.asked.pairs), dtype=torch.bool)
        for name in ("dev", "test") if stage != "predict" else ():
            ids, pairs = self.asked.ids.get(name, ()), self.asked.splits.get(name)
            if not pairs or (own := torch.from_numpy(is_new_question(pairs, train))).all():
                continue
            is_new[ids] = own
            if not (self.asked.labels[ids] * own).any():
                raise InputError(f"The {name} rows are also in train, so they can measure nothing. Give other rows.")
            if (name == "test") == (stage == "test"):
                seen, every = (
                    len(rows.unique()) for rows in (self.asked.questions[ids][~own], self.asked.questions[ids])
                )
                log.warning(
                    f"{seen:,} of {every:,} {name} questions have rows that are also in train, and are not scored."
                )
        return is_new

    def _score_untrained(self) -> Tensor | None:
        """The baseline of a fine-tuned reranker: the test rows' logits before fine-tuning, by their ids."""
        if not self.tuned or not self.encoder_settings or self._train_layers:
            return None
        device, logits = self.trainer.strategy.root_device, torch.zeros(len(self.asked.pairs))
        encoded = cached_features(self.encoder_settings, self.asked.splits["test"], device, {})
        logits[self.asked.ids["test"]] = encoded.logit.float()
        return logits if logits.any() else None

    def _warn_of_idle_settings(self) -> None:
        changed = [key for key in ("lr", "l2", "listwise") if self.hparams[key] != DEFAULTS[key]]
        if changed and self._has_fixed_coordinate:
            log.warning(
                f"The vote's coordinate is fixed, so there is next to nothing for {' or '.join(changed)} to change. "
                "Fine-tuning has its own rate, tuning.lr."
            )

    def _inherit(self) -> None:
        """Take the weights of `start_from`. An encoder that is trained on has them in its checkpoints from then on."""
        self.tuned = {}
        if self.encoder_settings and not self.encoder:
            self.tuned = load_tuned(self.reads, self.inputs, self.encoder_settings)
        elif self.encoder and not self.head_settings:
            self.encoder.load_state_dict(load_tuned(self.reads, self.inputs, self.encoder.settings), strict=False)

    def _other_vectors(self, stage: str) -> Vectors:
        """For a DataModule that the model was not trained on. A split that it cuts from other rows is refused."""
        split = "dev" if stage == "validate" else "test"
        if not self.asked.tables[split] and self.asked.splits["train"] != self.data.splits.get("train"):
            self._refuse_other_training_rows(split)
        return self._new_vectors(self.asked.pairs)

    def _new_vectors(self, pairs: list[Pair]) -> Vectors:
        if self.encoder:
            return LiveVectors(self.encoder, pairs)
        device = self.trainer.strategy.root_device
        if self.own_vectors:
            encoded = Encoded(*map(torch.from_numpy, self.own_vectors.pairs(pairs)))
        else:
            assert self.encoder_settings
            encoded = cached_features(self.encoder_settings, pairs, device, self.tuned)
        report_cut(encoded.cut.numpy())
        check_readable(encoded.unreadable.numpy(), [pair.row for pair in pairs], "pair")
        return FrozenVectors(pairs, encoded, device)

    def _new_head_settings(self) -> dict[str, Any]:
        names = ["components", "cells", "epsilon", "addressing", "temperature"]
        names += ["voters", "probes", "power", "separation"] if self.votes else []
        names += ["shortcut"] if issubclass(self.head_class, PaperHead) else []
        settings = {"dim": self.vectors.dim} | {key: self.hparams[key] for key in names}
        if settings.get("voters") == "auto":
            settings["voters"] = VOTERS["fixed" if self._has_fixed_coordinate else "learnt"]
        return settings | ({"weighs_labels": True} if self._has_fixed_coordinate else {})

    def _build(self, settings: dict[str, Any]) -> None:
        arguments = {key: value for key, value in settings.items() if key not in ("name", "votes")}
        try:
            self.head = self.head_class(**arguments, **self.head_arguments)
        except TypeError as error:
            raise InputError(f"head: {first_line(error)}. A head passes **settings on to its base class.") from error
        if self.head.projection:
            self.head.projection.whitening = self.hparams["whitening"]
        name = next((name for name, kind in HEADS.items() if kind is self.head_class), self.head_class.__name__)
        self.head_settings = {"name": name, "votes": self.votes} | arguments

    def _sample(self, *purpose: object) -> Tensor:
        """Training rows, drawn alike on every rank and whatever the file's order."""
        ids = sorted(self.data.ids["train"], key=lambda i: self.data.pairs[i].key)
        return torch.tensor(random.Random(seed_from(self.data.seed, *purpose)).sample(ids, min(SAMPLE, len(ids))))


def _outdate(model: MemoryQA, _: object = None) -> None:
    """The weights or the data have changed."""
    model.scores, model._scored = {}, None
    for name in ("_scorer", "_evidence", "results"):
        vars(model).pop(name, None)


def _head_class(given: object) -> tuple[type[Head], dict[str, Any]]:
    kind, arguments = class_and_arguments(given, "head")
    if isinstance(kind, str) and "." not in kind and kind not in HEADS:
        raise InputError(f"Unknown head '{kind}'. {suggest(kind, HEADS)}")
    kind = HEADS[kind] if kind in HEADS else imported(kind, "head")
    if not (isinstance(kind, type) and issubclass(kind, Head)):
        raise InputError("head: name a subclass of fieldmark.lightning_modules.Head.")
    return kind, arguments


def _check_combination(
    head: type[Head], encoder: EncoderSettings, shortcut: bool, start_from: object, own_encoder: object
) -> None:
    if issubclass(head, VoteHead) and encoder["train_layers"]:
        raise InputError(
            "encoder.train_layers needs head=paper, since the vote trains an encoder poorly.\n"
            "For the vote, fine-tune in a stage before it, as qa/custom does."
        )
    if shortcut != DEFAULTS["shortcut"] and not issubclass(head, PaperHead):
        raise InputError("shortcut is a setting of the paper's head. Add head=paper.")
    if own_encoder is not None and (encoder["train_layers"] or start_from):
        raise InputError("Your own encoder is not fine-tuned. Leave out encoder.train_layers and start_from.")
    if start_from and encoder["train_layers"] not in (0, "all"):
        raise InputError("start_from hands on a whole fine-tuned encoder. Set encoder.train_layers to all, or 0.")
