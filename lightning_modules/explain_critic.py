"""The stage that trains the phrase critic on true and flipped captions."""

from collections.abc import Sequence
from pathlib import Path

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from fieldmark.encoders.vision.scene_encoder import VisionSettings
from fieldmark.explain.batches import (
    CriticLoader,
    CriticTargets,
    CriticTensors,
    PairTensors,
    PhotoLoader,
)
from fieldmark.explain.examples import Example, chunk_captions
from fieldmark.explain.paper_critic import GroundedPhrases, Locate, Locator, ranking_loss
from fieldmark.explain.priors import claim_loss, fit_priors
from fieldmark.io.files import seed_from
from fieldmark.photos.batches import PhotoBatch
from fieldmark.photos.critic import CriticNetwork
from fieldmark.photos.metrics import Ratio
from fieldmark.text.attribute_phrases import Phrase, flipped_captions

from .explain_stage import DEFAULTS, Dropout, ExplainStage

CriticBatch = PhotoBatch[Example, CriticTensors]


class TrainCritic(ExplainStage):
    """Learns to score a photo's captions above their flips (eq. 1), and our single claims beside their priors.

    Args:
        vision: The frozen encoders, as for `Explainer`.
        hidden: The width of the critic's LSTM.
        dropout: Of a phrase's vector and of its region's features.
        locate: Where a phrase is grounded: where its `part` is, or wherever the whole `phrase` scores best.
        negatives: Flipped captions of a photo.
        claims: The weight of the loss on single claims. 0 leaves eq. 1 alone.
        lr: AdamW's peak learning rate.
        decay: AdamW's weight decay.
    """

    writes = ("critic",)

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        hidden: PositiveInt = DEFAULTS["critic"]["hidden"],
        dropout: Dropout = DEFAULTS["critic"]["dropout"],
        locate: Locate = DEFAULTS["critic"]["locate"],
        negatives: PositiveInt = DEFAULTS["critic"]["negatives"],
        claims: NonNegativeFloat = DEFAULTS["critic"]["claims"],
        lr: PositiveFloat = DEFAULTS["critic"]["lr"],
        decay: NonNegativeFloat = DEFAULTS["critic"]["decay"],
    ) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        self.claim_weight = claims
        self.flips_caught, self.flips_caught_by_grounder = Ratio(), Ratio()
        self.dev_claim_loss, self.dev_claim_loss_of_prior = Ratio(), Ratio()

    def build(self) -> None:
        self._fit_targets(self.data.train + self.data.dev)
        self.locator = Locator(self.encoder, self.data.lexicon, self.hparams["locate"])
        captions = (caption for targets in self.targets.values() for pair in targets.pairs for caption in pair)
        phrases = self.prior.phrases + [phrase for caption in captions for phrase in caption]
        self.encoder.cache_phrases(self.locator.queries(phrases))

        sample = self._ground(self.data.train[0].photo, phrases[:1])
        self.critic = CriticNetwork(
            text=sample.vectors.shape[1],
            region=sample.regions.shape[1],
            scores=1,
            hidden=self.hparams["hidden"],
            dropout=self.hparams["dropout"],
            phrase_head=self.claim_weight > 0,
        )

    def input_loader(self) -> CriticLoader:
        return CriticLoader(self._ground, self.targets, self.prior.phrases, sample_claims=self.claim_weight > 0)

    def forward(self, inputs: CriticTensors) -> tuple[Tensor, Tensor, Tensor]:
        """The encoded phrases, S_r of each true caption, and S_r of its flip."""
        phrases, pairs = inputs.phrases, inputs.pairs
        encoded = self.critic.encode(phrases.vectors, phrases.regions, phrases.scores[:, None])
        scores = self.critic.score_padded(encoded, pairs.rows, pairs.lengths)
        return encoded, scores[0::2], scores[1::2]

    def training_step(self, batch: CriticBatch) -> Tensor:
        encoded, true, flipped = self(batch.inputs)
        loss = ranking_loss(true, flipped)
        self.log_losses(batch, rank_loss=loss)
        if self.claim_weight:
            of_claims = self._claim_losses(encoded, batch.inputs).mean()
            self.log_losses(batch, claim_loss=of_claims)
            loss = loss + self.claim_weight * of_claims
        return loss

    def validation_step(self, batch: CriticBatch) -> None:
        encoded, true, flipped = self(batch.inputs)
        pairs = batch.inputs.pairs
        by_grounder = _mean_scores(batch.inputs.phrases.scores, pairs)
        self._count_pairs("flips_caught", self.flips_caught, batch, true > flipped)
        self._count_pairs(
            "flips_caught_by_grounder", self.flips_caught_by_grounder, batch, by_grounder[0::2] > by_grounder[1::2]
        )
        if self.claim_weight:
            losses = self._claim_losses(encoded, batch.inputs).tolist()
            for photo, loss, claims in zip(batch.ids, losses, batch.inputs.claims, strict=True):
                of_prior = claim_loss(torch.zeros_like(claims.prior_logits), claims)
                self.dev_claim_loss.update(photo, loss)
                self.dev_claim_loss_of_prior.update(photo, float(of_prior))
            self.log("dev/claim_loss", self.dev_claim_loss, batch_size=len(batch))
            self.log("dev/claim_loss_of_prior", self.dev_claim_loss_of_prior, batch_size=len(batch))

    def export(self, folder: Path) -> None:
        self.critic.save(folder / "export" / "critic")
        self.prior.save(folder / "export" / "prior")
        self.lookalikes.save(folder / "export" / "lookalikes")

    def _fit_targets(self, examples: list[Example]) -> None:
        """Fit the priors to the training photos, which come first, and flip everyone's captions."""
        data = self.data
        captions = chunk_captions(examples, data.chunker)
        photos = PhotoLoader(self.features_of, data.classes)(examples)
        priors = fit_priors(captions, photos, len(data.classes), train=len(data.train))
        self.prior, self.lookalikes = priors.of_class, priors.lookalikes
        self.targets: dict[Path, CriticTargets] = {}
        for place, example in enumerate(examples):
            seed = seed_from(example.captions)  # not the run's, so that every run finds its flips in the cache
            pairs = flipped_captions(captions[place], data.lexicon, self.hparams["negatives"], seed)
            self.targets[example.photo] = CriticTargets(pairs, priors.mentioned[place], priors.logits[place])

    def _ground(self, photo: Path, phrases: Sequence[Phrase]) -> GroundedPhrases:
        """The `PhraseGrounder` that its DataModule is handed."""
        return self.locator(self.encoder.scene(photo), phrases)

    def _claim_losses(self, encoded: Tensor, inputs: CriticTensors) -> Tensor:
        return torch.stack([claim_loss(self.critic.each(encoded[claims.rows]), claims) for claims in inputs.claims])

    def _count_pairs(self, name: str, metric: Ratio, batch: CriticBatch, in_order: Tensor) -> None:
        for place, photo in enumerate(batch.ids):
            own = in_order[batch.inputs.pairs.photos == place]
            metric.update(photo, int(own.sum()), len(own))
        self.log(f"dev/{name}", metric, batch_size=len(batch))


def _mean_scores(scores: Tensor, pairs: PairTensors) -> Tensor:
    """The paper's baseline: the mean s of each caption's phrases."""
    is_phrase = torch.arange(pairs.rows.shape[1], device=scores.device) < pairs.lengths[:, None]
    return (scores[pairs.rows] * is_phrase).sum(dim=1) / pairs.lengths
