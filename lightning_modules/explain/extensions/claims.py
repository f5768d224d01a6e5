"""Scoring single claims, such as (red, beak), where the paper scores whole sentences.

A claim's logit is its prior, from the class and from similar photos, plus what the critic sees in its region.
"""

import math
from collections.abc import Mapping, Sequence, Set
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from datamodules.explain.batches import PhotoTensors
from datamodules.explain.chunker import AttributeClaim, Phrase, Phrases
from datamodules.explain.critic_batches import ClaimTensors
from lightning_modules.explain.extensions.lookalikes import LookAlikes
from lightning_modules.explain.extensions.prior import ClassPrior

RARE = 0.02  # the probability of a claim that too few training captions make for it to be scored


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
        """That every one of them holds, taking them for independent."""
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
