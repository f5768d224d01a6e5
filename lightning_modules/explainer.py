"""The LightningModule that trains the explainer: eq. 3 to 5."""

from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from fieldmark.encoders.vision.scene_encoder import VisionSettings
from fieldmark.explain.assembly import FLUENCIES
from fieldmark.explain.batches import (
    CaptionLoader,
    ExplainerLoader,
    ExplainerTensors,
    PhotoLoader,
    PhotoTensors,
)
from fieldmark.explain.examples import Example
from fieldmark.explain.judge import SampledSentence, by_both_judges, judges_for, summarise_samples
from fieldmark.explain.mending import SentenceFilter
from fieldmark.explain.paper_critic import Candidate, CandidateSampler
from fieldmark.explain.paper_explainer import (
    PAD,
    SentenceClassifier,
    SentenceGenerator,
    common_words,
    discriminative_loss,
    explainer_loss,
    relevance_loss,
)
from fieldmark.explain.settings import SELECTORS
from fieldmark.io.files import seed_from
from fieldmark.photos.batches import PhotoBatch
from fieldmark.photos.metrics import Ratio

from .explain_stage import DEFAULTS, Dropout, ExplainStage
from .photo_stage import gathered, in_float32

SAMPLES = 3  # sentences drawn for a photo, in training and in measuring

ExplainerBatch = PhotoBatch[Example, ExplainerTensors]


