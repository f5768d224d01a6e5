"""What a photo says of each word of a caption by the grounder alone, and what should replace a wrong one.

A detector's scores are not comparable between words: a clear `fork` scores less than a doubtful `cat`. So a word is
also measured against the listed objects that compete for the same region.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from fieldmark.encoders.vision.scene import Scene
from fieldmark.encoders.vision.scene_encoder import CachedEncoder
from fieldmark.text.noun_phrases import Caption, Word, judged
from fieldmark.text.objects import ObjectLexicon

MEASURES = (  # exports hold a weight under each of these names
    "noun",  # 1 for a claim of this kind, as are `colour` and `modifier`
    "unlisted",
    "not_head",  # as `dog` in `dog bed`
    "own",  # the noun's best logit
    "family",  # the best of it and its synonyms
    "contested",  # the same, less any competitor's lead in that region
    "margin",  # over the best competitor there
    "background",  # the noun's mean logit, which is high for a word that fits anything
    "area",  # of its box, as a logarithm
    "stand_in",  # how plainly the photo has something of its group that the caption leaves out
    "colour",
    "colour_margin",  # behind the colour that fits the noun best
    "modifier",
    "modifier_gain",  # of the noun's logit when the modifier is added
)
ABSENT = -4.0  # the floor of an object's presence

# In the grounder's logits.
SAME_GROUP_BONUS = 4.0
MENTIONED_PENALTY = 1.5
MIN_PRESENCE = -2.5  # an object that is less present than this is not offered


class WordClaim(NamedTuple):
    """That the photo has an object, or that the object is as a modifier says."""

    noun: str
    modifier: str = ""
    is_head: bool = True
    mentioned: frozenset[str] = frozenset()  # the caption's nouns

    @property
    def text(self) -> str:
        return f"{self.modifier} {self.noun}".strip()


def word_claims(caption: Caption) -> dict[Word, WordClaim]:
    mentioned = frozenset(noun.name for phrase in caption for noun in phrase.nouns)
    claims = {}
    for phrase in judged(caption):
        head = phrase.nouns[-1]
        for word in phrase.modifiers:
            claims[word] = WordClaim(head.name, modifier=word.name)
        for word in phrase.nouns:
            claims[word] = WordClaim(word.name, is_head=word == head, mentioned=mentioned)
    return claims


def claim_queries(claim: WordClaim, lexicon: ObjectLexicon) -> list[str]:
    """All that the grounder is asked for a claim, beside the listed objects."""
    texts = [claim.noun, claim.text]
    if claim.modifier in lexicon.colours:
        texts += [f"{colour} {claim.noun}" for colour in lexicon.main_colours]
    return [prompt(text) for text in texts]


def prompt(text: str) -> str:
    return f"a {text}"


class ObjectEmbeddings:
    """The lexicon's objects, as the grounder's queries."""

    def __init__(self, encoder: CachedEncoder, lexicon: ObjectLexicon) -> None:
        self.encoder, self.lexicon = encoder, lexicon
        encoder.cache_phrases([prompt(name) for name in lexicon.names])
        self.vectors = self.embed(lexicon.names)  # (objects, dim)
        rows = {name: row for row, name in enumerate(lexicon.names)}
        self.synonym_rows = {name: sorted(rows[other] for other in others) for name, others in lexicon.synonyms.items()}

    def embed(self, texts: Sequence[str]) -> Tensor:
        return self.encoder.embed([prompt(text) for text in texts])


class _Measured(NamedTuple):
    measures: dict[str, float]  # those that are left out are 0
    region: int


class GroundedPhoto:
    """One photo's scene, to be asked about many words. Each answer is worked out once."""

    def __init__(self, scene: Scene, objects: ObjectEmbeddings) -> None:
        self.scene, self.objects = scene, objects
        self.encoder, self.lexicon, self.device = objects.encoder, objects.lexicon, objects.vectors.device
        self._object_logits = scene.regions.match(objects.vectors)  # (objects, regions)
        self._best_logit = self._object_logits.amax(dim=0)  # (regions,)
        self._nouns: dict[str, tuple[_Measured, Tensor]] = {}
        self._claims: dict[WordClaim, _Measured] = {}

    def logits(self, texts: Sequence[str]) -> Tensor:
        return self.scene.regions.match(self.objects.embed(texts))  # (texts, regions)

    def contested(self, logits: Tensor) -> Tensor:
        """The logits, less the lead that the best listed object has over them in each region."""
        return logits - (self._best_logit - logits).relu()

    @cached_property
    def presence(self) -> dict[str, float]:
        """How plainly each listed object is in the photo, under any of its names."""
        logits = self.contested(self._object_logits).amax(dim=1).tolist()
        best = dict(zip(self.lexicon.names, logits, strict=True))
        return {name: max(best[other] for other in self.lexicon.synonyms[name]) for name in self.lexicon.names}

    def alternatives(self, noun: str, mentioned: Collection[str]) -> list[str]:
        """Objects that the caption does not mention: of the noun's group, if it has one."""
        taken = self.lexicon.with_synonyms(mentioned)
        names = [name for name in self.lexicon.main_names if name not in taken]
        if group := self.lexicon.groups.get(noun):
            return [name for name in names if self.lexicon.groups[name] == group]
        return names

    def colour_fit(self, noun: str) -> Tensor:
        """For each colour and region, how well it fits there, less how far that is from being the noun's place."""
        fit = self.logits([f"{colour} {noun}" for colour in self.lexicon.main_colours]).log_softmax(dim=0)
        _, place = self._locate(noun)
        return fit + (place - place.max() + 1).clamp(max=0)  # (colours, regions)

    def measure(self, claims: Sequence[WordClaim]) -> Tensor:
        """(claims, `MEASURES`)."""
        found = [self._measured(claim).measures for claim in claims]
        return self._best_logit.new_tensor([[own.get(name, 0.0) for name in MEASURES] for own in found])

    def region(self, claim: WordClaim) -> int:
        """Where in the photo the claim holds best."""
        return self._measured(claim).region

    def _measured(self, claim: WordClaim) -> _Measured:
        if claim not in self._claims:
            self._claims[claim] = self._of_modifier(claim) if claim.modifier else self._of_noun(claim)
        return self._claims[claim]

    def _locate(self, noun: str) -> tuple[_Measured, Tensor]:
        """What does not depend on the caption, and the noun's contested logit in each region."""
        if noun in self._nouns:
            return self._nouns[noun]
        (own,) = self.logits([noun])
        synonyms = self.objects.synonym_rows.get(noun, [])
        family = self._object_logits[synonyms].amax(dim=0).maximum(own) if synonyms else own
        place = self.contested(family)
        region = int(place.argmax())
        competitors = self._object_logits[:, region].clone()
        competitors[synonyms] = -torch.inf
        x0, y0, x1, y1 = self.scene.regions.boxes[region]
        measures = {
            "own": own.max(),
            "family": family.max(),
            "contested": place.max(),
            "margin": family[region] - competitors.max(),
            "background": own.mean(),
            "area": ((x1 - x0) * (y1 - y0) + 1e-4).log(),
        }
        self._nouns[noun] = _Measured({name: float(value) for name, value in measures.items()}, region), place
        return self._nouns[noun]

    def _of_noun(self, claim: WordClaim) -> _Measured:
        located, _ = self._locate(claim.noun)
        is_listed = claim.noun in self.lexicon.groups
        measures = located.measures | {"noun": 1, "unlisted": not is_listed, "not_head": not claim.is_head}
        if is_listed:
            others = self.alternatives(claim.noun, claim.mentioned)
            measures["stand_in"] = max([ABSENT, *(self.presence[name] for name in others)])
        return _Measured(measures, located.region)

    def _of_modifier(self, claim: WordClaim) -> _Measured:
        if colour := self.lexicon.colours.get(claim.modifier):
            fit = self.colour_fit(claim.noun)
            own = fit[self.lexicon.main_colours.index(colour)]
            return _Measured({"colour": 1, "colour_margin": float(own.max() - fit.max())}, int(own.argmax()))
        located, _ = self._locate(claim.noun)
        gain = float(self.logits([claim.text]).max()) - located.measures["own"]
        return _Measured({"modifier": 1, "modifier_gain": min(max(gain, -2), 1)}, located.region)


