"""Choosing one of a photo's candidate sentences (eq. 2), and mending it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from datamodules.explain.chunker import Phrase, Phrases
from datamodules.text.lexicon import Claim, Lexicon
from lightning_modules.explain.prior import ClassPrior
from lightning_modules.explain.wording import compose

Method = Literal["fluent", "grounder", "prior", "prior_mended", "critic", "claims", "lookalikes_mended", "mended"]

RARE = 0.02  # the chance of a claim that too few training captions make for it to be scored
SURE = 0.9  # a phrase below this may be replaced or dropped
SPARES = 8  # the surest claims, from which replacements come


class Candidate(NamedTuple):
    text: str
    phrases: Phrases
    fluency: float  # S_f
    grounder: float = -np.inf  # its phrases' mean score
    critic: float = -np.inf  # S_r


class Reading(NamedTuple):
    """All that choosing needs to know of a photo."""

    label: int
    candidates: list[Candidate]
    chances: np.ndarray  # (claims,): the critic's belief that a caption would make each
    lookalikes: np.ndarray  # (claims,): the same from similar photos alone, before any region is looked at


@dataclass
class Selector:
    lexicon: Lexicon
    prior: ClassPrior
    min_colours: int
    fluency: float  # T
    telling: float  # how much it counts that a sentence points to its class

    def __post_init__(self) -> None:
        self.rates: np.ndarray = self.prior().cpu().numpy()  # (classes, claims)
        self.log_shares: np.ndarray = self.prior.log_shares().cpu().numpy()

    def choose(self, method: Method, reading: Reading) -> Candidate:
        """The methods are described in docs/explain.md."""
        passing = self.passing(reading.candidates)
        if score := {"fluent": "fluency", "grounder": "grounder", "critic": "critic"}.get(method):
            return max(passing, key=attrgetter(score))
        controls = {"prior": self.rates[reading.label], "lookalikes": reading.lookalikes}
        seen = reading._replace(chances=controls.get(method.removesuffix("_mended"), reading.chances))
        telling = 0 if method == "prior" else self.telling
        best = max(passing, key=lambda candidate: self.worth(candidate.phrases, seen, telling))
        return self.mend(best, seen) if method.endswith("mended") else best

    def passing(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The others are discarded, not multiplied by 0 as in eq. 2: a zero would beat every negative score."""
        fit = self.well_formed(candidates)
        return [candidate for candidate in fit if candidate.fluency > self.fluency] or [
            max(fit, key=attrgetter("fluency"))
        ]

    def well_formed(self, candidates: Sequence[Candidate]) -> Sequence[Candidate]:
        """Those that say enough and nothing twice; or else the nearest to that."""

        def standing(candidate: Candidate) -> tuple[bool, int, bool]:
            claims = [claim for phrase in candidate.phrases for claim in phrase.claims]
            stammers = len(set(claims)) < len(claims) or any(map(self._stammers, candidate.phrases))
            return bool(claims), min(self.colours(candidate.phrases), self.min_colours), not stammers

        standings = list(map(standing, candidates))
        best = max(standings)
        return [candidate for candidate, own in zip(candidates, standings, strict=True) if own == best]

    def _stammers(self, phrase: Phrase) -> bool:
        return sum(word in self.lexicon.attribute_names for word in phrase.text.split()) > len(phrase.attributes)

    def colours(self, phrases: Phrases) -> int:
        """How many parts are given a colour. `black and white wings` is one."""
        return len({phrase.part for phrase in phrases if any(map(self.lexicon.is_colour, phrase.claims))})

    def chance(self, claims: Sequence[Claim], chances: np.ndarray) -> float:
        numbers = self.prior.numbers
        return math.prod(float(chances[numbers[claim]]) if claim in numbers else RARE for claim in claims)

    def worth(self, phrases: Phrases, reading: Reading, telling: float) -> float:
        """log P(every claim holds) + telling * log P(class | claims), the latter by naive Bayes."""
        claims = list(dict.fromkeys(claim for phrase in phrases for claim in phrase.claims))
        evidence = self.log_shares[:, [self.prior.numbers[c] for c in claims if c in self.prior.numbers]].sum(axis=1)
        of_class = evidence[reading.label] - np.logaddexp.reduce(evidence)
        return float(np.log(self.chance(claims, reading.chances) + 1e-30) + telling * of_class)

    def mend(self, candidate: Candidate, reading: Reading) -> Candidate:
        """Replace or drop a doubted phrase, for as long as that makes the sentence worth more."""

        def merit(phrases: Phrases) -> tuple[int, float]:
            return min(self.colours(phrases), self.min_colours), self.worth(phrases, reading, self.telling)

        surest = (self.prior.phrases[number] for number in np.argsort(-reading.chances, kind="stable")[: 3 * SPARES])
        spares = [phrase for phrase in surest if self.lexicon.is_colour(phrase.claims[0])][:SPARES]
        phrases = candidate.phrases
        while (better := max([phrases, *self._edits(phrases, spares, reading)], key=merit)) != phrases:
            phrases = better
        if phrases == candidate.phrases:
            return candidate
        return candidate._replace(text=compose(phrases, self.lexicon.subject), phrases=phrases)

    def _edits(self, phrases: Phrases, spares: Sequence[Phrase], reading: Reading) -> Iterator[Phrases]:
        doubted = [i for i, phrase in enumerate(phrases) if self.chance(phrase.claims, reading.chances) < SURE]
        for at in doubted + [len(phrases)] * (self.colours(phrases) < self.min_colours):
            before, after = phrases[:at], phrases[at + 1 :]
            if before or after:
                yield before + after
            named = {phrase.part for phrase in before + after}
            yield from ((*before, spare, *after) for spare in spares if spare.part not in named)

    def fuller(self, phrases: Phrases, chances: np.ndarray, more: int) -> Phrases:
        """The phrases, and up to `more` other likely claims. Two phrases seldom tell near classes apart."""
        made = {claim for phrase in phrases for claim in phrase.claims}
        likely = (self.prior.phrases[n] for n in np.argsort(-chances, kind="stable") if chances[n] > 0.5)
        return (*phrases, *islice((phrase for phrase in likely if phrase.claims[0] not in made), more))

    def absent(self, phrases: Phrases, chances: np.ndarray, below: float) -> Phrase | None:
        """The least likely of another photo's phrases, if this photo can be said to lack it.

        That a caption would not mention something is not enough: the part must look more like something else.
        """

        def is_false(claim: Claim) -> bool:
            own = self.chance([claim], chances)
            rivals = [Claim(rival, claim.part) for rival in self.lexicon.rivals(claim.attribute)]
            known = [self.chance([rival], chances) for rival in rivals if rival in self.prior.numbers]
            return claim in self.prior.numbers and own < below and max(known, default=0) > own

        lacking = [phrase for phrase in phrases if any(map(is_false, phrase.claims))]
        return min(lacking, key=lambda phrase: self.chance(phrase.claims, chances), default=None)
