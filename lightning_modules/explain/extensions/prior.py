"""What captions say of each class. It knows no photo, so it is both a help to the critic and its control."""

from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from datamodules.explain.chunker import Phrase, Phrases, claims_in
from datamodules.text.english import singular
from lightning_modules.vision.saved import SavedNetwork

SMOOTHING = 1.0  # photos' worth of the rate over all classes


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
        """Each training photo's prior, as if it had not been counted; or the critic would trust the prior too much."""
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
