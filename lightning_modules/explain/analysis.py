"""The trained networks at work on one scene. No threshold is applied here, so one analysis serves every method."""

import zlib
from typing import NamedTuple

import numpy as np
from torch import Tensor

from datamodules.explain.chunker import Chunker, Phrases
from datamodules.io.files import seed_from
from datamodules.text.tagger import check_tagger
from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_encoder import SceneEncoder
from lightning_modules.explain.extensions.boxes import phrase_boxes
from lightning_modules.explain.features import photo_features
from lightning_modules.explain.networks import ExplanationNetworks
from lightning_modules.explain.paper.candidates import Candidate, CandidateSampler, score_candidates
from lightning_modules.explain.paper.grounding import Locator
from lightning_modules.explain.settings import ExplanationSettings


class PhotoAnalysis(NamedTuple):
    """All that choosing a sentence needs to know of a photo. It holds no tensor, so ranks can exchange it."""

    label: int  # the likeliest class
    probability: float  # of that class
    runner_up: int
    candidates: list[Candidate]
    claim_probabilities: np.ndarray  # (claims,): that a caption would make each, by the critic and its priors
    prior_probabilities: np.ndarray  # (claims,): the same by the priors alone, before any region is looked at


class PhotoAnalyser:
    def __init__(self, networks: ExplanationNetworks, settings: ExplanationSettings, encoder: SceneEncoder) -> None:
        check_tagger(settings.tagger)
        self.networks, self.settings, self.encoder = networks, settings, encoder
        self.chunker = Chunker(settings.lexicon, settings.tagger)
        self.locator = Locator(encoder, settings.lexicon, settings.locate)
        self.sampler = CandidateSampler(networks.generator, self.chunker, settings.temperature, settings.floor)

    def classify(self, scene: Scene) -> Tensor:
        """The probability of each class."""
        (logits,) = self.networks.classifier(photo_features(scene)[None])
        return logits.softmax(dim=0)

    def analyse(self, scene: Scene, class_probabilities: Tensor, samples: int) -> PhotoAnalysis:
        """Sample sentences about the likeliest class, and score every common claim."""
        label = class_probabilities.argmax()
        candidates = self.sampler(photo_features(scene), label, samples, self._seed(scene))
        with_critic, without_critic = self._claim_probabilities(scene, class_probabilities)
        return PhotoAnalysis(
            label=int(label),
            probability=float(class_probabilities.max()),
            runner_up=int(class_probabilities.topk(2).indices[1]),
            candidates=candidates,
            claim_probabilities=with_critic,
            prior_probabilities=without_critic,
        )

    def score(self, scene: Scene, candidates: list[Candidate]) -> list[Candidate]:
        return score_candidates(self.networks.critic, self.locator, scene, candidates)

    def boxes(self, scene: Scene, phrases: Phrases) -> list[list[float]]:
        return phrase_boxes(self.locator, scene, phrases, self.settings.ties, self.settings.margin)

    def claim_queries(self) -> list[str]:
        """What the grounder is asked of every photo."""
        return self.locator.queries(self.networks.prior.phrases)

    def _seed(self, scene: Scene) -> int:
        """From the photo's pixels, so that it gets the same sentences wherever it is met."""
        assert scene.backbone
        pixels = scene.backbone.colours.cpu().numpy().tobytes()
        return seed_from(self.settings.seed, zlib.crc32(pixels))

    def _claim_probabilities(self, scene: Scene, class_probabilities: Tensor) -> tuple[np.ndarray, np.ndarray]:
        critic, prior = self.networks.critic, self.networks.prior
        vectors, regions, scores = self.locator(scene, prior.phrases)
        logits = critic.each(critic.encode(vectors, regions, scores[:, None]))
        class_rates = class_probabilities @ prior()
        (prior_logits,) = self.networks.lookalikes(photo_features(scene)[None], class_rates[None])
        if critic.alone:  # that head was trained beside the priors
            logits = logits + prior_logits
        return logits.sigmoid().cpu().numpy(), prior_logits.sigmoid().cpu().numpy()
