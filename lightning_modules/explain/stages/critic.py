"""The stage that trains the phrase critic on true and flipped captions."""

from itertools import compress
from pathlib import Path
from typing import NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from datamodules.explain.chunker import Phrase, Phrases
from datamodules.explain.examples import Example
from datamodules.explain.flips import flipped_captions
from datamodules.io.files import seed_from
from datamodules.photo_data import Batch
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.locator import Locate, Locator
from lightning_modules.explain.lookalikes import LookAlikes
from lightning_modules.explain.prior import ClassPrior
from lightning_modules.explain.stages.classifier import ClassStage, Dropout
from lightning_modules.vision.critic import CriticNetwork
from lightning_modules.vision.metrics import Share


class Lesson(NamedTuple):
    """What one photo's captions teach."""

    phrases: list[Phrase]
    pairs: list[list[int]]  # true, flipped, true, flipped, …; each a list of places in `phrases`
    said: Tensor  # (claims,): 1 where a caption makes that claim
    prior: Tensor  # (claims,): logits, from its class and from photos like it


class TrainCritic(ClassStage):
    def __init__(
        self,
        vision: VisionSettings,
        hidden: PositiveInt,
        dropout: Dropout,
        locate: Locate,
        negatives: PositiveInt,
        claims: NonNegativeFloat,
        lr: PositiveFloat,
        decay: NonNegativeFloat,
    ) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        names = ("flips_caught", "flips_caught_by_grounder", "claim_loss", "claim_loss_of_prior")
        self.measures = {name: Share() for name in names[: 4 if claims else 2]}
        self.registered = torch.nn.ModuleDict(self.measures)

    def build(self) -> None:
        data, examples = self.data, self.data.train + self.data.dev
        captions = data.chunked(examples)
        said, priors = self.fit_priors(captions, self.photos(examples).cpu(), self.labels(examples).cpu())
        self.lessons = {
            example.photo: Lesson(*self.flips(example, captions[i]), said[i], priors[i])
            for i, example in enumerate(examples)
        }
        self.locator = Locator(self.encoder, data.lexicon, self.hparams["locate"])
        phrases = self.prior.phrases + [phrase for lesson in self.lessons.values() for phrase in lesson.phrases]
        self.encoder.remember(self.locator.queries(phrases))
        text, found = self.locator(self.encoder.scene(examples[0].photo), phrases[:1])
        hidden, dropout, has_head = self.hparams["hidden"], self.hparams["dropout"], bool(self.hparams["claims"])
        self.critic = CriticNetwork(text.shape[1], found.features.shape[1], 1, hidden, dropout, has_head)

    def fit_priors(self, captions: list[list[Phrases]], photos: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """For the training and then the dev photos: which claims are made, and their logits before the critic."""
        train, dev = slice(len(self.data.train)), slice(len(self.data.train), None)
        self.prior = ClassPrior.count(captions[train], labels[train].tolist(), len(self.data.classes))
        times = torch.stack([self.prior.times(own) for own in captions])  # (photos, claims)
        said = (times > 0).float()
        self.lookalikes, logits = LookAlikes.fit(
            photos[train], times[train], self.prior.leaving_out(labels[train], said[train])
        )
        logits = torch.cat([logits, self.lookalikes(photos[dev], self.prior()[labels[dev]])])
        return said.to(self.encoder.device), logits.to(self.encoder.device)

    def flips(self, example: Example, captions: list[Phrases]) -> tuple[list[Phrase], list[list[int]]]:
        """Seeded by the captions alone, so that every run finds its flipped phrases in the cache."""
        pairs = flipped_captions(captions, self.data.lexicon, self.hparams["negatives"], seed_from(example.captions))
        places: dict[Phrase, int] = {}
        sentences = [[places.setdefault(p, len(places)) for p in caption] for pair in pairs for caption in pair]
        return list(places), sentences

    def encode(self, examples: list[Example], claims: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """For each photo, its lesson's phrases and then these claims, encoded; and the grounder's scores."""
        texts, found = [], []
        for example, asked in zip(examples, claims, strict=True):
            phrases = [*self.lessons[example.photo].phrases, *compress(self.prior.phrases, asked.tolist())]
            vectors, grounding = self.locator(self.encoder.scene(example.photo), phrases)
            texts.append(vectors)
            found.append(grounding)
        features, scores = torch.cat([each.features for each in found]), torch.cat([each.scores for each in found])
        encoded = self.critic.encode(torch.cat(texts), features, scores[:, None])
        return list(encoded.split(list(map(len, texts)))), [each.scores for each in found]

    def margins(self, lessons: list[Lesson], encoded: list[Tensor]) -> Tensor:
        """S_r of each true caption, less that of its flip."""
        starts = torch.tensor([0, *map(len, encoded)]).cumsum(dim=0).tolist()
        rows = [
            [start + i for i in row] for lesson, start in zip(lessons, starts, strict=False) for row in lesson.pairs
        ]
        rows = rows or [[0], [0]]  # with nothing to flip, a pair that teaches nothing
        scores = self.critic(torch.cat(encoded), rows)
        return scores[0::2] - scores[1::2]

    def claim_losses(self, lesson: Lesson, encoded: Tensor, asked: Tensor) -> Tensor:
        """Will a caption say this? The critic learns only what the region adds to the prior."""
        logits = self.critic.each(encoded[len(lesson.phrases) :]) + lesson.prior[asked]
        return binary_cross_entropy_with_logits(logits, lesson.said[asked], reduction="none")

    def training_step(self, batch: Batch[Example]) -> Tensor:
        lessons = [self.lessons[example.photo] for example in batch.items]
        # Most claims are plainly false of a photo. Few of those are drawn, and each then stands for many.
        chances = [(0.05 + 3 * lesson.prior.sigmoid() + lesson.said).clamp(max=1) for lesson in lessons]
        asked = [torch.rand_like(chance) < chance for chance in chances]
        for drawn in asked:
            drawn &= bool(self.hparams["claims"])
            drawn[:2] = True  # so that no photo is left with nothing
        encoded, _ = self.encode(batch.items, asked)
        loss = (1 - self.margins(lessons, encoded)).relu().mean()  # eq. 1
        self.log_losses(batch, rank_loss=loss)
        if self.hparams["claims"]:
            parts = zip(lessons, encoded, asked, chances, strict=True)
            each = [(self.claim_losses(lesson, x, drawn) / chance[drawn]).sum() for lesson, x, drawn, chance in parts]
            self.log_losses(batch, claim_loss=(claim_loss := torch.stack(each).mean()))
            loss = loss + self.hparams["claims"] * claim_loss
        return loss

    def validation_step(self, batch: Batch[Example]) -> None:
        every = torch.ones(len(self.prior.phrases), dtype=torch.bool, device=self.device)
        encoded, grounded = self.encode(batch.items, [every] * len(batch.items))
        for number, example, x, scores in zip(batch.ids, batch.items, encoded, grounded, strict=True):
            lesson = self.lessons[example.photo]
            means, pairs = [float(scores[row].mean()) for row in lesson.pairs], len(lesson.pairs) // 2
            by_grounder = sum(true > flipped for true, flipped in zip(means[0::2], means[1::2], strict=True))
            self.measures["flips_caught"].update(number, int((self.margins([lesson], [x]) > 0).sum()), pairs)
            self.measures["flips_caught_by_grounder"].update(number, by_grounder, pairs)
            if self.hparams["claims"]:
                of_prior = binary_cross_entropy_with_logits(lesson.prior, lesson.said, reduction="sum")
                self.measures["claim_loss"].update(number, float(self.claim_losses(lesson, x, every).sum()))
                self.measures["claim_loss_of_prior"].update(number, float(of_prior))
        self.log_dict({f"dev/{name}": metric for name, metric in self.measures.items()}, batch_size=len(batch.items))

    def export(self, folder: Path) -> None:
        self.critic.save(folder / "critic")
        self.prior.save(folder / "prior")
        self.lookalikes.save(folder / "lookalikes")
