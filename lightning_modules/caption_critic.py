"""The LightningModule that trains the caption critics, and tests them beside their baselines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fieldmark.captions.foil.batches import FoilLoader, FoilTensors, GroundedPairs
from fieldmark.captions.foil.checker import CaptionModelSettings, Checker, read_settings
from fieldmark.captions.foil.evaluation import (
    FoilTasks,
    PhotoResults,
    evaluate_photo,
    foil_metrics,
    write_per_example,
    write_predictions,
)
from fieldmark.captions.foil.measures import MEASURES, ObjectEmbeddings
from fieldmark.captions.foil.pairs import PhotoPairs
from fieldmark.captions.foil.paper_critic import MeanGrounder, PaperCritic, binary_loss
from fieldmark.captions.foil.report import foil_sections
from fieldmark.captions.foil.scorers import METHODS, WEIGHTS, CaptionScorer, Method, PlattScaling, WordScorer, calibrate
from fieldmark.encoders.vision.scene_encoder import VisionSettings
from fieldmark.io.defaults import defaults
from fieldmark.io.files import write_json
from fieldmark.photos.batches import PhotoBatch
from fieldmark.photos.critic import CriticNetwork
from fieldmark.photos.metrics import Ratio
from fieldmark.report.sections import Section
from fieldmark.text.noun_phrases import CaptionChunker
from fieldmark.text.objects import ObjectLexicon

from .photo_stage import RestorableStage, in_float32

DEFAULTS = defaults("foil/critic", "model")
TRAINED = ("critic", "paper", "blind")


class PhraseCritic(RestorableStage):
    """Tells a true caption from a foil, finds the wrong word and corrects it. It takes a `FoilDataModule`.

    Three critics train side by side over a frozen grounder: the paper's, a control that sees no photo (`blind`), and
    ours (`critic`). Testing fits each method's threshold on the dev split, then logs `test/METHOD/foil_accuracy` and
    the other tasks, also for the two methods that need no training (`grounder` and `rivals`).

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

    def build(self) -> None:
        self.settings = read_settings(self.restored) if self.restored else self._new_settings()
        lexicon = ObjectLexicon(self.settings["things"])
        self.chunker = CaptionChunker(lexicon, self.settings["tagger"])
        objects = ObjectEmbeddings(self.encoder, lexicon)
        barred = () if self.restored else self.data.unseen_synonyms
        self.loader = FoilLoader(objects, self.chunker, self.hparams["swaps"], barred)
        if self.restored:
            for name in TRAINED:
                self.networks[name] = CriticNetwork.load(self.restored / name, self.encoder.device)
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
        if not self.networks:  # as in `load_from_checkpoint`, which comes before any data
            state = checkpoint["state_dict"]
            self._add_networks(*(len(state[f"networks.paper.{part}.0.running_mean"]) for part in ("text", "region")))

    def parameter_groups(self) -> list[dict[str, Any]]:
        rates = {"critic": self.hparams["critic_lr"], "paper": self.hparams["lr"], "blind": self.hparams["lr"]}
        return [{"params": self.networks[name].parameters(), "lr": rate} for name, rate in rates.items()]

    def on_fit_start(self) -> None:
        self.settings["calibrations"] = {}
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

    def calibrate(self) -> None:
        """Fit each method's threshold on the dev split."""
        was_training = self.training
        self.eval()
        self.loader.prepare(self.data.dev)
        photos = (own for batch in self.data.val_dataloader() for own in batch.inputs)
        self.settings["calibrations"] = calibrate(self.scorers, (own.examples for own in photos))
        self.train(was_training)

    def on_test_start(self) -> None:
        if not self.restored:
            self.calibrate()
        targets = self.settings["targets"]
        self.loader.prepare(self.data.test, targets=targets)
        scaling = {method: PlattScaling(*self.settings["calibrations"][method]) for method in METHODS}
        self._tasks = {m: FoilTasks(self.scorers[m], scaling[m], targets, self.chunker) for m in METHODS}
        self._checker = Checker(self.encoder, self.chunker.tagger, self.chunker.lexicon, self.critic, scaling["critic"])
        self._tested: dict[int, PhotoResults] = {}

    @in_float32
    def test_step(self, batch: PhotoBatch[PhotoPairs, Sequence[GroundedPairs]]) -> None:
        for number, own in zip(batch.ids, batch.inputs, strict=True):
            self._tested[number] = evaluate_photo(own, self._tasks, None if self.restored else self._checker)

    def on_test_epoch_end(self) -> None:
        self.test_results = self.gathered(self._tested)
        self.log_dict(foil_metrics(self.test_results, self.method), sync_dist=True)

    def export(self, folder: Path) -> None:
        if not self.settings["calibrations"]:
            self.to(self.encoder.device).calibrate()  # a finished Trainer leaves its module on the CPU
        for name in TRAINED:
            self.networks[name].save(folder / "export" / name)
        write_json(folder / "export" / "model.json", self.settings)

    def write_results(self, folder: Path) -> None:
        if self.test_results:
            write_predictions(folder, self.test_results)
            write_per_example(folder, self.test_results, self.method, self.data.test)

    def sections(self) -> list[Section]:
        if not self.test_results:
            return []
        return foil_sections(self.test_results, self.method, self.data.unseen, private=not self.data.is_public)

    def _new_settings(self) -> CaptionModelSettings:
        return CaptionModelSettings(
            kind="captions",
            vision=self.vision,
            tagger=self.data.tagger,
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
