"""The trained networks at work on one scene. No threshold is applied here, so one analysis serves every method."""

import zlib
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from datamodules.explain.chunker import AttributeClaim, Chunker, Phrases
from datamodules.io.files import read_json, seed_from
from datamodules.text.tagger import check_tagger
from lightning_modules.backends import pretrained
from lightning_modules.backends.image_classifier import ImageClassifier
from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_encoder import SceneEncoder
from lightning_modules.claims.checker import BUILT_IN, ClaimChecker
from lightning_modules.claims.scorer import Answer
from lightning_modules.claims.verifiers import Verifiers, VerifierSettings, Views, pinned
from lightning_modules.explain.decision import Decision, Probabilities, RunClassifier, UserClassifier
from lightning_modules.explain.extensions.boxes import phrase_boxes
from lightning_modules.explain.extensions.effects import Effects
from lightning_modules.explain.extensions.verification import PhraseVerifier
from lightning_modules.explain.features import photo_features
from lightning_modules.explain.networks import ExplanationNetworks
from lightning_modules.explain.observation import Observation
from lightning_modules.explain.paper.candidates import Candidate, CandidateSampler, score_candidates
from lightning_modules.explain.paper.grounding import Locator
from lightning_modules.explain.settings import ExplanationSettings


class PhotoAnalysis(NamedTuple):
    """All that choosing a sentence needs to know of a photo. It holds no tensor, so ranks can exchange it."""

    decision: Decision
    candidates: list[Candidate]
    claim_probabilities: np.ndarray  # (claims,): that a caption would make each, by the critic and its priors
    prior_probabilities: np.ndarray  # (claims,): the same by the priors alone, before any region is looked at
    colour_odds: np.ndarray | None = None  # (claims,): the verifier's log-odds, where it was asked
    refuted: frozenset[AttributeClaim] = frozenset()  # by the verifier
    importance: Mapping[str, float] = {}  # of some parts, from the effects of their boxes


class PhotoAnalyser:
    def __init__(self, networks: ExplanationNetworks, settings: ExplanationSettings, encoder: SceneEncoder) -> None:
        check_tagger(settings.tagger)
        self.networks, self.settings, self.encoder = networks, settings, encoder
        self.chunker = Chunker(settings.lexicon, settings.tagger)
        self.locator = Locator(encoder, settings.lexicon, settings.locate)
        self.sampler = CandidateSampler(networks.generator, self.chunker, settings.temperature, settings.floor)
        self.own_classifier = RunClassifier(networks, encoder)

    @pretrained.loaded_once
    def checker(self) -> ClaimChecker | None:
        """The one that `check` uses, with the run's verifier."""
        if not self.settings.verifier:
            return None
        (name, revision), vision = self.settings.verifier, self.settings.vision
        models = VerifierSettings(
            verifier=name,
            verifier_revision=revision,
            grounder=vision["grounder"],
            grounder_revision=vision["grounder_revision"],
            precision=vision["precision"],
        )
        return ClaimChecker(Verifiers(pinned(models), self.encoder.device), read_json(BUILT_IN)["weights"])

    @pretrained.loaded_once
    def user_classifier(self) -> Probabilities | None:
        named = self.settings.classifier
        return ImageClassifier(*pretrained.pin(*named), self.encoder.device) if named else None

    def observe(
        self,
        scene: Scene,
        image: Callable[[], Image.Image],
        *,
        quick: bool = False,
        classifier: Probabilities | None = None,
        answer: Answer | None = None,
    ) -> Observation:
        """Decide the photo's class. `answer` stands for the verifier's view of it, where that is behind a cache."""
        function = self.user_classifier if classifier is None else classifier
        deciding = self.own_classifier if function is None else UserClassifier(function, self.own_classifier)
        decision = deciding.decide(scene, image)
        verifier, effects = None, None
        if not quick and self.checker:
            answer = answer or Views(self.checker.verifiers, image).log_odds
            verifier = PhraseVerifier(self.checker, answer, self.settings.lexicon)
        if not quick and (self.settings.effects or function is not None):
            effects = Effects(deciding, decision, scene, image)
        return Observation(scene, decision, verifier, effects)

    def analyse(self, seen: Observation, samples: int) -> PhotoAnalysis:
        """Sample sentences about the decided class, and score every common claim."""
        scene, features = seen.scene, photo_features(seen.scene)
        label = torch.tensor(seen.decision.label, device=features.device)
        candidates = self.sampler(features, label, samples, self._seed(scene))
        shares = torch.tensor(seen.decision.shares, device=features.device)
        with_critic, without_critic = self._claim_probabilities(scene, shares)
        odds = seen.verifier.colour_odds(self.networks.prior.phrases, with_critic) if seen.verifier else None
        return PhotoAnalysis(seen.decision, candidates, with_critic, without_critic, odds)

    def score(self, scene: Scene, candidates: list[Candidate]) -> list[Candidate]:
        return score_candidates(self.networks.critic, self.locator, scene, candidates)

    def boxes(self, scene: Scene, phrases: Phrases) -> list[list[float]]:
        settings = self.settings
        return phrase_boxes(self.locator, scene, phrases, settings.ties, settings.margin, nested=settings.nested)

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
