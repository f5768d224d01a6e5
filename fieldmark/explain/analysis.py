"""The trained networks at work on one photo. No threshold is applied here, so one analysis serves every method."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fieldmark.captions.claims.checker import ClaimChecker
from fieldmark.captions.claims.scorer import Answer
from fieldmark.captions.claims.verifiers import VerifierSettings, Views
from fieldmark.captions.claims.weights import BUILT_IN_WEIGHTS, unmatched
from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.image_classifier import ImageClassifier, SqueezedClassifier
from fieldmark.encoders.vision.scene import Scene
from fieldmark.encoders.vision.scene_encoder import SceneEncoder, VisionSettings
from fieldmark.explain.decision import Classifier, Decision, Effects, RunClassifier, UserClassifier
from fieldmark.explain.paper_critic import Candidate, CandidateSampler, Locator, score_candidates
from fieldmark.explain.settings import ExplanationNetworks, ExplanationSettings
from fieldmark.explain.verification import PhraseVerifier
from fieldmark.io.files import read_json, seed_from
from fieldmark.photos.classifiers import photo_features
from fieldmark.photos.own_classifier import Probabilities
from fieldmark.text.attribute_phrases import AttributeClaim, Chunker, Phrase, Phrases
from fieldmark.text.english import is_plural
from fieldmark.text.tagger import check_tagger

INSTANCE_TIES = 1.0  # in logits: how much fainter than the best another petal or wing may be
LARGEST_PART = 0.5  # as a share of the subject's box


class Observation(NamedTuple):
    """One photo with its class decided, and the means to verify phrases and measure effects on it."""

    scene: Scene
    decision: Decision
    verifier: PhraseVerifier | None = None
    effects: Effects | None = None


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
        """The default checker of `check`, with the run's verifier and grounder."""
        if not self.settings.verifier:
            return None
        weights = self.settings.verifier_weights or unmatched(read_json(BUILT_IN_WEIGHTS)["weights"])
        models = verifier_settings(self.settings.verifier, self.settings.vision)
        return ClaimChecker.from_models(models, self.encoder.device, weights)

    @pretrained.loaded_once
    def user_classifier(self) -> Probabilities | None:
        named, kind = (
            self.settings.classifier,
            ImageClassifier if self.settings.classifier_processor else SqueezedClassifier,
        )
        return kind(*pretrained.pin(*named), self.encoder.device) if named else None

    def observe(
        self,
        scene: Scene,
        image: Callable[[], Image.Image],
        *,
        quick: bool = False,
        classifier: Probabilities | None = None,
        deciding: Classifier | None = None,
        answer: Answer | None = None,
    ) -> Observation:
        """Decide the photo's class: by `deciding`, by a user's `classifier`, or else as the run does.

        `answer` asks the verifier through a cache, in place of looking at `image`.
        """
        function = self.user_classifier if classifier is None and not deciding else classifier
        deciding = deciding or (
            self.own_classifier if function is None else UserClassifier(function, self.own_classifier)
        )
        decision = deciding.decide(scene, image)
        verifier, effects = None, None
        if not quick and self.checker:
            answer = answer or Views(self.checker.verifiers, image).log_odds
            verifier = PhraseVerifier(self.checker, answer, self.settings.lexicon)
        if not quick and (self.settings.selector.effects or function is not None):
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
        selector = self.settings.selector
        return phrase_boxes(self.locator, scene, phrases, selector.ties, selector.margin, nested=selector.nested)

    def claim_queries(self) -> list[str]:
        """What the grounder is asked of every photo."""
        return self.locator.queries(self.networks.prior.phrases)

    def _seed(self, scene: Scene) -> int:
        """From the photo's pixels, so that a photo gets the same sentences in a run's test and in `explain`."""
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


def verifier_settings(verifier: tuple[str, str], vision: VisionSettings) -> VerifierSettings:
    return VerifierSettings(
        verifier=verifier[0],
        verifier_revision=verifier[1],
        grounder=vision["grounder"],
        grounder_revision=vision["grounder_revision"],
        precision=vision["precision"],
    )


def phrase_boxes(
    locator: Locator, scene: Scene, phrases: Sequence[Phrase], ties: float, margin: float, *, nested: bool = False
) -> list[list[float]]:
    """In fractions of the photo. The best region is often half of a part, such as one mandible of an open beak.

    So it is joined with the regions beside it that score within `ties` of it, and gets a `margin`. With `nested`, one
    part cannot be the whole subject, and a part in the plural takes in all its instances.
    """
    if not phrases:
        return []
    logits = scene.regions.match(locator.encoder.embed(locator.targets(phrases)))  # (phrases, regions)
    boxes = scene.regions.boxes + logits.new_tensor([-margin, -margin, margin, margin])
    if nested:
        logits = _without_whole_subject(locator, scene, phrases, logits)
    top, best = logits.max(dim=1, keepdim=True)
    touching = ((boxes[:, :2] <= boxes[best, 2:]) & (boxes[:, 2:] >= boxes[best, :2])).all(dim=2)
    tied = touching & (logits >= top - ties)
    if nested:
        many = torch.tensor([is_plural(phrase.text) for phrase in phrases], device=logits.device)
        tied |= many[:, None] & (logits >= top - INSTANCE_TIES)
    members = torch.where(tied[..., None], boxes, boxes[best])  # (phrases, regions, 4)
    top_left, bottom_right = members[..., :2].amin(dim=1), members[..., 2:].amax(dim=1)
    return torch.cat([top_left, bottom_right], dim=1).clamp(0, 1).tolist()


def _without_whole_subject(locator: Locator, scene: Scene, phrases: Sequence[Phrase], logits: Tensor) -> Tensor:
    """Asked for a part that it hardly knows, a detector boxes the subject. So one part gets only smaller regions."""
    subject, boxes = locator.lexicon.subject, scene.regions.boxes
    whole = scene.regions.match(locator.encoder.embed([subject])).argmax()
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(dim=1)
    too_large = areas > LARGEST_PART * areas[whole]
    targets = zip(phrases, locator.targets(phrases), strict=True)
    is_one_part = [target != subject and not is_plural(phrase.text) for phrase, target in targets]
    ruled_out = torch.tensor(is_one_part, device=logits.device)[:, None] & too_large
    return logits if too_large.all() else logits.masked_fill(ruled_out, -torch.inf)