class Explainer(ExplainStage):
    """Learns to write sentences that describe a photo and point to its class.

    It takes an `ExplainDataModule` or a `CubDataModule`, whose photos it encodes on first need into the feature cache.

    Its reward comes from a classifier of sentences. In a run, an earlier stage has trained that. Under your own
    Trainer it is trained here, on the same batches, with the YAML's `model.reward` settings.

    `test` logs the captions' `test/nats_per_word`; the `test/reward`, `test/identifies` and `test/different_sentences`
    of sampled sentences; and `test/cnp`, `test/cs`, `test/strict_cnp` and `test/strict_cs` of each photo's most fluent
    one, which `predict` returns. All are told the photo's true class, and no critic chooses among them.

    Args:
        vision: The frozen encoders: `grounder`, `backbone`, their revisions, `focus` and `precision`. A key that is
            left out keeps its value in experiments/explain/_base.yaml, which describes them.
        hidden: The width of the LSTM.
        dropout: Of the LSTM's output.
        reward: λ in eq. 5, against a loss that is summed over a sentence's words.
        reward_after: Epochs of the relevance loss (eq. 3) alone.
        baseline: Subtract from a sentence's reward that of the photo's other samples. The paper does not.
        lr: AdamW's peak learning rate.
        decay: AdamW's weight decay.
    """

    reads = ("reward",)
    writes = ("explainer",)

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        hidden: PositiveInt = DEFAULTS["explainer"]["hidden"],
        dropout: Dropout = DEFAULTS["explainer"]["dropout"],
        reward: NonNegativeFloat = DEFAULTS["explainer"]["reward"],
        reward_after: NonNegativeInt = DEFAULTS["explainer"]["reward_after"],
        baseline: bool = DEFAULTS["explainer"]["baseline"],
        lr: PositiveFloat = DEFAULTS["explainer"]["lr"],
        decay: NonNegativeFloat = DEFAULTS["explainer"]["decay"],
    ) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        self.classes: list[str] = []
        self.nats_per_word = Ratio()
        self._samples: dict[int, list[SampledSentence]] = {}

    @property
    def trains_reward_model(self) -> bool:
        return "reward" not in self.inputs

    def build(self) -> None:
        if self.classes:  # `load_from_checkpoint` has built it
            return
        self.classes = self.data.classes
        if self.trains_reward_model:
            words = common_words(self.data.train_captions)
            self.reward_model = SentenceClassifier(words, len(self.classes), DEFAULTS["reward"]["hidden"])
        else:
            self.reward_model = SentenceClassifier.load(self.inputs["reward"] / "export/reward", self.encoder.device)
        self.generator = SentenceGenerator(
            words=self.reward_model.arguments["words"],
            classes=len(self.classes),
            width=self.features_of(self.data.train[:1]).shape[1],
            hidden=self.hparams["hidden"],
            dropout=self.hparams["dropout"],
        )

    def input_loader(self) -> ExplainerLoader:
        photos = PhotoLoader(self.features_of, self.classes)
        return ExplainerLoader(photos, CaptionLoader(self.generator.vocabulary, self.classes))

    def parameter_groups(self) -> list[dict[str, Any]]:
        groups = [{"params": self.generator.parameters(), "lr": self.hparams["lr"]}]
        if self.trains_reward_model:
            own = DEFAULTS["reward"]
            groups.append({"params": self.reward_model.parameters(), "lr": own["lr"], "weight_decay": own["decay"]})
        return groups

    def forward(self, inputs: ExplainerTensors) -> Tensor:
        """log p(w | I, C) of each caption."""
        context = self.generator.context(inputs.photos.features, inputs.photos.labels)
        return self.generator(context.repeat_interleave(inputs.captions.per_photo, dim=0), inputs.captions.words)

    def training_step(self, batch: ExplainerBatch) -> Tensor:
        loss = relevance_loss(self(batch.inputs))
        self.log_losses(batch, relevance=loss)
        if self.trains_reward_model:
            classification = self.reward_model.loss(batch.inputs.captions.words, batch.inputs.captions.labels)
            self.log_losses(batch, reward_model_loss=classification)
            loss = loss + classification
        if self.hparams["reward"] and self.current_epoch >= self.hparams["reward_after"]:
            self.generator.from_state.eval()  # REINFORCE needs the policy that drew a sentence to be the one scored
            sentences, context, rewards = self._sample(batch.inputs.photos)
            log_p = self.generator(context, sentences).view_as(rewards)
            self.generator.from_state.train()
            self.log_losses(batch, reward=rewards.mean())
            discriminative = discriminative_loss(log_p, rewards, self.hparams["baseline"])
            loss = explainer_loss(loss, discriminative, self.hparams["reward"])
        return loss

    def validation_step(self, batch: ExplainerBatch) -> None:
        self._log_nats("dev", batch)
        if self.trainer.state.fn == "validate":  # too slow for every epoch of training
            self._keep_samples(batch)

    def on_validation_epoch_end(self) -> None:
        if self.trainer.state.fn == "validate":
            self._log_samples("dev")

    def on_test_start(self) -> None:
        self._attribute_labels = self.data.attribute_labels(self.data.test)
        self._verdicts: dict[int, tuple[list[bool], list[bool]]] = {}  # by the broad judge and the strict one

    @in_float32
    def test_step(self, batch: ExplainerBatch) -> None:
        self._log_nats("test", batch)
        self._keep_samples(batch)
        judges = judges_for(batch.items, self.data.chunker, self._attribute_labels)
        for photo, sentence, judge in zip(batch.ids, self._most_fluent(batch), judges, strict=True):
            self._verdicts[photo] = judge.broad(sentence.phrases), judge.strict(sentence.phrases)

    def on_test_epoch_end(self) -> None:
        self._log_samples("test")
        scores = by_both_judges(*zip(*gathered(self, self._verdicts), strict=True))
        self.log_dict({f"test/{name}": value for name, value in scores.items()}, sync_dist=True)

    @in_float32
    def predict_step(self, batch: ExplainerBatch) -> list[tuple[Path, str]]:
        """Each photo, with its most fluent sentence."""
        sentences = self._most_fluent(batch)
        return [(example.photo, sentence.text) for example, sentence in zip(batch.items, sentences, strict=True)]

    def export(self, folder: Path) -> None:
        self.generator.save(folder / "export" / "explainer")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The networks' sizes follow the data, which `load_from_checkpoint` does not have."""
        checkpoint["networks"] = {
            "classes": self.classes,
            "reward_model": self.reward_model.arguments,
            "generator": self.generator.arguments,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not self.classes:
            networks = checkpoint["networks"]
            self.classes = networks["classes"]
            self.reward_model = SentenceClassifier(**networks["reward_model"])
            self.generator = SentenceGenerator(**networks["generator"])

    def _sample(self, photos: PhotoTensors, seed: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """`SAMPLES` sentences for each photo, their context, and their rewards as (photos, SAMPLES)."""
        context = self.generator.context(photos.features, photos.labels).repeat_interleave(SAMPLES, dim=0)
        sentences, _ = self.generator.sample(context, seed=seed)
        rewards = self.reward_model.reward(sentences, photos.labels.repeat_interleave(SAMPLES))
        return sentences, context, rewards.view(-1, SAMPLES)

    def _most_fluent(self, batch: ExplainerBatch) -> list[Candidate]:
        """The paper's baseline, with the defaults of a run's selection."""
        select, selector, photos = DEFAULTS["select"], SELECTORS["mended"], batch.inputs.photos
        sampler = CandidateSampler(self.generator, self.data.chunker, select["temperature"], floor=FLUENCIES[-1])
        form = SentenceFilter(self.data.lexicon, selector.min_colours, selector.keep_repeats)
        chosen = []
        for photo, features, label in zip(batch.ids, photos.features, photos.labels, strict=True):
            candidates = sampler(features, label, select["candidates"], seed_from(self.data.seed, photo))
            chosen.append(max(form(candidates), key=lambda candidate: candidate.fluency))
        return chosen

    def _log_nats(self, split: str, batch: ExplainerBatch) -> None:
        captions = batch.inputs.captions
        per_photo = captions.per_photo.tolist()
        log_p = self(batch.inputs).split(per_photo)
        for photo, own, words in zip(batch.ids, log_p, captions.words.split(per_photo), strict=True):
            self.nats_per_word.update(photo, -float(own.sum()), int((words != PAD).sum()))
        self.log(f"{split}/nats_per_word", self.nats_per_word, batch_size=len(batch))

    def _keep_samples(self, batch: ExplainerBatch) -> None:
        """Each photo has its own seed, so its sentences do not depend on its batch or rank."""
        features, labels = batch.inputs.photos
        for place, (photo, example) in enumerate(zip(batch.ids, batch.items, strict=True)):
            alone = PhotoTensors(features[place, None], labels[place, None])
            sentences, _, (rewards,) = self._sample(alone, seed_from(self.data.seed, photo))
            texts = self.generator.vocabulary.decode(sentences)
            self._samples[photo] = [
                SampledSentence(text, example.label, reward)
                for text, reward in zip(texts, rewards.tolist(), strict=True)
            ]

    def _log_samples(self, split: str) -> None:
        samples = [sample for photo in gathered(self, self._samples) for sample in photo]
        self._samples = {}
        scores = summarise_samples(samples, self.data.train)
        self.log_dict({f"{split}/{name}": value for name, value in scores.items()}, sync_dist=True)
