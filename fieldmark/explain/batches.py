"""Examples to the tensors that the classifier, the reward model, the explainer and the critic take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fieldmark.explain.examples import Example
from fieldmark.explain.paper_critic import GroundedPhrases
from fieldmark.explain.paper_explainer import Vocabulary
from fieldmark.io.errors import InputError
from fieldmark.text.attribute_phrases import Phrase, Phrases

NO_PHOTO = -1  # the place of a pair that only fills an empty batch


class PhotoFeatureSource(Protocol):
    def __call__(self, examples: Sequence[Example]) -> Tensor:
        """The frozen backbone's features, (photos, width)."""


class PhotoTensors(NamedTuple):
    features: Tensor  # (photos, width): I
    labels: Tensor  # (photos,): C


class CaptionTensors(NamedTuple):
    """Every caption of the first photo, then of the second, and so on."""

    words: Tensor  # (captions, longest + 1), as `Vocabulary.encode` gives them
    labels: Tensor  # (captions,)
    per_photo: Tensor  # (photos,): how many captions each has


class ExplainerTensors(NamedTuple):
    photos: PhotoTensors
    captions: CaptionTensors


@dataclass
class PhotoLoader:
    features: PhotoFeatureSource
    classes: Sequence[str]

    def __call__(self, items: Sequence[Example], *, training: bool = False) -> PhotoTensors:
        features = self.features(items)
        return PhotoTensors(features, class_numbers(items, self.classes).to(features.device))


@dataclass
class CaptionLoader:
    vocabulary: Vocabulary
    classes: Sequence[str]

    def __call__(self, items: Sequence[Example], *, training: bool = False) -> CaptionTensors:
        words = self.vocabulary.encode(caption for example in items for caption in example.captions)
        per_photo = torch.tensor([len(example.captions) for example in items])
        labels = class_numbers(items, self.classes).repeat_interleave(per_photo)
        return CaptionTensors(words, labels, per_photo)


@dataclass
class ExplainerLoader:
    photos: PhotoLoader
    captions: CaptionLoader

    def __call__(self, items: Sequence[Example], *, training: bool = False) -> ExplainerTensors:
        return ExplainerTensors(self.photos(items), self.captions(items))


def class_numbers(examples: Sequence[Example], classes: Sequence[str]) -> Tensor:
    numbers = {name: number for number, name in enumerate(classes)}
    for example in examples:
        if example.label not in numbers:
            raise InputError(f"{example.photo} has the class '{example.label}', which no training photo has.")
    return torch.tensor([numbers[example.label] for example in examples])


class PhraseGrounder(Protocol):
    def __call__(self, photo: Path, phrases: Sequence[Phrase]) -> GroundedPhrases: ...


class CriticTargets(NamedTuple):
    """What the critic is to learn of one photo."""

    pairs: list[tuple[Phrases, Phrases]]  # (true, flipped) captions
    mentioned: Tensor  # (claims,): 1 where one of its captions makes that claim
    prior_logits: Tensor  # (claims,): from its class and from photos like it


class PairTensors(NamedTuple):
    """Captions that are true and flipped in turn."""

    rows: Tensor  # (2 * pairs, longest): each caption's rows in the batch's phrases, padded with 0
    lengths: Tensor  # (2 * pairs,)
    photos: Tensor  # (pairs,): the place of each pair's photo in the batch


class ClaimTensors(NamedTuple):
    """Some claims about one photo. Each tensor is (claims,)."""

    rows: Tensor  # in the batch's phrases
    mentioned: Tensor
    prior_logits: Tensor
    sampling_rates: Tensor  # the probability with which each was drawn


class CriticTensors(NamedTuple):
    phrases: GroundedPhrases
    pairs: PairTensors
    claims: list[ClaimTensors]  # for each photo


@dataclass
class CriticLoader:
    """`claim_phrases` has a phrase for each claim. Without `sample_claims`, training draws only the first two."""

    ground: PhraseGrounder
    targets: Mapping[Path, CriticTargets]
    claim_phrases: Sequence[Phrase]
    sample_claims: bool

    def __call__(self, items: Sequence[Example], *, training: bool = False) -> CriticTensors:
        grounded, captions, photos, claims = [], [], [], []
        start = 0
        for place, example in enumerate(items):
            targets = self.targets[example.photo]
            own_captions = [caption for pair in targets.pairs for caption in pair]
            distinct = dict.fromkeys(phrase for caption in own_captions for phrase in caption)
            rows = {phrase: row for row, phrase in enumerate(distinct, start)}
            captions += [[rows[phrase] for phrase in caption] for caption in own_captions]
            photos += [place] * len(targets.pairs)

            drawn, rates = self._draw_claims(targets, training)
            phrases = [*distinct, *compress(self.claim_phrases, drawn.tolist())]
            grounded.append(self.ground(example.photo, phrases))
            claim_rows = torch.arange(start + len(distinct), start + len(phrases))
            claims.append(ClaimTensors(claim_rows, targets.mentioned[drawn], targets.prior_logits[drawn], rates[drawn]))
            start += len(phrases)
        joined = GroundedPhrases(*(torch.cat(column) for column in zip(*grounded, strict=True)))
        return CriticTensors(joined, _pair_tensors(captions, photos), claims)

    def _draw_claims(self, targets: CriticTargets, training: bool) -> tuple[Tensor, Tensor]:
        """A mask of the claims, and the rate at which each is drawn. Outside training, that is all of them."""
        if not training:
            rates = torch.ones_like(targets.mentioned)
            return rates.bool(), rates
        # Most claims are plainly false of a photo. Few of those are drawn, and each then stands for many.
        rates = (0.05 + 3 * targets.prior_logits.sigmoid() + targets.mentioned).clamp(max=1)
        drawn = (torch.rand_like(rates) < rates) & self.sample_claims
        drawn[:2] = True  # so that no photo is left without a phrase
        return drawn, rates


def _pair_tensors(captions: list[list[int]], photos: list[int]) -> PairTensors:
    if not captions:  # with nothing to flip, one pair that has no gradient
        captions, photos = [[0], [0]], [NO_PHOTO]
    rows = pad_sequence([torch.tensor(caption) for caption in captions], batch_first=True)
    lengths = torch.tensor([len(caption) for caption in captions])
    return PairTensors(rows, lengths, torch.tensor(photos))
