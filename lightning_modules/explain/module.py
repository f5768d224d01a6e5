"""The stage that trains the explainer: eq. 3 to 5."""

from collections import Counter
from functools import cached_property
from itertools import pairwise
from math import log
from pathlib import Path

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from datamodules.explain.chunker import words_of
from datamodules.explain.examples import Example
from datamodules.io.files import seed_from
from datamodules.photo_data import Batch
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.explainer import SentenceGenerator, reinforce
from lightning_modules.explain.reward import SentenceClassifier
from lightning_modules.explain.stages.classifier import ClassStage, Dropout
from lightning_modules.explain.words import EDGE, PAD
from lightning_modules.vision.metrics import Share

SAMPLES = 3  # sentences drawn for a photo, in training and in measuring


class Explainer(ClassStage):
    def __init__(
        self,
        vision: VisionSettings,
        hidden: PositiveInt,
        dropout: Dropout,
        reward: NonNegativeFloat,
        reward_after: NonNegativeInt,
        baseline: bool,
        lr: PositiveFloat,
        decay: NonNegativeFloat,
    ) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        self.surprise = Share()
        self.drawn: dict[int, tuple[list[str], str, list[float]]] = {}

    def build(self) -> None:
        self.reader = SentenceClassifier.load(self.exported("reward"), self.encoder.device)
        words, width = self.reader.arguments["words"], self.photos(self.data.train[:1]).shape[1]
        self.explainer = SentenceGenerator(
            words, len(self.data.classes), width, self.hparams["hidden"], self.hparams["dropout"]
        )

    def relevance(self, examples: list[Example]) -> tuple[Tensor, Tensor]:
        """-log p of each caption (eq. 3), and the captions."""
        context = self.explainer.context(self.photos(examples), self.labels(examples))
        repeats = torch.tensor([len(example.captions) for example in examples], device=self.device)
        captions = self.explainer.vocabulary.encode((text for e in examples for text in e.captions), self.device)
        return -self.explainer(context.repeat_interleave(repeats, dim=0), captions), captions

    def draw(self, examples: list[Example], seed: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Sampled sentences, their context, and their rewards as (photos, SAMPLES)."""
        labels = self.labels(examples)
        context = self.explainer.context(self.photos(examples), labels).repeat_interleave(SAMPLES, dim=0)
        sentences, _ = self.explainer.sample(context, seed=seed)
        belief = self.reader.eval()(sentences).softmax(dim=1).gather(1, labels.repeat_interleave(SAMPLES)[:, None])
        return sentences, context, (belief[:, 0] * (sentences == EDGE).any(dim=1)).view(-1, SAMPLES)

    def training_step(self, batch: Batch[Example]) -> Tensor:
        loss = self.relevance(batch.items)[0].mean()
        self.log_losses(batch, relevance=loss)
        if self.hparams["reward"] and self.current_epoch >= self.hparams["reward_after"]:
            self.explainer.from_state.eval()  # REINFORCE needs the policy that drew a sentence to be the one scored
            sentences, context, reward = self.draw(batch.items)
            self.log_losses(batch, reward=reward.mean())
            discriminative = reinforce(
                self.explainer(context, sentences).view_as(reward), reward, self.hparams["baseline"]
            )
            self.explainer.from_state.train()
            loss = loss - self.hparams["reward"] * discriminative
        return loss

    def validation_step(self, batch: Batch[Example]) -> None:
        surprise, captions = self.relevance(batch.items)
        sizes = [len(example.captions) for example in batch.items]
        for number, nats, words in zip(batch.ids, surprise.split(sizes), captions.split(sizes), strict=True):
            self.surprise.update(number, float(nats.sum()), int((words != PAD).sum()))
        self.log("dev/nats_per_word", self.surprise, batch_size=len(sizes))
        if self.trainer.state.fn == "validate":
            for number, example in zip(batch.ids, batch.items, strict=True):
                sentences, _, reward = self.draw([example], seed_from(self.data.seed, number))
                self.drawn[number] = self.explainer.vocabulary.decode(sentences), example.label, reward[0].tolist()

    def on_validation_epoch_end(self) -> None:
        """What λ does to the wording. `identifies` is judged by word counts, which the reward never saw."""
        if self.trainer.state.fn == "validate":
            drawn = self.gathered(self.drawn)
            sentences = [(text, label) for texts, label, _ in drawn for text in texts]
            figures = {
                "reward": sum(sum(rewards) for _, _, rewards in drawn),
                "identifies": sum(self.counter.guess(text) == label for text, label in sentences),
                "different_sentences": len({text for text, _ in sentences}),
            }
            self.log_dict({f"dev/{name}": total / len(sentences) for name, total in figures.items()}, sync_dist=True)

    @cached_property
    def counter(self) -> "NaiveBayes":
        return NaiveBayes(self.data.train)

    def export(self, folder: Path) -> None:
        self.explainer.save(folder / "explainer")


class NaiveBayes:
    """Guesses a sentence's class from its words and word pairs."""

    def __init__(self, examples: list[Example]) -> None:
        self.counts: dict[str, Counter[str]] = {example.label: Counter() for example in examples}
        for example in examples:
            self.counts[example.label].update(term for caption in example.captions for term in self._terms(caption))
        terms = len(set().union(*self.counts.values()))
        self.totals = {label: counts.total() + 0.1 * terms for label, counts in self.counts.items()}

    def guess(self, sentence: str) -> str:
        terms = self._terms(sentence)
        return max(self.counts, key=lambda c: sum(log((self.counts[c][term] + 0.1) / self.totals[c]) for term in terms))

    @staticmethod
    def _terms(sentence: str) -> list[str]:
        return [*(words := words_of(sentence)), *map(" ".join, pairwise(words))]
