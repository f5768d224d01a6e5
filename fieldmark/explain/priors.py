"""How likely a claim such as (red, beak) is: from its class, from similar photos, and from the critic.

A claim's logit is its prior, from the class and from similar photos, plus what the critic sees in its region.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from fieldmark.explain.batches import ClaimTensors, PhotoTensors
from fieldmark.io.tensors import SavedNetwork
from fieldmark.photos.classifiers import subject_features
from fieldmark.photos.critic import fit_logistic
from fieldmark.text.attribute_phrases import AttributeClaim, Phrase, Phrases, claims_in
from fieldmark.text.english import singular

SMOOTHING = 1.0  # photos' worth of the rate over all classes

ANCHORS = 2000  # training photos that a photo is compared with, at most
SHARPNESS, RIDGE = 2.0, 2.0

RARE = 0.02  # the probability of a claim that too few training captions make for it to be scored


class ClassPrior(SavedNetwork):
    """For each common claim and each class, how many photos have a caption that makes the claim."""

    counts: Tensor  # (classes, claims)
    mentions: Tensor  # the same, counting captions
    photos: Tensor  # (classes, 1)

    def __init__(self, claims: list[list[str]], classes: int) -> None:
        """Each claim is [attribute, part, its usual wording]."""
        super().__init__(claims=claims, classes=classes)
        self.phrases = [Phrase(text, part, (attribute,)) for attribute, part, text in claims]
        self.numbers = {phrase.claims[0]: number for number, phrase in enumerate(self.phrases)}
        self.register_buffer("counts", torch.zeros(classes, len(claims)))
        self.register_buffer("mentions", torch.zeros(classes, len(claims)))
        self.register_buffer("photos", torch.zeros(classes, 1))

    @classmethod
    def count(cls, captions: Sequence[Sequence[Phrases]], labels: Sequence[int], classes: int) -> "ClassPrior":
        """`captions` has the phrases of each caption of each photo."""
        photos_with = Counter(claim for photo in captions for claim in claims_in(photo))
        min_photos = min(8, 1 + len(captions) // 200)
        common = sorted(claim for claim, photos in photos_with.items() if photos >= min_photos)
        nouns = _usual_nouns(phrase for photo in captions for caption in photo for phrase in caption)
        prior = cls([[*claim, f"{claim.attribute} {nouns.get(claim.part, claim.part)}"] for claim in common], classes)
        for photo, label in zip(captions, labels, strict=True):
            mentions = prior.count_mentions(photo)
            prior.mentions[label] += mentions
            prior.counts[label] += mentions > 0
            prior.photos[label] += 1
        return prior

    def count_mentions(self, captions: Sequence[Phrases]) -> Tensor:
        """How many of one photo's captions make each claim."""
        made = Counter(claim for caption in captions for claim in claims_in([caption]))
        return self.counts.new_tensor([made[claim] for claim in self.numbers])

    def forward(self) -> Tensor:
        """The probability that a photo of each class has each claim made of it, (classes, claims)."""
        return self._rate(self.counts, self.photos)

    def log_likelihoods(self) -> Tensor:
        """log P(claim | class), for guessing a class from a sentence's claims."""
        smoothed = self.mentions + 0.1 * self.mentions.mean(dim=0) + 0.2
        return (smoothed / smoothed.sum(dim=1, keepdim=True)).log()

    def commonest_parts(self, count: int) -> list[Phrase]:
        """The commonest claim about each of the parts that captions name most."""
        by_part: dict[str, Phrase] = {}
        for number in self.counts.sum(dim=0).argsort(descending=True, stable=True).tolist():
            by_part.setdefault(self.phrases[number].part, self.phrases[number])
        return list(by_part.values())[:count]

    def leaving_out(self, labels: Tensor, mentioned: Tensor) -> Tensor:
        """Each training photo's prior with that photo left out, so that the critic does not learn to overtrust it."""
        return self._rate(self.counts[labels] - mentioned, self.photos[labels] - 1)

    def _rate(self, counts: Tensor, photos: Tensor) -> Tensor:
        overall = (self.counts.sum(dim=0) + 0.5) / (self.photos.sum() + 1)
        return (counts + SMOOTHING * overall) / (photos + SMOOTHING)


def _usual_nouns(phrases: Iterable[Phrase]) -> dict[str, str]:
    """Each part in the number that people use most: `wings`, but `beak`."""
    uses = Counter((phrase.part, phrase.text.split()[-1]) for phrase in phrases)
    nouns: dict[str, str] = {}
    for (part, noun), _ in uses.most_common():
        if singular(noun) == part:
            nouns.setdefault(part, noun)
    return nouns


