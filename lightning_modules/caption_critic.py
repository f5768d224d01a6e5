"""The LightningModule that trains the caption critics, and tests them beside their baselines."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fieldmark.captions.foil.batches import FoilLoader, FoilTensors, GroundedPairs
from fieldmark.captions.foil.checker import (
    SERVED,
    CaptionModelSettings,
    QuickChecker,
    read_settings,
    warn_unless_served,
)
from fieldmark.captions.foil.evaluation import (
    FoilTasks,
    PhotoResults,
    check_captions,
    evaluate_pairs,
    foil_metrics,
    write_foil_results,
)
from fieldmark.captions.foil.measures import MEASURES, ObjectEmbeddings
from fieldmark.captions.foil.pairs import PhotoPairs
from fieldmark.captions.foil.paper_critic import MeanGrounder, PaperCritic, binary_loss
from fieldmark.captions.foil.report import foil_sections
from fieldmark.captions.foil.saved import KIND, NETWORK_FILES, TRAINED, check_served, write_model
from fieldmark.captions.foil.scorers import METHODS, WEIGHTS, CaptionScorer, Method, PlattScaling, WordScorer, calibrate
from fieldmark.captions.verdicts import Checked
from fieldmark.encoders.vision.scene_encoder import VisionSettings
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.saved import check_replaceable
from fieldmark.photos.batches import PhotoBatch
from fieldmark.photos.critic import CriticNetwork
from fieldmark.photos.metrics import Ratio
from fieldmark.report.sections import Section
from fieldmark.text.noun_phrases import CaptionChunker
from fieldmark.text.objects import ObjectLexicon

from .photo_stage import RestorableStage, gathered, in_float32

DEFAULTS = defaults("foil/critic", "model")
VERIFIED_PHOTOS = 4  # of the dev split, on which a saved model is compared with this one


class PhraseCritic(RestorableStage):
    """Tells a true caption from a foil, finds the wrong word and corrects it. It takes a `FoilDataModule`.

    Three critics train side by side over a frozen grounder: the paper's, a control that sees no photo (`blind`), and
    ours (`critic`). Testing fits each method's threshold on the dev split, then logs `test/METHOD/foil_accuracy` and
    the other tasks, also for the two methods that need no training (`grounder` and `rivals`).
    `predict`, and the model that `save` writes, check captions by the method `critic`.

    Args:
        vision: The frozen grounder: its name, revision and precision.
        method: Whose figures also go by their plain names, such as `test/foil_accuracy` and `dev/loss`.
        hidden: The width of each critic's LSTM, the paper's f_critic.
        dropout: Of the phrase and region features, the paper's A and R.
        swaps: False captions made up by rule for each of FOIL's. Only `critic` trains on them.
        lr: The peak learning rate of `paper` and `blind`, which start from nothing.
        critic_lr: That of `critic`, which only adjusts the scores of `rivals`.
        decay: AdamW's weight decay.

    Attributes:
        test_results: Each photo's results in the last test, from all ranks.
    """

    predict_splits = ("test",)

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        method: Method = DEFAULTS["method"],
        hidden: PositiveInt = DEFAULTS["hidden"],
        dropout: Annotated[float, Field(ge=0, lt=1)] = DEFAULTS["dropout"],
        swaps: NonNegativeFloat = DEFAULTS["swaps"],
        lr: PositiveFloat = DEFAULTS["lr"],
        critic_lr: PositiveFloat = DEFAULTS["critic_lr"],
        decay: NonNegativeFloat = DEFAULTS["decay"],
    ) -> None:
        super().__init__(DEFAULTS["vision"] | vision)
        self.save_hyperparameters(logger=False)
        self.method = method
        self.networks: Any = nn.ModuleDict()  # a CriticNetwork for each of TRAINED, once the grounder gives their sizes
        self.dev_loss = Ratio()
        self.test_results: list[PhotoResults] = []
        self._is_fitted = False

    def build(self) -> None:
        self.settings = read_settings(self.restored) if self.restored else self._new_settings()
        lexicon = ObjectLexicon(self.settings["things"])
        self.chunker = CaptionChunker(lexicon, self.settings["tagger"])
        objects = ObjectEmbeddings(self.encoder, lexicon)
        barred = () if self.restored else self.data.unseen_synonyms
        self.loader = FoilLoader(objects, self.chunker, self.hparams["swaps"], barred)
        if self.restored:
            for name in TRAINED:
                self.networks[name] = CriticNetwork.load(self.restored.folder / name, self.encoder.device)
        elif not self.networks:
            grounded = self.loader.photo(self.data.train[0].photo).scene.ground(objects.vectors[:1])
            self._add_networks(objects.vectors.shape[1], grounded.features.shape[1])
        self.critic = WordScorer(self.networks["critic"], self.settings["weights"])
        self.paper = PaperCritic(self.networks["paper"])
        self.blind = PaperCritic(self.networks["blind"], blind=True)

    @property
    def scorers(self) -> dict[Method, CaptionScorer]:
        untrained: dict[Method, CaptionScorer] = {"rivals": WordScorer(), "grounder": MeanGrounder()}
        return untrained | {"critic": self.critic, "paper": self.paper, "blind": self.blind}

    def input_loader(self) -> FoilLoader:
        return self.loader

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._is_fitted = True
        if not self.networks:  # as in `load_from_checkpoint`, which comes before any data
            state = checkpoint["state_dict"]
            self._add_networks(*(len(state[f"networks.paper.{part}.0.running_mean"]) for part in ("text", "region")))

    def parameter_groups(self) -> list[dict[str, Any]]:
        rates = {"critic": self.hparams["critic_lr"], "paper": self.hparams["lr"], "blind": self.hparams["lr"]}
        return [{"params": self.networks[name].parameters(), "lr": rate} for name, rate in rates.items()]

    def on_fit_start(self) -> None:
        self._is_fitted = True
        self.loader.prepare(self.data.train, training=True)

    def training_step(self, batch: PhotoBatch[PhotoPairs, FoilTensors]) -> Tensor:
        paper_loss = binary_loss(self.paper.logits(batch.inputs.phrases))
        blind_loss = binary_loss(self.blind.logits(batch.inputs.phrases))
        critic_loss = binary_loss(self.critic.logits(batch.inputs.claims))
        self.log_losses(batch, paper_loss=paper_loss, blind_loss=blind_loss, critic_loss=critic_loss)
        return paper_loss + blind_loss + critic_loss

    def on_validation_start(self) -> None:
        self.loader.prepare(self.data.dev)

    @in_float32
    def validation_step(self, batch: PhotoBatch[PhotoPairs, Sequence[GroundedPairs]]) -> None:
        scorer = self.scorers[self.method]
        for number, own in zip(batch.ids, batch.inputs, strict=True):
            loss = float(binary_loss(scorer(own.examples)))
            self.dev_loss.update(number, loss * len(own.pairs), len(own.pairs))
        self.log("dev/loss", self.dev_loss, batch_size=len(batch))

    def on_test_start(self) -> None:
        self._calibrate()
        targets = self.settings["targets"]
        self.loader.prepare(self.data.test, targets=targets)
        self._tasks = {m: FoilTasks(self.scorers[m], self._calibration(m), targets, self.chunker) for m in METHODS}
        self._tested: dict[int, PhotoResults] = {}

    @in_float32
    def test_step(self, batch: PhotoBatch[PhotoPairs, Sequence[GroundedPairs]]) -> None:
        for number, own in zip(batch.ids, batch.inputs, strict=True):
            self._tested[number] = evaluate_pairs(own, self._tasks, None if self.restored else self._checker)

    def on_test_epoch_end(self) -> None:
        self.test_results = gathered(self, self._tested)
        self.log_dict(foil_metrics(self.test_results, self.method), sync_dist=True)

    def on_predict_start(self) -> None:
        self._calibrate()
        self.loader.prepare(self.data.test)

    @in_float32
    def predict_step(self, batch: PhotoBatch[PhotoPairs, Sequence[GroundedPairs]]) -> list[Checked]:
        """The record that `check` gives for each different caption of the batch's test photos."""
        records = []
        for own in batch.inputs:
            captions = dict.fromkeys(caption for pair in own.pairs for caption in (pair.text.true, pair.text.foil))
            records += check_captions(self._checker, own, captions)
        return records

    def save(self, folder: str | Path) -> None:
        """Write a folder for `fieldmark.load` and `check --run`. It may replace a saved caption critic.

        The saved model must score some dev captions as this one does. Only the first rank writes.
        """
        if not (self._is_fitted or self.restored):
            raise InputError("This PhraseCritic has not been fitted. Call trainer.fit(model, data) before saving it.")
        if not hasattr(self, "loader"):
            raise InputError(
                "Saving needs the dev split, for the thresholds. Call trainer.validate(model, data) first."
            )
        if self.global_rank:
            return
        check_replaceable(path := Path(folder).expanduser(), KIND, NETWORK_FILES)
        with self._scoring():
            self._calibrate()
            photos = cast(list[GroundedPairs], self.loader(self.data.dev[:VERIFIED_PHOTOS], training=False))
            verify = partial(check_served, scorer=self.scorers[SERVED], photos=photos)
            write_model(path, self.settings, self.networks, verify)
        warn_unless_served(self.settings["method"])

    def export(self, folder: str | Path) -> None:
        self.save(Path(folder, "export"))

    def write_results(self, folder: Path) -> None:
        if self.test_results:
            write_foil_results(folder, self.test_results, self.method, self.data.test)

    def sections(self) -> list[Section]:
        if not self.test_results:
            return []
        return foil_sections(self.test_results, self.method, self.data.unseen, private=not self.data.is_public)

    def _calibrate(self) -> None:
        """Fit each method's threshold on the dev split, for the weights as they are now. A saved model has its own."""
        if not self.restored:
            self.loader.prepare(self.data.dev)
            photos = (own for batch in self.data.val_dataloader() for own in batch.inputs)
            self.settings["calibrations"] = calibrate(self.scorers, (own.examples for own in photos))
        lexicon, tagger = self.chunker.lexicon, self.chunker.tagger
        self._checker = QuickChecker(self.encoder, tagger, lexicon, self.critic, self._calibration(SERVED))

    def _calibration(self, method: Method) -> PlattScaling:
        return PlattScaling(*self.settings["calibrations"][method])

    @contextmanager
    def _scoring(self) -> Iterator[None]:
        """As in a test, wherever the Trainer is: it leaves a fitted module on the CPU, and in training mode."""
        was_training = self.training
        self.to(self.encoder.device).eval()
        try:
            with torch.autocast(self.device.type, enabled=False), torch.random.fork_rng(devices=[]):
                yield
        finally:
            self.train(was_training)

    def _new_settings(self) -> CaptionModelSettings:
        return CaptionModelSettings(
            vision=self.vision,
            tagger=self.data.tagger,
            method=self.method,
            weights=WEIGHTS,
            things=self.data.lexicon.lists,
            targets=self.data.swap_words,
            calibrations={},
        )

    def _add_networks(self, phrase_width: int, region_width: int) -> None:
        hidden, dropout = self.hparams["hidden"], self.hparams["dropout"]
        for name in TRAINED:
            scores = len(MEASURES) if name == "critic" else 1
            self.networks[name] = CriticNetwork(phrase_width, region_width, scores, hidden, dropout, phrase_head=False)
