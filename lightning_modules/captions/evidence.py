"""What a photo says of each word of a caption, by the pretrained grounder alone.

A detector's scores are not comparable between words: a clear `fork` scores less than a doubtful `cat`. So a word is
also measured against its rivals for the same region.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from datamodules.captions.chunker import Caption, Word, judged
from datamodules.captions.things import Things
from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_encoder import SceneEncoder

MEASURES = (
    "noun",  # 1 for a claim of this kind, as are `colour` and `modifier`
    "unlisted",
    "not_head",  # as `dog` in `dog bed`
    "own",  # the noun's best logit
    "family",  # the best of it and the names that do not contradict it
    "contested",  # the same, less any rival's lead in that region
    "margin",  # over the best rival there
    "background",  # the noun's mean logit, which is high for a word that fits anything
    "area",  # of its box, as a logarithm
    "stand_in",  # how plainly the photo has something of its group that the caption leaves out
    "colour",
    "colour_margin",  # behind the colour that fits the noun best
    "modifier",
    "modifier_gain",  # of the noun's logit when the modifier is added
)


class Claim(NamedTuple):
    """That the photo has a thing, or that the thing is as a modifier says."""

    noun: str
    modifier: str = ""
    is_head: bool = True
    mentioned: frozenset[str] = frozenset()  # the caption's nouns

    @property
    def text(self) -> str:
        return f"{self.modifier} {self.noun}".strip()


def claims_of(caption: Caption) -> dict[Word, Claim]:
    mentioned = frozenset(noun.name for phrase in caption for noun in phrase.nouns)
    claims: dict[Word, Claim] = {}
    for phrase in judged(caption):
        claims |= {word: Claim(phrase.nouns[-1].name, word.name) for word in phrase.modifiers}
        claims |= {word: Claim(word.name, "", word == phrase.nouns[-1], mentioned) for word in phrase.nouns}
    return claims


def queries_of(claim: Claim, things: Things) -> list[str]:
    """All that the grounder is asked for a claim, beside the listed things."""
    colours = things.main_colours if claim.modifier in things.colours else []
    return [prompt(text) for text in (claim.noun, claim.text, *(f"{colour} {claim.noun}" for colour in colours))]


def prompt(text: str) -> str:
    return f"a {text}"


class Vocabulary:
    """The listed things, as the grounder knows them."""

    def __init__(self, encoder: SceneEncoder, things: Things) -> None:
        self.encoder, self.things = encoder, things
        self.vectors = self.embed(things.names)
        rows = {name: row for row, name in enumerate(things.names)}
        self.alike = {name: sorted(rows[other] for other in others) for name, others in things.alike.items()}

    def embed(self, texts: Sequence[str]) -> Tensor:
        return self.encoder.embed(list(map(prompt, texts)))


class Evidence:
    """One photo, to be asked about many words."""

    def __init__(self, scene: Scene, vocabulary: Vocabulary) -> None:
        self.scene, self.vocabulary, self.things = scene, vocabulary, vocabulary.things
        self.listed = scene.regions.match(vocabulary.vectors)  # (things, regions)
        self.winner = self.listed.amax(dim=0)  # (regions,)
        self._nouns: dict[str, tuple[dict[str, float], Tensor]] = {}
        self._claims: dict[Claim, tuple[list[float], int]] = {}

    def logits(self, texts: Sequence[str]) -> Tensor:
        return self.scene.regions.match(self.vocabulary.embed(texts))  # (texts, regions)

    def contested(self, logits: Tensor) -> Tensor:
        """Less what a rival is ahead by, in each region."""
        return logits - (self.winner - logits).relu()

    def family(self, name: str, own: Tensor) -> Tensor:
        """In each region, the best of the name and those that do not contradict it."""
        return self.listed[self.vocabulary.alike[name]].amax(dim=0).maximum(own) if name in self.things.alike else own

    @cached_property
    def presence(self) -> dict[str, float]:
        """How plainly each listed thing is in the photo."""
        best = dict(zip(self.things.names, self.contested(self.listed).amax(dim=1).tolist(), strict=True))
        return {name: max(best[other] for other in self.things.alike[name]) for name in self.things.names}

    def stand_ins(self, noun: str, mentioned: Collection[str]) -> list[str]:
        """Things that the caption does not mention: of the noun's group, if it has one."""
        taken = self.things.covered_by(mentioned)
        group = self.things.groups.get(noun)
        return [name for name in self.things.main if group in (None, self.things.groups[name]) and name not in taken]

    def measure(self, claims: Sequence[Claim]) -> tuple[Tensor, Tensor]:
        """The `MEASURES` of each claim, and its region."""
        for claim in claims:
            if claim not in self._claims:
                found, region = self._of_modifier(claim) if claim.modifier else self._of_noun(claim)
                self._claims[claim] = [found.get(name, 0.0) for name in MEASURES], region
        measures, regions = zip(*(self._claims[claim] for claim in claims), strict=True)
        return self.winner.new_tensor(measures), torch.tensor(regions, device=self.winner.device)

    def colours(self, noun: str) -> Tensor:
        """For each colour and region, how well it fits there, less how far that is from being the noun's place."""
        fit = self.logits([f"{colour} {noun}" for colour in self.things.main_colours])
        place = self._noun(noun)[1]
        return fit.log_softmax(dim=0) + (place - place.max() + 1).clamp(max=0)  # (colours, regions)

    def _noun(self, name: str) -> tuple[dict[str, float], Tensor]:
        if name not in self._nouns:
            (own,) = self.logits([name])
            family = self.family(name, own)
            place = self.contested(family)
            region = int(place.argmax())
            rivals = self.listed[:, region].clone()
            rivals[self.vocabulary.alike.get(name, [])] = -torch.inf
            found = {
                "own": own.max(),
                "family": family.max(),
                "contested": place.max(),
                "margin": family[region] - rivals.max(),
                "background": own.mean(),
                "area": (self.scene.regions.boxes[region].view(2, 2).diff(dim=0).prod() + 1e-4).log(),
            }
            self._nouns[name] = {key: float(value) for key, value in found.items()}, place
        return self._nouns[name]

    def _of_noun(self, claim: Claim) -> tuple[dict[str, float], int]:
        found, place = self._noun(claim.noun)
        stand_in = max((self.presence[name] for name in self.stand_ins(claim.noun, claim.mentioned)), default=-4)
        about = {"noun": 1, "unlisted": claim.noun not in self.things.groups, "not_head": not claim.is_head}
        known = {"stand_in": max(stand_in, -4)} if claim.noun in self.things.groups else {}
        return found | about | known, int(place.argmax())

    def _of_modifier(self, claim: Claim) -> tuple[dict[str, float], int]:
        if colour := self.things.colours.get(claim.modifier):
            fit = self.colours(claim.noun)
            own = fit[self.things.main_colours.index(colour)]
            return {"colour": 1, "colour_margin": float(own.max() - fit.max())}, int(own.argmax())
        found, place = self._noun(claim.noun)
        gain = float(self.logits([claim.text]).max()) - found["own"]
        return {"modifier": 1, "modifier_gain": min(max(gain, -2), 1)}, int(place.argmax())
