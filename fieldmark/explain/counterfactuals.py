"""Why not another class: that class's nearest training photos, and which of their phrases this photo lacks."""

from itertools import islice
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fieldmark.explain.priors import ClaimProbabilities
from fieldmark.text.attribute_phrases import AttributeClaim, Phrase, Phrases, claims_in
from fieldmark.text.english import indefinite, listed
from fieldmark.text.lexicon import Lexicon

LIKELY = 0.5
LISTED = 3  # phrases in the sentence that says why nothing is denied


class ExplainedPhoto(NamedTuple):
    """A training photo, with its own explanation."""

    name: str
    label: int
    reason: str
    phrases: Phrases
    boxes: list[list[float]]
    path: str | None = None  # where the photo was when the run was made, if that was recorded

    @classmethod
    def from_json(cls, fields: list[Any]) -> Self:
        photo = cls(*fields)
        phrases = tuple(Phrase(text, part, tuple(attributes)) for text, part, attributes in photo.phrases)
        return photo._replace(phrases=phrases)


class PhotoIndex:
    """The training photos. `features` has a unit vector for each."""

    def __init__(self, photos: list[ExplainedPhoto], features: Tensor) -> None:
        self.photos, self.features = photos, features
        self.labels = torch.tensor([photo.label for photo in photos], device=features.device)

    def similarities(self, features: Tensor) -> Tensor:
        """The cosine of one photo's features with each training photo's."""
        return self.features @ normalize(features, dim=0)

    def by_similarity(self, features: Tensor, label: int) -> list[int]:
        """The numbers of that class's training photos, the most similar first."""
        order = self.similarities(features).argsort(descending=True, stable=True)
        return order[self.labels[order] == label].tolist()


def with_likely_claims(phrases: Phrases, probabilities: ClaimProbabilities, count: int) -> Phrases:
    """The phrases, and up to `count` other likely claims. Two phrases seldom tell near classes apart."""
    made = claims_in([phrases])
    likely = (phrase for phrase in probabilities.likeliest() if probabilities.of_all(phrase.claims) > LIKELY)
    new = (phrase for phrase in likely if phrase.claims[0] not in made)
    return (*phrases, *islice(new, count))


def phrase_to_deny(
    phrases: Phrases, probabilities: ClaimProbabilities, lexicon: Lexicon, below: float
) -> Phrase | None:
    """The least likely of another photo's phrases, if this photo can be said to lack it.

    A low probability is not enough, since captions leave much out. A rival attribute of the part must be likelier.
    """

    def is_false(claim: AttributeClaim) -> bool:
        own = probabilities.of(claim)
        if not probabilities.knows(claim) or own >= below:
            return False
        rivals = (AttributeClaim(rival, claim.part) for rival in lexicon.rivals(claim.attribute))
        return any(probabilities.knows(rival) and probabilities.of(rival) > own for rival in rivals)

    absent = [phrase for phrase in phrases if any(map(is_false, phrase.claims))]
    return min(absent, key=lambda phrase: probabilities.of_all(phrase.claims), default=None)


def nothing_to_deny(name: str, phrases: Phrases) -> str:
    if not phrases:
        return f"No phrase describes the most similar {name}, so there is nothing to deny."
    things = [indefinite(phrase.text) for phrase in phrases[:LISTED]]
    if len(phrases) > LISTED:
        things.append("more")
    described = f"What describes the most similar {name} ({listed(things)})"
    return f"{described} may hold here too, so it does not tell them apart."