class LookAlikes(SavedNetwork):
    """Kernel ridge regression of how many captions make each claim, joined with the class's prior into a logit."""

    mean: Tensor  # of the anchors' features
    anchors: Tensor
    weight: Tensor
    usual: Tensor  # each claim's mean target
    link: Tensor  # the logistic regression that joins the two

    def __init__(self, width: int, anchors: int, claims: int) -> None:
        super().__init__(width=width, anchors=anchors, claims=claims)
        shapes = {
            "mean": [width],
            "anchors": [anchors, width],
            "weight": [anchors, claims],
            "usual": [claims],
            "link": [4],
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, photos: Tensor, prior: Tensor) -> Tensor:
        with torch.autocast(photos.device.type, enabled=False):
            expected = self._kernel(photos) @ self.weight + self.usual
            return _link_features(expected, prior) @ self.link  # (photos, claims)

    def _kernel(self, photos: Tensor) -> Tensor:
        cosines = normalize(subject_features(photos) - self.mean) @ self.anchors.T
        return (SHARPNESS * (cosines - 1)).exp()  # (photos, anchors)

    @classmethod
    def fit(cls, photos: Tensor, mentions: Tensor, prior: Tensor) -> tuple["LookAlikes", Tensor]:
        """Also gives each training photo's logits as if it had been left out, as `prior` must be too."""
        stride = math.ceil(len(photos) / ANCHORS)
        chosen = subject_features(photos)[::stride]
        model = cls(chosen.shape[1], len(chosen), mentions.shape[1])
        model.mean = chosen.mean(dim=0)
        model.usual = mentions.sqrt().mean(dim=0)
        model.anchors = normalize(chosen - model.mean)
        kernel = model._kernel(photos).double()
        target = (mentions.sqrt() - model.usual).double()
        anchor_kernel = kernel[::stride] + 1e-4 * torch.eye(len(chosen))
        solved = torch.linalg.solve(kernel.T @ kernel + RIDGE * anchor_kernel, kernel.T)  # (anchors, photos)
        model.weight = (solved @ target).float()
        leverage = (kernel * solved.T).sum(dim=1, keepdim=True)
        fitted = kernel @ model.weight.double()
        left_out = ((fitted - leverage * target) / (1 - leverage)).float() + model.usual
        features = _link_features(left_out, prior)
        model.link = fit_logistic(features.flatten(0, 1), (mentions > 0).flatten().float())
        return model, features @ model.link


def _link_features(expected: Tensor, prior: Tensor) -> Tensor:
    expected = expected.clamp(min=0)
    return torch.stack([expected, (expected + 0.05).log(), prior.logit(), torch.ones_like(prior)], dim=-1)


class FittedPriors(NamedTuple):
    of_class: ClassPrior
    lookalikes: LookAlikes
    mentioned: Tensor  # (photos, claims): 1 where one of the photo's captions makes the claim
    logits: Tensor  # (photos, claims). A training photo's are as if it had been left out


def fit_priors(captions: Sequence[Sequence[Phrases]], photos: PhotoTensors, classes: int, train: int) -> FittedPriors:
    """Fit both priors to the first `train` photos, on the CPU, and apply them to all."""
    features, labels = photos.features.cpu(), photos.labels.cpu()
    of_class = ClassPrior.count(captions[:train], labels[:train].tolist(), classes)
    mentions = torch.stack([of_class.count_mentions(photo) for photo in captions])
    mentioned = (mentions > 0).float()
    left_out = of_class.leaving_out(labels[:train], mentioned[:train])
    lookalikes, train_logits = LookAlikes.fit(features[:train], mentions[:train], left_out)
    other_logits = lookalikes(features[train:], of_class()[labels[train:]])
    return FittedPriors(of_class, lookalikes, mentioned, torch.cat([train_logits, other_logits]))


def claim_loss(critic_logits: Tensor, claims: ClaimTensors) -> Tensor:
    """The binary loss of one photo's claims, summed. A claim that is seldom drawn stands for those that were not."""
    logits = critic_logits + claims.prior_logits
    losses = binary_cross_entropy_with_logits(logits, claims.mentioned, reduction="none")
    return (losses / claims.sampling_rates).sum()


class ClaimProbabilities:
    """For one photo, the probability that a person's caption would make each of the `prior`'s claims."""

    def __init__(self, prior: ClassPrior, values: np.ndarray, refuted: Set[AttributeClaim] = frozenset()) -> None:
        self.prior, self.values, self.refuted = prior, values, refuted

    def knows(self, claim: AttributeClaim) -> bool:
        return claim in self.prior.numbers

    def of(self, claim: AttributeClaim) -> float:
        if claim in self.refuted:
            return 0.0
        return float(self.values[self.prior.numbers[claim]]) if self.knows(claim) else RARE

    def of_all(self, claims: Sequence[AttributeClaim]) -> float:
        """The probability that all the claims hold, taking them for independent."""
        return math.prod(map(self.of, claims))

    def likeliest(self, count: int | None = None) -> list[Phrase]:
        """A phrase for each claim, the likeliest first."""
        return [self.prior.phrases[number] for number in np.argsort(-self.values, kind="stable")[:count]]


class ClaimScorer(NamedTuple):
    """Scores a sentence for one photo and class: log P(every claim holds) + specificity * log P(class | claims).

    To that it adds the `importance` of the most important part that it names.
    """

    probabilities: ClaimProbabilities
    log_likelihoods: np.ndarray  # (classes, claims): log P(claim | class), for naive Bayes
    label: int
    specificity: float
    importance: Mapping[str, float] = MappingProxyType({})

    def __call__(self, phrases: Phrases) -> float:
        claims = list(dict.fromkeys(claim for phrase in phrases for claim in phrase.claims))
        numbers = self.probabilities.prior.numbers
        by_class = self.log_likelihoods[:, [numbers[claim] for claim in claims if claim in numbers]].sum(axis=1)
        log_p_class = by_class[self.label] - np.logaddexp.reduce(by_class)
        log_p_claims = np.log(self.probabilities.of_all(claims) + 1e-30)
        importance = max((self.importance.get(phrase.part, 0) for phrase in phrases), default=0)
        return float(log_p_claims + self.specificity * log_p_class + importance)