def corrections(photo: GroundedPhoto, wrong: Mapping[Word, WordClaim]) -> dict[Word, str]:
    """For those words that the photo can correct. One object in it does not replace two different ones."""
    changes: dict[Word, str] = {}
    for word, claim in wrong.items():
        used = {name for other, name in changes.items() if other.name != word.name}
        name = _better_colour(photo, claim) if claim.modifier else _better_object(photo, claim, used)
        if name:
            changes[word] = name
    return changes


def best_replacement(photo: GroundedPhoto, claim: WordClaim, targets: Sequence[str]) -> str:
    """The target that is plainly there, best where the wrong object would be, of its group, and not yet mentioned."""
    lexicon = photo.lexicon
    names = [lexicon.lemma(target) for target in targets]
    mentioned = lexicon.with_synonyms(claim.mentioned)
    logits = photo.logits(names)  # (targets, regions)
    anywhere = photo.contested(logits).amax(dim=1)
    in_its_place = logits[:, photo.region(claim)]
    presence = (0.75 * anywhere + 0.25 * in_its_place).tolist()

    def merit(place: int) -> tuple[bool, float]:
        name = names[place]
        same_group = name in lexicon.groups and lexicon.groups[name] == lexicon.groups.get(claim.noun)
        score = presence[place] + SAME_GROUP_BONUS * same_group - MENTIONED_PENALTY * (name in mentioned)
        return name != claim.noun, score

    return targets[max(range(len(names)), key=merit)]


def _better_colour(photo: GroundedPhoto, claim: WordClaim) -> str | None:
    if claim.modifier not in photo.lexicon.colours:
        return None
    fit = photo.colour_fit(claim.noun).amax(dim=1)
    best = photo.lexicon.main_colours[int(fit.argmax())]
    return None if best == photo.lexicon.colours[claim.modifier] else best


def _better_object(photo: GroundedPhoto, claim: WordClaim, used: set[str]) -> str | None:
    others = photo.alternatives(claim.noun, claim.mentioned | used)
    present = [name for name in others if photo.presence[name] > MIN_PRESENCE]
    return best_replacement(photo, claim, present) if present else None
